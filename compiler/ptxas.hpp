// Assembles PTX into a cubin, and reads what that needs of the GPU.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace halconv::compiler {

/// The largest figures among a module's entries.
struct Resources {
    int registers = 0;
    int spill_bytes = 0;  ///< The stack frame, which holds spills and arrays that missed registers.
};

/// Runs ptxas for one architecture (90 for sm_90). The registers of `uncounted` entries are
/// ignored.
Resources assemble(const std::string& ptxas, const std::filesystem::path& ptx, int architecture,
                   const std::filesystem::path& cubin, bool keep_order,
                   const std::vector<std::string>& uncounted = {});

}  // namespace halconv::compiler
