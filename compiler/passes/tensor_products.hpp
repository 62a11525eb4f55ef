// The statements that multiply a WarpTile on tensor cores.
//
// A tensor core reads 10 bits of each operand's mantissa. For `tf32` numerics, that is all.
//
// For `fast`, each x is split into high = x rounded to 10 bits, and low = x - high. Then
//
//     a * b = high(a) * high(b) + (a * low(b) + low(a) * high(b)).
//
// The bracket is a thousandth of the whole, so bfloat16 is precise enough for it, and one
// instruction of 16 terms takes both its products. A tensor core rounds toward zero, which would
// bias a long sum. So each loop starts from zero, and an ordinary addition takes its total.
//
// Splitting fails at the ends of float32's range: an Inf has a low part of NaN, and a tiny value's
// is lost. A block that has met such values computes its sums again, with the loop as it was.
#pragma once

#include "warp_tile.hpp"

namespace halconv::compiler {

/// By mma.sync. `splits` is for `fast`, and needs `with_fallback` around the whole sum.
Stmt warp_products(const WarpTile& tile, bool splits);

/// By wgmma, which reads the columns and their corrections from shared memory. It truncates them,
/// so the high part of a column is rounded toward zero.
Stmt warpgroup_products(const WarpTile& tile, const WarpTile::ColumnLayout& layout, bool splits);

/// The same for `tf32`, but it only starts the products, on sums that are in the tensor cores'
/// registers already. If the step `waits_late`, the second half of its terms runs on into the next.
Stmt start_warpgroup_products(const WarpTile& tile, const WarpTile::ColumnLayout& layout,
                              bool waits_late);

/// `sum` by tensor cores, and `again` if splitting cannot be trusted with what the block has met.
/// A kernel that `is_fixed_up` may leave its NaNs, since another will redo those outputs anyway.
Stmt with_fallback(const Stmt& sum, const Stmt& again, const std::vector<Halide::Expr>& sums,
                   bool is_fixed_up);

}  // namespace halconv::compiler
