// Plans with kernels that read their operands through tensor maps. Nothing here names a kernel.
#include <random>

#include "view.hpp"

namespace halconv::tests {
namespace {

class TensorMaps : public testing::Test {
protected:
    void SetUp() override {
        if (!gpu_or_pocl().testbed) GTEST_SKIP() << gpu_or_pocl().why_missing;
        if (testbed().info().architecture != 90) GTEST_SKIP() << "this GPU has no tensor maps";
        if (!options_for(HALCONV_FORWARD)) GTEST_SKIP() << "this build lacks the full catalog";
    }

    static const Testbed& testbed() { return *gpu_or_pocl().testbed; }

    /// They force the kernel with the smallest tile, which PoCL runs soonest.
    static std::optional<runtime::PlanOptions> options_for(int32_t operation,
                                                           int32_t type = HALCONV_FLOAT16) {
        std::vector<runtime::Kernel> kernels = runtime::registered_kernels();
        std::erase_if(kernels, [&](const runtime::Kernel& each) {
            return each.traits.through_maps == 0 || each.traits.operation != operation ||
                   each.traits.type != type;
        });
        if (kernels.empty()) return {};
        const runtime::Kernel smallest = std::ranges::min(kernels, {}, [](const auto& each) {
            return each.traits.tile_width * each.traits.tile_channels;
        });
        return runtime::PlanOptions{.numerics = HALCONV_TF32, .kernel = smallest.name()};
    }

    /// What is wrong with the result on this bfloat16 layer, or why it was refused.
    static std::string verdict(const std::string& problem) {
        const Shape shape = shape_of(problem + ",dtype=bfloat16,layout=nhwc");
        try {
            const runtime::Plan plan =
                harness::make_plan(testbed(), shape, options_for(shape.operation).value());
            return Workload(testbed(), shape).check(plan);
        } catch (const Error& error) {
            return error.what();
        }
    }

    static bool is_refused(const std::string& problem, const char* words) {
        return verdict(problem).find(words) != std::string::npos;
    }
};

TEST_F(TensorMaps, ReachAsFarAsTheirFieldsCanSayAndNoFurther) {
    for (const char* operation : {"", ",op=weight_gradient"}) {
        const std::string layer = runtime::text("n=1,c=64,h=2,w=132,o=8", operation);
        EXPECT_EQ(verdict(layer + ",k=1x2,dilation=1x128"), "");
        EXPECT_TRUE(is_refused(layer + ",k=1x2,dilation=1x129", "reaches too far"));
        EXPECT_EQ(verdict(layer + ",k=1x2,dilation=1x255,padding=0x0x128x127"), "");
        EXPECT_TRUE(is_refused(layer + ",k=1x2,dilation=1x256,padding=0x128", "reaches too far"));
        EXPECT_EQ(verdict(layer + ",k=1,padding=0x0x128x127"), "");
        EXPECT_TRUE(is_refused(layer + ",k=1,padding=0x0x129x0", "reaches too far"));
        EXPECT_TRUE(is_refused(layer + ",k=1,padding=0x128x0x0", "reaches too far"));
    }
    const std::string gradient = "n=2,c=8,h=3,w=140,o=16,op=input_gradient";
    EXPECT_EQ(verdict(gradient + ",k=1x2,dilation=1x128"), "");
    EXPECT_TRUE(is_refused(gradient + ",k=1x2,dilation=1x129", "reaches too far"));
    EXPECT_EQ(verdict(gradient + ",k=1,padding=0x0x127x128"), "");
    EXPECT_TRUE(is_refused(gradient + ",k=1,padding=0x0x128x0", "reaches too far"));
}

TEST_F(TensorMaps, DoNotLetARunOfChannelsOverhangIntoAnotherSum) {
    EXPECT_EQ(verdict("n=1,c=128,h=5,w=5,o=16,k=3,groups=2"), "");
    EXPECT_TRUE(is_refused("n=1,c=144,h=5,w=5,o=16,k=3,groups=2", "whole runs"));
    EXPECT_TRUE(is_refused("n=1,c=128,h=5,w=5,o=16,k=3,groups=2,op=input_gradient", "whole runs"));
    EXPECT_TRUE(is_refused("n=1,c=72,h=5,w=5,o=16,k=3,op=weight_gradient", "whole runs"));
}

// A map cannot step backwards, so such a tensor is copied. Any other order is read where it lies.
TEST_F(TensorMaps, TakeAxesInAnyOrderAndDirectionOrBroadcast) {
    std::mt19937_64 bits(1);  // NOLINT(bugprone-random-generator-seed): a case must repeat.
    const Pick pick = [&](int64_t least, int64_t most) {
        return least + static_cast<int64_t>(bits() % (most - least + 1));
    };
    for (int i = 0; i < 24; ++i) {
        Shape shape = shape_of("n=2,c=64,h=5,w=7,o=8,k=2x3,stride=1x2,padding=1,dtype=bfloat16");
        halconv_problem problem = shape;
        problem.operation = i % 3;
        shape = Shape(problem);
        EXPECT_EQ(run_on_views(testbed(), shape, random_strides(shape, pick),
                               options_for(shape.operation).value(), 2)
                      .fault,
                  "");
    }
}

// Tensor cores alone would cut this input down to 1, and bias every sum toward zero.
TEST_F(TensorMaps, RoundFloat32ToTheNearestTf32) {
    const Shape shape = shape_of("n=1,c=4,h=1,w=1,o=4,k=1,layout=nhwc");
    const double value = 1 + 0x1.cp-11;
    const runtime::Plan plan =
        harness::make_plan(testbed(), shape, options_for(HALCONV_FORWARD, HALCONV_FLOAT32).value());
    for (const double sum :
         Workload(testbed(), shape, {Values(4, value), Values(16, value), {}}).run(plan))
        EXPECT_NEAR(sum, 4 * value * value, 4 * 0x1p-11);
}

}  // namespace
}  // namespace halconv::tests
