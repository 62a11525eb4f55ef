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

/// Replaces the calls that the passes made with cp.async and predicated loads, which Halide 21
/// cannot emit.
std::string expand_calls(const std::string& ptx);

/// Runs ptxas for one architecture (90 for sm_90).
Resources assemble(const std::string& ptxas, const std::filesystem::path& ptx, int architecture,
                   const std::filesystem::path& cubin, bool keep_order);

}  // namespace halconv::compiler
