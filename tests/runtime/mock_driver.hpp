// A CUDA driver with several GPUs that compute nothing. The linker puts it in place of dlopen and
// dlsym.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace halconv::tests {

constexpr int sm_89_device = 2, sm_75_device = 3;  // The first two are sm_90.
constexpr int geforce_device = 4, sm_80_device = 5;
/// This one and those after it each report 0 for one of their figures.
constexpr int first_reticent_device = 6, reticent_devices = 7;

struct MockDriver {
    bool out_of_memory = false;
    bool memory_is_managed = false;
    bool has_peer_access = false, reads_pageable_memory = false;
    void* capturing_stream = this;
    unsigned long long context_id = 1;  ///< Of every context; 0 once they are destroyed.

    std::vector<std::string> loaded;  ///< Code that starts with "refused" fails to load.
    std::vector<void*> launches;      ///< By their streams.
    int early_launches = 0;           ///< Those that may start before the last one ends.
    /// The tensor maps that were encoded. Each is its type, extents, strides in bytes, and then
    /// either its box, or its two corners, its tile and its steps.
    std::vector<std::vector<int64_t>> tensor_maps;
    int contexts_retained = 0;
};

MockDriver& mock_driver();

/// This thread's.
std::vector<void*>& context_stack();

/// The start of one of a device's pieces of memory, which are 16 GB apart.
float* on_gpu(int device, int piece = 0);

}  // namespace halconv::tests
