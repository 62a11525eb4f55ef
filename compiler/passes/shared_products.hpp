// The statement that has a warpgroup multiply a WarpTile whose operands its tensor cores both read
// from swizzled shared memory. They have 16 bits, or else have been rounded to TF32 already.
#pragma once

#include "warp_tile.hpp"

namespace halconv::compiler {

/// It only starts the products, on sums that are in the tensor cores' registers already. Throws
/// unless the operands lie as halconv/warpgroups.hpp describes.
Stmt start_shared_products(const WarpTile& tile);

}  // namespace halconv::compiler
