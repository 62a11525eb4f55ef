#include "halconv/pipelined_product.hpp"

#include <numeric>

namespace halconv {

using namespace Halide;

ThreadLayout in_fragments(const ProductSide& rows, const ProductSide& columns,
                          ThreadLayout::Use pair) {
    using enum ThreadLayout::Use;
    const int together = std::min(rows.warps, 4);
    return {{columns.axis, 2, pair},
            {columns.axis, 4, thread},
            {columns.axis, columns.per_warp / 8, own},
            {rows.axis, 8, thread},
            {rows.axis, 2, own},
            {rows.axis, together, thread},
            {rows.axis, rows.per_warp / 16, own},
            {rows.axis, rows.warps / together, thread},
            {columns.axis, columns.warps, thread}};
}

void describe_product(Traits& traits, const ProductSide& along_x, const ProductSide& channels,
                      int terms_per_step) {
    traits.index_space = IndexSpace::im2col;
    traits.tile = {along_x.extent().size, 1, channels.extent().size};
    traits.step = {terms_per_step, 1, 1};
    traits.threads = in_fragments(along_x, channels).thread_count();
    traits.uses_tensor_cores = true;
}

void accept_tensor_maps(Accepts& accepts) {
    accepts.through_maps = true;
    accepts.stride_x = accepts.stride_y = Sizes::up_to(8);
    accepts.filter_width = accepts.filter_height = Sizes::up_to(129);
}

// Halide cannot split an axis of storage, so the panels get an axis of their own.
void stage_operand(const Func& sum, const Func& source, SharedTile tile, const LoopLevel& level,
                   int threads) {
    constexpr int all_at_once = 64;  // Copies take no registers.
    if (!tile.swizzled) return tile.stage(source, level, threads, all_at_once);

    const auto [along, length] = tile.axes.front();
    const int width = marker::swizzled_row_bytes / source.type().bytes();
    const Var panel("panel");
    std::vector<Var> own = source.args();
    std::vector<Expr> in_source, in_panels;
    for (const Var& axis : own) {
        in_source.push_back(axis.same_as(along) ? panel * width + axis : axis);
        in_panels.push_back(axis.same_as(along) ? axis % width : axis);
    }
    own.push_back(panel), in_panels.push_back(along / width);

    Func panels(source.name() + "_panels"), whole(source.name() + "_whole");
    panels(own) = source(in_source);
    whole(source.args()) = panels(in_panels);
    read_through(sum, source, whole);
    tile.axes.front().size = width;
    tile.axes.push_back({panel, length / width});
    tile.stage(panels, level, threads, all_at_once);
}

// A warp writes 8 elements in each of 8 rows. Rows that are 8 longer keep those in different banks.
void hand_over(Func result, const Func& output, const ProductSide& rows,
               const ProductSide& columns) {
    in_fragments(rows, columns, ThreadLayout::Use::vector)
        .compute(result.store_in(MemoryType::GPUShared), output);
    result.reorder_storage(columns.axis, rows.axis)
        .bound_storage(columns.axis, columns.extent().size / 16 * 16 + 8);
}

// Up to eight neighbouring threads store one pixel's channels. Neighbouring blocks take the same
// pixels, which are then still in the L2 cache.
void store_in_vectors(Conv2d& conv, const ProductSide& pixels, const ProductSide& channels) {
    const int threads = in_fragments(pixels, channels).thread_count();
    const RVar lane = conv.places.x, vector = conv.places.y, pixel = conv.places.z;
    const RVar own_vector("own_vector"), own_pixel("own_pixel"), across("across"), down("down");
    const RVar thread("thread"), block("block");
    constexpr TailStrategy guarded = TailStrategy::GuardWithIf;
    const int lanes = conv.accepts.channel_lanes;
    const int vectors = channels.extent().size / lanes, neighbours = std::gcd(vectors, 8);
    conv.output.update()
        .tile(vector, pixel, own_vector, own_pixel, vectors, pixels.extent().size, guarded)
        .tile(own_vector, own_pixel, across, down, neighbours, threads / neighbours, guarded)
        .reorder(lane, own_vector, own_pixel, across, down)
        .vectorize(lane)
        .unroll(own_vector)
        .unroll(own_pixel)
        .fuse(across, down, thread)
        .fuse(vector, pixel, block)
        .gpu_threads(thread)
        .gpu_blocks(block, conv.places.w)
        .never_partition_all();
    if (conv.places.dimensions() > 4) conv.output.update().gpu_blocks(conv.places[4]);  // Phases.
    hand_over(conv.result, conv.output, pixels, channels);
    conv.result.specialize(conv.has_bias);
}

}  // namespace halconv
