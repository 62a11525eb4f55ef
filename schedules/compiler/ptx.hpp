// From Halide's PTX to checked cubins.
#pragma once

#include <filesystem>
#include <string>

namespace halconv::compiler {

/// The largest figures among a module's entries.
struct Resources {
    int registers = 0;
    int spill_bytes = 0;  ///< The stack frame, which holds spills and arrays that missed registers.
};

/// Adds launch bounds to an entry. They cap its registers, for ptxas and the driver's JIT alike.
void set_launch_bounds(std::string& ptx, const std::string& entry, int threads, int blocks_per_sm);

/// Runs ptxas for one architecture (90 for sm_90).
Resources assemble(const std::string& ptxas, const std::filesystem::path& ptx, int architecture,
                   const std::filesystem::path& cubin);

}  // namespace halconv::compiler
