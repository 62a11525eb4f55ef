// Element types and long sums, against values that are known without the reference.
#include <cmath>

#include "testbeds.hpp"

namespace halconv::tests {
namespace {

using runtime::ElementType;

class Types : public OnEachDevice {
protected:
    static Values run(const std::string& problem, const Operands& operands,
                      const runtime::PlanOptions& options = {}) {
        const Shape shape = shape_of(problem);
        return Workload(testbed(), shape, operands)
            .run(harness::make_plan(testbed(), shape, options));
    }
};

TEST_P(Types, Float64KeepsItsRangeAndItsDigits) {
    for (const halconv_numerics numerics : {HALCONV_ORDERED, HALCONV_FAST, HALCONV_TF32}) {
        EXPECT_EQ(run("n=1,c=1,h=1,w=3,o=1,k=1,dtype=float64",
                      {{1e-50, 1e300, 1 + 0x1p-52}, {2}, {}}, {numerics}),
                  (Values{2e-50, 2e300, 2 + 0x1p-51}));
    }
}

TEST_P(Types, AGpuDoesNotWidenLongSignalsThroughMemory) {
    if (!testbed().info().gpu) GTEST_SKIP() << "a CPU has no kernels for 16-bit tensors";
    for (const std::string layer :
         {"n=8,c=4096,w=2051,o=4096,k=4,groups=4096", "n=8,c=768,w=5119,o=768,k=1024,groups=768"}) {
        for (const halconv_numerics numerics : {HALCONV_ORDERED, HALCONV_FAST}) {
            for (const char* rest : {",dtype=bfloat16", ",dtype=float16,op=input_gradient"}) {
                const std::string steps = format_steps(
                    harness::make_plan(testbed(), shape_of(layer + rest), {numerics}).steps());
                EXPECT_EQ(steps.find("to float32"), std::string::npos) << layer << '\n' << steps;
            }
        }
    }
}

TEST_P(Types, HalfTypesAreSummedInFloat32AndRoundedOnce) {
    // Each small term, and the bias, would be lost if the sum were rounded after it.
    EXPECT_EQ(run("n=1,c=1,h=1,w=2,o=1,k=1x2,bias=1,dtype=bfloat16", {{256, 1}, {1, 1}, {1}}),
              Values{258});
    EXPECT_EQ(run("n=1,c=1,h=1,w=2,o=1,k=1x2,bias=1,dtype=float16", {{2048, 1}, {1, 1}, {1}}),
              Values{2050});
    // A sum may pass float16's largest value on its way.
    EXPECT_EQ(
        run("n=1,c=1,h=1,w=3,o=1,k=1x3,dtype=float16", {{60000, 60000, 60000}, {1, 1, -1}, {}}),
        Values{60000});
}

TEST_P(Types, EveryHalfValueIsWidenedAndRoundedCorrectly) {
    for (const auto& [name, type] : {std::pair("float16", ElementType::float16),
                                     std::pair("bfloat16", ElementType::bfloat16)}) {
        Values all(0xffff);  // The last pattern is the testbed's poison.
        for (size_t i = 0; i < all.size(); ++i)
            all[i] = harness::decode(type, reinterpret_cast<const std::byte*>(&i));
        const Shape shape = shape_of(std::string("n=1,c=1,h=255,w=257,o=4,k=1,dtype=") + name);
        // These weights give exact results, ties, denormals and overflows.
        Workload workload(testbed(), shape, {all, {1, 1.5, 0x1p-7, 1.75}, {}});
        EXPECT_EQ(workload.check(harness::make_plan(testbed(), shape, {})), "") << name;
    }
}

TEST_P(Types, TheMeanOfAVeryLongFilterDoesNotDrift) {
    // One float32 chain gives 1003.9.
    const Operands operands{Values(513 * 513, 1000.125), Values(512 * 512, 0x1p-18), {}};
    for (const runtime::PlanOptions& options : {runtime::PlanOptions{HALCONV_ORDERED},
                                                {HALCONV_FAST},
                                                {.numerics = HALCONV_FAST, .rtol = 1e-6}}) {
        for (const double mean : run("n=1,c=1,h=513,w=513,o=1,k=512", operands, options))
            EXPECT_NEAR(mean, 1000.125, 2e-3);
    }
}

TEST_P(Types, ChannelsLastPutsTheChannelsInnermost) {
    const Shape shape = shape_of("n=1,c=2,h=1,w=2,o=2,k=1,layout=nhwc");
    const harness::Memory input = testbed().upload(Values{1, 2, 3, 4}),
                          weight = testbed().upload(Values{1, 10, 100, 1000}),
                          output = testbed().upload(Values(4));
    const runtime::Plan plan = harness::make_plan(testbed(), shape, {});
    const harness::Memory workspace = testbed().allocate(plan.workspace_size());
    plan.run({input.get(), weight.get(), nullptr, output.get()}, workspace.get(),
             plan.workspace_size(), nullptr);
    EXPECT_EQ(testbed().download(output.get(), 4), (Values{21, 2100, 43, 4300}));
}

RUN_ON_EACH_DEVICE(Types);

TEST(TypeNames, SurviveAProblemString) {
    const std::string problem =
        "n=1,c=1,h=4,w=4,o=1,k=3,clamp=0x0.1234567890123,dtype=float64,layout=nhwc";
    EXPECT_EQ(to_string(shape_of(problem)), problem);
    EXPECT_TRUE(fails_with(HALCONV_INVALID_ARGUMENT, "dtype=int8",
                           [] { shape_of("n=1,c=1,h=4,w=4,o=1,k=3,dtype=int8"); }));
}

}  // namespace
}  // namespace halconv::tests
