// Padding that repeats the image's pixels, for each operation.
#include <cmath>
#include <numeric>

#include "view.hpp"

namespace halconv::tests {
namespace {

constexpr std::array modes{"reflect", "replicate", "circular", "symmetric"};
constexpr std::array operations{"forward", "input_gradient", "weight_gradient"};

class Borders : public OnEachDevice {
protected:
    static void expect_right(const std::string& problem, const runtime::PlanOptions& options = {}) {
        for (const char* mode : modes) {
            for (const char* operation : operations) {
                const Shape shape =
                    shape_of(runtime::text(problem, ",padding_mode=", mode, ",op=", operation));
                const runtime::Plan plan = harness::make_plan(testbed(), shape, options);
                Workload workload(testbed(), shape);
                workload.use_prepared_weights(!shape.is_weight_gradient() && mode == modes[0]);
                EXPECT_EQ(workload.check(plan), "") << runtime::to_string(shape);
                if (options.workspace_limit == 0) continue;
                EXPECT_LE(plan.workspace_size(), options.workspace_limit);
            }
        }
    }
};

TEST(BorderReference, MatchesRowsWorkedOutByHand) {
    const auto all = [](const std::string& rest, const Operands& operands) {
        const Shape shape =
            shape_of("n=1,c=1,h=1,w=3,o=1,k=1,padding=0x0x4x3,padding_mode=" + rest);
        Values values(runtime::element_count(shape.output_extents()));
        for (int64_t i = 0; i < std::ssize(values); ++i)
            values[i] = harness::reference_output(shape, operands, i).ordered;
        return values;
    };
    using Row = Values;
    const Operands image{{1, 2, 3}, {1}, {}};
    EXPECT_EQ(all("reflect", image), (Row{1, 2, 3, 2, 1, 2, 3, 2, 1, 2}));
    EXPECT_EQ(all("replicate", image), (Row{1, 1, 1, 1, 1, 2, 3, 3, 3, 3}));
    EXPECT_EQ(all("circular", image), (Row{3, 1, 2, 3, 1, 2, 3, 1, 2, 3}));
    EXPECT_EQ(all("symmetric", image), (Row{3, 3, 2, 1, 1, 2, 3, 3, 2, 1}));
    EXPECT_EQ(all("reflect,op=input_gradient", {Row(10, 1), {1}, {}}), (Row{3, 5, 2}));
}

TEST_P(Borders, MatchTheReference) {
    expect_right("n=2,c=3,h=37,w=35,o=4,k=3x5,padding=1x0x2x3");
    expect_right("n=2,c=4,h=9,w=8,o=4,k=3,padding=2,stride=2,dilation=1x2,groups=2");
    expect_right("n=1,c=2,h=5,w=5,o=2,k=3");
}

TEST_P(Borders, MayBeWiderThanTheImage) {
    expect_right("n=2,c=2,h=3,w=4,o=2,k=3,padding=11x8x7x13");
    expect_right("n=2,c=2,h=1,w=2,o=2,k=3,padding=4");
}

TEST_P(Borders, GoThroughAnFft) {
    if (testbed().info().name.find("PoCL") != std::string::npos)
        GTEST_SKIP() << "PoCL takes most of a minute to compile the FFT's kernels";
    runtime::PlanOptions options{HALCONV_FAST};
    std::erase_if(options.kernels,
                  [](const runtime::Kernel& kernel) { return kernel.traits.transform_size != 32; });
    expect_right("n=2,c=3,h=16,w=15,o=3,k=9,padding=4", options);
}

TEST_P(Borders, NeedNoCopyInAnFftOrADepthwiseLayer) {
    if (std::ranges::none_of(runtime::registered_kernels(), [](const runtime::Kernel& each) {
            return each.traits.splits_transforms != 0;
        }))
        GTEST_SKIP() << "this build lacks the full catalog";
    for (const std::string problem :
         {"n=1,c=1,h=4096,w=4096,o=1,k=63", "n=1,c=1,h=4096,w=4096,o=1,k=11x63",
          "n=1,c=1,h=4096,w=4096,o=1,k=255", "n=1,c=1,h=4096,w=4096,o=1,k=1x1024",
          "n=32,c=144,h=56,w=56,o=144,k=3,groups=144"}) {
        const Shape shape = shape_of(problem + ",padding=same,padding_mode=reflect");
        const std::string steps =
            format_steps(harness::make_plan(testbed(), shape, {HALCONV_FAST}).steps());
        EXPECT_EQ(steps.find("Convert"), std::string::npos) << problem << '\n' << steps;
    }
}

// The FFT and the kernel that fixes its outputs up must both find the NaN's copies in the padding.
TEST_P(Borders, CarryANanToTheWindowsOfItsCopiesAlone) {
    runtime::PlanOptions options{HALCONV_FAST};
    std::erase_if(options.kernels, [](const runtime::Kernel& each) {
        return each.traits.transform_size != (each.on_gpu() ? 64 : 128) ||
               each.traits.draws_borders == 0;
    });
    for (const char* mode : modes) {
        const Shape shape =
            shape_of(runtime::text("n=1,c=1,h=70,w=150,o=1,k=17,padding=8,padding_mode=", mode));
        Operands operands = Operands::random(shape);
        operands.input.at(3 * 150 + 149) = NAN;
        const Values got =
            Workload(testbed(), shape, operands).run(harness::make_plan(testbed(), shape, options));
        for (int64_t i = 0; i < std::ssize(got); ++i) {
            const double due = harness::reference_output(shape, operands, i).ordered;
            ASSERT_TRUE(std::isnan(due) ? std::isnan(got[i]) : std::abs(got[i] - due) < 1e-3)
                << mode << ", output " << i;
        }
    }
}

TEST_P(Borders, SurviveSlicing) {
    expect_right("n=4,c=2,h=40,w=24,o=2,k=3,padding=5", {.workspace_limit = 48 << 10});
    for (const char* mode : modes) {
        const Shape shape =
            shape_of(runtime::text("n=1,c=2,h=20,w=64,o=2,k=3,padding=50x1,padding_mode=", mode));
        const runtime::Plan plan = harness::make_plan(testbed(), shape, {.workspace_limit = 24000});
        EXPECT_GT(plan.slices(), 2);
        EXPECT_EQ(Workload(testbed(), shape).check(plan), "") << mode;
    }
}

TEST_P(Borders, ASliceOfOneRowReadsItsOwnRow) {
    const Shape shape = shape_of("n=1,c=1,h=3,w=64,o=1,k=1x3,padding=0x1,padding_mode=reflect");
    Operands operands{Values(192), {1, 1, 1}, {}};
    std::iota(operands.input.begin(), operands.input.end(), 0.0F);
    runtime::PlanOptions copying{.workspace_limit = 1000};
    for (runtime::Kernel& each : copying.kernels) each.traits.draws_borders = 0;
    const runtime::Plan plan = harness::make_plan(testbed(), shape, copying);
    const Values sums = Workload(testbed(), shape, operands).run(plan);
    EXPECT_EQ(plan.slices(), 3);
    EXPECT_EQ((std::array{sums[1], sums[65], sums[129]}), (std::array{3.0, 195.0, 387.0}));

    const Shape tall = shape_of("n=1,c=1,h=500,w=8,o=1,k=1x501,padding=same,padding_mode=reflect");
    copying.workspace_limit = 3000;
    EXPECT_EQ(Workload(testbed(), tall).check(harness::make_plan(testbed(), tall, copying)), "");
}

TEST_P(Borders, TakeAnyLayout) {
    for (const char* operation : operations) {
        const Shape shape = shape_of(
            runtime::text("n=2,c=3,h=6,w=5,o=3,k=3,padding=1,padding_mode=reflect,op=", operation));
        const auto last = [](const Extents& e) {
            return Extents{e[1] * e[2] * e[3], 1, e[3] * e[1], -e[1]};
        };
        const AllStrides strides{last(shape.input_extents()), last(shape.weight_extents()),
                                 last(shape.bias_extents()), last(shape.output_extents())};
        EXPECT_EQ(run_on_views(testbed(), shape, strides, {}).fault, "");
    }
}

RUN_ON_EACH_DEVICE(Borders);

}  // namespace
}  // namespace halconv::tests
