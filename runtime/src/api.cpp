// The C API: argument checks, and exceptions turned into statuses.
#include <cstdio>

#include "error.hpp"
#include "problem/problem_string.hpp"
#include "tuning/benchmark.hpp"
#include "tuning/load.hpp"

using namespace halconv::runtime;

struct halconv_plan : Plan {};

namespace {

// A fixed array, so that reporting a lack of memory needs none.
thread_local std::array<char, 1024> last_error{};

halconv_status report(halconv_status status, const char* message) {
    static_cast<void>(std::snprintf(last_error.data(), last_error.size(), "%s", message));
    return status;
}

template <typename Body>
halconv_status guarded(Body body) noexcept {
    try {
        body();
        return HALCONV_OK;
    } catch (const halconv::Error& error) {
        return report(error.status(), error.what());
    } catch (const std::bad_alloc&) {
        return report(HALCONV_OUT_OF_MEMORY, "out of host memory");
    } catch (const std::exception& error) {
        return report(HALCONV_INTERNAL_ERROR, error.what());
    }
}

template <typename T>
T* required(T* pointer, const char* name) {
    if (pointer == nullptr) invalid(name, " is null");
    return pointer;
}

template <typename Struct>
Struct& checked(Struct* given, const char* name) {
    if (const size_t size = required(given, name)->struct_size; size != sizeof(Struct)) {
        invalid(name, ".struct_size is ", size, ": start from halconv_default_", name,
                "(), and compile with this library's halconv.h");
    }
    return *given;
}

std::shared_ptr<const Device> open_device(const halconv_options& options) {
    if (options.device == HALCONV_CPU)
        return open_cpu(options.threads,
                        {options.parallel_for, options.should_stop, options.context});
    if (options.device == HALCONV_CUDA) return open_cuda(options.device_index);
    invalid("device is ", options.device, " but must be HALCONV_CPU or HALCONV_CUDA");
}

}  // namespace

halconv_status halconv_problem_parse(const char* text, halconv_problem* problem) {
    return guarded([&] {
        halconv_problem& parsed = checked(problem, "problem");
        parsed = parse_problem(required(text, "text"));
    });
}

halconv_status halconv_output_shape(const halconv_problem* problem, int64_t shape[4]) {
    return guarded([&] {
        const Extents extents = Shape(checked(problem, "problem")).output_extents();
        std::copy(extents.begin(), extents.end(), required(shape, "shape"));
    });
}

halconv_status halconv_plan_create(const halconv_problem* problem, const halconv_options* options,
                                   halconv_plan** plan) {
    return guarded([&] {
        *required(plan, "plan") = nullptr;
        const Shape shape(checked(problem, "problem"));
        const halconv_options given =
            options != nullptr ? checked(options, "options") : halconv_default_options();
        if (given.numerics < HALCONV_ORDERED || given.numerics > HALCONV_TF32) {
            invalid("numerics is ", given.numerics,
                    " but must be HALCONV_ORDERED, HALCONV_FAST or HALCONV_TF32");
        }
        *plan = new halconv_plan{make_plan(
            shape, open_device(given),
            {.numerics = static_cast<halconv_numerics>(given.numerics),
             .kernel = given.kernel != nullptr ? given.kernel : "",
             .workspace_limit = given.workspace_limit,
             .kernels = registered_kernels(given.epilogue != nullptr ? given.epilogue : ""),
             .rtol = given.rtol,
             .benchmark = given.benchmark != 0})};
    });
}

void halconv_plan_destroy(halconv_plan* plan) { delete plan; }

size_t halconv_plan_workspace_size(const halconv_plan* plan) {
    return plan != nullptr ? plan->workspace_size() : 0;
}

const char* halconv_plan_kernel(const halconv_plan* plan) {
    return plan != nullptr ? plan->kernel().name() : "";
}

const char* halconv_plan_method(const halconv_plan* plan) {
    return plan != nullptr ? method_of(plan->kernel().traits).name : "";
}

double halconv_plan_estimated_milliseconds(const halconv_plan* plan) {
    return plan != nullptr ? plan->milliseconds() : 0;
}

const char* halconv_plan_reason(const halconv_plan* plan) {
    return plan != nullptr ? plan->reason().c_str() : "";
}

halconv_status halconv_run(const halconv_plan* plan, const void* input, const void* weight,
                           const void* bias, void* output, void* workspace, size_t workspace_size,
                           void* stream) {
    return halconv_run_with_extra(plan, input, weight, bias, nullptr, output, workspace,
                                  workspace_size, stream);
}

halconv_status halconv_run_with_extra(const halconv_plan* plan, const void* input,
                                      const void* weight, const void* bias, const void* extra,
                                      void* output, void* workspace, size_t workspace_size,
                                      void* stream) {
    return guarded([&] {
        required(plan, "plan")
            ->run({input, weight, bias, output, extra}, workspace, workspace_size, stream);
    });
}

size_t halconv_plan_prepared_size(const halconv_plan* plan) {
    return plan != nullptr ? plan->prepared_size() : 0;
}

size_t halconv_plan_prepared_workspace_size(const halconv_plan* plan) {
    return plan != nullptr ? plan->workspace_size(true) : 0;
}

halconv_status halconv_prepare_weight(const halconv_plan* plan, const void* weight, void* prepared,
                                      size_t prepared_size, void* stream) {
    return guarded(
        [&] { required(plan, "plan")->prepare(weight, {prepared, prepared_size}, stream); });
}

halconv_status halconv_run_prepared(const halconv_plan* plan, const void* input,
                                    const void* prepared, size_t prepared_size, const void* bias,
                                    void* output, void* workspace, size_t workspace_size,
                                    void* stream) {
    return halconv_run_prepared_with_extra(plan, input, prepared, prepared_size, bias, nullptr,
                                           output, workspace, workspace_size, stream);
}

halconv_status halconv_run_prepared_with_extra(const halconv_plan* plan, const void* input,
                                               const void* prepared, size_t prepared_size,
                                               const void* bias, const void* extra, void* output,
                                               void* workspace, size_t workspace_size,
                                               void* stream) {
    return guarded([&] {
        required(plan, "plan")
            ->run_prepared({input, nullptr, bias, output, extra},
                           {const_cast<void*>(prepared), prepared_size},
                           {workspace, workspace_size}, stream);
    });
}

halconv_status halconv_register_kernel(const halconv_kernel* kernel) {
    return guarded([&] { register_kernel(*required(kernel, "kernel")); });
}

halconv_status halconv_load_kernels(const char* directory, const char* const** names) {
    return guarded([&] {
        thread_local std::vector<std::string> loaded;
        thread_local std::vector<const char*> list;
        loaded = load_kernels(required(directory, "directory"));
        list.assign(loaded.size() + 1, nullptr);
        std::ranges::transform(loaded, list.begin(),
                               [](const std::string& name) { return name.c_str(); });
        if (names != nullptr) *names = list.data();
    });
}

const char* halconv_last_error(void) { return last_error.data(); }

const char* halconv_version(void) { return HALCONV_VERSION; }
