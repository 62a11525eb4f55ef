// Runs a kernel's pipeline, and serves the hooks that it calls in place of Halide's runtime.
#pragma once

#include "device.hpp"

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

/// The bytes of a kernel's intermediate results: those that depend on the weight alone, and the
/// rest.
struct Scratch {
    size_t weights = 0, others = 0;
};

/// Which stages of a pipeline to run, and aligned room for their results.
struct Stages {
    bool of_weights = false, others = false;
    void* weights_room = nullptr;
    void* others_room = nullptr;
    Scratch room;
};

/// As it starts out, this is a dry run.
struct Run {
    const Device& device;
    const Kernel& kernel;
    const std::vector<void*>* functions = nullptr;  ///< From Device::load.
    Stages stages;
    void* stream = nullptr;
    int threads = 1;
};

/// `arguments` are those that follow the halconv_call. Gives the scratch that the pipeline took.
Scratch run_pipeline(const Run& run, std::initializer_list<void*> arguments);

/// Stands for the address of whatever the stages that run do not touch.
float* placeholder();

}  // namespace halconv::runtime
