// A sum over a flat index space, scheduled as dot products of rows.
#pragma once

#include "halconv/gpu_tiles.hpp"

namespace halconv {

/// As MatrixProduct, but both operands are staged with their terms innermost. A 128-bit load then
/// brings four terms of one row, instead of four rows of one term.
///
/// That pays in two cases. A weight gradient's operands both have their terms next to each other in
/// memory. And a thread with a single sum has no four rows to load.
class RowProduct : Axes {
public:
    /// The tiles are of (x, o). Each count of `threads` must be even.
    RowProduct(Tile per_thread, Tile threads, int terms_per_step);

    /// Fills in the index space, the tile, the step, the shared bytes and the costs.
    void describe(Traits& traits) const;
    void schedule(Conv2d& conv) const;

private:
    SharedTile rows_of(const Extent& rows) const;
    Halide::Stage distribute(const Halide::Stage& stage, const Halide::Var& columns,
                             const Halide::Var& channels) const;

    Tile per_thread_, threads_, tile_;
    int terms_per_step_;
    Halide::Var thread_{"thread"}, own_x_{"own_x"}, own_o_{"own_o"};
};

}  // namespace halconv
