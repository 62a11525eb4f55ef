// A separable filter in one launch. cpu/separable.cpp slides a window down the image, but that is
// serial, and a GPU wants thousands of independent blocks. So here each block filters all the rows
// that its tile needs, with `compute_at` the block. The rows above and below the tile are filtered
// again by its neighbours, which costs less than a trip through global memory while the filter is
// short beside the tile.
//
//   for each tile:                                  one block each
//     copy the tile's pixels and their border       to shared memory
//     for each run of a row: sum along it           a thread each, back to shared memory
//     for each run of a column: sum down it         a thread each, to the output
//
// In both passes a thread takes a run of pixels in the filter's own direction, and a chunk of taps
// at a time. Those products share nearly all of their inputs, so each is loaded once for the chunk.
#include "halconv/gpu_tiles.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class SeparableOnCuda : public CudaSeparableSchedule {
    const Types types = type_parameters_with_long_sums();
    const int max_filter_width = parameter("max_filter_width", 33, Fit::filter_width);
    const int max_filter_height = parameter("max_filter_height", 33, Fit::filter_height);
    const int columns = parameter("columns", 64, {32, 64, 128});
    const int rows = parameter("rows", 64, {32, 64, 128});
    const int run = parameter("run", 16, {8, 16});
    const int taps_per_chunk = parameter("taps_per_chunk", 12, {8, 12, 20});
    const int blocks_per_sm = parameter("blocks_per_sm", 3, {1, 2, 3, 4});

    const int threads = columns * rows / run;
    const int window = run + taps_per_chunk;
    const int row_taps = round_up(max_filter_width, taps_per_chunk);
    const int column_taps = round_up(max_filter_height, taps_per_chunk);
    // In the first pass, eight neighbouring threads take neighbouring rows, and move four floats at
    // a time. Pitches that are odd multiples of four put those in different banks.
    const int padded_pitch = (columns + row_taps) | 4, rows_pitch = columns | 4;
    const int staged_rows = rows + max_filter_height - 1;
    static constexpr TailStrategy guarded = TailStrategy::GuardWithIf;
    const Var block{"block"}, thread{"thread"}, own{"own"}, turn{"turn"};

    void describe(Traits& traits) const override {
        require(columns % 32 == 0 && columns % run == 0 && rows % run == 0,
                "columns must be a multiple of 32, and run must divide both columns and rows");
        require(run % 4 == 0 && taps_per_chunk % 4 == 0 && rows % 8 == 0,
                "run and taps_per_chunk must be multiples of 4, and rows of 8");
        traits.accepts.types = types;
        traits.accepts.filter_width = Sizes::up_to(max_filter_width);
        traits.accepts.filter_height = Sizes::up_to(max_filter_height);
        traits.tile = {columns, rows, 1};
        traits.threads = threads;
        traits.unguards_stores = true;
        traits.blocks_per_sm = blocks_per_sm;
        traits.shared_bytes = (padded_pitch + rows_pitch) * staged_rows * types.element.bytes();
    }

    void schedule(Separable& filter) const override {
        const Var tile_x("tile_x"), tile_y("tile_y"), planes("planes"), all("all");
        filter.output.tile(x, y, tile_x, tile_y, x, y, columns, rows, guarded)
            .split(y, y, own, run)
            .reorder(own, x, y)
            .unroll(own)
            .fuse(x, y, thread)
            .fuse(o, g, planes)
            .fuse(tile_x, tile_y, block)
            .gpu_blocks(block, planes, n)
            .gpu_threads(thread)
            .never_partition_all();

        keep(filter.padded, filter, padded_pitch, marker::prefetched)
            .tile(x, y, all, turn, x, y, round_up(padded_pitch, 32), threads / 32, guarded)
            .split(x, own, x, 32)
            .reorder(own, turn, all, x, y)
            .unroll(own)
            .fuse(x, y, thread)
            .gpu_threads(thread);
        for (const auto& [taps, count] :
             {std::pair(filter.row_taps, row_taps), {filter.column_taps, column_taps}}) {
            SharedTile{.axes = {{k, count}}, .prefetch = true}.stage(taps, {filter.output, block},
                                                                     threads);
        }

        // The rows below the tile take a second turn, in which whole warps have nothing to do.
        const Var eight("eight"), runs("runs");
        keep(filter.rows, filter, rows_pitch, MemoryType::GPUShared)
            .bound_extent(x, columns)
            .split(x, x, own, run)
            .split(y, turn, y, rows, guarded)
            .split(y, y, eight, 8)
            .reorder(own, turn, eight, x, y)
            .vectorize(own, 4)
            .unroll(own)
            .fuse(eight, x, runs)
            .fuse(runs, y, thread)
            .gpu_threads(thread);

        const LoopLevel across =
            sum_in_chunks(filter.across, {filter.rows, turn}, x, filter.row_tap);
        load_to_registers(filter.padded, across, {x, window}, 4);
        load_to_registers(filter.row_taps, across, {k, taps_per_chunk}, 4);
        const LoopLevel down =
            sum_in_chunks(filter.down, {filter.output, thread}, y, filter.column_tap);
        load_to_registers(filter.column_taps, down, {k, taps_per_chunk}, 4);
    }

    /// There is room for the largest filter, but the threads compute only what this one needs.
    Func keep(Func tile, const Separable& filter, int pitch, MemoryType memory) const {
        tile.compute_at(filter.output, block).store_in(memory).never_partition_all();
        for (const Var& axis : tile.args())
            tile.bound_storage(axis, axis.same_as(x) ? pitch : axis.same_as(y) ? staged_rows : 1);
        return tile;
    }

    /// Gives the loop over chunks. Only the last can be partial, and partitioning gives the others
    /// a loop with no guards.
    LoopLevel sum_in_chunks(Func sum, const LoopLevel& level, const Var& along,
                            const RVar& taps) const {
        const RVar chunk("chunk"), tap("tap");
        bound_to(sum.compute_at(level).store_in(MemoryType::Register), {{along, run}});
        sum.unroll(along)
            .update()
            .split(taps, chunk, tap, taps_per_chunk, guarded)
            .reorder(along, tap, chunk)
            .unroll(along)
            .unroll(tap)
            .partition(chunk, Partition::Always);
        return {sum, chunk};
    }
};

}  // namespace

HALCONV_SCHEDULE(SeparableOnCuda)
