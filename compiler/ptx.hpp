// Edits to the text of Halide's PTX. Each counts what it finds, and throws on anything that it did
// not expect: a pattern that failed silently would be a wrong answer.
#pragma once

#include <string>

namespace halconv::compiler {

/// Renames a device function, in PTX or in OpenCL C.
void rename_entry(std::string& source, const std::string& from, const std::string& to);

/// Adds launch bounds to an entry. They cap its registers, for ptxas and the driver's JIT alike.
void set_launch_bounds(std::string& ptx, const std::string& entry, int threads, int blocks_per_sm);

/// Turns a 64-bit parameter into a tensor map of 128 bytes, and its value into that map's address.
void pass_tensor_map(std::string& ptx, const std::string& parameter);

/// Makes an entry first wait for the launch before it to finish. It may then be launched while that
/// is ending, which CUDA calls programmatic dependent launch. The PTX must be for sm_90.
/// The entry's non-coherent loads become ordinary ones, because the wait holds back only those.
void wait_for_last_launch(std::string& ptx, const std::string& entry);

/// Replaces each call to a placeholder of names.hpp with its instructions.
std::string expand_placeholders(const std::string& ptx);

/// Makes each access to shared memory relative to the start of the block's own. Halide addresses it
/// from 0, but from sm_80 on the first 1,024 bytes belong to the system.
std::string rebase_shared_memory(const std::string& ptx);

/// Makes each asynchronous copy of 16 bytes leave nothing in the L1 cache. Smaller ones cannot.
void bypass_l1(std::string& ptx);

/// Lets the code use what came with sm_90, and rounds to TF32 in one instruction instead of two.
void retarget_to_sm_90(std::string& ptx);

/// The same for code with wgmma, which no later architecture has. Call it last.
void retarget_to_sm_90a(std::string& ptx);

}  // namespace halconv::compiler
