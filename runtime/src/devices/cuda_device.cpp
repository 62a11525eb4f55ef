#include <HalideRuntime.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "devices/cuda_driver.hpp"
#include "devices/device.hpp"
#include "error.hpp"

extern "C" const halconv_kernel* const halconv_cuda_kernels[];
extern "C" const halconv_kernel* const halconv_cuda_helpers[];

// CMake asks the linker for this symbol. That brings this file in even after libhalconv_cpu.a has
// given its weak stand-ins.
extern "C" const int halconv_has_cuda = 1;

namespace halconv::runtime {

using cuda::driver;
using cuda::Handle;

namespace {

/// What the process keeps for good. Loaded code must outlive every launch and captured graph, and
/// a primary context that was released between plans would take a second to bring back.
struct Retained {
    std::mutex mutex;
    std::map<const char*, Handle> libraries;  ///< By the address of their code.
    std::map<int, Handle> primary_contexts;
    std::map<int, DeviceInfo> devices;
};

Retained& retained() {
    static auto* const instance = new Retained;
    return *instance;
}

int attribute_of(int index, cuda::DeviceAttribute which) {
    int value = 0;
    driver().device_attribute(&value, which, index);
    return value;
}

int architecture_of(int index) {
    using enum cuda::DeviceAttribute;
    return attribute_of(index, major) * 10 + attribute_of(index, minor);
}

DeviceInfo inspect(int index) {
    using enum cuda::DeviceAttribute;
    const auto attribute = [&](cuda::DeviceAttribute which) { return attribute_of(index, which); };
    std::array<char, 256> name{};
    driver().device_name(name.data(), name.size() - 1, index);

    DeviceInfo info;
    info.name = name.data();
    info.gpu = true;
    info.helpers = halconv_cuda_helpers;
    info.targets = {HALCONV_TARGET_CUDA};
    info.architecture = architecture_of(index);
    if (info.architecture < 80) {
        device_error(info.name, " is sm_", info.architecture, " but halconv needs sm_80 or later");
    }
    info.processors = attribute(multiprocessors);
    info.cycles_per_second = attribute(clock_khz) * 1e3;
    info.bytes_per_second = 2e3 * attribute(memory_clock_khz) * attribute(memory_bus_bits) / 8;
    info.fma_lanes = info.architecture == 80 ? 64 : 128;
    info.threads_per_sm = attribute(threads_per_sm);
    info.shared_bytes_per_sm = attribute(shared_bytes_per_sm);
    info.shared_bytes_per_block = attribute(shared_bytes_per_block);
    info.fill_in_unknowns();
    return info;
}

/// 0 if the context has been destroyed. Its address may serve a later one, but its id does not.
uint64_t id_of(Handle context) {
    unsigned long long id = 0;
    return driver().context_id.unchecked(context, &id) == cuda::success ? id + 1 : 0;
}

cuda::TensorMap encoded(const halconv_tensor_map& map) {
    const unsigned bytes = map.tensor->type.bytes(), columns = HALCONV_MAPPED_ROW_BYTES / bytes,
                   rows = map.rows;
    const int type = bytes == 2 ? cuda::map_of_uint16 : cuda::map_of_tf32;
    std::array<uint64_t, 4> extents{}, strides{};
    std::ranges::copy(map.extents, extents.begin());
    std::ranges::transform(map.strides, strides.begin(),
                           [&](uint64_t each) { return each * bytes; });
    std::array<unsigned, 4> steps{1, 1, 1, 1};
    cuda::TensorMap result{};
    if (map.step[0] == 0) {
        const std::array box{columns, 1U, rows, 1U};
        driver().encode_tiled_map(&result, type, 4, map.tensor->device, extents.data(),
                                  strides.data(), box.data(), steps.data(), 0,
                                  cuda::map_swizzles_128_bytes, cuda::map_fetches_256_bytes, 0);
        return result;
    }
    std::array<int, 2> beyond_edge{};  // From the image's last pixel to the grid's.
    for (const int i : {0, 1}) {
        steps.at(i + 1) = map.step[i];
        beyond_edge.at(i) =
            map.first[i] + (map.count[i] - 1) * map.step[i] - map.extents[i + 1] + 1;
    }
    driver().encode_im2col_map(&result, type, 4, map.tensor->device, extents.data(), strides.data(),
                               map.first, beyond_edge.data(), columns, rows, steps.data(), 0,
                               cuda::map_swizzles_128_bytes, cuda::map_fetches_256_bytes, 0);
    return result;
}

class CudaDevice : public Device {
public:
    CudaDevice(DeviceInfo info, int index, Handle context)
        : Device(std::move(info)), index_(index), context_(context), context_id_(id_of(context)) {}

    std::vector<DeviceFunction> load(const halconv_kernel& kernel) const override {
        const auto [cubin, ptx] = code_for(kernel, info.architecture);
        if (cubin != nullptr) {
            try {
                return load_code(kernel, cubin->bytes, info.architecture >= 90);
            } catch (const Error& error) {
                // A driver older than ptxas refuses the cubin, but can compile the PTX itself.
                if (error.status() == HALCONV_OUT_OF_MEMORY || ptx == nullptr) throw;
            }
        }
        if (ptx == nullptr) {
            unsupported("the kernel ", kernel.name, " was exported for sm_",
                        kernel.code->architecture, ", and this GPU is sm_", info.architecture);
        }
        std::vector<DeviceFunction> functions = load_code(kernel, ptx->bytes, false);
        for (DeviceFunction& function : functions) function.from_ptx = true;
        return functions;
    }

    void launch(const LaunchRequest& launch) const override {
        std::array<void*, 512> arguments;     // NOLINT(*-member-init): filled as far as it is read.
        std::array<cuda::TensorMap, 2> maps;  // NOLINT(*-member-init): likewise.
        for (size_t i = 0, map = 0; launch.sizes[i] != 0; ++i) {
            void*& argument = arguments.at(i) = launch.arguments[i];
            if (launch.kinds[i] == HALCONV_PARAMETER_BUFFER) {
                argument = &static_cast<halide_buffer_t*>(argument)->device;
            } else if (launch.kinds[i] == HALCONV_PARAMETER_TENSOR_MAP) {
                maps.at(map) = encoded(**static_cast<const halconv_tensor_map**>(argument));
                argument = &maps.at(map++);
            }
        }
        const cuda::LaunchAttribute early{cuda::launch_before_last_ends, 1};
        cuda::LaunchConfiguration configuration{
            {}, launch.stream, &early, launch.function.starts_early ? 1U : 0U};
        std::copy_n(launch.shape, configuration.shape.size(), configuration.shape.begin());
        driver().launch(&configuration, launch.function.handle, arguments.data(), nullptr);
    }

    void check_pointer(const char* name, const void* pointer, void* stream) const override {
        constexpr std::array questions{cuda::pointer_memory_type, cuda::pointer_is_managed,
                                       cuda::pointer_device_ordinal};
        unsigned type = 0, managed = 0;
        int device = -1;
        std::array<void*, 3> answers{&type, &managed, &device};
        driver().pointer_attributes(questions.size(), questions.data(), answers.data(), pointer);
        if (type == 0 && !is_capturing(stream) && !reads_pageable_memory()) {
            invalid("the ", name, " is in host memory, but the plan is for CUDA");
        }
        if (type == cuda::memory_type_device && managed == 0 && device != index_ &&
            !is_mapped_here(pointer)) {
            invalid("the ", name, " is on cuda:", device, " but the plan is for cuda:", index_);
        }
    }

    std::unique_ptr<Rig> make_rig() const override { return make_cuda_rig(); }

private:
    /// What is allocated during a graph's capture has an address, and no attributes until it runs.
    static bool is_capturing(Handle stream) {
        int capturing = 0;
        return driver().stream_is_capturing.unchecked(stream, &capturing) == cuda::success &&
               capturing != 0;
    }

    /// Some systems let a GPU use whatever malloc gave.
    bool reads_pageable_memory() const {
        return attribute_of(index_, cuda::DeviceAttribute::pageable_memory_access) != 0;
    }

    /// Another GPU's memory is, once peer access is enabled.
    static bool is_mapped_here(const void* pointer) {
        unsigned access = 0;
        return driver().pointer_attribute.unchecked(&access, cuda::pointer_access_flags, pointer) ==
                   cuda::success &&
               access != 0;
    }

    std::vector<DeviceFunction> load_code(const halconv_kernel& kernel, const char* code,
                                          bool may_start_early) const {
        const std::lock_guard lock(retained().mutex);
        Handle& library = retained().libraries[code];
        if (library == nullptr) {
            driver().load_library(&library, code, nullptr, nullptr, 0, nullptr, nullptr, 0);
        }
        const halconv_resources resources = traits_of(kernel);
        std::vector<DeviceFunction> functions;
        for (const char* const* entry = kernel.entries; *entry != nullptr; ++entry) {
            Handle portable = nullptr, function = nullptr;
            driver().library_kernel(&portable, library, *entry);
            driver().kernel_function(&function, portable);
            // Without this a launch may ask for 48 KB at most.
            driver().set_function_attribute(function, cuda::function_max_dynamic_shared_bytes,
                                            resources.shared_bytes);
            functions.push_back(
                {function, may_start_early && starts_early(resources, functions.size())});
        }
        return functions;
    }

    bool enter() const override {
        if (id_of(context_) != context_id_) {
            device_error(
                "the CUDA context that this plan was made in has been destroyed: make a new plan");
        }
        Handle current = nullptr;
        driver().current_context(&current);
        if (current == context_) return false;
        driver().push_context(context_);
        return true;
    }

    void leave() const noexcept override {
        Handle popped = nullptr;
        driver().pop_context.unchecked(&popped);
    }

    int index_;
    Handle context_;
    uint64_t context_id_;
};

Handle primary_context(int index) {
    int count = 0;
    driver().device_count(&count);
    if (index >= count)
        device_error("there is no cuda:", index, "; the driver sees ", count, " GPU(s)");

    const std::lock_guard lock(retained().mutex);
    Handle& context = retained().primary_contexts[index];
    unsigned flags = 0;
    int active = 0;  // cudaDeviceReset deactivates it.
    driver().primary_context_state(index, &flags, &active);
    if (context == nullptr || active == 0) driver().retain_primary_context(&context, index);
    return context;
}

/// The thread's own context if that is alive and on the device, and else the device's primary one.
/// An `index` of -1 becomes that of the thread's device, or 0.
Handle context_for(int& index) {
    if (index < -1) invalid("device_index is ", index, " but must be -1 or a device's number");
    Handle context = nullptr;
    int current = 0;
    driver().current_context(&context);
    const bool alive = context != nullptr && id_of(context) != 0;
    if (context != nullptr) driver().current_device.unchecked(&current);
    if (index == -1) index = current;
    return alive && current == index ? context : primary_context(index);
}

}  // namespace

const halconv_kernel* const* cuda_kernels() { return halconv_cuda_kernels; }

const halconv_kernel* const* cuda_helpers() { return halconv_cuda_helpers; }

std::vector<int> cuda_architectures() {
    int count = 0;
    driver().device_count(&count);
    std::vector<int> architectures(count);
    for (int index = 0; index < count; ++index) architectures[index] = architecture_of(index);
    return architectures;
}

uint64_t cuda_context_id(int index) { return id_of(context_for(index)); }

std::shared_ptr<const Device> open_cuda(int index) {
    Handle context = context_for(index);
    const std::lock_guard lock(retained().mutex);
    if (!retained().devices.contains(index)) retained().devices[index] = inspect(index);
    return std::make_shared<CudaDevice>(retained().devices[index], index, context);
}

}  // namespace halconv::runtime
