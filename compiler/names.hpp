// The names by which one step of the compiler finds what an earlier one left. Those that schedules
// leave are in halconv/markers.hpp.
#pragma once

#include <string_view>

namespace halconv::compiler::names {

// From Operands.
constexpr const char* input = "input";
constexpr const char* weight = "weight";
constexpr const char* extra = "extra";
constexpr const char* zero = "zero";  ///< A float that is 0, unknown to the optimisers.
constexpr const char* is_bfloat_flag = "is_bfloat";  ///< 0 if 16-bit elements are float16.
constexpr const char* fix_up_blocks = "fix_up_blocks";
constexpr const char* survey = "survey";
constexpr const char* clamp_low = "clamp_low";
constexpr const char* clamp_high = "clamp_high";
constexpr const char* sum = "sum";  ///< From Conv2d.

// From Halide.
constexpr const char* innermost_block_loop = "block_id_x";  ///< The end of that loop's name.
constexpr const char* buffer_suffix = ".buffer";            ///< Names a tensor's halide_buffer_t.
constexpr const char* column_stride_suffix = ".stride.0";   ///< Names its first stride.
constexpr const char* entry_prefix = "_kernel_";            ///< Then the Func that is launched.

/// Ends the name of the loop over steps that `prefetch_tiles` makes.
constexpr const char* step_suffix = ".ahead";

/// Part of the name of the launch that `skip_finite_tiles` adds.
constexpr const char* fix_up = "fix_up";

/// Names a buffer's address on the device. `address_in` uses it, and `predicate_loads` defines it.
constexpr const char* address_suffix = ".address";

/// Starts the name of each kernel argument that `map_tensors` adds.
constexpr const char* tensor_map = "tensor_map";

/// Placeholders: functions that no one defines. Passes call them, LLVM compiles the calls, and
/// `expand_placeholders` then replaces each with the instructions that Halide cannot emit.
constexpr const char* placeholder_prefix = "halconv_";
/// Takes a global address, a test, and the value to give if that is 0.
constexpr const char* load_if = "halconv_load_if";
/// The same for bits, with no third argument: it gives 0. Two bytes come in the low half of a word.
constexpr const char* load_2_bytes_if = "halconv_load_2_bytes_if";
/// These take two more numbers, whose product they add to the address.
constexpr const char* load_4_bytes_if = "halconv_load_4_bytes_if";
constexpr const char* load_8_bytes_if = "halconv_load_8_bytes_if";
constexpr const char* load_16_bytes_if = "halconv_load_16_bytes_if";
/// As `load_if`, for a float64.
constexpr const char* load_double_if = "halconv_load_double_if";
/// Takes an offset in shared memory, a global address, 0 to write zeros instead, and a byte count.
constexpr const char* copy_async = "halconv_copy_async";
constexpr const char* wait_for_copies = "halconv_wait_for_copies";
/// Closes a group with the copies that a thread has started since the last one.
constexpr const char* group_copies = "halconv_group_copies";
/// Waits for all groups of copies but the latest few. Takes their number.
constexpr const char* wait_for_groups = "halconv_wait_for_groups";
/// Takes an offset in shared memory, a global address, a byte count, and the offset of a counter.
constexpr const char* start_bulk_copy = "halconv_start_bulk_copy";
/// The same, with a tensor map as the address. Then come the four coordinates of the tile's first
/// element, and in im2col mode its two offsets.
constexpr const char* start_box_copy = "halconv_start_box_copy";
constexpr const char* start_im2col_copy = "halconv_start_im2col_copy";
inline bool starts_bulk_copy(std::string_view name) {
    return name == start_bulk_copy || name == start_box_copy || name == start_im2col_copy;
}
/// These take the offset of the first counter in shared memory, and the number of counters.
constexpr const char* make_counters = "halconv_make_counters";
constexpr const char* drop_counters = "halconv_drop_counters";
constexpr int counter_bytes = 8;
/// These take the offset of one counter. Its round ends once it has been closed, and all its bytes
/// have come. Waiting for that also takes 0 for an even round, or 1 for an odd one.
constexpr const char* close_round = "halconv_close_round";
constexpr const char* wait_for_counter = "halconv_wait_for_counter";
/// Asks for the bytes at a global address to be brought to the L2 cache.
constexpr const char* prefetch = "halconv_prefetch";
/// A barrier. Gives whether any thread of the block passed it something other than 0.
constexpr const char* any_thread = "halconv_any_thread";

/// Takes a float, and gives the bits of its nearest TF32 value.
constexpr const char* to_tf32 = "halconv_to_tf32";
/// Takes two floats, and gives them as bfloat16 values in the low and the high half of a word.
constexpr const char* to_bfloat_pair = "halconv_to_bfloat_pair";
constexpr const char* to_float16_pair = "halconv_to_float16_pair";
/// Takes a word, and 0 or 1. Gives the float16 in its low or its high half, as a float.
constexpr const char* from_float16 = "halconv_from_float16";
/// A tensor-core instruction has four results and a call has one, so they stay in four registers of
/// their own. These set all four, multiply and add to them, and get one by its number. A product
/// takes a thread's four words of the rows' operand and its two of the columns'.
constexpr const char* set_tile = "halconv_set_tile";
constexpr const char* multiply_tf32 = "halconv_multiply_tf32";
constexpr const char* multiply_bfloat = "halconv_multiply_bfloat";
constexpr const char* multiply_float16 = "halconv_multiply_float16";
/// Stands for one of those two, until `convert_halves` knows which.
constexpr const char* multiply_halves = "halconv_multiply_halves";
constexpr const char* get_tile = "halconv_get_tile";
/// A warpgroup's results take more of those registers, and this sets one by its number.
constexpr const char* set_tile_word = "halconv_set_tile_word";
/// Starts a warpgroup's products. Takes the number of columns and where they start in shared
/// memory, and then the fields of each GroupProduct.
constexpr const char* multiply_in_group = "halconv_multiply_in_warpgroup";

/// All are constants, but for the thread's four words of the rows' operand. Offsets are in bytes.
enum GroupProduct {
    is_bfloat,
    accumulates,    ///< Or else starts from zero.
    first_word,     ///< Of the results.
    column_offset,  ///< From the start of the columns, to the first four terms.
    term_offset,    ///< From there to the next four.
    row_words,
    group_product_size = row_words + 4
};

/// The types that tensor cores multiply. The first two are the values of `is_bfloat_flag`.
enum Factors { of_float16, of_bfloat16, of_tf32 };

/// Starts a warpgroup's products of two operands in shared memory. Takes their Factors,
/// the number of columns, and each SharedOperandField of the rows and then of the columns. Three
/// constants follow for each instruction: its first word of the results, and both operands'
/// offsets.
constexpr const char* start_products = "halconv_start_products";
/// Waits for all the products that those two have started, but for the latest few calls. Takes
/// their number.
constexpr const char* wait_for_products = "halconv_wait_for_products";

/// All but `is_transposed` are in bytes. passes/shared_products.cpp says what they mean.
enum SharedOperandField {
    operand_start,
    is_transposed,
    leading_offset,
    stride_offset,
    shared_operand_size
};

}  // namespace halconv::compiler::names
