// A depthwise layer on tensor cores, for 16-bit channels-last tensors and filters of 7 x 7 and up.
//
// A depthwise sum has no channels to make a matrix of. But one filter row acts on a row of the
// image as a banded matrix does, and it acts on every row alike. So a channel's plane is one
// operand, and the band is the other. A third to a half of the band is zeros, and tensor cores are
// still several times quicker. IndexSpace::banded numbers the terms that way.
//
//   for each tile of channels, pixels and images:              one block each
//     stage the input as planes, and the filters' rows         all threads together
//     for each 16 columns of the band, and few filter rows:    a warp for each channel
//       for filter row, column:                                16 at a time, on tensor cores
//         for pixel: sum += input * band                       unrolled
//     turn the planes back into channels-last, through shared memory
//
// A thread's rows of pixels are neighbours, so the input that one of them reads for a filter row is
// what the row above it reads for the next. The more filter rows are taken at once, the fewer
// loads.
#include "halconv/tensor_cores.hpp"
#include "halconv/thread_layout.hpp"

namespace {

using namespace Halide;
using namespace halconv;
using enum ThreadLayout::Use;

class TensorBand : public CudaSchedule {
    const FilterRange filter = filter_parameters({1, 9});
    const int lanes = parameter("lanes", 8, {4, 8});  // Channels in a load or a store.
    const int channels = parameter("channels", 8, {4, 8, 16});
    // A warp's tile is eight times as wide and as tall as these say.
    const int bands_per_warp = parameter("bands_per_warp", 4, {2, 4, 8});
    const int rows_per_thread = parameter("rows_per_thread", 4, {1, 2, 3, 4, 7});
    const int images = parameter("images", 1, {1, 2, 4});
    const int rows_per_step =
        parameter("rows_per_step", 3, {1, 2, 4, 8}, Divides{Fit::filter_height});
    const int blocks_per_sm = parameter("blocks_per_sm", 2, {1, 2, 3, 4});

    // The instruction gives each four lanes a row, and each of those lanes two pixels of it.
    ThreadLayout in_warps(ThreadLayout::Use pair) const {
        return {
            {x, 2, pair},   {x, 4, thread},   {x, bands_per_warp, own}, {y, rows_per_thread, own},
            {y, 8, thread}, {n, images, own}, {g, channels, thread}};
    }
    const ThreadLayout sums = in_warps(own);
    const int width = sums.extent(x), height = sums.extent(y), threads = sums.thread_count();
    const ThreadLayout stores{{g, lanes, vector},     {g, channels / lanes, thread},
                              {x, 16, thread},        {x, width / 16, own},
                              {y, 2 * lanes, thread}, {y, divide_up(height, 2 * lanes), own},
                              {n, images, own}};

    const int band_width = round_up(filter.width.max + 7, 16);
    const int band_height = round_up(filter.height.max, rows_per_step);

    SharedTile input_tile() const {
        const int columns = width - 8 + band_width;
        return {.axes = {{x, columns}, {y, height + band_height - 1}, {n, images}, {g, channels}},
                .pitch = pitch_of_plane(columns, rows_per_thread),
                .lanes = lanes,
                .fetch_along = 3,
                .lanes_along = 3,
                .element_size = 2};
    }
    const SharedTile filter_tile{.axes = {{kx, band_width + 8}, {ky, band_height}, {g, channels}},
                                 .element_size = 2};

    void describe(Traits& traits) const override {
        require(bands_per_warp % 2 == 0 && channels % lanes == 0,
                "bands_per_warp must be even, and lanes must divide channels");
        require(height % (2 * lanes) == 0, "rows_per_thread must be even if lanes is 8");
        require(filter.width.max <= 121 && filter.height.max <= 121, "the filter is too large");
        Accepts& accepts = traits.accepts;
        accepts.types = {UInt(16)};
        accepts.channels_last = true;
        accepts.channel_lanes = lanes;
        accepts.group_inputs.max = accepts.most_group_outputs = 1;
        accepts.stride_x = accepts.stride_y = accepts.dilation_x = accepts.dilation_y =
            Sizes::exactly(1);
        filter.describe(traits);
        traits.numerics = Numerics::fast;
        traits.index_space = IndexSpace::banded;
        traits.channel_multiple = rows_per_step;

        sums.describe(traits);
        traits.blocks_per_sm = blocks_per_sm;
        traits.shared_bytes = input_tile().bytes() + filter_tile.bytes();
        traits.step = {16, rows_per_step, 1};
        traits.uses_tensor_cores = true;
        const float loads = images * (rows_per_thread + rows_per_step - 1) * (bands_per_warp + 1) +
                            4 * rows_per_step;
        traits.loads_per_fma = loads * 32 / (traits.step.size() * width * height * images);
        traits.fetches_per_step = input_tile().passes(threads) + filter_tile.passes(threads);
    }

    void schedule(Conv2d& conv) const override {
        const RVar column("column"), row("row"), terms("terms");
        stores.launch(conv.output);
        in_warps(vector).compute(conv.result.store_in(MemoryType::GPUShared), conv.output);
        const int pitch = pitch_of_plane(width, rows_per_thread);
        conv.result.reorder_storage(x, y, n, g).bound_storage(x, pitch);
        space_planes(conv.result, height, pitch * images, lanes);

        conv.sum.update()
            .split(conv.r.x, conv.r.x, column, 16, TailStrategy::GuardWithIf)
            .split(conv.r.y, conv.r.y, row, rows_per_step, TailStrategy::GuardWithIf)
            .reorder(column, row, conv.r.x, conv.r.y)
            .fuse(column, row, terms);
        sums.accumulate(conv.sum, conv.output, {terms, conv.r.x, conv.r.y, conv.r.z});
        use_tensor_cores(conv.sum.update(), terms);

        input_tile().stage(conv.padded, {conv.output, stores.block}, threads, 16);
        space_planes(conv.padded, input_tile().axes[1].size, input_tile().pitch * images, lanes);
        filter_tile.stage(conv.weights, {conv.output, stores.block}, threads, 16);
    }
};

}  // namespace

HALCONV_SCHEDULE(TensorBand)
