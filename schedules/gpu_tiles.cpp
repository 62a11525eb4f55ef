#include "halconv/gpu_tiles.hpp"

#include <algorithm>

namespace halconv {

using namespace Halide;

BlockTiling::BlockTiling(Tile per_thread, Tile threads, bool rows_first)
    : per_thread_(per_thread), threads_(threads), rows_first_(rows_first) {}

void BlockTiling::describe(Traits& traits) const {
    traits.tile = block_tile();
    traits.threads = thread_count();
}

void BlockTiling::tile_output(Func output) const {
    const Var tile_x("tile_x"), tile_y("tile_y"), tile_o("tile_o");
    const Tile tile = block_tile();
    output.tile({x, y, o}, {tile_x, tile_y, tile_o}, {tile.width, tile.height, tile.channels},
                TailStrategy::GuardWithIf);
    deal_to_threads(output, tile_x, tile_y, tile_o);
}

// A grid has three axes. Fusing the five in pairs keeps Halide's bounds inference exact.
void BlockTiling::launch(Func output) const {
    const Var channels("channels");
    tile_output(output);
    output.fuse(x, y, block).fuse(o, g, channels).gpu_blocks(block, channels, n);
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
    const Tile tile = block_tile();
    sum.compute_at(output, block)
        .store_in(MemoryType::Register)
        .bound_extent(x, tile.width)
        .bound_extent(y, tile.height)
        .bound_extent(o, tile.channels);
    const std::vector<Var> axes = sum.args();
    for (size_t i = 3; i < axes.size(); ++i) sum.bound_extent(axes[i], 1);
    deal_to_threads(sum, x, y, o);
    deal_to_threads(sum.update(), x, y, o);
}

void BlockTiling::deal_to_threads(Stage stage, const Var& tile_x, const Var& tile_y,
                                  const Var& tile_o) const {
    const Var thread_x("thread_x"), thread_y("thread_y"), thread_o("thread_o"), pixel("pixel");
    const Var& first = rows_first_ ? thread_y : thread_x;
    const Var& second = rows_first_ ? thread_x : thread_y;
    stage.split(tile_x, thread_x, own_x, per_thread_.width, TailStrategy::RoundUp)
        .split(tile_y, thread_y, own_y, per_thread_.height, TailStrategy::RoundUp)
        .split(tile_o, thread_o, own_o, per_thread_.channels, TailStrategy::RoundUp)
        .reorder(own_x, own_y, own_o, first, second, thread_o)
        .fuse(first, second, pixel)
        .fuse(pixel, thread_o, thread)
        .gpu_threads(thread)
        .unroll(own_x)
        .unroll(own_y)
        .unroll(own_o);
}

int SharedTile::bytes() const {
    int floats = std::max(pitch, axes.front().size);
    for (size_t i = 1; i < axes.size(); ++i) floats *= axes[i].size;
    return floats * static_cast<int>(sizeof(float));
}

int SharedTile::passes(int threads) const {
    int floats = 1;
    for (const Extent& extent : axes) floats *= extent.size;
    return divide_up(floats / lanes, threads);
}

void SharedTile::stage(Func source, const LoopLevel& level, int threads, int in_flight) const {
    std::vector<Var> storage_order;
    for (const Extent& extent : axes) {
        source.bound_extent(extent.axis, extent.size);
        storage_order.push_back(extent.axis);
    }
    for (const Var& axis : source.args()) {
        const auto is_axis = [&](const Extent& extent) { return extent.axis.same_as(axis); };
        if (std::none_of(axes.begin(), axes.end(), is_axis)) {
            source.bound_extent(axis, 1);
            storage_order.push_back(axis);
        }
    }
    source.compute_at(level).store_in(MemoryType::GPUShared).reorder_storage(storage_order);
    if (pitch > 0) source.bound_storage(axes.front().axis, pitch);

    // Number the stores of the whole tile, and deal them out like cards.
    const Var lane("lane"), thread("thread"), pass("pass"), batch("batch");
    std::vector<VarOrRVar> order{axes[fetch_along].axis};
    for (size_t i = 0; i < axes.size(); ++i) {
        if (i != fetch_along) order.emplace_back(axes[i].axis);
    }
    source.split(axes.front().axis, axes.front().axis, lane, lanes, TailStrategy::RoundUp);
    order.insert(order.begin(), lane);
    source.reorder(order);
    VarOrRVar store = order[1];
    for (size_t i = 2; i < order.size(); ++i) {
        const Var fused("store" + std::to_string(i));
        source.fuse(store, order[i], fused);
        store = fused;
    }
    const int batches = divide_up(passes(threads), in_flight);
    source.split(store, pass, thread, threads, TailStrategy::GuardWithIf)
        .split(pass, batch, pass, divide_up(passes(threads), batches), TailStrategy::GuardWithIf)
        .reorder(lane, pass, batch, thread)
        .gpu_threads(thread)
        .unroll(pass)
        .never_partition_all();
    if (lanes > 1) source.vectorize(lane);
}

Func load_to_registers(Func source, const LoopLevel& level, const Extent& extent, int lanes) {
    Func copy = source.in();
    std::vector<Var> order{extent.axis};
    for (const Var& axis : copy.args()) {
        if (axis.same_as(extent.axis)) continue;
        order.push_back(axis);
        copy.bound_extent(axis, 1);
    }
    copy.compute_at(level)
        .store_in(MemoryType::Register)
        .reorder_storage(order)
        .bound_extent(extent.axis, round_up(extent.size, lanes));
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
