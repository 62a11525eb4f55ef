// Plans that compute only the outputs that a mask picks. AllOptions draws masks more widely.
#include <random>

#include "kernels/convolution_arguments.hpp"
#include "planning/choice.hpp"
#include "view.hpp"

namespace halconv::tests {
namespace {

class Masks : public OnEachDevice {
protected:
    static bool lists_outputs(const runtime::Plan& plan) {
        return std::ranges::any_of(plan.descriptors(), [](const halconv_kernel* each) {
            return std::string_view(each->name).starts_with("lists_");
        });
    }

    /// Runs the problem with one output in `odds` wanted, and gives what is wrong.
    static std::string fault(Shape shape, halconv_masking masking, unsigned odds) {
        const Extents extents = shape.output_extents();
        std::mt19937 bits(odds);  // NOLINT(cert-msc51-cpp): the test must be repeatable.
        const MaskView mask(testbed(), extents, runtime::Layout::dense_strides(extents),
                            [&] { return bits() % odds == 0; });
        shape.masking = masking;
        Operands operands = Operands::random(shape);
        Views views(testbed(), shape,
                    {runtime::Layout::dense_strides(shape.input_extents()),
                     runtime::Layout::dense_strides(shape.weight_extents()),
                     runtime::Layout::dense_strides(shape.bias_extents()),
                     runtime::Layout::dense_strides(extents)},
                    operands, /*lead=*/8);
        Values before(runtime::element_count(extents), 7);
        before.front() = before.back() = NAN;
        views.output.write(before);

        // Naming a kernel that can skip tiles asks for lists, however small the problem is.
        const auto verdicts =
            rank_kernels(runtime::registered_kernels(), shape, testbed().info(), HALCONV_ORDERED);
        const auto tiles = std::ranges::find(
            verdicts, 1, [](const auto& each) { return each.kernel.traits.fixes_up; });
        const runtime::Plan plan(shape, testbed().device, {.kernel = tiles->kernel.name()});
        if (!lists_outputs(plan)) return "the plan computes every output";
        const harness::Memory workspace = testbed().allocate(plan.workspace_size());
        plan.run({views.input.data(), views.weight.data(), views.bias.data(), views.output.data(),
                  mask.data()},
                 workspace.get(), plan.workspace_size(), nullptr);
        Values got = views.output.read();
        const std::string others = mask.check_others(shape, operands, before, got);
        return others + harness::Verifier(shape, operands).check(got, HALCONV_ORDERED);
    }
};

TEST_P(Masks, ScatteredAndDenseOutputsHaveTheBitsOfOrdered) {
    const Shape shape = shape_of("n=1,c=3,h=60,w=90,o=2,k=31,padding=3,bias=1");
    EXPECT_EQ(fault(shape, HALCONV_MASK_KEEPS, 400), "");
    EXPECT_EQ(fault(shape, HALCONV_MASK_ZEROES, 2), "");
}

// At some of these densities, only part of the regions are too crowded for lists.
TEST_P(Masks, AnyDensityHasThoseBits) {
    const Shape shape = shape_of("n=1,c=1,h=130,w=270,o=19,k=9,bias=1");
    for (const unsigned odds : {12, 16, 60, 110})
        EXPECT_EQ(fault(shape, HALCONV_MASK_KEEPS, odds), "") << odds;
}

TEST_P(Masks, OnlyALargeFilterIsWorthLists) {
    for (const int size : {3, 63}) {
        Shape shape = shape_of(runtime::text("n=1,c=1,h=2048,w=2048,o=1,k=", size));
        shape.masking = HALCONV_MASK_ZEROES;
        EXPECT_EQ(lists_outputs(harness::make_plan(testbed(), shape, {})), size == 63);
    }
}

// A plan picks one of these kernels by its estimate, so each is called here by itself.
TEST_P(Masks, EveryKernelOfListsComputesTheMarkedOutputsAlone) {
    const runtime::DeviceInfo& device = testbed().info();
    int tested = 0;
    for (const char* type : {"dtype=float32", "dtype=float64"}) {
        const Shape shape =
            shape_of(std::string("n=2,c=2,h=150,w=262,o=5,k=3x35,padding=1x17,bias=1,") + type);
        const runtime::ElementType kind = shape.element_type();
        const Operands operands = Operands::random(shape);
        const harness::Memory input = testbed().upload(operands.input, kind),
                              weight = testbed().upload(operands.weight, kind),
                              bias = testbed().upload(operands.bias, kind);
        constexpr size_t spacing = 2039;
        Values marked(runtime::element_count(shape.output_extents()), 7);
        for (size_t i = 0; i < marked.size(); i += spacing) marked[i] = NAN;
        for (const runtime::Kernel& lists :
             runtime::helpers_for(HALCONV_ROLE_LISTS, kind, device)) {
            if (!runtime::refusal(lists.traits, shape, device, HALCONV_FAST).empty()) continue;
            runtime::Call call =
                convolution_call(*testbed().device, lists, runtime::Job(shape), {});
            runtime::LoadedKernels loaded;
            call.load(loaded);
            const harness::Memory output = testbed().upload(marked, kind),
                                  weights = testbed().allocate(call.intermediates().weights),
                                  others = testbed().allocate(call.intermediates().others);
            const auto at = [](const harness::Memory& memory) {
                return reinterpret_cast<runtime::Address>(memory.get());
            };
            convolve(call, {at(input), at(weight), at(bias), at(output)}, nullptr,
                     {true, true, at(weights), at(others)}, 0);
            const Values got = testbed().download(output.get(), marked.size(), kind);
            for (int64_t i = 0; i < std::ssize(got); ++i) {
                const double due =
                    i % spacing == 0 ? harness::reference_output(shape, operands, i).ordered : 7;
                if (got[i] != due)
                    FAIL() << lists.name() << " gives " << got[i] << " for " << due << " at " << i;
            }
            ++tested;
        }
    }
    EXPECT_GE(tested, 2);
}

TEST(Mask, WhatCannotWorkIsRefusedBeforeAnyOutputIsWritten) {
    const auto masked = [](const char* text) {
        Problem problem(text);
        problem.masking = HALCONV_MASK_ZEROES;
        return problem;
    };
    EXPECT_TRUE(fails_with(HALCONV_UNSUPPORTED, "a mask needs a forward convolution", [&] {
        return Plan(masked("n=1,c=1,w=4,o=1,k=2,op=input_gradient"), Options());
    }));
    const Plan plan(masked("n=1,c=1,w=4,o=1,k=2"), Options());
    const std::vector<float> input{1, 2, 3, 4}, weight{1, -2};
    std::vector<float> output{9, 9, 9};
    std::vector<char> workspace(plan.workspace_size());
    const auto run = [&](const void* mask) {
        plan.run(input.data(), weight.data(), nullptr, output.data(), workspace.data(),
                 workspace.size(), nullptr, mask);
    };
    EXPECT_TRUE(fails_with(HALCONV_INVALID_ARGUMENT, "mask is null", [&] { run(nullptr); }));
    EXPECT_TRUE(
        fails_with(HALCONV_INVALID_ARGUMENT, "overlaps the mask", [&] { run(output.data()); }));
    EXPECT_EQ(output, (std::vector<float>{9, 9, 9}));
    run(std::array<uint8_t, 3>{1, 0, 200}.data());
    EXPECT_EQ(output, (std::vector<float>{-3, 0, -5}));
}

RUN_ON_EACH_DEVICE(Masks);

}  // namespace
}  // namespace halconv::tests
