// The weights as an H100's larger tensor-core instruction, wgmma, reads them.
//
// With `traits.uses_warpgroups`, `use_tensor_cores` has four warps, a warpgroup, multiply 64 rows
// by all of their columns at once. The rows still come from registers. The columns do not: the
// tensor core fetches them from shared memory, so no thread loads, rounds or splits them. They must
// therefore lie ready, and in the instruction's own layout:
//
//   - Four consecutive terms of a column are 16 consecutive bytes, and the next column follows.
//   - With `tf32` they are rounded already. With `fast` they are whole, and after each such run of
//     all columns comes one of their corrections.
//   - A thread's columns come in neighbouring pairs, as WarpTiling deals them for warpgroups.
//
// A first launch packs the weights that way. For the bulk copy engine, it puts one block's tile
// after another, so that each step's weights are one run of memory.
//
// That is for float32. Operands of 16 bits need no preparing, so the tensor cores fetch both. Each
// must be a swizzled tile, as halconv/pipelined_product.hpp stages them.
#pragma once

#include "halconv/gpu_tiles.hpp"

namespace halconv {

class WarpgroupWeights : Axes {
public:
    /// For a block's output `channels`, and a `step` of input channels. A windowed sum stages all
    /// of its `taps` at once, and a flat one has none to give. All four must be the schedule's
    /// own, and a warp may have 256 channels at most. The last two are as in a SharedTile.
    WarpgroupWeights(Numerics numerics, int channels, int step, std::vector<Extent> taps = {},
                     int depth = 2, bool in_bulk = true);

    const SharedTile& tile() const { return tile_; }

    /// Packs the weights in the workspace, stages them at `level`, and has the sum read that tile.
    void stage(Conv2d& conv, const Halide::LoopLevel& level, int threads) const;

private:
    Halide::Func pack(const Conv2d& conv, const std::vector<Halide::Var>& taps) const;

    /// A weight's `c` counts within its `quad` of input channels, and its `o` within a `block` of
    /// output channels. Part 1 is its correction.
    Halide::Var part_{"part"}, quad_{"quad"}, block_{"channel_block"};
    bool splits_;
    SharedTile tile_;
};

}  // namespace halconv
