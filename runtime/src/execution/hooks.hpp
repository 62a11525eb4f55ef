// Runs a kernel's pipeline, and serves the hooks that it calls in place of Halide's runtime.
#pragma once

#include <span>

#include "devices/device.hpp"
#include "planning/registry.hpp"
#include "planning/workspace.hpp"

namespace halconv::runtime {

/// Which stages of a pipeline to run, and aligned room for their results.
struct Stages {
    bool of_weights = false, others = false;
    void* weights_room = nullptr;
    void* others_room = nullptr;
    Scratch room;
    bool one_room = false;  ///< Puts all results in the room of the others.
};

/// As it starts out, this is a dry run.
struct Run {
    const Device& device;
    const Kernel& kernel;
    const std::vector<DeviceFunction>* functions = nullptr;  ///< From Device::load.
    Stages stages;
    void* stream = nullptr;
    int threads = 1;
};

/// The first of the `arguments` is left for the halconv_call. Gives the scratch that the pipeline
/// took.
Scratch run_pipeline(const Run& run, std::span<void*> arguments);

/// Stands for the address of whatever the stages that run do not touch.
float* placeholder();

}  // namespace halconv::runtime
