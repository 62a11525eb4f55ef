// Strides, dilations and filters of any outline, by FFT.
#include <cmath>
#include <random>

#include "testbeds.hpp"

namespace halconv::tests {
namespace {

class Polyphase : public OnEachDevice {
protected:
    /// With FFT kernels alone, but for those that PoCL is slowest on.
    static runtime::Plan plan(const Shape& shape, double rtol = 0) {
        runtime::PlanOptions options{.numerics = HALCONV_FAST, .rtol = rtol};
        std::erase_if(options.kernels, [](const runtime::Kernel& each) {
            return each.traits.method != HALCONV_METHOD_FFT || each.traits.splits_transforms != 0 ||
                   each.traits.uses_tensor_cores != 0;
        });
        return harness::make_plan(testbed(), shape, options);
    }
};

TEST_P(Polyphase, RandomProblemsAreRightAndKeepANanInItsWindows) {
    std::mt19937_64 bits(19);  // NOLINT(bugprone-random-generator-seed): the same cases each time
    const auto pick = [&](int64_t least, int64_t most) {
        return least + static_cast<int64_t>(bits() % (most - least + 1));
    };
    for (int i = 0; i < 24; ++i) {
        halconv_problem p = halconv_default_problem();
        p.stride_y = pick(1, 4), p.stride_x = pick(1, 4);
        p.dilation_y = pick(1, 4), p.dilation_x = pick(1, 4);
        p.filter_height = pick(1, 9), p.filter_width = pick(20, 40);
        if (i % 2 == 0) std::swap(p.filter_height, p.filter_width);
        p.batch = pick(1, 2), p.groups = pick(1, 2);
        p.in_channels = p.groups * pick(1, 2), p.out_channels = p.groups * pick(1, 2);
        p.height = p.filter_height * p.dilation_y + pick(0, 40);
        p.width = p.filter_width * p.dilation_x + pick(0, 40);
        p.pad_top = pick(0, 5), p.pad_right = pick(0, 5), p.has_bias = i % 2;
        const Shape shape(p);
        Operands operands = Operands::random(shape);
        if (i % 3 == 0) operands.input[bits() % operands.input.size()] = NAN;
        EXPECT_EQ(Workload(testbed(), shape, operands).check(plan(shape, i % 4 < 2 ? 0 : 1e-3)), "")
            << to_string(shape);
    }
}

TEST_P(Polyphase, GradientsAndBordersFollow) {
    for (const std::string sizes :
         {"k=20x14,stride=2x3", "k=9x12,dilation=2", "k=2x33", "k=15,stride=2,dilation=1x3",
          "k=14,stride=2,padding=9,padding_mode=reflect"}) {
        for (const char* operation : {"forward", "input_gradient", "weight_gradient"}) {
            const Shape shape = shape_of("n=2,c=2,h=61,w=70,o=3," + sizes + ",op=" + operation);
            EXPECT_EQ(Workload(testbed(), shape).check(plan(shape)), "") << to_string(shape);
        }
    }
}

TEST_P(Polyphase, RtolHoldsForAFilterTooWideToStage) {
    const auto takes_any_width = [](const runtime::Kernel& each) {
        return each.traits.method == HALCONV_METHOD_FFT && each.traits.filter_width.max >= 300;
    };
    if (std::ranges::none_of(runtime::registered_kernels(), takes_any_width))
        GTEST_SKIP() << "the minimal catalog has no FFT for so wide a filter";
    const Shape shape = shape_of("n=1,c=1,h=30,w=420,o=1,k=13x300");
    Operands operands = Operands::random(shape);
    operands.input[10] = 1e15F;
    EXPECT_EQ(Workload(testbed(), shape, operands).check(plan(shape, 1e-3)), "");
}

RUN_ON_EACH_DEVICE(Polyphase);

}  // namespace
}  // namespace halconv::tests
