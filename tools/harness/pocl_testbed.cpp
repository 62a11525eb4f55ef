// OpenCL is found at run time, and its few functions are declared here, so that building needs
// nothing from it. PoCL's CPU device can use any host pointer.
#include <HalideRuntime.h>
#include <dlfcn.h>

#include <map>

#include "error.hpp"
#include "testbed.hpp"

extern "C" const halconv_kernel* const halconv_opencl_helpers[];

namespace halconv::harness {

namespace {

using Handle = void*;

constexpr const char* advice =
    "; install Debian's pocl-opencl-icd and ocl-icd-libopencl1, or your system's equivalents";

template <typename Result = int, typename... Arguments>
Result opencl(const char* name, Arguments... arguments) {
    static void* const library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    void* const symbol = library != nullptr ? dlsym(library, name) : nullptr;
    if (symbol == nullptr) runtime::device_error("OpenCL is not installed", advice);
    return reinterpret_cast<Result (*)(Arguments...)>(symbol)(arguments...);
}

template <typename... Arguments>
void checked(const char* name, Arguments... arguments) {
    const int status = opencl(name, arguments...);
    if (status != 0) runtime::device_error(name, " failed with ", status);
}

template <typename... Arguments>
Handle create(const char* name, Arguments... arguments) {
    int status = 0;
    Handle handle = opencl<Handle>(name, arguments..., &status);
    if (status != 0) runtime::device_error(name, " failed with ", status);
    return handle;
}

Handle find_pocl_device() {
    constexpr unsigned platform_name = 0x902;
    constexpr uint64_t cpu = 2;
    std::array<Handle, 16> platforms{};
    opencl("clGetPlatformIDs", unsigned{platforms.size()}, platforms.data(), nullptr);
    for (Handle platform : platforms) {
        if (platform == nullptr) break;
        std::array<char, 256> name{};
        checked("clGetPlatformInfo", platform, platform_name, name.size(), name.data(), nullptr);
        if (std::string(name.data()) != "Portable Computing Language") continue;
        Handle device = nullptr;
        checked("clGetDeviceIDs", platform, cpu, 1U, &device, nullptr);
        return device;
    }
    runtime::device_error("PoCL is not installed", advice);
}

/// Limits like an H100's, so that the same kernels are accepted.
runtime::DeviceInfo pocl_info() {
    runtime::DeviceInfo info;
    info.name = "PoCL";
    info.gpu = true;
    info.helpers = halconv_opencl_helpers;
    info.targets = {HALCONV_TARGET_OPENCL};
    info.architecture = 90;  // It stands in for an H100.
    info.shared_bytes_per_sm = 228 * 1024;
    info.shared_bytes_per_block = 227 * 1024;
    return info;
}

class PoclDevice : public runtime::Device {
public:
    PoclDevice()
        : Device(pocl_info()),
          device_(find_pocl_device()),
          context_(create("clCreateContext", nullptr, 1U, &device_, nullptr, nullptr)),
          queue_(create("clCreateCommandQueue", context_, device_, uint64_t{0})) {}
    PoclDevice(const PoclDevice&) = delete;
    PoclDevice& operator=(const PoclDevice&) = delete;
    ~PoclDevice() override {
        for (const auto& [name, handle] : to_release_) opencl(name, handle);
        opencl("clReleaseCommandQueue", queue_);
        opencl("clReleaseContext", context_);
    }

    std::vector<runtime::DeviceFunction> load(const halconv_kernel& kernel) const override {
        std::vector<runtime::DeviceFunction>& functions = loaded_[&kernel];
        if (!functions.empty()) return functions;
        const char* source = kernel.code->bytes;
        Handle program = create("clCreateProgramWithSource", context_, 1U, &source, nullptr);
        to_release_.emplace_back("clReleaseProgram", program);
        checked("clBuildProgram", program, 1U, &device_,
                "-w -DMAX_CONSTANT_BUFFER_SIZE=0 -DMAX_CONSTANT_ARGS=0 -Dhalide_popcount=popcount",
                nullptr, nullptr);
        for (const char* const* entry = kernel.entries; *entry != nullptr; ++entry) {
            functions.push_back({create("clCreateKernel", program, *entry)});
            to_release_.emplace_back("clReleaseKernel", functions.back().handle);
        }
        return functions;
    }

    void launch(const runtime::LaunchRequest& launch) const override {
        unsigned index = 0;
        for (; launch.sizes[index] != 0; ++index) {
            void* const argument = launch.arguments[index];
            if (launch.kinds[index] == HALCONV_PARAMETER_BUFFER) {
                checked("clSetKernelArgSVMPointer", launch.function.handle, index,
                        static_cast<halide_buffer_t*>(argument)->device);
            } else {
                checked("clSetKernelArg", launch.function.handle, index, launch.sizes[index],
                        argument);
            }
        }
        const int32_t* shape = launch.shape;
        const auto shared_bytes = static_cast<size_t>(std::max(shape[6], 1));
        checked("clSetKernelArg", launch.function.handle, index, shared_bytes, nullptr);

        std::array<size_t, 3> block{}, threads{};
        for (int axis = 0; axis < 3; ++axis) {
            block.at(axis) = shape[3 + axis];
            threads.at(axis) = block.at(axis) * shape[axis];
        }
        checked("clEnqueueNDRangeKernel", queue_, launch.function.handle, 3U, nullptr,
                threads.data(), block.data(), 0U, nullptr, nullptr);
        checked("clFinish", queue_);
    }

private:
    Handle device_, context_, queue_;
    mutable std::map<const halconv_kernel*, std::vector<runtime::DeviceFunction>> loaded_;
    mutable std::vector<std::pair<const char*, Handle>> to_release_;
};

}  // namespace

std::unique_ptr<Testbed> open_pocl_testbed() {
    // By default PoCL tries to vectorise across threads, which takes minutes on unrolled kernels.
    setenv("POCL_WORK_GROUP_METHOD", "loops", /*replace=*/0);  // NOLINT(concurrency-mt-unsafe)
    return std::make_unique<Testbed>(std::make_shared<PoclDevice>());
}

}  // namespace halconv::harness
