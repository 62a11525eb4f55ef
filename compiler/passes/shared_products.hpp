// The statements that have a warpgroup multiply a WarpTile of 16-bit operands, both of which its
// tensor cores read from swizzled shared memory.
//
// The threads only start these products, and go on. The sums belong to the tensor cores from before
// the first step until after the last, and nothing else may touch their registers in between.
#pragma once

#include "warp_tile.hpp"

namespace halconv::compiler {

class SharedProducts {
public:
    /// Throws unless the operands lie as halconv/warpgroups.hpp describes.
    explicit SharedProducts(const WarpTile& tile);

    /// Starts the products of one step.
    Stmt start() const { return start_; }

    /// The loop over steps, with a wait at the end of each. With `waits_late`, that wait is for the
    /// products of the step before.
    Stmt around(const Halide::Internal::For& steps, bool waits_late) const;

private:
    Stmt start_;
    std::vector<Halide::Expr> sums_;  ///< In the order of the instructions' results.
};

}  // namespace halconv::compiler
