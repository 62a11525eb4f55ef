#include "halconv/tensor_cores.hpp"

namespace halconv {

using namespace Halide;

namespace {

/// A loop of the same kind as another: Halide splits a reduction's loops into reduction loops.
VarOrRVar like(const VarOrRVar& other, const std::string& name) { return {name, other.is_rvar}; }

}  // namespace

void use_tensor_cores(Stage update, const RVar& terms) {
    update.rename(terms, RVar(marker::tensor_terms));
}

int pitch_of_plane(int columns, int rows_apart) {
    int words = divide_up(columns, 2);
    while (rows_apart % 8 != 0 && words * rows_apart % 8 != 4) ++words;
    return 2 * words;
}

void space_planes(Func planes, int rows, int elements_per_row, int lanes) {
    for (int spaced = rows; spaced < rows + 8; ++spaced) {
        if (spaced * elements_per_row * lanes % 64 != 32) continue;
        planes.bound_storage(Axes().y, spaced);
        return;
    }
}

// Halide cannot split an axis of storage, so the steps get an axis of their own.
Func pack_weights(Conv2d& conv, int step) {
    const Axes axes;
    const Var steps("steps"), inner("inner"), &c = axes.c, &o = axes.o, &g = axes.g;
    const std::vector<Var> all = conv.filter.args(), taps(all.begin(), all.end() - 3);
    const auto around_taps = [&](std::vector<Expr> before, const std::vector<Expr>& after) {
        before.insert(before.end(), taps.begin(), taps.end());
        before.insert(before.end(), after.begin(), after.end());
        return before;
    };
    Func packed("packed"), unpacked("unpacked");
    packed(around_taps({c, o}, {steps, g})) =
        conv.filter(around_taps({}, {steps * step + c, o, g}));
    // A block may overhang the last output channel.
    unpacked(all) = packed(around_taps({c % step, min(o, conv.group_outputs - 1)}, {c / step, g}));
    read_through(conv.sum, conv.filter, unpacked);

    // A thread takes all of its taps, which are neighbours in the caller's tensor.
    std::vector<VarOrRVar> order(taps.begin(), taps.end());
    order.insert(order.end(), {c, inner, o, steps, g});
    packed.compute_root()
        .bound(c, 0, step)
        .split(o, o, inner, 128 / step, TailStrategy::GuardWithIf)
        .reorder(order)
        .gpu_threads(c, inner)
        .gpu_blocks(o, steps, g);
    if (taps.size() > 1) packed.unroll(taps[0]).unroll(taps[1]);
    return unpacked;
}

void WarpTiling::describe(Traits& traits, const SharedTile& rows, const SharedTile& columns) const {
    traits.tile = block_tile();
    traits.threads = thread_count();
    traits.shared_bytes = traits.fetches_per_step = 0;
    rows.describe(traits), columns.describe(traits);
    if (warpgroups_) traits.uses_warpgroups = true;
    traits.holds_offsets = traits.unguards_stores = true;
    traits.uses_tensor_cores = true;
    const bool splits = traits.numerics == Numerics::fast;
    traits.window_registers = 24;
    if (splits) traits.window_registers += warpgroups_ ? per_warp_.channels / 2 : 40;
    // A warpgroup's tensor cores read the columns from shared memory, so no thread loads those.
    traits.loads_per_fma = 1.0F / per_warp_.channels;
    if (!warpgroups_) traits.loads_per_fma += 1.0F / (per_warp_.width * per_warp_.height);
}

Stage WarpTiling::distribute(Stage stage, const VarOrRVar& columns, const VarOrRVar& channels,
                             const Var& rows) const {
    const auto loop = [&](const char* name) { return like(columns, name); };
    const VarOrRVar warp_x = loop("warp_x"), mine_x = loop("own_x"), lane_x = loop("lane_x");
    const VarOrRVar warp_o = loop("warp_o"), mine_o = loop("own_o"), lane_o = loop("lane_o");
    const VarOrRVar lane = loop("warp_lane"), row = loop("row_of_warps"), all = loop("thread");
    // The inner splits are exact, so they leave no guard.
    constexpr TailStrategy exact = TailStrategy::GuardWithIf;
    const TailStrategy outer = columns.is_rvar ? exact : TailStrategy::RoundUp;
    stage.split(columns, warp_x, mine_x, per_warp_.width, outer)
        .split(mine_x, mine_x, lane_x, 8, exact)
        .split(channels, warp_o, mine_o, per_warp_.channels, outer);
    if (warpgroups_) {
        const VarOrRVar pair = loop("pair");
        stage.split(mine_o, mine_o, pair, 2, exact)
            .split(mine_o, mine_o, lane_o, 4, exact)
            .reorder(pair, mine_o, lane_o)
            .fuse(pair, mine_o, mine_o);
    } else {
        stage.split(mine_o, mine_o, lane_o, 4, exact);
    }
    stage.reorder(mine_x, mine_o, lane_o, lane_x, warp_x, warp_o)
        .fuse(lane_o, lane_x, lane)
        .fuse(lane, warp_x, row);
    if (block_tile().height > 1) {
        const Var warp_y("warp_y");
        stage.split(rows, warp_y, own_y, per_warp_.height, outer)
            .reorder(mine_x, own_y, mine_o, row, warp_y, warp_o)
            .fuse(row, warp_y, row)
            .unroll(own_y);
    }
    return stage.fuse(row, warp_o, all)
        .gpu_threads(all)
        .unroll(mine_x)
        .unroll(mine_o)
        .never_partition_all();
}

Stage WarpTiling::tile(Stage stage, const VarOrRVar& columns, const VarOrRVar& channels) const {
    const VarOrRVar tile_x = like(columns, "tile_x"), tile_o = like(channels, "tile_o");
    stage.tile(columns, channels, tile_x, tile_o, block_tile().width, block_tile().channels,
               TailStrategy::GuardWithIf);
    const Var tile_y("tile_y");
    if (block_tile().height > 1) {
        stage.split(y, y, tile_y, block_tile().height, TailStrategy::GuardWithIf)
            .reorder(tile_x, tile_y, tile_o, columns, y, channels);
    }
    return distribute(stage, tile_x, tile_o, tile_y);
}

void WarpTiling::accumulate(Func sum, const LoopLevel& block) const {
    bound_to(sum.compute_at(block).store_in(MemoryType::Register),
             {{x, block_tile().width}, {y, block_tile().height}, {o, block_tile().channels}});
    distribute(sum, x, o);
    distribute(sum.update(), x, o);
}

}  // namespace halconv
