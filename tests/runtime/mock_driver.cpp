#include "mock_driver.hpp"

#include <array>
#include <cstdint>
#include <map>
#include <span>

#include "devices/cuda_driver.hpp"

namespace halconv::tests {

using namespace runtime::cuda;

namespace {

constexpr Result invalid_value = 1, invalid_context = 201, unsupported_version = 222,
                 context_is_destroyed = 709;
constexpr std::array architectures{90, 90, 89, 75, 89, 80, 90, 90, 90, 90, 90, 90, 90};

// Addresses from 2^60, where no host memory is, have their device in the bits from 40.
constexpr uintptr_t gpu_memory = uintptr_t{1} << 60;
constexpr int device_shift = 40, piece_shift = 34;

/// The address of each is its device's primary context.
std::array<bool, architectures.size()> context_is_active{};

template <typename T, typename Value>
Result give(T* answer, Value value) {
    *answer = value;
    return success;
}

Result device_attribute(int* value, DeviceAttribute which, int device) {
    using enum DeviceAttribute;
    const std::map<DeviceAttribute, int> values{
        {major, architectures.at(device) / 10},
        {minor, architectures.at(device) % 10},
        {clock_khz, 1980000},
        {multiprocessors, 132},
        {memory_clock_khz, 2619000},
        {memory_bus_bits, 5120},
        {threads_per_sm, 2048},
        {pageable_memory_access, mock_driver().reads_pageable_memory},
        {shared_bytes_per_sm, 233472},
        {shared_bytes_per_block, 232448}};
    constexpr std::array<DeviceAttribute, reticent_devices> withheld{
        memory_clock_khz,    memory_bus_bits,       clock_khz, multiprocessors, threads_per_sm,
        shared_bytes_per_sm, shared_bytes_per_block};
    if (device >= first_reticent_device && which == withheld.at(device - first_reticent_device))
        return give(value, 0);
    return give(value, values.at(which));
}

Result device_name(char* name, int room, int device) {
    std::string(device == geforce_device ? "NVIDIA GeForce RTX 4090" : "M").copy(name, room);
    return success;
}

Result load_library(Handle* library, const char* code, void*, void*, unsigned, void*, void*,
                    unsigned) {
    if (mock_driver().out_of_memory) return out_of_memory;
    if (std::string(code).starts_with("refused")) return unsupported_version;
    mock_driver().loaded.emplace_back(code);
    return give(library, &mock_driver());
}

Result pointer_attributes(unsigned count, const int* questions, void** answers,
                          const void* pointer) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    const std::map<int, unsigned> values{
        {pointer_memory_type, address >= gpu_memory ? memory_type_device : 0},
        {pointer_is_managed, mock_driver().memory_is_managed},
        {pointer_device_ordinal, (address - gpu_memory) >> device_shift}};
    for (unsigned i = 0; i < count; ++i)
        give(static_cast<unsigned*>(answers[i]), values.at(questions[i]));
    return success;
}

Result launch(const LaunchConfiguration* configuration, Handle, void**, void**) {
    if (context_stack().empty()) return invalid_context;
    if (configuration->shape[1] > 65535 || configuration->shape[2] > 65535) return invalid_value;
    if (mock_driver().out_of_memory) return out_of_memory;
    mock_driver().launches.push_back(configuration->stream);
    if (configuration->attribute_count > 0) ++mock_driver().early_launches;
    return success;
}

template <typename... Lists>
Result record_map(int type, const Lists&... lists) {
    std::vector<int64_t>& map = mock_driver().tensor_maps.emplace_back(1, type);
    (map.insert(map.end(), lists.begin(), lists.end()), ...);
    return success;
}

Result encode_tiled(TensorMap*, int type, unsigned rank, uint64_t, const uint64_t* extents,
                    const uint64_t* strides, const unsigned* box, const unsigned*, int, int, int,
                    int) {
    return record_map(type, std::span(extents, rank), std::span(strides, rank - 1),
                      std::span(box, rank));
}

Result encode_im2col(TensorMap*, int type, unsigned rank, uint64_t, const uint64_t* extents,
                     const uint64_t* strides, const int* lower, const int* upper, unsigned channels,
                     unsigned pixels, const unsigned* steps, int, int, int, int) {
    return record_map(type, std::span(extents, rank), std::span(strides, rank - 1),
                      std::span(lower, rank - 2), std::span(upper, rank - 2),
                      std::array{channels, pixels}, std::span(steps, rank));
}

template <typename Callable>
void* entry(Callable function) {
    return reinterpret_cast<void*>(+function);
}

std::map<std::string, void*> symbols() {
    return {
        {"cuInit", entry([](unsigned) { return success; })},
        {"cuGetErrorString", entry([](Result result, const char** text) {
             return give(text, result == out_of_memory ? "out of memory" : "refused");
         })},
        {"cuDeviceGetCount", entry([](int* count) { return give(count, architectures.size()); })},
        {"cuDeviceGetName", entry(device_name)},
        {"cuDeviceGetAttribute", entry(device_attribute)},
        {"cuDevicePrimaryCtxRetain", entry([](Handle* context, int device) {
             ++mock_driver().contexts_retained;
             context_is_active.at(device) = true;
             return give(context, &context_is_active.at(device));
         })},
        {"cuDevicePrimaryCtxGetState", entry([](int device, unsigned*, int* active) {
             return give(active, context_is_active.at(device));
         })},
        {"cuCtxGetCurrent", entry([](Handle* context) {
             return give(context, context_stack().empty() ? nullptr : context_stack().back());
         })},
        {"cuCtxGetId", entry([](Handle, unsigned long long* id) {
             return mock_driver().context_id == 0 ? context_is_destroyed
                                                  : give(id, mock_driver().context_id);
         })},
        {"cuStreamIsCapturing", entry([](Handle stream, int* status) {
             return give(status, stream == mock_driver().capturing_stream);
         })},
        {"cuPointerGetAttribute", entry([](unsigned* access, int, const void*) {
             return give(access, mock_driver().has_peer_access ? 3 : 0);
         })},
        {"cuCtxGetDevice", entry([](int* device) {
             return give(device,
                         static_cast<bool*>(context_stack().back()) - context_is_active.data());
         })},
        {"cuCtxPushCurrent_v2", entry([](Handle context) {
             context_stack().push_back(context);
             return success;
         })},
        {"cuCtxPopCurrent_v2", entry([](Handle*) {
             context_stack().pop_back();
             return success;
         })},
        {"cuLibraryLoadData", entry(load_library)},
        {"cuLibraryGetKernel",
         entry([](Handle* kernel, Handle library, const char*) { return give(kernel, library); })},
        {"cuKernelGetFunction",
         entry([](Handle* function, Handle kernel) { return give(function, kernel); })},
        {"cuFuncSetAttribute", entry([](Handle, int, int) { return success; })},
        {"cuPointerGetAttributes", entry(pointer_attributes)},
        {"cuTensorMapEncodeTiled", entry(encode_tiled)},
        {"cuTensorMapEncodeIm2col", entry(encode_im2col)},
        {"cuLaunchKernelEx", entry(launch)}};
}

}  // namespace

MockDriver& mock_driver() {
    static MockDriver state;
    return state;
}

std::vector<void*>& context_stack() {
    thread_local std::vector<void*> stack;
    return stack;
}

float* on_gpu(int device, int piece) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<float*>(gpu_memory + (uintptr_t{1} << device_shift) * device +
                                    (uintptr_t{1} << piece_shift) * piece);
}

}  // namespace halconv::tests

// NOLINTBEGIN(bugprone-reserved-identifier): the names that the linker's --wrap looks for.
extern "C" void* __wrap_dlopen(const char*, int) { return &halconv::tests::mock_driver(); }
extern "C" void* __wrap_dlsym(void*, const char* name) { return halconv::tests::symbols()[name]; }
// NOLINTEND(bugprone-reserved-identifier)
