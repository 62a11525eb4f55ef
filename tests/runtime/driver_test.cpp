// The CUDA device against a mock of the driver, for what a real GPU cannot be made to do on demand.
#include <thread>

#include "mock_driver.hpp"
#include "testbeds.hpp"

namespace halconv::tests {
namespace {

class Driver : public testing::Test {
protected:
    void SetUp() override { mock_driver() = {}; }

    /// Tensors on the mock GPU are addresses that nothing reads.
    static void run(const Plan& plan, const float* input = on_gpu(0), void* stream = nullptr) {
        plan.run(input, on_gpu(0, 1), nullptr, on_gpu(0, 2), on_gpu(0, 3), plan.workspace_size(),
                 stream);
    }

    /// Plans with a copy of a shipped kernel whose code, being loaded once, is this test's alone.
    void plan_with_code(const char* ptx, const char* cubin, int device = 0) const {
        halconv_kernel copy =
            *runtime::Plan(problem, runtime::open_cuda(0), {}).kernel().descriptor;
        const std::array<halconv_code, 3> code{{{0, ptx}, {90, cubin}, {}}};
        copy.code = code.data();
        const runtime::Plan plan(problem, runtime::open_cuda(device),
                                 {.kernels = {runtime::Kernel(copy)}});
    }

    Problem problem{"n=2,c=8,h=34,w=34,o=8,k=13"};
    Options options{HALCONV_CUDA};
};

TEST_F(Driver, RefusesMemoryThatIsElsewhere) {
    const Plan plan(problem, options);
    const float on_host = 0;
    EXPECT_TRUE(fails_with(HALCONV_INVALID_ARGUMENT, "input is in host memory",
                           [&] { run(plan, &on_host); }));
    EXPECT_TRUE(fails_with(HALCONV_INVALID_ARGUMENT, "on cuda:1 but the plan is for cuda:0",
                           [&] { run(plan, on_gpu(1)); }));
    EXPECT_TRUE(mock_driver().launches.empty());

    mock_driver().memory_is_managed = true;
    run(plan, on_gpu(1));
    EXPECT_FALSE(mock_driver().launches.empty());
}

TEST_F(Driver, AcceptsMemoryThatTheGpuCanUseThoughItLooksForeign) {
    const Plan plan(problem, options);
    const float unknown = 0;
    int stream = 0;
    mock_driver().capturing_stream = &stream;
    EXPECT_NO_THROW(run(plan, &unknown, &stream));
    EXPECT_THROW(run(plan, &unknown), Error);
    mock_driver().reads_pageable_memory = mock_driver().has_peer_access = true;
    EXPECT_NO_THROW(run(plan, &unknown));
    EXPECT_NO_THROW(run(plan, on_gpu(1)));
}

TEST_F(Driver, EncodesTensorMapsAtEachLaunch) {
    options.numerics = HALCONV_TF32;
    options.kernel = "bulk_pipeline_tf32_128x128";
    if (std::ranges::none_of(runtime::registered_kernels(),
                             [](const auto& each) { return each.traits.through_maps != 0; }))
        GTEST_SKIP() << "this build lacks the full catalog";
    const Plan plan(Problem("n=2,c=8,h=9,w=12,o=4,k=3x5,stride=1x2,padding=1x0,layout=nhwc"),
                    options);
    EXPECT_TRUE(mock_driver().tensor_maps.empty());
    run(plan);
    std::ranges::sort(mock_driver().tensor_maps, {}, &std::vector<int64_t>::size);
    // The last window starts at column 6 of 12, and at row 7 of 9.
    const std::vector<std::vector<int64_t>> expected{
        {11, 8, 15, 4, 1, 32, 480, 1920, 32, 1, 128, 1},
        {11, 8, 12, 9, 2, 32, 384, 3456, 0, -1, -5, -1, 32, 128, 1, 2, 1, 1}};
    EXPECT_EQ(mock_driver().tensor_maps, expected);
}

TEST_F(Driver, APlanKnowsThatItsContextIsGoneEvenIfAnotherHasItsAddress) {
    const Plan plan(problem, options);
    const uint64_t key = runtime::cuda_context_id(0);
    for (const int id : {0, 2}) {
        mock_driver().context_id = id;
        EXPECT_TRUE(fails_with(HALCONV_DEVICE_ERROR, "has been destroyed", [&] { run(plan); }));
    }
    EXPECT_TRUE(mock_driver().launches.empty());
    EXPECT_NE(runtime::cuda_context_id(0), key);
    EXPECT_NO_THROW(run(Plan(problem, options)));
}

TEST_F(Driver, AThreadWithNoContextBorrowsThePlans) {
    options.device_index = 0;
    const Plan plan(problem, options);
    std::jthread([&] {
        EXPECT_NO_THROW(run(plan));
        EXPECT_TRUE(context_stack().empty());
    }).join();
    EXPECT_FALSE(mock_driver().launches.empty());
}

TEST_F(Driver, EveryLaunchGoesOnTheCallersStream) {
    options.numerics = HALCONV_FAST;
    problem.input = {1, 0, {9248, 1, 272, 8}};
    problem.output = {1, 0, {3872, 1, 176, 8}};
    int stream = 0;
    run(Plan(problem, options), on_gpu(0), &stream);
    EXPECT_GE(mock_driver().launches.size(), 3U);
    for (const void* used : mock_driver().launches) EXPECT_EQ(used, &stream);
}

// The mock refuses a grid that a GPU would.
TEST_F(Driver, NoKernelLaunchesAGridTooTall) {
    options.numerics = HALCONV_FAST;
    for (const char* text :
         {"n=70000,c=1,h=20,w=20,o=1,k=", "n=1,c=70000,h=20,w=20,o=70000,groups=70000,k="}) {
        for (const char* filter : {"3", "16"}) {
            const Problem tall(std::string(text) + filter);
            for (const runtime::Verdict& verdict :
                 rank_kernels(runtime::registered_kernels(), Shape(tall),
                              runtime::open_cuda(0)->info, HALCONV_FAST)) {
                if (!verdict.accepted()) continue;
                options.kernel = verdict.kernel.name();
                EXPECT_NO_THROW(run(Plan(tall, options))) << options.kernel;
            }
        }
    }
    EXPECT_FALSE(mock_driver().launches.empty());
}

TEST_F(Driver, RunningOutOfDeviceMemoryIsAStatusAndPasses) {
    const Plan plan(problem, options);
    const auto load = [&] { plan_with_code("tight ptx", "tight cubin"); };
    mock_driver().out_of_memory = true;
    EXPECT_TRUE(fails_with(HALCONV_OUT_OF_MEMORY, "cuLibraryLoadData: out of memory", load));
    EXPECT_TRUE(fails_with(HALCONV_OUT_OF_MEMORY, "cuLaunchKernel", [&] { run(plan); }));
    EXPECT_TRUE(context_stack().empty());

    mock_driver() = {};
    load();
    EXPECT_EQ(mock_driver().loaded, std::vector<std::string>{"tight cubin"});
    EXPECT_NO_THROW(run(plan));
}

TEST_F(Driver, ThePtxServesWhereTheCubinCannot) {
    for (const int device : {0, sm_89_device}) {
        options.device_index = device;
        const Plan loads_the_shipped_code(problem, options);
    }
    mock_driver() = {};
    plan_with_code("ptx for an old driver", "refused cubin");
    plan_with_code("ptx for sm_89", "cubin for sm_90", sm_89_device);
    EXPECT_EQ(mock_driver().loaded,
              (std::vector<std::string>{"ptx for an old driver", "ptx for sm_89"}));
}

TEST_F(Driver, ACubinServesTheLaterGpusOfItsMajorVersion) {
    halconv_kernel copy =
        *runtime::Plan(problem, runtime::open_cuda(sm_89_device), {}).kernel().descriptor;
    static constexpr std::array<halconv_code, 5> code{
        {{0, "any ptx"}, {80, "for sm_80"}, {86, "for sm_86"}, {90, "for sm_90"}, {}}};
    copy.code = code.data();
    mock_driver() = {};
    const runtime::Plan plan(problem, runtime::open_cuda(sm_89_device),
                             {.kernels = {runtime::Kernel(copy)}});
    EXPECT_EQ(mock_driver().loaded, std::vector<std::string>{"for sm_86"});
}

TEST_F(Driver, OnlyACubinStartsEarly) {
    halconv_kernel copy = *runtime::Plan(problem, runtime::open_cuda(0), {}).kernel().descriptor;
    halconv_traits traits = traits_of(copy);
    traits.early_entries = 1;
    copy.traits = traits.topics();
    const auto early_launches = [&](const char* cubin) {
        const std::array<halconv_code, 3> code{{{0, "early ptx"}, {90, cubin}, {}}};
        copy.code = code.data();
        mock_driver() = {};
        const runtime::Plan plan(problem, runtime::open_cuda(0),
                                 {.kernels = {runtime::Kernel(copy)}});
        plan.run({on_gpu(0), on_gpu(0, 1), nullptr, on_gpu(0, 2)}, on_gpu(0, 3),
                 plan.workspace_size(), nullptr);
        EXPECT_FALSE(mock_driver().launches.empty());
        return mock_driver().early_launches;
    };
    EXPECT_EQ(early_launches("early cubin"), 1);
    EXPECT_EQ(early_launches("refused early cubin"), 0);  // The PTX has no wait.
}

TEST_F(Driver, AKernelAnswersToItsFormerNames) {
    halconv_kernel copy = *runtime::Plan(problem, runtime::open_cuda(0), {}).kernel().descriptor;
    const std::array<const char*, 2> former{"as_it_was", nullptr};
    copy.former_names = former.data();
    const auto plan = [&] {
        return runtime::Plan(problem, runtime::open_cuda(0),
                             {.kernel = "as_it_was", .kernels = {runtime::Kernel(copy)}});
    };
    EXPECT_EQ(plan().kernel().descriptor, &copy);
    copy.former_names = &former.back();
    EXPECT_TRUE(fails_with(HALCONV_INVALID_ARGUMENT, "no CUDA kernel named", plan));
}

TEST_F(Driver, ALoadedFunctionTellsWhetherItCameFromPtx) {
    halconv_kernel copy = *runtime::Plan(problem, runtime::open_cuda(0), {}).kernel().descriptor;
    const auto is_from_ptx = [&](const char* cubin, int index) {
        const std::array<halconv_code, 3> code{{{0, "told ptx"}, {90, cubin}, {}}};
        copy.code = code.data();
        return runtime::open_cuda(index)->load(copy).at(0).from_ptx;
    };
    EXPECT_FALSE(is_from_ptx("told cubin", 0));
    EXPECT_TRUE(is_from_ptx("refused told cubin", 0));
    EXPECT_TRUE(is_from_ptx("told cubin", sm_89_device));
}

// Its tensor cores are no faster than its other units, and `fast` gives them three times the work.
TEST_F(Driver, AGeForceTakesNoTensorKernelUnderFast) {
    const std::vector<runtime::Kernel> kernels = runtime::registered_kernels();
    if (std::ranges::none_of(kernels,
                             [](const auto& each) { return each.traits.uses_tensor_cores; }))
        GTEST_SKIP() << "this build has no kernel for tensor cores";
    for (const char* layer :
         {"n=32,c=512,h=28,w=28,o=256,k=1", "n=32,c=256,h=28,w=28,o=256,k=3,stride=2,padding=1",
          "n=32,c=256,h=14,w=14,o=256,k=3,padding=1,op=weight_gradient"}) {
        const auto takes_tensor_cores = [&](int index) {
            return runtime::Plan(Problem(layer), runtime::open_cuda(index), {HALCONV_FAST})
                       .kernel()
                       .traits.uses_tensor_cores != 0;
        };
        EXPECT_TRUE(takes_tensor_cores(0)) << layer;
        EXPECT_TRUE(takes_tensor_cores(sm_80_device)) << layer;
        EXPECT_FALSE(takes_tensor_cores(geforce_device)) << layer;
    }
}

TEST_F(Driver, AFigureThatIsReportedAsZeroSpoilsNoEstimate) {
    for (int index = first_reticent_device; index < first_reticent_device + reticent_devices;
         ++index) {
        const runtime::Plan plan(problem, runtime::open_cuda(index), {HALCONV_FAST});
        EXPECT_GT(plan.kernel().traits.shared_bytes, 0) << index;
        for (const runtime::Verdict& verdict : plan.verdicts()) {
            EXPECT_TRUE(!verdict.accepted() || std::isnormal(verdict.milliseconds()))
                << index << ": " << verdict.kernel.name();
        }
    }
}

TEST_F(Driver, AnOldOrMissingGpuIsNamed) {
    for (const auto& [index, words] :
         {std::pair(sm_75_device, "is sm_75"), std::pair(99, "there is no cuda:99")}) {
        options.device_index = index;
        EXPECT_TRUE(fails_with(HALCONV_DEVICE_ERROR, words, [&] { Plan(problem, options); }));
    }
}

TEST_F(Driver, TenThousandPlansTakeNoMoreOfTheDeviceThanOne) {
    const Plan first(problem, options);
    mock_driver() = {};
    for (int i = 0; i < 10000; ++i) Plan(problem, options);
    EXPECT_TRUE(mock_driver().loaded.empty());
    EXPECT_EQ(mock_driver().contexts_retained, 0);
}

}  // namespace
}  // namespace halconv::tests
