// The weight gradient of a depthwise layer on tensor cores, for 16-bit channels-last tensors and
// large filters.
//
// This is tensor_band with the roles exchanged. The weights are its pixels, and the output gradient
// is its filter, so each row of the gradient becomes a banded matrix. The sums stay in a warp's
// registers while it goes through one box of the images after another.
//
//   for each segment, and tile of channels and weights:        one block each
//     for each box of the segment:
//       stage the input and the gradient as planes             all threads together
//       for each 16 columns of the band, and few rows:         a warp for each channel
//         for row, column:                                     16 at a time, on tensor cores
//           for weight: sum += input * band                    unrolled
#include "halconv/tensor_cores.hpp"
#include "halconv/thread_layout.hpp"

namespace {

using namespace Halide;
using namespace halconv;
using enum ThreadLayout::Use;

class WeightBand : public CudaWeightSchedule {
    const int lanes = parameter("lanes", 4, {4, 8});  // Channels in a load.
    const int channels = parameter("channels", 8, {8, 16});
    // A warp's tile of weights is eight times as wide and as tall as these say.
    const int bands_per_warp = parameter("bands_per_warp", 2, {2, 4, 8});
    const int rows_per_thread = parameter("rows_per_thread", 2, {1, 2, 4});
    // A box should cover seven columns more than the output gradient has.
    const int box_columns = parameter("box_columns", 32, {16, 32, 48, 64});
    const int rows_per_step = parameter("rows_per_step", 7, {4, 7, 8});
    const int steps_per_box = parameter("steps_per_box", 2, {1, 2, 4});
    const int blocks_per_sm = parameter("blocks_per_sm", 3, {1, 2, 3, 4});

    // The instruction gives each four lanes a row, and each of those lanes two weights of it.
    const ThreadLayout sums{
        {x, 2, own},    {x, 4, thread},       {x, bands_per_warp, own}, {y, rows_per_thread, own},
        {y, 8, thread}, {g, channels, thread}};
    const int width = sums.extent(x), height = sums.extent(y), threads = sums.thread_count();
    const ThreadLayout stores{{g, channels, thread},
                              {x, 16, thread},
                              {x, width / 16, own},
                              {y, 2, thread},
                              {y, height / 2, own}};
    const int box_rows = rows_per_step * steps_per_box;

    SharedTile planes(int columns, int rows, int pitch) const {
        return {.axes = {{x, columns}, {y, rows}, {g, channels}},
                .pitch = pitch,
                .lanes = lanes,
                .fetch_along = 2,
                .lanes_along = 2,
                .element_size = 2};
    }
    const int window_columns = width - 8 + box_columns;
    const SharedTile input_tile = planes(window_columns, height + box_rows - 1,
                                         pitch_of_plane(window_columns, rows_per_thread));
    const SharedTile gradient_tile = planes(box_columns + 8, box_rows, box_columns + 10);

    void describe(Traits& traits) const override {
        require(bands_per_warp % 2 == 0 && channels % lanes == 0 && box_columns % 16 == 0,
                "bands_per_warp must be even, lanes divide channels, and box_columns be a multiple "
                "of 16");
        Accepts& accepts = traits.accepts;
        accepts.types = {UInt(16)};
        accepts.channels_last = true;
        accepts.channel_lanes = lanes;
        accepts.group_inputs.max = accepts.most_group_outputs = 1;
        accepts.stride_x = accepts.stride_y = accepts.dilation_x = accepts.dilation_y =
            Sizes::exactly(1);
        traits.numerics = Numerics::fast;
        traits.index_space = IndexSpace::banded;

        sums.describe(traits);
        traits.blocks_per_sm = blocks_per_sm;
        traits.shared_bytes = input_tile.bytes() + gradient_tile.bytes();
        traits.step = {box_columns, box_rows, 1};
        traits.uses_tensor_cores = true;
        const float loads =
            (rows_per_thread + rows_per_step - 1) * (bands_per_warp + 1) + 4 * rows_per_step;
        traits.loads_per_fma = loads * 32 / (16 * rows_per_step * width * height);
        traits.fetches_per_step = input_tile.passes(threads) + gradient_tile.passes(threads);
    }

    void schedule(WeightGradient& conv) const override {
        const RVar column("column"), row("row"), terms("terms");
        // The sums leave through shared memory, because the channels are innermost in the output.
        stores.launch(conv.output);
        sums.compute(conv.result.store_in(MemoryType::GPUShared), conv.output);
        conv.result.reorder_storage(g, x, y).bound_storage(g, channels + 1);

        conv.sum.update()
            .split(conv.r.x, conv.r.x, column, 16, TailStrategy::GuardWithIf)
            .split(conv.r.y, conv.r.y, row, rows_per_step, TailStrategy::GuardWithIf)
            .reorder(column, row, conv.r.x, conv.r.y)
            .fuse(column, row, terms);
        sums.accumulate(conv.sum, conv.output, {terms, conv.r.x, conv.r.y}, {conv.r.z});
        use_tensor_cores(conv.sum.update(), terms);

        input_tile.stage(conv.window, {conv.sum, conv.r.z}, threads, 16);
        gradient_tile.stage(conv.gradients, {conv.sum, conv.r.z}, threads, 16);
        space_planes(conv.window, input_tile.axes[1].size, input_tile.pitch, lanes);
        space_planes(conv.gradients, box_rows, gradient_tile.pitch, lanes);
    }
};

}  // namespace

HALCONV_SCHEDULE(WeightBand)
