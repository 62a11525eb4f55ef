// A sum over a flat index space, scheduled as a tiled matrix product.
#pragma once

#include "halconv/gpu_tiles.hpp"

namespace halconv {

/// A block multiplies `patch` (pixels by terms) and `filter` (terms by channels) a step of terms at
/// a time. It stages both, and each thread accumulates a tile of outer products in registers.
class MatrixProduct : Axes {
public:
    MatrixProduct(BlockTiling tiling, int terms_per_step, int fetches_in_flight);

    const BlockTiling tiling;

    /// Fills in the tile, the step, the shared bytes and the costs.
    void describe(Traits& traits) const;

    /// Computes `sum`, whose update runs over `terms`, in each block of `consumer`.
    void accumulate(const Conv2d& conv, Halide::Func sum, const Halide::RVar& terms,
                    const Halide::Func& consumer) const;

private:
    SharedTile patch_tile() const;
    SharedTile filter_tile() const;

    int terms_per_step_, fetches_in_flight_;
};

/// Launches the output of a `flat_batch` product as a pass of its own, which takes each image's
/// pixels out of the workspace.
void launch_unfolding(Conv2d& conv, int channels_per_thread);

}  // namespace halconv
