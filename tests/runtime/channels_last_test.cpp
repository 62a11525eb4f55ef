// Plans with kernels that take channels-last tensors where they lie.
#include "kernels/channels_last.hpp"
#include "planning/choice.hpp"
#include "problem/border.hpp"
#include "problem/pieces.hpp"
#include "view.hpp"

namespace halconv::tests {
namespace {

class ChannelsLast : public testing::Test {
protected:
    void SetUp() override {
        if (!gpu_or_pocl().testbed) GTEST_SKIP() << gpu_or_pocl().why_missing;
        options = {.numerics = HALCONV_FAST};  // Now that PoCL's kernels are registered too.
        if (with_layout(options, true).kernels.empty())
            GTEST_SKIP() << "this build lacks the full catalog";
    }

    static const Testbed& testbed() { return *gpu_or_pocl().testbed; }
    static Shape in_bfloat(const std::string& problem) {
        return shape_of(problem + ",dtype=bfloat16,layout=nhwc");
    }

    /// The first word of each step.
    static std::string kinds(const runtime::Plan& plan) {
        std::string all;
        for (const runtime::StepLine& step : plan.steps())
            all += step.text.substr(0, step.text.find_first_of(" :")) + " ";
        return all;
    }

    runtime::PlanOptions options;
};

TEST_F(ChannelsLast, DepthwiseAndGroupedLayersAreNotCopied) {
    for (const char* layer :
         {"k=3,padding=1,groups=96", "k=7,padding=3,groups=96", "k=31,padding=15,groups=96",
          "k=3,padding=1,groups=24", "k=3,padding=1,groups=4"}) {
        const std::string problem = std::string("n=32,c=96,h=56,w=56,o=96,") + layer;
        const auto plan = [&](const char* operation) {
            return harness::make_plan(testbed(), in_bfloat(problem + operation), options);
        };
        EXPECT_EQ(kinds(plan("")), "Launch ") << layer;
        EXPECT_EQ(kinds(plan(",op=input_gradient")), "PixelPhases Launch ") << layer;
        // Only a bundled kernel's sums need another pass, which takes their diagonals.
        const runtime::Plan weight = plan(",op=weight_gradient");
        const bool takes_diagonals = weight.kernel().traits.most_group_outputs > 1;
        EXPECT_EQ(kinds(weight),
                  takes_diagonals ? "Buffered AddSegments Launch Convert " : "AddSegments Launch ")
            << layer;
    }
}

TEST_F(ChannelsLast, ADenseLayersImagesAreNotCopied) {
    const std::string problem = "n=32,c=256,h=14,w=14,o=256,k=3,padding=1";
    const auto plan = [&](const char* operation) {
        return harness::make_plan(testbed(), in_bfloat(problem + operation), options);
    };
    EXPECT_EQ(kinds(plan("")), "Launch ");
    EXPECT_EQ(kinds(plan(",op=input_gradient,stride=2")), "Launch ");
    options.kernel = "weight_pipeline_64x64_whole";
    EXPECT_EQ(kinds(plan(",op=weight_gradient")), "Launch ");
}

TEST_F(ChannelsLast, TensorCoresAreNotGivenAChainLongEnoughToShowInTheResult) {
    const auto takes_a_pipeline = [&](const std::string& channels) {
        const Shape shape = in_bfloat("n=8,h=64,w=64,o=64,k=32,c=" + channels);
        return std::ranges::any_of(options.kernels, [&](const runtime::Kernel& each) {
            return each.traits.index_space == HALCONV_SPACE_IM2COL &&
                   runtime::refusal(each.traits, shape, testbed().info(), HALCONV_FAST).empty();
        });
    };
    EXPECT_TRUE(takes_a_pipeline("64"));
    EXPECT_FALSE(takes_a_pipeline("72"));
}

TEST_F(ChannelsLast, SignalsFillATileAsTheRowsOfOneImageAndAreNotWidened) {
    options.numerics = HALCONV_ORDERED;
    // This kernel reads long signals where they lie, so the rows would not be needed.
    std::erase_if(options.kernels,
                  [](const runtime::Kernel& each) { return each.answers_to("wide_filter_half"); });
    for (const std::string more : {"", ",op=input_gradient", ",layout=nhwc,stride=2"}) {
        const Shape shape =
            shape_of("n=8,c=64,w=5000,o=64,k=4,padding=3,groups=64,bias=1,dtype=bfloat16" + more);
        const runtime::Plan plan = harness::make_plan(testbed(), shape, options);
        EXPECT_NE(kinds(plan).find("Restate"), std::string::npos) << more;
        EXPECT_EQ(plan.kernel().traits.channels_last, 1) << more;
        EXPECT_EQ(Workload(testbed(), shape).check(plan), "") << more;
    }
}

// One image of one pixel has no stride left to show that the images lie 13 floats apart.
TEST_F(ChannelsLast, ASliceThatStartsInsideAVectorIsNotTakenAsAligned) {
    const halconv_traits traits{{}, {.channels_last = 1, .channel_lanes = 4}};
    for (const int64_t image : {13, 16}) {
        Shape shape = shape_of("n=5,c=12,h=1,w=1,o=12,k=1,groups=12");
        shape.output = {1, 0, {image, 1, 1, 1}};
        const runtime::Job one =
            runtime::cut(runtime::Job(shape), runtime::Axis::images, 1).front().job;
        EXPECT_EQ(runtime::starts_at_a_vector(traits, one.output), image == 16);
    }
}

TEST_F(ChannelsLast, AStridedInputGradientIsWrittenInOnePass) {
    const runtime::Plan plan = harness::make_plan(
        testbed(),
        in_bfloat("n=32,c=96,h=56,w=56,o=96,k=3,stride=2,padding=1,groups=96,op=input_gradient"),
        options);
    EXPECT_EQ(kinds(plan), "Launch ");
    EXPECT_EQ(plan.workspace_size(), 0U);
}

// Among these, some phases meet no tap, and some have no pixel.
TEST_F(ChannelsLast, InputGradientsAreRightAtEveryStrideAndDilation) {
    options = runtime::with_layout({}, true);
    std::erase_if(options.kernels,
                  [](const runtime::Kernel& each) { return each.traits.channel_lanes > 1; });
    for (int i = 0; i < 4 * 3 * 4; ++i) {
        const Shape shape = in_bfloat(runtime::text(
            "n=2,c=6,h=", 2 + i % 7, ",w=11,o=4,groups=2,bias=1,op=input_gradient,k=2x", 1 + i % 4,
            ",stride=", 1 + i / 12, ",dilation=", 1 + i / 4 % 3, ",padding=", 2 + i % 3, "x1x",
            i % 5, "x2"));
        const runtime::Plan plan = harness::make_plan(testbed(), shape, options);
        Workload workload(testbed(), shape);
        workload.use_prepared_weights(i % 2 == 1);
        EXPECT_EQ(workload.check(plan), "") << to_string(shape);
    }
}

TEST_F(ChannelsLast, AnInputGradientAddsUpThePixelsThatItsPaddingRepeats) {
    const Shape shape = in_bfloat(
        "n=1,c=16,h=12,w=20,o=16,k=3,stride=2,padding=2,padding_mode=reflect,groups=16,op=input_"
        "gradient");
    EXPECT_EQ(Workload(testbed(), shape).check(harness::make_plan(testbed(), shape, options)), "");
    options.kernel = "input_window_k1to7_stride2";
    EXPECT_THROW(harness::make_plan(testbed(), shape, options), Error);
}

TEST_F(ChannelsLast, AnInputGradientsPlanSaysWhyItsOwnKernelsWereRefused) {
    const runtime::Plan plan = harness::make_plan(
        testbed(), in_bfloat("n=1,c=8,h=9,w=9,o=8,k=3,groups=8,op=input_gradient"), options);
    EXPECT_TRUE(std::ranges::any_of(plan.verdicts(), [](const runtime::Verdict& each) {
        return each.kernel.answers_to("input_window_k1to7_stride2") &&
               each.refusal == "it needs a horizontal stride of 2, not 1";
    }));
}

// Its last band has two rows, and with their border those are as tall as the image.
TEST_F(ChannelsLast, ABorderIsDrawnInADenseCopyWhateverItsSize) {
    const Shape shape =
        in_bfloat("n=1,c=12,h=8,w=15,o=12,k=7,padding=4x44x0x0,padding_mode=circular,groups=12");
    runtime::Job band = runtime::cut(runtime::Job(shape), runtime::Axis::groups, 1).front().job;
    band = runtime::cut(band, runtime::Axis::rows, 4).back().job;
    const runtime::Tensor copy =
        runtime::as_taken_by({{}, {.channels_last = 1, .channel_lanes = 1}}, band,
                             over_padded_image(band.shape))
            .input;
    EXPECT_EQ(copy.extents(), band.input.extents());
    EXPECT_EQ(copy.layout.span(), runtime::element_count(copy.extents()));
}

TEST_F(ChannelsLast, WithNoPromiseOfAlignmentAnyAddressWorksWithNoWorkspace) {
    const Shape shape = in_bfloat("n=2,c=32,h=14,w=14,o=32,k=3,padding=1,groups=32");
    options = runtime::with_layout({}, true);
    std::erase_if(options.kernels,
                  [](const runtime::Kernel& each) { return each.traits.channel_lanes == 1; });
    const runtime::Plan plan(shape, testbed().device, options);
    EXPECT_EQ(kinds(plan), "IfAligned Launch Launch ");
    EXPECT_EQ(plan.workspace_size(), 0U);
    const runtime::Job job(shape);
    const AllStrides strides{job.input.layout.strides, job.weight.layout.strides,
                             job.bias.layout.strides, job.output.layout.strides};
    for (const uint64_t seed : {1, 2})
        EXPECT_EQ(run_on_views(testbed(), shape, strides, options, seed).fault, "");
}

}  // namespace
}  // namespace halconv::tests
