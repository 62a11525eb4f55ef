// Problems that a plan may restate with other pixels as its rows.
#include "problem/views.hpp"

#include "view.hpp"

namespace halconv::tests {
namespace {

constexpr std::array restated{
    "n=2,c=3,h=70,w=1,o=5,k=3x1,padding=1x0,bias=1",
    "n=1,c=2,h=41,w=1,o=3,k=4x1,stride=3,dilation=2,padding=5x2x0x0",
    "n=2,c=4,h=9,w=5,o=6,k=3x1,dilation=2,padding=2x1x0x0,groups=2",
    "n=3,c=5,h=7,w=3,o=2,k=1,clamp=0x1",
    "n=37,c=20,h=1,w=1,o=6,k=1,groups=2,bias=1",
    "n=19,c=4,h=3,w=2,o=6,k=3x2,groups=2,stride=2",
};

TEST(Views, EachHasTheBitsOfTheProblemItself) {
    for (const char* problem : restated) {
        const Shape shape = shape_of(problem);
        const std::vector<runtime::Job> views = other_views(runtime::Job(shape));
        EXPECT_FALSE(views.empty()) << problem;
        const Operands operands = Operands::random(shape);
        for (const runtime::Job& job : views) {
            const Shape& view = job.shape;
            Operands seen = operands;
            for (int64_t i = 0; i < std::ssize(seen.input); ++i) {
                const Extents place = harness::place_of(view.input_extents(), i);
                seen.input[i] = operands.input.at(job.input.layout.offset(place));
            }
            for (int64_t i = 0; i < runtime::element_count(shape.output_extents()); ++i) {
                const Extents place = harness::place_of(view.output_extents(), i);
                ASSERT_EQ(
                    harness::reference_output(view, seen, i).ordered,
                    harness::reference_output(shape, operands, job.output.layout.offset(place))
                        .ordered)
                    << problem;
            }
        }
    }
}

TEST(Views, AWindowThatWouldCrossIntoTheNextRowHasNone) {
    for (const char* problem :
         {"n=2,c=1,h=9,w=4,o=1,k=3x2", "n=2,c=1,h=9,w=4,o=1,k=3x1,padding=0x1",
          "n=2,c=1,h=9,w=4,o=1,k=3x1,stride=2x1", "n=2,c=1,h=3,w=3,o=1,k=3,stride=5,padding=1"}) {
        EXPECT_TRUE(other_views(runtime::Job(shape_of(problem))).empty()) << problem;
    }
}

class ViewedPlans : public OnEachDevice {};

TEST_P(ViewedPlans, AreRightForBothOperationsThatTakeThem) {
    for (const std::string problem : restated) {
        for (const char* operation : {"", ",op=input_gradient"}) {
            const Shape shape = shape_of(problem + operation);
            EXPECT_EQ(Workload(testbed(), shape).check(harness::make_plan(testbed(), shape, {})),
                      "")
                << problem << operation;
        }
    }
}

TEST(Views, ACpuTakesAColumnAsARow) {
    const Shape shape = shape_of("n=8,c=64,h=4000,w=1,o=64,k=9x1,padding=4x0");
    const runtime::Plan plan = harness::make_plan(*cpu().testbed, shape, {});
    EXPECT_EQ(plan.steps().front().text, "Restate as rows of 4000 pixels");
}

TEST(Views, ACpuTransposesAnImageUnderALongColumn) {
    const Shape shape = shape_of("n=1,c=1,h=4096,w=4096,o=1,k=1024x1");
    const runtime::Plan plan = harness::make_plan(*cpu().testbed, shape, {HALCONV_FAST});
    if (plan.kernel().traits.transform_size < 1024) GTEST_SKIP() << "this catalog has no such FFT";
    EXPECT_EQ(plan.kernel().traits.transforms_rows_only, 1);
}

TEST(Views, AWeightThatMustBeCopiedKeepsItsOwnExtents) {
    const Testbed& testbed = *cpu().testbed;
    for (const char* problem : {"n=1,c=16,h=4000,w=1,o=32,k=9x1,padding=4x0,dtype=bfloat16",
                                "n=500,c=16,h=3,w=2,o=32,k=3x2,dtype=bfloat16"}) {
        const runtime::Job view = other_views(runtime::Job(shape_of(problem))).front();
        const runtime::Plan plan = harness::make_plan(testbed, shape_of(problem), {});
        EXPECT_EQ(plan.steps().front().text,
                  runtime::text("Restate as rows of ", view.shape.output_width, " pixels"));
        EXPECT_EQ(Workload(testbed, shape_of(problem)).check(plan), "") << problem;
    }
}

TEST_P(ViewedPlans, TransposeImagesForTheFftOfRows) {
    const Testbed& testbed = ViewedPlans::testbed();
    const Shape large = shape_of("n=1,c=1,h=4096,w=4096,o=1,k=1x1024");
    const runtime::Kernel kernel = harness::make_plan(testbed, large, {HALCONV_FAST}).kernel();
    if (kernel.traits.method != HALCONV_METHOD_FFT) GTEST_SKIP() << "this catalog has no such FFT";
    EXPECT_EQ(kernel.traits.transforms_rows_only, 1);
    for (const char* problem : {"n=2,c=2,h=300,w=37,o=3,k=200x1,padding=9x2x1x0,bias=1",
                                "n=1,c=1,h=300,w=20,o=1,k=200x1,padding=same,padding_mode=reflect",
                                "n=1,c=2,h=900,w=1,o=1,k=200x1,op=input_gradient"}) {
        const Shape shape = shape_of(problem);
        const runtime::Plan plan =
            harness::make_plan(testbed, shape, {HALCONV_FAST, kernel.name()});
        EXPECT_EQ(Workload(testbed, shape).check(plan), "") << problem;
    }
}

RUN_ON_EACH_DEVICE(ViewedPlans);

}  // namespace
}  // namespace halconv::tests
