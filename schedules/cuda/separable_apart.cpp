// A long separable filter, with `compute_root` for its first pass. In separable.cpp, each block
// filters the rows around its tile again. With 129 taps that would triple the first pass, which
// costs more than sending the filtered image through memory once.
//
//   for each tile of the first pass:                one block each
//     copy the taps, and the pixels under them      to shared memory
//     for each run of a row: sum along it           a thread each, back to shared memory
//     store the tile in the workspace               a warp along each row
//   for each tile of the second pass:               one block each
//     copy the taps, and the rows under them        to shared memory
//     for each run of a column: sum down it         a thread each, to the output
//
// Each pass adds its terms in subtotals, which takes one more addition for every 16 terms. No term
// then meets more than 33 roundings, so the sums need not be kept in float64.
#include "halconv/gpu_tiles.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class SeparableApart : public CudaSeparableSchedule {
    // A block has a warp for each run.
    const int run_across = parameter("run_across", 16, {16, 32});
    const int runs_across = parameter("runs_across", 8, {4, 8});
    const int run_down = parameter("run_down", 32, {16, 32});
    const int runs_down = parameter("runs_down", 4, {4, 8});
    const int blocks_per_sm = parameter("blocks_per_sm", 3, {2, 3, 4});

    static constexpr int lanes = 32, subtotal_terms = 16, most_taps = 257;
    static constexpr int staged_taps = round_up(most_taps, subtotal_terms);
    const int columns = run_across * runs_across, rows = run_down * runs_down;
    // In the first pass, a warp takes the same run of 32 rows. Odd pitches put those rows in
    // different banks.
    const int padded_pitch = (columns + staged_taps - 1) | 1, sums_pitch = columns | 1;
    static constexpr TailStrategy guarded = TailStrategy::GuardWithIf;
    const Var block{"block"}, thread{"thread"}, own{"own"};

    void describe(Traits& traits) const override {
        require(columns % lanes == 0 && lanes % runs_across == 0,
                "runs_across must divide 32, and the runs must add up to a multiple of 32");
        traits.numerics = Numerics::fast;
        traits.split_terms = subtotal_terms;
        traits.accepts.filter_width = traits.accepts.filter_height = Sizes::up_to(most_taps);
        traits.tile = {columns, lanes, 1};
        traits.threads = lanes * runs_across;
        traits.blocks_per_sm = blocks_per_sm;
        traits.shared_bytes = 4 * (lanes * (padded_pitch + sums_pitch) + staged_taps);
    }

    void schedule(Separable& filter) const override {
        filter_rows(filter);
        filter_columns(filter);
    }

    void filter_rows(Separable& filter) const {
        Func stored = launch(filter.rows.compute_root(), columns, lanes);
        along_rows(stored, runs_across).unroll(x).unroll(y);
        along_rows(stage(filter.padded, stored, padded_pitch, lanes), runs_across).unroll(y);

        Func sums = filter.across.in().compute_at(stored, block).store_in(MemoryType::GPUShared);
        bound_to(sums.bound_storage(x, sums_pitch), {{x, columns}, {y, lanes}});
        in_runs(sums, {x, run_across}, y);
        sum_run(filter.across, filter.across_subtotal, {sums, thread}, {x, run_across},
                filter.padded, stage_taps(filter.row_taps, stored, runs_across));
    }

    void filter_columns(Separable& filter) const {
        Func output = launch(filter.output, lanes, rows), staged = filter.rows.in();
        in_runs(output, {y, run_down}, x);
        along_rows(stage(staged, output, lanes, rows + staged_taps - 1), runs_down)
            .unroll(y, 4, guarded);
        sum_run(filter.down, filter.down_subtotal, {output, thread}, {y, run_down}, staged,
                stage_taps(filter.column_taps, output, runs_down));
    }

    /// Leaves x and y as the loops over one block's tile.
    Func launch(Func pass, int width, int height) const {
        const Var tile_x("tile_x"), tile_y("tile_y"), planes("planes");
        return pass.tile(x, y, tile_x, tile_y, x, y, width, height, guarded)
            .fuse(tile_x, tile_y, block)
            .fuse(o, g, planes)
            .gpu_blocks(block, planes, n)
            .never_partition_all();
    }

    /// There is room for the longest filter, but the threads copy only what this one needs.
    Func stage(Func tile, const Func& pass, int width, int height) const {
        tile.compute_at(pass, block).store_in(marker::prefetched).never_partition_all();
        for (const Var& axis : tile.args())
            tile.bound_storage(axis, axis.same_as(x) ? width : axis.same_as(y) ? height : 1);
        return tile;
    }

    Func stage_taps(const Func& taps, const Func& pass, int warps) const {
        SharedTile{.axes = {{k, staged_taps}}, .prefetch = true}.stage(taps, {pass, block},
                                                                       lanes * warps);
        return taps;
    }

    /// Each warp moves along some of a tile's rows, 32 pixels at a time.
    Func along_rows(Func tile, int warps) const {
        const Var lane("lane"), warp("warp");
        return tile.tile(x, y, lane, warp, lanes, warps, guarded)
            .reorder(y, x, lane, warp)
            .fuse(lane, warp, thread)
            .gpu_threads(thread);
    }

    /// Gives each thread a run of pixels, with a warp lying along the other axis.
    void in_runs(Func tile, const Extent& run, const Var& other) const {
        tile.split(run.axis, run.axis, own, run.size)
            .reorder(own, other, run.axis)
            .unroll(own)
            .fuse(other, run.axis, thread)
            .gpu_threads(thread)
            .never_partition_all();
    }

    // A subtotal's products share nearly all of their inputs, so a window of them is loaded once.
    void sum_run(Func sum, Func subtotal, const LoopLevel& level, const Extent& run,
                 const Func& pixels, const Func& taps) const {
        const RVar each = sum.rvars().front(), tap = subtotal.rvars().front();
        bound_to(sum.compute_at(level).store_in(MemoryType::Register), {run});
        sum.unroll(run.axis)
            .update()
            .reorder(run.axis, each)
            .unroll(run.axis)
            .partition(each, Partition::Always);
        bound_to(subtotal.compute_at(sum, each).store_in(MemoryType::Register), {run});
        subtotal.unroll(run.axis).update().reorder(run.axis, tap).unroll(run.axis).unroll(tap);
        load_to_registers(pixels, {sum, each}, {run.axis, run.size + subtotal_terms - 1}, 1);
        load_to_registers(taps, {sum, each}, {k, subtotal_terms}, 4);
    }
};

}  // namespace

HALCONV_SCHEDULE(SeparableApart)
