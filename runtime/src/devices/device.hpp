// What a plan needs from the processor that it runs on.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "devices/gpu_costs.hpp"
#include "devices/rig.hpp"
#include "halconv_kernel.h"

namespace halconv::runtime {

/// What kernel choice knows about a device.
struct DeviceInfo {
    std::string name;
    bool gpu = false;
    std::vector<halconv_target> targets;
    int processors = 1;  ///< Multiprocessors, or CPU threads.
    double cycles_per_second = 3e9;
    double bytes_per_second = 3e10;
    int architecture = 0;  ///< 90 for sm_90.
    int fma_lanes = 128;   ///< Multiply-adds per processor and cycle.
    int threads_per_sm = 2048;
    int shared_bytes_per_sm = 0;
    int shared_bytes_per_block = 0;
    /// The kernels of schedules/builtin/ for this device, ending with a null pointer; or null.
    const halconv_kernel* const* helpers = nullptr;
    GpuCosts costs;

    /// What a timing holds for: "NVIDIA H100 80GB HBM3, 132 multiprocessors".
    std::string key() const {
        return name + ", " + std::to_string(processors) + (gpu ? " multiprocessors" : " threads");
    }

    /// Of a GPU's tensor cores: TF32 multiply-adds per multiprocessor and cycle.
    int tensor_lanes() const;
    /// Gives a modest value to each of a GPU's figures that its driver has reported as 0.
    void fill_in_unknowns();
};

struct DeviceFunction {
    void* handle = nullptr;
    bool starts_early = false;  ///< As the trait `early_entries` has it.
    /// The driver compiled it, for lack of a cubin that it accepts. The results are the same, but
    /// it lacks the order of instructions that halconv's compiler gives a cubin, and may be slower.
    bool from_ptx = false;
};

/// The code of a CUDA kernel that can run on one GPU. Either may be null.
struct GpuCode {
    const halconv_code *cubin = nullptr, *ptx = nullptr;
};
GpuCode code_for(const halconv_kernel& kernel, int architecture);

/// One kernel launch, as halconv_call::launch describes it.
struct LaunchRequest {
    DeviceFunction function;
    const int32_t* shape;
    const size_t* sizes;
    void** arguments;
    const int8_t* kinds;
    void* stream;
};

/// What a caller lends to a CPU plan, as in halconv_options.
struct CpuHooks {
    decltype(halconv_options::parallel_for) parallel_for = nullptr;
    decltype(halconv_options::should_stop) should_stop = nullptr;
    void* context = nullptr;
};

class Device {
public:
    explicit Device(DeviceInfo info) : info(std::move(info)) {}
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    virtual ~Device() = default;

    const DeviceInfo info;

    /// Whether this machine can execute the host code of the device's kernels. It cannot be trusted
    /// to for a CPU that is only described, as in a timings file: that may have other instructions.
    virtual bool runs_host_code() const { return info.gpu; }
    /// Makes a kernel's entries ready to launch, and gives a handle for each.
    virtual std::vector<DeviceFunction> load(const halconv_kernel& /*kernel*/) const { return {}; }
    virtual void launch(const LaunchRequest& /*launch*/) const {}
    /// Throws if work on this stream cannot use the memory.
    virtual void check_pointer(const char* /*name*/, const void* /*pointer*/,
                               void* /*stream*/) const {}
    /// On a CPU, calls `work(i)` for each i below `threads`, at once if it can.
    virtual void run_threads(int /*threads*/, const std::function<void(int)>& /*work*/) const {}
    /// Whether the caller wants its call to end early.
    virtual bool should_stop() const { return false; }
    virtual std::unique_ptr<Rig> make_rig() const { return std::make_unique<Rig>(); }

    /// Binds the device to this thread for as long as it lives. Needed by all of the above.
    class Scope {
    public:
        explicit Scope(const Device& device) : device_(device), entered_(device.enter()) {}
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope() {
            if (entered_) device_.leave();
        }

    private:
        const Device& device_;
        bool entered_;
    };

private:
    /// True if `leave` must follow.
    virtual bool enter() const { return false; }
    virtual void leave() const noexcept {}
};

/// `threads` and `index` are as in halconv_options. These throw if the device is unusable.
std::shared_ptr<const Device> open_cpu(int threads, const CpuHooks& hooks = {});
std::shared_ptr<const Device> open_cuda(int index);

/// That of each GPU: 90 for sm_90. It makes no context, and throws if there is no driver.
std::vector<int> cuda_architectures();

/// The catalog's CUDA kernels, and DeviceInfo::helpers for any GPU. Each list ends with a null
/// pointer, and is null itself in a library without CUDA.
const halconv_kernel* const* cuda_kernels();
const halconv_kernel* const* cuda_helpers();

/// Identifies the context that `open_cuda` would use now. No later context has the same number, as
/// it may have the same address, so a cache of plans belongs under this key.
uint64_t cuda_context_id(int index);

}  // namespace halconv::runtime
