// Every kernel in the catalog against the scalar reference. Nothing here names a kernel.
#include <cmath>

#include "hard_data.hpp"
#include "kernels/convolution_arguments.hpp"
#include "kernels/squares.hpp"
#include "properties.hpp"
#include "special_values.hpp"
#include "sweep.hpp"
#include "testbeds.hpp"

namespace halconv::runtime {
void PrintTo(const Kernel& kernel, std::ostream* out) { *out << kernel.name(); }
}  // namespace halconv::runtime

namespace halconv::tests {
namespace {

class EveryKernel : public testing::TestWithParam<runtime::Kernel> {
protected:
    void SetUp() override {
        const Bed& bed = GetParam().on_gpu() ? gpu_or_pocl() : cpu();
        if (!bed.testbed) GTEST_SKIP() << bed.why_missing;
        testbed = bed.testbed.get();
        const runtime::DeviceInfo& device = testbed->info();
        if (!device.gpu && std::ranges::count(device.targets, GetParam().target()) == 0) {
            GTEST_SKIP() << "this CPU lacks the kernel's instruction set";
        }
        for (const runtime::Kernel& twin : runtime::registered_kernels()) {
            if (twin.name() == std::string(GetParam().name()) &&
                std::ranges::count(device.targets, twin.target()) > 0) {
                kernel = twin;
            }
        }
        if (device.gpu && traits().shared_bytes > device.shared_bytes_per_block) {
            GTEST_SKIP() << "this GPU has too little shared memory for the kernel";
        }
        if (traits().uses_warpgroups != 0 && device.architecture != 90) {
            GTEST_SKIP() << "this GPU has no wgmma";
        }
    }

    static const halconv_traits& traits() { return GetParam().traits; }

    /// A weight gradient takes no weight, and no bias.
    static bool takes_a_weight() { return traits().operation != HALCONV_WEIGHT_GRADIENT; }

    bool on_pocl() const { return kernel.target() == HALCONV_TARGET_OPENCL; }

    /// These take up to a second over each problem, however small, so they get a sample.
    bool is_slow() const {
        return (traits().splits_transforms != 0 && kernel.target() != HALCONV_TARGET_CUDA) ||
               (on_pocl() && (traits().transform_size > 32 || traits().uses_tensor_cores != 0));
    }

    // A third of them, or a ninth where PoCL has to multiply all of a large bundle's zeros. Which
    // ones moves on with the kernel's name. The last six try the most at once.
    std::vector<Shape> shapes_to_sweep() const {
        std::vector<Shape> all = harness::awkward_shapes(traits()), sample;
        if (!is_slow()) return all;
        const size_t every = on_pocl() && traits().group_inputs.max == 64 ? 9 : 3;
        const size_t turn = std::hash<std::string>()(kernel.name()) % every;
        for (size_t i = 0; i < all.size(); ++i) {
            if (i % every == turn || i + 6 >= all.size()) sample.push_back(all[i]);
        }
        return sample;
    }

    runtime::Plan plan(const Shape& shape) const {
        return harness::make_plan(*testbed, shape, kernel);
    }

    void gives_the_same_bits_with_prepared_weights() const {
        const Shape shape = harness::everything_at_once(traits());
        Workload workload(*testbed, shape);
        const Values whole = workload.run(plan(shape));
        workload.use_prepared_weights(true);
        EXPECT_TRUE(workload.run(plan(shape)) == whole);
    }

    // Each limit is just below what the last plan took, until the slices can shrink no further.
    void goes_in_slices_under_a_workspace_limit() const {
        halconv_problem problem = harness::small_padded(traits());
        problem.height += 2 * runtime::square_height(traits());
        problem.batch = problem.groups = 2;
        problem.in_channels *= 2;
        problem.out_channels = traits().splits_transforms != 0 ? 2 : 2 * 19;
        problem.has_bias = takes_a_weight() ? 1 : 0;
        // A weight gradient is worth slicing if its partial sums outweigh a copy of one channel.
        if (!takes_a_weight()) problem.width += 40, problem.in_channels *= 4;
        if (traits().channels_last != 0) {  // NCHW tensors give it copies to cut up.
            problem.channels_last = 0;
            problem.groups = 2 * traits().channel_lanes;
            problem.in_channels = problem.out_channels =
                problem.groups * std::min(traits().group_inputs.max, 4);
        }
        const Shape shape = harness::with_whole_vectors(problem, traits());
        Workload workload(*testbed, shape);
        const int64_t most_slices = is_slow() ? 3 : 32;
        int64_t slices = 1;
        for (size_t limit = plan(shape).workspace_size(); limit > 0;) {
            const runtime::PlanOptions options{HALCONV_TF32, kernel.name(), limit - 1, {kernel}};
            std::optional<runtime::Plan> sliced;
            try {
                sliced.emplace(harness::make_plan(*testbed, shape, options));
            } catch (const Error& error) {
                EXPECT_NE(std::string(error.what()).find("the limit is"), std::string::npos);
                break;
            }
            ASSERT_LT(sliced->workspace_size(), limit);
            limit = sliced->workspace_size();
            slices = sliced->slices();
            for (const bool prepared : {true, false}) {
                workload.use_prepared_weights(prepared && takes_a_weight());
                EXPECT_EQ(workload.check(*sliced), "") << slices << " slices";
            }
            if (slices > most_slices) break;
        }
        EXPECT_EQ(slices > 1, plan(shape).workspace_size() > 0);
    }

    // Bounds inference can give a stage far more room than it uses, and no answer shows it. Its
    // intervals may cost a factor of two, but not one that grows.
    void takes_memory_in_proportion_to_the_job() const {
        halconv_problem usual = harness::small_padded(traits());
        usual.batch = 4;
        usual.groups = 1;
        usual.in_channels = std::clamp(16, traits().group_inputs.min, traits().group_inputs.max);
        usual.out_channels = 16;
        usual.height += 100;
        usual.width += 100;
        const runtime::PlanOptions unsliced{HALCONV_TF32, kernel.name(), SIZE_MAX, {kernel}};
        const auto workspace = [&](const Shape& shape) {
            return harness::make_plan(*testbed, shape, unsliced).workspace_size();
        };
        const Shape usual_shape = harness::with_whole_vectors(usual, traits());
        // A weight gradient of one segment has no partial sums, and may need no workspace at all.
        const double usual_workspace =
            std::max(static_cast<double>(workspace(usual_shape)), 4096.0);
        using P = halconv_problem;
        const std::vector<std::vector<int64_t P::*>> growths{
            {&P::batch},       {&P::height},       {&P::width},
            {&P::in_channels}, {&P::out_channels}, {&P::groups, &P::in_channels, &P::out_channels}};
        for (const auto& fields : growths) {
            halconv_problem larger = usual_shape;
            for (const auto field : fields) larger.*field *= 10;
            const Shape shape(larger);
            if (!runtime::refusal(traits(), shape, testbed->info(), HALCONV_TF32).empty()) continue;
            const double work = shape.flops() / usual_shape.flops();
            EXPECT_LE(workspace(shape), 2 * work * usual_workspace) << to_string(shape);
        }
    }

    // Each kind of input meets a kind of weight that moves on with the kernel's name.
    void keeps_the_promise_of_rtol() const {
        const size_t seed = std::hash<std::string>()(kernel.name()) % 1000;
        for (int kind = 0; kind < kinds_of_input; ++kind) {
            if (is_slow() && (seed + kind) % 3 != 0) continue;
            halconv_problem problem = harness::small_padded(traits());
            problem.width += traits().transform_size;
            problem.height += kind % 2 == 0 ? 60 : 0;
            problem.out_channels = 1 + kind % 5;
            problem.has_bias = kind % 3 == 0 ? 1 : 0;
            const Shape shape(problem);
            Workload workload(
                *testbed, shape,
                hard_operands(shape, kind, (seed + kind) % kinds_of_weight, seed + kind));
            const double rtol =
                std::pow(0.1, (shape.type == HALCONV_FLOAT64 ? 9 : 2) + (seed + kind) % 4);
            EXPECT_EQ(workload.check(harness::make_plan(*testbed, shape, kernel, rtol)), "")
                << "kind " << kind;
        }
    }

    // The output starts with a wrong number everywhere. Only the tiles with a NaN or Inf may
    // change.
    void fixes_up_spoiled_tiles_alone() const {
        halconv_problem problem = harness::everything_at_once(traits());
        problem.batch = 3;
        const Shape shape(problem);
        const Operands operands = Operands::random(shape);
        const runtime::ElementType type = shape.element_type();
        const Values right = Workload(*testbed, shape).run(plan(shape));
        const harness::Memory input = testbed->upload(operands.input, type),
                              weight = testbed->upload(operands.weight, type),
                              bias = testbed->upload(operands.bias, type);
        runtime::Call call =
            convolution_call(*testbed->device, kernel, runtime::Job(shape), {.blocks = 3});
        runtime::LoadedKernels loaded;
        call.load(loaded);
        const runtime::Intermediates room = call.intermediates();
        const harness::Memory weights = testbed->allocate(room.weights),
                              others = testbed->allocate(room.others);
        const auto at = [](const harness::Memory& memory) {
            return reinterpret_cast<runtime::Address>(memory.get());
        };

        constexpr float wrong = 32768;  // Every type holds it.
        const size_t image = right.size() / 3;
        Values values(right.size(), wrong), verdict(HALCONV_SURVEY_SIZE);
        const std::array spoiled{size_t{0}, image / 2, right.size() - 1};
        for (const size_t index : spoiled) values[index] = index == 0 ? NAN : -INFINITY;
        verdict.back() = INFINITY;
        const harness::Memory output = testbed->upload(values, type),
                              survey = testbed->upload(verdict);
        convolve(call, {at(input), at(weight), at(bias), at(output)}, nullptr,
                 {true, true, at(weights), at(others)}, at(survey));
        values = testbed->download(output.get(), values.size(), type);
        for (const size_t index : spoiled) EXPECT_EQ(values[index], right[index]) << index;
        for (size_t i = 0; i < values.size(); ++i) {
            ASSERT_TRUE(values[i] == wrong || (values[i] == right[i] && i / image != 1)) << i;
        }
    }

    void repeats_its_bits() const {
        const Shape shape = harness::everything_at_once(traits());
        Workload workload(*testbed, shape);
        EXPECT_TRUE(workload.run(plan(shape)) == workload.run(plan(shape)));
    }

    const Testbed* testbed = nullptr;
    runtime::Kernel kernel = GetParam();  ///< On PoCL, its OpenCL twin.
};

// One test per kernel, so that a shard of the tests compiles only its own kernels for PoCL.
TEST_P(EveryKernel, KeepsItsPromises) {
    if (on_pocl() && traits().transform_size > 0 &&
        (traits().uses_tensor_cores != 0 || traits().splits_transforms != 0)) {
        std::cout << "skipping all but one problem: this kernel takes minutes on PoCL\n";
        EXPECT_EQ(harness::sweep(*testbed, kernel, {harness::everything_at_once(traits())}), "");
        return;
    }
    EXPECT_EQ(harness::sweep(*testbed, kernel, shapes_to_sweep()), "");
    EXPECT_EQ(harness::check_special_values(*testbed, kernel), "");
    if (takes_a_weight()) gives_the_same_bits_with_prepared_weights();
    goes_in_slices_under_a_workspace_limit();
    takes_memory_in_proportion_to_the_job();
    if (traits().numerics != HALCONV_ORDERED) repeats_its_bits();
    if (traits().method == HALCONV_METHOD_FFT &&
        runtime::refusal(traits(), harness::small_padded(traits()), testbed->info(), HALCONV_FAST,
                         0.01)
            .empty())
        keeps_the_promise_of_rtol();
    if (traits().fixes_up != 0) fixes_up_spoiled_tiles_alone();
#ifdef HALCONV_HAS_RAPIDCHECK
    if (is_slow()) {
        std::cout << "skipping the random problems: this kernel is too slow here\n";
        return;
    }
    check_properties(*testbed, kernel);
#else
    std::cout << "skipping the random problems: a cross build has no RapidCheck\n";
#endif
}

INSTANTIATE_TEST_SUITE_P(, EveryKernel, testing::ValuesIn(runtime::registered_kernels()),
                         testing::PrintToStringParamName());

TEST(Environment, RunsCudaSchedulesWhereThatIsDemanded) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    if (std::getenv("HALCONV_TESTS_NEED_GPU_OR_POCL") == nullptr) {
        GTEST_SKIP() << "HALCONV_TESTS_NEED_GPU_OR_POCL is not set";
    }
    EXPECT_EQ(gpu_or_pocl().why_missing, "");
}

TEST(Reference, MatchesASumWorkedOutByHand) {
    // Rows {1 2 3} and {4 5 6}, a zero column on the left, taps {10, 100} two apart, stride 1.
    const Shape shape = shape_of("n=1,c=1,h=2,w=3,o=1,k=1x2,dilation=2,padding=0x0x1x0,bias=1");
    const Operands operands{{1, 2, 3, 4, 5, 6}, {10, 100}, {0.5}};
    const std::array expected{200.5F, 310.5F, 500.5F, 640.5F};
    for (int i = 0; i < 4; ++i) {
        EXPECT_EQ(harness::reference_output(shape, operands, i).ordered, expected.at(i));
    }
}

TEST(Reference, FusesAndAddsTheBiasLast) {
    // (1 + 2^-12)^2 - 1 keeps its 2^-24 only if the product is not rounded first.
    const float a = 1 + 0x1p-12F;
    const Shape fused = shape_of("n=1,c=2,h=1,w=1,o=1,k=1");
    EXPECT_EQ(harness::reference_output(fused, {{-1, a}, {1, a}, {}}, 0).ordered,
              0x1p-11F + 0x1p-24F);
    // A bias added first would be lost against 2^30.
    const Shape biased = shape_of("n=1,c=2,h=1,w=1,o=1,k=1,bias=1");
    EXPECT_EQ(harness::reference_output(biased, {{0x1p30F, -0x1p30F}, {1, 1}, {1}}, 0).ordered, 1);
}

TEST(Check, NoticesAWrongAnswer) {
    if (!cpu().testbed) GTEST_SKIP() << cpu().why_missing;
    // The same tensor sizes, but the plan pads the other side.
    Workload workload(*cpu().testbed, shape_of("n=1,c=2,h=6,w=6,o=2,k=2,padding=0x0x1x0"));
    const Shape other = shape_of("n=1,c=2,h=6,w=6,o=2,k=2,padding=0x0x0x1");
    EXPECT_NE(workload.check(harness::make_plan(*cpu().testbed, other, {})), "");
}

}  // namespace
}  // namespace halconv::tests
