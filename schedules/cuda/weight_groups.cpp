// The weight gradient of groups of up to 64 channels on tensor cores, for 16-bit channels-last
// tensors.
//
// For each tap, the gradient is a matrix product: input channels by pixels, times pixels by output
// channels. A warp keeps all the taps of 16 input channels in its registers, so one staged box of
// the images serves them all. Groups that are smaller than an instruction are put together in
// bundles, as in tensor_groups. The plan afterwards keeps only the blocks on a bundle's diagonal.
//
//   for each segment, and tile of bundles:                     one block each
//     for each box of the segment:
//       stage the input and the gradient                       all threads together, a box ahead
//       for pixel of the box:                                  16 at a time, on tensor cores
//         for tap, input channel, output channel: sum += input * gradient
#include "halconv/tensor_cores.hpp"
#include "halconv/thread_layout.hpp"

namespace {

using namespace Halide;
using namespace halconv;
using enum ThreadLayout::Use;

class WeightGroups : public CudaWeightSchedule {
    const int filter_width = parameter("filter_width", 3, Fit::filter_width);
    const int filter_height = parameter("filter_height", 3, Fit::filter_height);
    const int stride_x = parameter("stride_x", 1, Fit::stride_x);
    const int stride_y = parameter("stride_y", 1, Fit::stride_y);

    const int bundle = parameter("bundle", 16, {8, 16, 24, 32, 48, 64});  // Its most channels.
    const int bundles = parameter("bundles", 4, {1, 2, 4, 8});
    // If above 0, nothing is bundled. A group may then have any number of input channels, of which
    // a block takes this many. That suits a dense layer with no more than `bundle` output channels.
    const int dense_inputs = parameter("dense_inputs", 0, {0, 32, 64, 128});
    const int outputs_per_warp = parameter("outputs_per_warp", 16, {8, 16, 24});
    const int box_columns = parameter("box_columns", 16, {8, 16});
    const int box_rows = parameter("box_rows", 7, {2, 4, 7, 8});
    const int blocks_per_sm = parameter("blocks_per_sm", 2, {1, 2, 3, 4});

    // y counts a filter's rows through all input channels. The instruction gives each four lanes an
    // input channel, and each of those lanes two of 8 output channels.
    const int inputs = round_up(dense_inputs > 0 ? dense_inputs : bundle, 16);
    const ThreadLayout layout{{o, 2, own},
                              {o, 4, thread},
                              {o, outputs_per_warp / 8, own},
                              {y, filter_height, own},
                              {y, 8, thread},
                              {y, 2, own},
                              {x, filter_width, own},
                              {y, inputs / 16, thread},
                              {o, divide_up(bundle, outputs_per_warp), thread},
                              {g, bundles, thread}};
    const int threads = layout.thread_count();

    SharedTile pixels(const Extent& channels, int columns, int rows) const {
        return {.axes = {channels, {x, columns}, {y, rows}, {g, bundles}},
                .pitch = pitch_of_pixel(channels.size),
                .lanes = 8,
                .prefetch = true,
                .element_size = 2};
    }
    const SharedTile input_tile = pixels({c, inputs}, (box_columns - 1) * stride_x + filter_width,
                                         (box_rows - 1) * stride_y + filter_height);
    const SharedTile gradient_tile = pixels({o, bundle}, box_columns, box_rows);

    void describe(Traits& traits) const override {
        require(outputs_per_warp % 8 == 0 && bundle % outputs_per_warp == 0 && box_columns % 8 == 0,
                "outputs_per_warp must divide bundle, and it and box_columns be multiples of 8");
        require(filter_width * filter_height <= 25, "the filter may have 25 taps at most");
        Accepts& accepts = traits.accepts;
        accepts.types = {UInt(16)};
        accepts.channels_last = true;
        accepts.channel_lanes = 8;
        accepts.most_group_outputs = bundle;
        if (dense_inputs == 0) accepts.group_inputs.max = bundle;
        accepts.filter_width = Sizes::exactly(filter_width);
        accepts.filter_height = Sizes::exactly(filter_height);
        accepts.stride_x = Sizes::exactly(stride_x);
        accepts.stride_y = Sizes::exactly(stride_y);
        accepts.dilation_x = accepts.dilation_y = Sizes::exactly(1);
        traits.numerics = Numerics::fast;
        traits.index_space = IndexSpace::bundled;

        layout.describe(traits);
        traits.blocks_per_sm = blocks_per_sm;
        traits.shared_bytes = input_tile.bytes() + gradient_tile.bytes();
        traits.step = {box_columns, box_rows, 1};
        traits.prefetches = true;
        traits.uses_tensor_cores = true;
        traits.loads_per_fma =
            1.0F / (filter_height * outputs_per_warp) + 1.0F / (16 * filter_width * filter_height);
        traits.fetches_per_step = input_tile.passes(threads) + gradient_tile.passes(threads);
    }

    void schedule(WeightGradient& conv) const override {
        const RVar terms("terms");
        layout.launch(conv.output);
        conv.sum.update().fuse(conv.r.x, conv.r.y, terms);
        layout.accumulate(conv.sum, conv.output, {terms}, {conv.r.z});
        use_tensor_cores(conv.sum.update(), terms);

        input_tile.stage(conv.window, {conv.sum, conv.r.z}, threads, 64);
        gradient_tile.stage(conv.gradients, {conv.sum, conv.r.z}, threads, 64);
    }
};

}  // namespace

HALCONV_SCHEDULE(WeightGroups)
