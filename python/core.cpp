// The extension module: plans that run on raw addresses, and a reader of DLPack and buffer objects.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cpu_hooks.hpp"
#include "devices/cuda_driver.hpp"
#include "devices/device.hpp"
#include "gil.hpp"
#include "halconv.hpp"
#include "problem/problem_string.hpp"

namespace nb = nanobind;

namespace {

using Four = std::array<int64_t, 4>;
using Pair = std::array<int64_t, 2>;

halconv_layout layout_of(const std::optional<Four>& strides) {
    if (!strides) return {};
    return {1, 0, {(*strides)[0], (*strides)[1], (*strides)[2], (*strides)[3]}};
}

/// `input` and `weight` are the shapes of the forward convolution's.
halconv::Problem make_problem(const Four& input, const Four& weight, const Pair& stride,
                              const std::optional<Four>& padding, const Pair& dilation,
                              int64_t groups, int operation,
                              const std::optional<std::array<double, 2>>& clamp, int padding_mode,
                              int type) {
    halconv::Problem p;
    std::tie(p.batch, p.in_channels, p.height, p.width) = std::tuple_cat(input);
    std::tie(p.out_channels, std::ignore, p.filter_height, p.filter_width) = std::tuple_cat(weight);
    std::tie(p.stride_y, p.stride_x) = std::tuple_cat(stride);
    std::tie(p.dilation_y, p.dilation_x) = std::tuple_cat(dilation);
    std::tie(p.pad_top, p.pad_bottom, p.pad_left, p.pad_right) =
        std::tuple_cat(padding.value_or(Four{}));
    p.same_padding = padding ? 0 : 1;
    p.groups = groups;
    p.operation = operation;
    p.padding_mode = padding_mode;
    p.type = type;
    p.has_clamp = clamp ? 1 : 0;
    if (clamp) std::tie(p.clamp_low, p.clamp_high) = std::tuple_cat(*clamp);
    return p;
}

std::string problem_text(halconv::Problem problem, bool has_bias, bool channels_last) {
    problem.has_bias = has_bias ? 1 : 0;
    problem.channels_last = channels_last ? 1 : 0;
    return to_string(halconv::runtime::Shape(problem));
}

void set_mask(halconv::Problem& problem, const Four& strides, bool keeps) {
    problem.masking = keeps ? HALCONV_MASK_KEEPS : HALCONV_MASK_ZEROES;
    problem.mask = layout_of(strides);
}

template <typename T = void>
T* pointer(uintptr_t address) {
    return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

struct Plan {
    std::unique_ptr<halconv::python::OpenMp> openmp;
    halconv::Plan plan;
    bool on_cpu;

    /// malloc takes a large workspace afresh from the system for each call. Touching its small
    /// pages for the first time can take longer than the convolution, so this asks for huge ones.
    void* workspace(uintptr_t address, size_t size) const {
        constexpr size_t large = 32 << 20;
        if (on_cpu && size >= large) {
            const size_t ahead = -address % getpagesize();
            madvise(pointer(address + ahead), size - ahead, MADV_HUGEPAGE);
        }
        return pointer(address);
    }
};

/// `start_region` is the address of an OpenMP runtime's GOMP_parallel, or 0 for halconv's own
/// threads. Strides are those of the input, weight, bias and output; None for a dense output or no
/// bias.
Plan make_plan(halconv::Problem problem, const std::array<std::optional<Four>, 4>& strides,
               int device, int numerics, const std::optional<std::string>& kernel, double rtol,
               bool benchmark, size_t workspace_limit, int threads, uintptr_t start_region,
               const std::optional<std::string>& epilogue) {
    problem.input = layout_of(strides[0]);
    problem.weight = layout_of(strides[1]);
    problem.bias = layout_of(strides[2]);
    problem.output = layout_of(strides[3]);
    problem.has_bias = strides[2] ? 1 : 0;
    halconv::Options options(device < 0 ? HALCONV_CPU : HALCONV_CUDA,
                             static_cast<halconv_numerics>(numerics));
    options.device_index = device;
    options.kernel = kernel ? kernel->c_str() : nullptr;
    options.epilogue = epilogue ? epilogue->c_str() : nullptr;
    options.rtol = rtol;
    options.benchmark = benchmark ? 1 : 0;
    options.workspace_limit = workspace_limit;
    options.threads = threads;
    options.should_stop = halconv::python::signal_raised;
    auto openmp = std::make_unique<halconv::python::OpenMp>(halconv::python::OpenMp{
        pointer<std::remove_pointer_t<halconv::python::StartRegion>>(start_region),
        static_cast<unsigned>(threads)});
    options.parallel_for = start_region != 0 ? halconv::python::run_on_openmp : nullptr;
    options.context = openmp.get();
    return {std::move(openmp), halconv::Plan(problem, options), device < 0};
}

void run(const Plan& owner, uintptr_t input, uintptr_t weight, uintptr_t bias, uintptr_t output,
         uintptr_t workspace, uintptr_t stream, uintptr_t extra) {
    const halconv::Plan& plan = owner.plan;
    plan.run(pointer(input), pointer(weight), pointer(bias), pointer(output),
             owner.workspace(workspace, plan.workspace_size()), plan.workspace_size(),
             pointer(stream), pointer(extra));
}

void prepare_weight(const Plan& owner, uintptr_t weight, uintptr_t prepared, uintptr_t stream) {
    const halconv::Plan& plan = owner.plan;
    plan.prepare_weight(pointer(weight), pointer(prepared), plan.prepared_size(), pointer(stream));
}

void run_prepared(const Plan& owner, uintptr_t input, uintptr_t prepared, uintptr_t bias,
                  uintptr_t output, uintptr_t workspace, uintptr_t stream, uintptr_t extra) {
    const halconv::Plan& plan = owner.plan;
    plan.run_prepared(pointer(input), pointer(prepared), plan.prepared_size(), pointer(bias),
                      pointer(output), owner.workspace(workspace, plan.prepared_workspace_size()),
                      plan.prepared_workspace_size(), pointer(stream), pointer(extra));
}

/// The address, the strides in elements, and the CUDA device or -1.
std::tuple<uintptr_t, std::vector<int64_t>, int> locate(const nb::ndarray<nb::ro>& array) {
    // CuPy divides a negative stride in bytes as if it were unsigned, spoiling up to three bits.
    std::vector<int64_t> strides(array.stride_ptr(), array.stride_ptr() + array.ndim());
    for (int64_t& stride : strides) stride = stride << 3 >> 3;
    return {reinterpret_cast<uintptr_t>(array.data()), strides,
            array.device_type() == nb::device::cpu::value ? -1 : array.device_id()};
}

void wait_for_default_stream(int index) {
    using namespace halconv::runtime;
    const auto device = open_cuda(index);
    const Device::Scope scope(*device);
    cuda::Function<cuda::Handle>("cuStreamSynchronize")(nullptr);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
    try {
        std::rethrow_exception(thrown);
    } catch (const halconv::Error& error) {
        const halconv_status status = error.status();
        if (status == HALCONV_INTERRUPTED) return;  // A signal handler has set its exception.
        const bool caller = status == HALCONV_INVALID_ARGUMENT || status == HALCONV_UNSUPPORTED;
        PyObject* other = status == HALCONV_OUT_OF_MEMORY ? PyExc_MemoryError : PyExc_RuntimeError;
        PyErr_SetString(caller ? PyExc_ValueError : other, error.what());
    }
}

}  // namespace

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
    using Unlocked = nb::call_guard<halconv::python::Unlocked>;
    nb::set_leak_warnings(false);  // Cached plans live until the interpreter ends.
    nb::register_exception_translator(translate);
    pthread_atfork(nullptr, nullptr, [] { halconv::python::forked = true; });

    nb::class_<halconv::Problem>(module, "Problem")
        .def("output_shape",
             [](const halconv::Problem& problem) { return std::tuple_cat(problem.output_shape()); })
        .def("text", problem_text)
        .def("set_mask", set_mask)
        .def_rw("separable", &halconv::Problem::separable)
        .def_rw("long_sums", &halconv::Problem::long_sums);
    nb::class_<Plan>(module, "Plan")
        .def_prop_ro("workspace_size",
                     [](const Plan& owner) { return owner.plan.workspace_size(); })
        .def_prop_ro("kernel", [](const Plan& owner) { return std::string(owner.plan.kernel()); })
        .def_prop_ro("reason", [](const Plan& owner) { return std::string(owner.plan.reason()); })
        .def_prop_ro("method", [](const Plan& owner) { return owner.plan.method(); })
        .def_prop_ro("estimated_ms",
                     [](const Plan& owner) { return owner.plan.estimated_milliseconds(); })
        .def_prop_ro("prepared_size", [](const Plan& owner) { return owner.plan.prepared_size(); })
        .def_prop_ro("prepared_workspace_size",
                     [](const Plan& owner) { return owner.plan.prepared_workspace_size(); })
        .def("run", run, Unlocked())
        .def("prepare_weight", prepare_weight, Unlocked())
        .def("run_prepared", run_prepared, Unlocked());

    module.def("make_problem", make_problem, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
               nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
    module.def("make_plan", make_plan, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
               nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), Unlocked());
    module.def("load_kernels", halconv::load_kernels, Unlocked());
    module.def("cuda_context_id", halconv::runtime::cuda_context_id);
    module.def("locate", locate, nb::arg().noconvert());
    module.def("wait_for_default_stream", wait_for_default_stream, Unlocked());
    module.def("stop_other_threads", halconv::python::stop_other_threads);
    module.def("version", halconv_version);
}
