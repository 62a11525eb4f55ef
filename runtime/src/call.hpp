// Runs a kernel's pipeline: builds its arguments, and serves the hooks that it calls.
#pragma once

#include "device.hpp"
#include "layout.hpp"

namespace halconv::runtime {

/// Every piece of the workspace starts at a multiple of this.
constexpr size_t workspace_alignment = 256;

constexpr size_t align_up(size_t bytes) {
    return (bytes + workspace_alignment - 1) / workspace_alignment * workspace_alignment;
}

struct Tensors {
    const float* input = nullptr;
    const float* weight = nullptr;
    const float* bias = nullptr;
    float* output = nullptr;
};

/// A kernel that is ready to run on a device.
struct LoadedKernel {
    Kernel kernel;
    std::vector<void*> functions;
};

/// How much workspace the kernel takes for `images` dense images, found by a dry run.
size_t scratch_bytes(const Device& device, const Kernel& kernel, const Shape& shape,
                     int64_t images);

/// Convolves `images` dense images. `scratch` is aligned, and as large as `scratch_bytes` said.
void convolve(const Device& device, const LoadedKernel& loaded, const Shape& shape, int64_t images,
              const Tensors& tensors, void* scratch, void* stream);

/// Copies between two layouts of the same extents.
void repack(const Device& device, const LoadedKernel& repacker, const float* source,
            const Layout& from, float* target, const Layout& to, void* stream);

}  // namespace halconv::runtime
