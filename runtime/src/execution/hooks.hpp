// Runs a kernel's pipeline, and serves the hooks that it calls in place of Halide's runtime.
#pragma once

#include <functional>
#include <span>

#include "devices/device.hpp"
#include "planning/registry.hpp"
#include "planning/workspace.hpp"
#include "problem/shape.hpp"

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
    const Shape* convolves = nullptr;  ///< Null for a helper, or a kernel that only fixes up.
};

/// A root stage that is about to run, as halconv_call::describe_stage has it.
struct StageStart {
    const Run& run;
    std::string_view name, funcs;
    double bytes;
};

/// While it lives, it hears of each stage that this thread starts.
class StageListener {
public:
    explicit StageListener(std::function<void(const StageStart&)> hear);
    StageListener(const StageListener&) = delete;
    StageListener& operator=(const StageListener&) = delete;
    ~StageListener();

    const std::function<void(const StageStart&)> hear;
};

/// The first of the `arguments` is left for the halconv_call. Gives the scratch that the pipeline
/// took.
Scratch run_pipeline(const Run& run, std::span<void*> arguments);

/// Stands for the address of whatever the stages that run do not touch.
float* placeholder();

}  // namespace halconv::runtime
