// Halide has no directive for these requests, so a schedule spells them in other ways, and a pass
// of halconv's compiler acts on them.
#pragma once

#include <Halide.h>

namespace halconv::marker {

/// For `store_in`, on a Func that a GPU block computes at each step of a serial loop: keep it in
/// shared memory several times over, and fetch it ahead. See the pass `prefetch_tiles`.
constexpr Halide::MemoryType prefetched = Halide::MemoryType::Stack;

/// As the name of the outermost loop of a prefetched tile that one thread copies: leave that to the
/// bulk copy engine. `SharedTile::in_bulk` gives it. See the pass `copy_in_bulk`.
constexpr const char* bulk_copy = "bulk_copy";

/// The length of a row, for the pass `swizzle_tiles`.
constexpr int swizzled_row_bytes = 128;

/// As the end of the name of a loop inside a GPU thread: compute the loop's addresses inside it,
/// instead of holding each in a register. See the pass `confine_to_rounds`.
constexpr const char* round = "round";

/// As the name of a sum's innermost serial loop: run it on tensor cores. `use_tensor_cores` in
/// halconv/tensor_cores.hpp gives it. See the pass `multiply_on_tensor_cores`.
constexpr const char* tensor_terms = "tensor_terms";

}  // namespace halconv::marker
