#include "halconv/gpu_tiles.hpp"

#include <algorithm>

namespace halconv {

using namespace Halide;

namespace {

/// How a block's threads visit every element of a box that has more elements than they are.
///
/// For 128 threads and a box of 20 x 30, they cover all 20 columns of 6 rows at once, and move down
/// in 5 passes. A thread stays in its column, so finding its next element costs one addition.
/// Numbering the elements from 0 to 599 would keep every thread busy, but cost divisions.
struct Walk {
    Walk(std::vector<Extent> box, int threads) : axes(std::move(box)) {
        int covered = 1;
        while (cut + 1 < axes.size() && covered * axes[cut].size <= threads)
            covered *= axes[cut++].size;
        passes = divide_up(axes[cut].size, threads / covered);
        layers = divide_up(axes[cut].size, passes);
        for (size_t i = cut + 1; i < axes.size(); ++i) passes *= axes[i].size;
    }

    /// `inner` loops stay innermost. `in_flight` passes are unrolled at a time.
    void apply(Stage func, std::vector<VarOrRVar> inner, int in_flight,
               TailStrategy tail = TailStrategy::GuardWithIf) const {
        const Var layer("layer"), pass("pass"), batch("batch"), thread("thread");
        std::vector<VarOrRVar> order = inner;
        for (const Extent& extent : axes) order.emplace_back(extent.axis);
        func.reorder(order).split(axes[cut].axis, pass, thread, layers, tail);
        for (size_t i = cut; i-- > 0;) func.fuse(axes[i].axis, thread, thread);
        for (size_t i = cut + 1; i < axes.size(); ++i) func.fuse(pass, axes[i].axis, pass);

        inner.insert(inner.end(), {pass, batch, thread});
        const int batches = divide_up(passes, in_flight);
        func.split(pass, batch, pass, divide_up(passes, batches), TailStrategy::GuardWithIf)
            .reorder(inner)
            .gpu_threads(thread)
            .unroll(pass)
            .never_partition_all();
    }

    std::vector<Extent> axes;
    size_t cut = 0;  ///< The axis that is covered in part.
    int layers = 1;  ///< How much of it.
    int passes = 1;
};

Walk walk_of(const SharedTile& tile, int threads) {
    std::vector<Extent> box = tile.axes;
    box.at(tile.lanes_along).size /= tile.lanes;
    const auto fetched = box.begin() + static_cast<std::ptrdiff_t>(tile.fetch_along);
    std::rotate(box.begin(), fetched, fetched + 1);
    return {box, threads};
}

}  // namespace

Stage distribute_to_threads(Stage stage, std::vector<ThreadShare> shares, const Var& thread,
                            size_t fastest) {
    std::vector<VarOrRVar> order;
    for (const ThreadShare& share : shares) {
        const Var& outer = share.interleaved ? share.own : share.threads;
        const Var& inner = share.interleaved ? share.threads : share.own;
        stage.split(share.axis, outer, inner, share.factor, TailStrategy::RoundUp)
            .unroll(share.own);
        order.emplace_back(share.own);
    }
    std::swap(shares.front(), shares.at(fastest));
    for (const ThreadShare& share : shares) order.emplace_back(share.threads);
    stage.reorder(order);

    Var fused = shares.front().threads;
    for (size_t i = 1; i < shares.size(); ++i) {
        const Var wider = i + 1 < shares.size() ? Var("threads_" + std::to_string(i)) : thread;
        stage.fuse(fused, shares[i].threads, wider);
        fused = wider;
    }
    return stage.gpu_threads(thread);
}

Stage distribute_in_squares(Stage stage, const ThreadShare& first, const ThreadShare& second,
                            const Var& thread) {
    const Var across("across"), down("down"), square("square"), row("row_of_squares");
    for (const auto& [share, pair] : {std::pair(first, across), std::pair(second, down)}) {
        stage.split(share.axis, share.own, share.threads, share.factor, TailStrategy::RoundUp)
            .split(share.threads, share.threads, pair, 2, TailStrategy::GuardWithIf)
            .unroll(share.own);
    }
    return stage.reorder(first.own, second.own, across, down, first.threads, second.threads)
        .fuse(across, down, square)
        .fuse(square, first.threads, row)
        .fuse(row, second.threads, thread)
        .gpu_threads(thread);
}

BlockTiling::BlockTiling(Tile per_thread, Tile threads, TilingOptions options)
    : per_thread_(per_thread),
      threads_(threads),
      options_(options),
      depth_(options.across_groups ? g : o) {}

SharedTile BlockTiling::output_tile() const {
    const Tile tile = block_tile();
    return {.axes = {{x, tile.width}, {y, tile.height}, {depth_, tile.channels}},
            .pitch = tile.width | 1};
}

void BlockTiling::describe(Traits& traits, int staged_bytes) const {
    traits.tile = block_tile();
    traits.tiles_groups = options_.across_groups;
    traits.threads = thread_count();
    // The outputs pass through the memory that the operands have finished with.
    traits.shared_bytes =
        std::max(staged_bytes, options_.coalesce_stores ? output_tile().bytes() : 0);
    // With rows first, neighbouring threads store a whole row apart.
    traits.store_spacing = options_.rows_first ? 32 : per_thread_.width;
    if (options_.coalesce_stores) traits.store_spacing = 1;
}

void BlockTiling::tile_output(Func output) const {
    const Var tile_x("tile_x"), tile_y("tile_y"), tile_o("tile_o");
    const Tile tile = block_tile();
    if (options_.across_groups) output.reorder(g, o);
    output.tile({x, y, depth_}, {tile_x, tile_y, tile_o}, {tile.width, tile.height, tile.channels},
                TailStrategy::GuardWithIf);
    if (options_.coalesce_stores) {
        Walk({{tile_x, tile.width}, {tile_y, tile.height}, {tile_o, tile.channels}}, thread_count())
            .apply(output, {}, 8);
    } else {
        distribute(output, tile_x, tile_y, tile_o);
    }
}

// A grid has three axes and the output five. Halide can work out the region that a fused pair of
// loops covers, but overestimates it for a chain of three.
void BlockTiling::launch(Func output) const {
    const Var channels("channels");
    tile_output(output);
    output.reorder(o, g).fuse(x, y, block).fuse(o, g, channels).gpu_blocks(block, channels, n);
}

void BlockTiling::launch_in_groups(Func output, int group) const {
    const Var member("member"), groups("groups"), problems("problems");
    tile_output(output);
    output.split(x, x, member, group, TailStrategy::GuardWithIf)
        .reorder(member, o, x, y)
        .fuse(member, o, block)
        .fuse(x, y, groups)
        .fuse(g, n, problems)
        .gpu_blocks(block, groups, problems);
}

void BlockTiling::accumulate(Func sum, const Func& output) const {
    const SharedTile tile = output_tile();
    if (options_.coalesce_stores) {
        Func handover = sum.in().compute_at(output, block).store_in(MemoryType::GPUShared);
        bound_to(handover.bound_storage(x, tile.pitch), tile.axes);
        distribute(handover.never_partition_all(), x, y, depth_);
    }
    bound_to(sum.compute_at(output, block).store_in(MemoryType::Register), tile.axes);
    distribute(sum, x, y, depth_);
    distribute(sum.update(), x, y, depth_);
}

void BlockTiling::distribute(Stage stage, const Var& tile_x, const Var& tile_y,
                             const Var& tile_o) const {
    const std::vector<ThreadShare> shares{{tile_x, Var("thread_x"), own_x, per_thread_.width},
                                          {tile_y, Var("thread_y"), own_y, per_thread_.height},
                                          {tile_o, Var("thread_o"), own_o, per_thread_.channels}};
    distribute_to_threads(stage, shares, thread, options_.rows_first ? 1 : 0);
}

int SharedTile::bytes() const {
    int floats = std::max(pitch, axes.front().size);
    for (size_t i = 1; i < axes.size(); ++i) floats *= axes[i].size;
    return floats * (element_size > 0 ? element_size : element_bytes()) * (prefetch ? depth : 1);
}

void SharedTile::describe(Traits& traits) const {
    traits.shared_bytes += bytes();
    traits.fetches_per_step += in_bulk && swizzled ? 1 : passes(traits.threads);
    if (!prefetch) return;
    traits.prefetches = true;
    traits.depth = depth;
    traits.swizzles = traits.swizzles || swizzled;
    traits.copies_in_bulk = traits.copies_in_bulk || in_bulk;
}

int SharedTile::passes(int threads) const { return in_bulk ? 0 : walk_of(*this, threads).passes; }

void SharedTile::stage(Func source, const LoopLevel& level, int threads, int in_flight) const {
    bound_to(
        source.compute_at(level).store_in(prefetch ? marker::prefetched : MemoryType::GPUShared),
        axes);
    if (pitch > 0) source.bound_storage(axes.front().axis, pitch);
    if (!in_bulk) return fetch(source, threads, in_flight);
    std::vector<VarOrRVar> loops;
    for (const Extent& extent : axes) {
        if (extent.size > 1) loops.emplace_back(extent.axis);
    }
    source.reorder(loops).rename(loops.back(), Var(marker::bulk_copy)).never_partition_all();
}

void SharedTile::fetch(Stage copy, int threads, int in_flight) const {
    const Var lane("lane");
    const Var& along = axes.at(lanes_along).axis;
    copy.split(along, along, lane, lanes, TailStrategy::RoundUp);
    // A load behind a guard cannot start with the others. Where a tile is transposed on its way
    // through the registers, the last pass rather fetches some elements again.
    const bool repeats = !prefetch && element_size == 2;
    walk_of(*this, threads)
        .apply(copy, {lane}, in_flight,
               repeats ? TailStrategy::ShiftInwards : TailStrategy::GuardWithIf);
    if (lanes > 1) copy.vectorize(lane);
}

SlidingWindow::SlidingWindow(const BlockTiling& tiling, const Row& row, bool staged) {
    const int pixels = tiling.thread_tile().width;
    const int last_run = (tiling.block_tile().width - pixels) * row.stride;
    taps = row.chunks == 1 ? row.taps : round_up(divide_up(row.taps, row.chunks), 4);
    // A window is loaded four floats at a time if every window starts at a multiple of four.
    lanes = staged && (last_run == 0 || pixels * row.stride % 4 == 0) ? 4 : 1;
    size = round_up((pixels - 1) * row.stride + (taps - 1) * row.dilation + 1, lanes);

    const int last_chunk = (row.chunks - 1) * taps;
    input_width = last_run + last_chunk * row.dilation + size;
    // Consecutive threads read consecutive rows. An odd pitch, counted in loads, puts those rows in
    // different banks.
    input_pitch = (input_width / lanes | 1) * lanes;
    filter_width = round_up(taps * row.chunks, 4);
    has_empty_chunk = last_chunk >= row.taps;
}

Func load_to_registers(Func source, const LoopLevel& level, const Extent& extent, int lanes) {
    Func copy = source.in().compute_at(level).store_in(MemoryType::Register);
    bound_to(copy, {{extent.axis, round_up(extent.size, lanes)}});
    if (lanes > 1) copy.vectorize(extent.axis, lanes);
    return copy.unroll(extent.axis);
}

void thread_per_output(Stage stage, int width, int height) {
    const Axes axes;
    const Var thread_x("thread_x"), thread_y("thread_y"), block("block"), channel("channel");
    stage.tile(axes.x, axes.y, thread_x, thread_y, width, height, TailStrategy::GuardWithIf)
        .fuse(axes.x, axes.y, block)
        .fuse(axes.o, axes.g, channel)
        .gpu_blocks(block, channel, axes.n)
        .gpu_threads(thread_x, thread_y);
}

}  // namespace halconv
