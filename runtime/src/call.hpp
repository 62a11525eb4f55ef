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

/// What to ask of a caller, whose memory may start anywhere.
constexpr size_t with_slack(size_t bytes) {
    return bytes == 0 ? 0 : bytes + workspace_alignment - 1;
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

/// The bytes of a kernel's intermediate results: those that depend on the weight alone, and the
/// rest.
struct Scratch {
    size_t weights = 0, others = 0;
};

/// Found by a dry run.
Scratch scratch_needed(const Device& device, const Kernel& kernel, const Shape& shape);

/// Which stages of a pipeline to run, and aligned room for their results.
struct Stages {
    bool of_weights = false, others = false;
    void* weights_room = nullptr;
    void* others_room = nullptr;
    Scratch room;
};

/// Convolves dense tensors. Those that the stages do not use may be null.
void convolve(const Device& device, const LoadedKernel& loaded, const Shape& shape,
              const Tensors& tensors, const Stages& stages, void* stream);

/// Copies between two layouts of the same extents.
void repack(const Device& device, const LoadedKernel& repacker, const float* source,
            const Layout& from, float* target, const Layout& to, void* stream);

}  // namespace halconv::runtime
