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
    const int taps_per_chunk = parameter("taps_per_chunk", 8, {4, 8, 16});
    const int blocks_per_sm = parameter("blocks_per_sm", 3, {1, 2, 3, 4});

    const int threads = columns * rows / run;
    // In the first pass, neighbouring threads take neighbouring rows. Odd pitches put those in
    // different banks.
    const int padded_pitch = (columns + max_filter_width - 1) | 1, rows_pitch = columns | 1;
    const int staged_rows = rows + max_filter_height - 1;
    static constexpr TailStrategy guarded = TailStrategy::GuardWithIf;
    const Var block{"block"}, thread{"thread"}, own{"own"}, turn{"turn"};

    void describe(Traits& traits) const override {
        require(columns % 32 == 0 && columns % run == 0 && rows % run == 0,
                "columns must be a multiple of 32, and run must divide both columns and rows");
        traits.accepts.types = types;
        traits.accepts.filter_width = Sizes::up_to(max_filter_width);
        traits.accepts.filter_height = Sizes::up_to(max_filter_height);
        traits.tile = {columns, rows, 1};
        traits.threads = threads;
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
        sum_in_chunks(filter.down, {filter.output, thread}, y, filter.column_tap);

        keep(filter.padded, filter, padded_pitch, marker::prefetched)
            .tile(x, y, all, turn, x, y, round_up(padded_pitch - 1, 32), threads / 32, guarded)
            .split(x, own, x, 32)
            .reorder(own, turn, all, x, y)
            .unroll(own)
            .fuse(x, y, thread)
            .gpu_threads(thread);

        keep(filter.rows, filter, rows_pitch, MemoryType::GPUShared)
            .bound_extent(x, columns)
            .split(x, x, own, run)
            .split(y, turn, y, rows, guarded)
            .reorder(own, turn, y, x)
            .unroll(own)
            .fuse(y, x, thread)
            .gpu_threads(thread);
        sum_in_chunks(filter.across, {filter.rows, turn}, x, filter.row_tap);
    }

    /// There is room for the largest filter, but the threads compute only what this one needs.
    Func keep(Func tile, const Separable& filter, int pitch, MemoryType memory) const {
        tile.compute_at(filter.output, block).store_in(memory).never_partition_all();
        for (const Var& axis : tile.args())
            tile.bound_storage(axis, axis.same_as(x) ? pitch : axis.same_as(y) ? staged_rows : 1);
        return tile;
    }

    // Only the last chunk can be partial. Partitioning gives the others a loop with no guards.
    void sum_in_chunks(Func sum, const LoopLevel& level, const Var& along, const RVar& taps) const {
        const RVar chunk("chunk"), tap("tap");
        bound_to(sum.compute_at(level).store_in(MemoryType::Register), {{along, run}});
        sum.unroll(along)
            .update()
            .split(taps, chunk, tap, taps_per_chunk, guarded)
            .reorder(along, tap, chunk)
            .unroll(along)
            .unroll(tap)
            .partition(chunk, Partition::Always);
    }
};

}  // namespace

HALCONV_SCHEDULE(SeparableOnCuda)
