// The names by which one step of the compiler finds what an earlier one left. Those that schedules
// leave are in halconv/markers.hpp.
#pragma once

namespace halconv::compiler::names {

// From Operands.
constexpr const char* input = "input";
constexpr const char* weight = "weight";
constexpr const char* zero = "zero";  ///< A float that is 0, unknown to the optimisers.

// From Halide.
constexpr const char* innermost_block_loop = "block_id_x";  ///< The end of that loop's name.
constexpr const char* buffer_suffix = ".buffer";            ///< Names a tensor's halide_buffer_t.
constexpr const char* entry_prefix = "_kernel_";            ///< Then the Func that is launched.

/// Names a buffer's address on the device. `address_in` uses it, and `predicate_loads` defines it.
constexpr const char* address_suffix = ".address";

/// Placeholders: functions that no one defines. Passes call them, LLVM compiles the calls, and
/// `expand_placeholders` then replaces each with the instructions that Halide cannot emit.
constexpr const char* placeholder_prefix = "halconv_";
/// Takes a global address, a test, and the value to give if that is 0.
constexpr const char* load_if = "halconv_load_if";
/// Takes an offset in shared memory, a global address, 0 to write zeros instead, and a byte count.
constexpr const char* copy_async = "halconv_copy_async";
constexpr const char* wait_for_copies = "halconv_wait_for_copies";

}  // namespace halconv::compiler::names
