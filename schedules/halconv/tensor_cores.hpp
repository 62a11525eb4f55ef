// Tensor cores for any schedule: a directive, and a tiling that fits it.
#pragma once

#include "halconv/gpu_tiles.hpp"

namespace halconv {

/// The directive. Has the warps of a sum's `update` run the loop `terms` on tensor cores.
///
/// One instruction multiplies 16 rows by 8 columns over 8 terms, for a whole warp. So:
///
///   - `terms` has a constant extent, a multiple of 8, and no guard.
///   - Inside it are only unrolled loops, over a thread's rows and columns: an even number of each.
///   - Each four neighbouring threads have the same rows, and threads 4 apart the same columns.
///   - The sum is in registers and is computed at the block. Its operands are not in registers.
///
/// The compiler refuses anything else, and says why. The schedule's numerics choose the arithmetic.
/// With `tf32` the operands are rounded. With `fast` each is split into two parts, and the loop's
/// total is added to the sum in float32, so keep the loop to 32 terms or fewer.
///
/// Operands of 16 bits go in as they are, 16 terms at a time, and the loop may be of any length.
void use_tensor_cores(Halide::Stage update, const Halide::RVar& terms);

/// For a plane of 16-bit elements in shared memory, of which a warp reads four words in each of
/// eight rows that are `rows_apart`. Gives the least pitch from `columns` on that puts those in 32
/// different banks. There is none if `rows_apart` is a multiple of 8.
int pitch_of_plane(int columns, int rows_apart);

/// For a Func that is stored as such planes, one for each channel, and is moved `lanes` channels at
/// a time. Adds a few rows to each plane, so that two neighbouring vectors of channels are half the
/// banks apart.
void space_planes(Halide::Func planes, int rows, int elements_per_row, int lanes);

/// The pitch for `channels` of 16 bits, of which a warp reads 16 bytes in each of eight pixels.
constexpr int pitch_of_pixel(int channels) { return (channels / 8 | 1) * 8; }

/// Copies the weights to the workspace, so that each `step` of input channels lies together, with
/// those innermost. The sum then reads them through the view that this gives, which can be staged
/// in 128-bit copies. A windowed sum's filter must have a known size.
Halide::Func pack_weights(Conv2d& conv, int step);

/// Shares a block's tile of (x, o), and of y if it has rows, among its warps, and each warp's tile
/// among its threads, as the directive wants.
class WarpTiling : Axes {
public:
    /// A warp has 8 threads across its width and 4 across its channels. For `warpgroups`, which
    /// halconv/warpgroups.hpp explains, each four warps in a row must have the same channels.
    WarpTiling(Tile per_warp, Tile warps, bool warpgroups = false)
        : per_warp_(per_warp), warps_(warps), warpgroups_(warpgroups) {}

    Tile block_tile() const { return per_warp_ * warps_; }
    int thread_count() const { return 32 * warps_.size(); }

    /// Fills in what follows from the tiling and two prefetched tiles. Set the numerics first.
    void describe(Traits& traits, const SharedTile& rows, const SharedTile& columns) const;

    /// Splits two axes of a stage, and leaves them as the loops over blocks.
    Halide::Stage tile(Halide::Stage stage, const Halide::VarOrRVar& columns,
                       const Halide::VarOrRVar& channels) const;

    /// Computes `sum` at a block, in registers. Its update is left to order, as in BlockTiling.
    void accumulate(Halide::Func sum, const Halide::LoopLevel& block) const;

    /// Deals out two axes that span a block's tile. Both of those above do it.
    Halide::Stage distribute(Halide::Stage stage, const Halide::VarOrRVar& columns,
                             const Halide::VarOrRVar& channels,
                             const Halide::Var& rows = Axes().y) const;

    Halide::Var thread{"thread"}, own_x{"own_x"}, own_y{"own_y"}, own_o{"own_o"};

private:
    Tile per_warp_, warps_;
    bool warpgroups_;
};

}  // namespace halconv
