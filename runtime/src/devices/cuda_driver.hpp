// The part of the CUDA driver API that halconv uses, found at run time so that neither building
// nor running on the CPU needs CUDA.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace halconv::runtime::cuda {

using Result = int;
using Handle = void*;  ///< A context, stream, library, kernel or function.

constexpr Result success = 0, out_of_memory = 2;

enum class DeviceAttribute : int {
    clock_khz = 13,
    multiprocessors = 16,
    memory_clock_khz = 36,
    memory_bus_bits = 37,
    threads_per_sm = 39,
    major = 75,
    minor = 76,
    shared_bytes_per_sm = 81,
    pageable_memory_access = 88,
    shared_bytes_per_block = 97,
};

constexpr int function_max_dynamic_shared_bytes = 8;
constexpr int pointer_memory_type = 2, pointer_is_managed = 8, pointer_device_ordinal = 9,
              pointer_access_flags = 16;
constexpr unsigned memory_type_device = 2;

/// CUlaunchAttribute, for those whose value is an int.
struct LaunchAttribute {
    int id;
    alignas(8) int value;
    std::array<char, 60> rest{};
};
constexpr int launch_before_last_ends = 6;  // CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION

/// CUlaunchConfig.
struct LaunchConfiguration {
    std::array<unsigned, 7> shape;  ///< The grid, the block and the shared bytes.
    Handle stream;
    const LaunchAttribute* attributes;
    unsigned attribute_count;
};

/// CUtensorMap. Only the driver and the GPU know what it holds.
struct alignas(64) TensorMap {
    std::array<uint64_t, 16> words;
};
constexpr int map_of_uint16 = 1, map_of_tf32 = 11;  // CUtensorMapDataType
constexpr int map_swizzles_128_bytes = 3;           // CUtensorMapSwizzle
constexpr int map_fetches_256_bytes = 3;            // CUtensorMapL2promotion

/// The address of a driver function. Throws if there is no driver, or it lacks the function.
void* find_symbol(const char* name);

/// Throws an Error that names the call and the driver's complaint.
void check(Result result, const char* call);

/// A driver function that throws on failure, except through `unchecked`.
template <typename... Arguments>
class Function {
public:
    explicit Function(const char* name)
        : name_(name), unchecked(reinterpret_cast<Result (*)(Arguments...)>(find_symbol(name))) {}

    void operator()(Arguments... arguments) const { check(unchecked(arguments...), name_); }

private:
    const char* name_;

public:
    Result (*const unchecked)(Arguments...);
};

struct Driver {
    Function<unsigned> init{"cuInit"};
    Function<int*> device_count{"cuDeviceGetCount"};
    Function<char*, int, int> device_name{"cuDeviceGetName"};
    Function<int*, DeviceAttribute, int> device_attribute{"cuDeviceGetAttribute"};
    Function<Handle*, int> retain_primary_context{"cuDevicePrimaryCtxRetain"};
    Function<int, unsigned*, int*> primary_context_state{"cuDevicePrimaryCtxGetState"};
    Function<Handle*> current_context{"cuCtxGetCurrent"};
    Function<Handle, unsigned long long*> context_id{"cuCtxGetId"};
    Function<int*> current_device{"cuCtxGetDevice"};
    Function<Handle> push_context{"cuCtxPushCurrent_v2"};
    Function<Handle*> pop_context{"cuCtxPopCurrent_v2"};
    Function<Handle*, const void*, void*, void*, unsigned, void*, void*, unsigned> load_library{
        "cuLibraryLoadData"};
    Function<Handle*, Handle, const char*> library_kernel{"cuLibraryGetKernel"};
    Function<Handle*, Handle> kernel_function{"cuKernelGetFunction"};
    Function<Handle, int, int> set_function_attribute{"cuFuncSetAttribute"};
    Function<unsigned, const int*, void**, const void*> pointer_attributes{
        "cuPointerGetAttributes"};
    Function<void*, int, const void*> pointer_attribute{"cuPointerGetAttribute"};
    Function<Handle, int*> stream_is_capturing{"cuStreamIsCapturing"};
    Function<const LaunchConfiguration*, Handle, void**, void**> launch{"cuLaunchKernelEx"};
    Function<TensorMap*, int, unsigned, uint64_t, const uint64_t*, const uint64_t*, const unsigned*,
             const unsigned*, int, int, int, int>
        encode_tiled_map{"cuTensorMapEncodeTiled"};
    Function<TensorMap*, int, unsigned, uint64_t, const uint64_t*, const uint64_t*, const int*,
             const int*, unsigned, unsigned, const unsigned*, int, int, int, int>
        encode_im2col_map{"cuTensorMapEncodeIm2col"};
};

/// The initialised driver. Throws if there is none.
const Driver& driver();

}  // namespace halconv::runtime::cuda
