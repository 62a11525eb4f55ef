// The statement that has a warpgroup multiply a WarpTile of 16-bit operands, both of which its
// tensor cores read from swizzled shared memory.
#pragma once

#include "warp_tile.hpp"

namespace halconv::compiler {

/// It only starts the products, on sums that are in the tensor cores' registers already. Throws
/// unless the operands lie as halconv/warpgroups.hpp describes.
Stmt start_shared_products(const WarpTile& tile);

}  // namespace halconv::compiler
