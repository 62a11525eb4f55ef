// The trees of steps that plans are made of.
#include "testbeds.hpp"

namespace halconv::tests {
namespace {

/// The kinds of the steps, as "Slices[Buffered[Convert Launch]]".
std::string outline(const runtime::Plan& plan) {
    std::string text;
    int depth = 0;
    for (const runtime::StepLine& step : plan.steps()) {
        if (!text.empty())
            text += step.depth > depth ? "[" : std::string(depth - step.depth, ']') + " ";
        text += step.text.substr(0, step.text.find_first_of(" :"));
        depth = step.depth;
    }
    return text + std::string(depth, ']');
}

class Steps : public OnEachDevice {
protected:
    static runtime::Plan plan(const std::string& problem,
                              const runtime::PlanOptions& options = {}) {
        return harness::make_plan(testbed(), shape_of(problem), options);
    }

    /// As if no kernel could draw a border itself, so that a border needs a padded copy.
    static runtime::PlanOptions with_copied_borders(size_t workspace_limit = 0) {
        runtime::PlanOptions options{.workspace_limit = workspace_limit};
        for (runtime::Kernel& each : options.kernels) each.traits.draws_borders = 0;
        return options;
    }

    static runtime::PlanOptions by_fft(double rtol = 0) {
        runtime::PlanOptions options{.numerics = HALCONV_FAST, .rtol = rtol};
        std::erase_if(options.kernels, [](const runtime::Kernel& each) {
            return each.traits.transform_size != 32 || each.traits.uses_tensor_cores != 0;
        });
        return options;
    }

    static Shape channels_last(Shape s) {
        const auto last = [](const runtime::Extents& e) -> halconv_layout {
            return {1, 0, {e[1] * e[2] * e[3], 1, e[1] * e[3], e[1]}};
        };
        s.input = last(s.input_extents()), s.output = last(s.output_extents());
        return s;
    }

    const std::string layer = "n=4,c=8,h=40,w=40,o=8,k=3,padding=1";
    const std::string wide = "n=2,c=2,h=200,w=200,o=2,k=16";
};

TEST_P(Steps, APlainProblemIsOneLaunch) {
    const runtime::Plan plain = plan(layer + ",bias=1,clamp=0x6");
    ASSERT_EQ(outline(plain), "Launch");
    EXPECT_EQ(plain.steps().front().text, std::string("Launch ") + plain.kernel().name());
}

TEST_P(Steps, OtherLayoutsAndBordersAreConverted) {
    EXPECT_EQ(outline(harness::make_plan(testbed(), channels_last(shape_of(layer)), {})),
              "Buffered[Convert Launch Convert]");
    EXPECT_EQ(outline(plan(layer + ",padding_mode=reflect", with_copied_borders())),
              "Buffered[Convert Launch]");
}

TEST_P(Steps, GradientsWrapForwardConvolutions) {
    const std::string flipped = "Buffered[Convert Launch]";
    EXPECT_EQ(outline(plan(layer + ",op=input_gradient")), "Restate[" + flipped + "]");
    EXPECT_EQ(outline(plan("n=4,c=8,h=40,w=40,o=8,k=4x5,stride=2,padding=1,padding_mode=reflect,"
                           "op=input_gradient")),
              "FoldBorder[GradientPhases[" + flipped + " " + flipped + "]]");
    EXPECT_EQ(outline(plan(layer + ",op=weight_gradient")), "AddSegments[Launch]");
    EXPECT_EQ(outline(plan("n=2,c=2,h=20,w=20,o=2,k=7,op=weight_gradient", by_fft())),
              "Restate[Buffered[Convert Buffered[Convert FixUp[Launch] Convert]]]");
}

TEST_P(Steps, ACpuExchangesTheOperandsOfAnInputGradientWithFewOutputs) {
    const Shape shape = shape_of("n=2,c=9,h=13,w=15,o=7,k=12x11,padding=1x0x0x2,op=input_gradient");
    const runtime::Plan exchanging = harness::make_plan(testbed(), shape, {});
    EXPECT_EQ(outline(exchanging).find("ExchangeOperands") == std::string::npos,
              testbed().info().gpu);
    // Only the plain sum multiplies the same zeros of padding as the reference.
    for (const double special : {1.0, double{NAN}, double{INFINITY}}) {
        for (Values Operands::* operand : {&Operands::input, &Operands::weight}) {
            Operands operands = Operands::random(shape);
            (operands.*operand)[5] = special;
            Workload workload(testbed(), shape, operands);
            workload.use_prepared_weights(operand == &Operands::input);
            EXPECT_EQ(workload.check(exchanging), "") << special;
        }
    }
}

TEST_P(Steps, AnFftIsPhasedAndFixedUp) {
    EXPECT_EQ(outline(plan(wide, by_fft())), "FixUp[Launch]");
    EXPECT_EQ(outline(plan(wide + ",dilation=2", by_fft())), "FixUp[Polyphase[Launch]]");
    // The guard must see the sums, so the clamp comes after it.
    EXPECT_EQ(outline(plan(wide + ",clamp=0x6", by_fft(1e-3))), "Buffered[FixUp[Launch] Convert]");
}

TEST_P(Steps, ALimitMakesSlicesThatFitIt) {
    const std::string problem = "n=1,c=1,h=400,w=40,o=1,k=3,padding=1,padding_mode=circular";
    const runtime::Plan sliced = plan(problem, with_copied_borders(20000));
    EXPECT_EQ(outline(sliced), "Slices[Buffered[Convert Launch]]");
    EXPECT_TRUE(sliced.steps().front().text.ends_with(" rows")) << sliced.steps().front().text;
    EXPECT_LE(sliced.workspace_size(), 20000U);
}

TEST_P(Steps, ATreeIsPricedWithItsCopies) {
    const std::vector<runtime::StepLine> steps =
        harness::make_plan(testbed(), channels_last(shape_of(layer)), {}).steps();
    ASSERT_EQ(steps.size(), 4U);
    EXPECT_GT(steps[1].milliseconds, 0);
    EXPECT_DOUBLE_EQ(steps[2].milliseconds, plan(layer).steps().front().milliseconds);
    EXPECT_DOUBLE_EQ(steps[0].milliseconds,
                     steps[1].milliseconds + steps[2].milliseconds + steps[3].milliseconds);
}

RUN_ON_EACH_DEVICE(Steps);

}  // namespace
}  // namespace halconv::tests
