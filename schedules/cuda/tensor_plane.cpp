// A depthwise layer on tensor cores, for large filters on small images.
//
// Under a 27 x 27 filter, three quarters of a 14 x 14 image's terms meet the padding, and
// tensor_band multiplies them all. Here the terms are the image's own pixels, as
// IndexSpace::clipped numbers them. A channel's filter is then one matrix from the pixels of a
// plane to its outputs, and the other operand has a row for each image of the batch.
//
//   for each tile of channels, pixels and 16 images:           one block each
//     for each box of the pixels under the tile:               a small image has only one
//       stage the box as planes, and the weights that it meets all threads together
//       for pixel of the box:                                  16 at a time; a warp per channel
//         for output, image: sum += input * weight             unrolled
//     turn the planes back into channels-last, through shared memory
//
// The matrix repeats along its diagonals, so a warp loads each of its few different pieces once.
#include "halconv/tensor_cores.hpp"
#include "halconv/thread_layout.hpp"

namespace {

using namespace Halide;
using namespace halconv;
using enum ThreadLayout::Use;

class TensorPlane : public CudaSchedule {
    const int lanes = parameter("lanes", 8, {4, 8});  // Channels in a load or a store.
    const int channels = parameter("channels", 8, {4, 8, 16});
    const int columns = parameter("columns", 16, {8, 16});
    const int rows = parameter("rows", 14, {4, 8, 16}, Divides{Fit::output_height});
    const int blocks_per_sm = parameter("blocks_per_sm", 1, {1, 2, 3, 4});

    static constexpr int images = 16, longest_filter = 64;

    // The instruction gives each four lanes two images, and each of those lanes two pixels of 8.
    ThreadLayout in_warps(ThreadLayout::Use pair) const {
        return {{x, 2, pair},   {x, 4, thread}, {x, columns / 8, own}, {y, rows, own},
                {n, 8, thread}, {n, 2, own},    {g, channels, thread}};
    }
    const ThreadLayout sums = in_warps(own);
    const int threads = sums.thread_count(), images_at_once = 32 * lanes / columns;
    const ThreadLayout stores{
        {g, lanes, vector},          {g, channels / lanes, thread},     {x, columns, thread},
        {n, images_at_once, thread}, {n, images / images_at_once, own}, {y, rows, own}};

    const SharedTile input_tile{.axes = {{x, columns}, {n, images}, {y, rows}, {g, channels}},
                                .pitch = pitch_of_pixel(columns),
                                .lanes = lanes,
                                .fetch_along = 3,
                                .lanes_along = 3,
                                .element_size = 2};
    const SharedTile filter_tile{.axes = {{kx, 2 * columns}, {ky, 2 * rows - 1}, {g, channels}},
                                 .element_size = 2};

    void describe(Traits& traits) const override {
        require(
            columns % 8 == 0 && channels % lanes == 0 && images % images_at_once == 0,
            "columns must be 8 or 16, and lanes at most half of that and a divisor of channels");
        Accepts& accepts = traits.accepts;
        accepts.types = {UInt(16)};
        accepts.channels_last = true;
        accepts.channel_lanes = lanes;
        accepts.group_inputs.max = accepts.most_group_outputs = 1;
        accepts.filter_width = accepts.filter_height = Sizes::up_to(longest_filter);
        accepts.stride_x = accepts.stride_y = accepts.dilation_x = accepts.dilation_y =
            Sizes::exactly(1);
        traits.numerics = Numerics::fast;
        traits.index_space = IndexSpace::clipped;

        sums.describe(traits);
        traits.blocks_per_sm = blocks_per_sm;
        traits.step = {columns, rows, 1};
        input_tile.describe(traits), filter_tile.describe(traits);
        traits.channel_multiple = rows;
        traits.uses_tensor_cores = true;
        traits.loads_per_fma = 0.5F / (columns * rows) + 1.5F / (images * rows);
    }

    void schedule(Conv2d& conv) const override {
        const RVar column("column"), row("row"), terms("terms"), box("box");
        stores.launch(conv.output);
        in_warps(vector).compute(conv.result.store_in(MemoryType::GPUShared), conv.output);
        conv.result.reorder_storage(x, n, y, g).bound_storage(x, input_tile.pitch);

        conv.sum.update()
            .tile(conv.r.x, conv.r.y, column, row, columns, rows, TailStrategy::GuardWithIf)
            .fuse(column, row, terms);
        sums.accumulate(conv.sum, conv.output, {terms}, {conv.r.x, conv.r.y});
        use_tensor_cores(conv.sum.update(), terms);

        input_tile.stage(conv.padded, {conv.sum, conv.r.x}, threads, 8);
        filter_tile.stage(conv.weights, {conv.sum, conv.r.x}, threads, 32);
        for (const Func& each : conv.padding_terms) share_out(each, conv.output);
    }

    /// These are over a few rows or columns, and the channels.
    void share_out(Func terms, const Func& output) const {
        const Var lane("lane"), along = terms.args().front();
        terms.compute_at(output, stores.block)
            .bound_storage(along, longest_filter)
            .bound_extent(g, channels)
            .split(along, along, lane, 32, TailStrategy::GuardWithIf)
            .reorder(along, lane, g)
            .fuse(lane, g, lane)
            .gpu_threads(lane)
            .never_partition_all();
    }
};

}  // namespace

HALCONV_SCHEDULE(TensorPlane)
