// Checks and times compiled kernels in a child process, so that one that crashes, hangs or poisons
// its CUDA context harms no other.
#pragma once

#include <filesystem>
#include <functional>

#include "printing.hpp"

namespace halconv::tune {

using harness::Json;

/// A kernel. With no name, it is whichever the plan chooses under `numerics`.
struct Contestant {
    std::string name;
    std::filesystem::path library;
    std::string library_hash;  ///< If it is known.
    halconv_numerics numerics = HALCONV_ORDERED;
};

struct Trial {
    std::string device;  ///< As for --device, or "pocl".
    std::string problem;
    bool full_sweep = false;  ///< Every awkward problem first, rather than two.
    double timing_seconds = 0.05;
    double timeout_seconds = 60;  ///< For each contestant.
    double rtol = 0;
    bool profile = false;  ///< Adds "stages" to each timing.
};

/// Calls `report` once for each contestant, with its index and an object that has a "status" of
/// "ok", "wrong", "launch_error", "crashed" or "timeout", and the timing or a "message".
void run_trial(const Trial& trial, const std::vector<Contestant>& contestants,
               const std::function<void(size_t, const Json&)>& report);

/// The child's side: reads its orders from standard input. Gives the exit status.
int serve_trial();

}  // namespace halconv::tune
