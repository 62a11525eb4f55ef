// Compiles one instance of a schedule into a kernel's files.
#pragma once

#include <filesystem>

#include "descriptor.hpp"
#include "inspection/trace.hpp"
#include "settings.hpp"

namespace halconv::compiler {

/// A kernel that needs more local memory than its request allows.
struct Spills : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Request {
    std::string name;
    std::vector<std::string> former_names;
    std::string schedule;
    halconv_target target = HALCONV_TARGET_CUDA;
    std::filesystem::path directory;
    std::string ptxas;
    std::vector<int> architectures;  ///< The first one's resources are checked and recorded.
    int allowed_spill_bytes = 0;
    bool fixes_up = false, draws_borders = false;  ///< Each sets its trait.
    /// Also writes NAME.stmt.html, the statement after each pass in NAME.passes/, and on a CPU
    /// NAME.s.
    bool listings = false;
    std::vector<support::Measurement> measurements;
    /// If there are any, a CUDA kernel is inspected on that problem, for NAME.findings and
    /// NAME.svg.
    ArgumentValues inspected;
};

/// Writes NAME.o and NAME.cpp, which make the kernel, and for reading NAME.stmt and, on a GPU,
/// NAME.ptx or NAME.cl. Gives the traits with the compiled code's resources filled in.
halconv_traits compile(const Instance& instance, const Request& request);

}  // namespace halconv::compiler
