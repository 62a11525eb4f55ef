// A dense layer with few output channels on tensor cores, for 16-bit channels-last tensors. The
// last layer of a decoder has three, and so has the input gradient of a network's first layer.
//
// tensor_pipeline fetches each pixel once for every tap. With so little arithmetic for each fetch,
// the L2 cache limits it. Here the input under a tile is staged once, and serves all the taps.
//
//   for each tile of pixels, and of 8 output channels:         one block each
//     for each step of input channels:
//       copy the step's input and weights to shared memory     all threads together
//       for filter row, filter column:
//         for channel in the step:                             16 at a time, on tensor cores
//           for pixel, output channel: sum += input * weight   a warp's tile, unrolled
//     hand the results over through shared memory, and store them 16 bytes at a time
#include "halconv/tensor_cores.hpp"
#include "halconv/thread_layout.hpp"

namespace {

using namespace Halide;
using namespace halconv;
using enum ThreadLayout::Use;

class ThinWindow : public CudaSchedule {
    // The kernel takes smaller filters too.
    const int filter_width = parameter("filter_width", 4, Fit::filter_width);
    const int filter_height = parameter("filter_height", 4, Fit::filter_height);

    const int rows_per_warp = parameter("rows_per_warp", 4, {4, 8});
    const int warp_columns = parameter("warp_columns", 2, {1, 2, 4});
    const int warp_rows = parameter("warp_rows", 4, {1, 2, 4});
    const int channels_per_step = parameter("channels_per_step", 64, {16, 32, 64});
    const int depth = parameter("depth", 1, {1, 2, 3});
    const bool bypasses_l1 = parameter("bypasses_l1", true, {false, true});
    const int blocks_per_sm = parameter("blocks_per_sm", 3, {1, 2, 3, 4});

    // The instruction gives each four lanes a pixel, and each of those lanes two of 8 channels.
    ThreadLayout in_warps(ThreadLayout::Use pair) const {
        return {{o, 2, pair},
                {o, 4, thread},
                {x, 8, thread},
                {y, rows_per_warp, own},
                {x, warp_columns, thread},
                {y, warp_rows, thread}};
    }
    const ThreadLayout sums = in_warps(own);
    const int width = sums.extent(x), height = sums.extent(y), threads = sums.thread_count();
    const ThreadLayout stores{{o, 8, vector},
                              {x, width, thread},
                              {y, threads / width, thread},
                              {y, rows_per_warp / 4, own}};

    SharedTile channels_of(std::vector<Extent> axes) const {
        axes.insert(axes.begin(), {c, channels_per_step});
        return {.axes = axes,
                .pitch = pitch_of_pixel(channels_per_step),
                .lanes = 8,
                .prefetch = true,
                .element_size = 2,
                .depth = depth};
    }
    const SharedTile input_tile =
        channels_of({{x, width + filter_width - 1}, {y, height + filter_height - 1}});
    const SharedTile filter_tile = channels_of({{o, 8}, {kx, filter_width}, {ky, filter_height}});

    void describe(Traits& traits) const override {
        require(channels_per_step % 16 == 0 && rows_per_warp % 4 == 0,
                "channels_per_step must be a multiple of 16, and rows_per_warp of 4");
        require(filter_width * filter_height <= 81, "the filter may have 81 taps at most");
        Accepts& accepts = traits.accepts;
        accepts.types = {UInt(16)};
        accepts.channels_last = accepts.dense_weight = true;
        accepts.channel_lanes = 8;
        accepts.group_inputs.max = 65536 / (filter_width * filter_height);  // As one chain.
        accepts.filter_width.max = filter_width, accepts.filter_height.max = filter_height;
        accepts.stride_x = accepts.stride_y = accepts.dilation_x = accepts.dilation_y =
            Sizes::exactly(1);
        traits.numerics = Numerics::fast;
        traits.channel_multiple = channels_per_step;

        traits.tile = {width, height, 8};
        traits.threads = threads;
        traits.blocks_per_sm = blocks_per_sm;
        traits.step = {1, 1, channels_per_step};
        input_tile.describe(traits);
        filter_tile.describe(traits);
        traits.bypasses_l1 = bypasses_l1;
        traits.uses_tensor_cores = true;
        traits.loads_per_fma = 0.5F / 8 + 0.5F / (8 * rows_per_warp);
    }

    void schedule(Conv2d& conv) const override {
        const RVar step("step"), channel("channel");
        stores.launch(conv.output);
        in_warps(vector).compute(conv.result.store_in(MemoryType::GPUShared), conv.output);

        conv.sum.update().split(conv.r.z, step, channel, channels_per_step,
                                TailStrategy::GuardWithIf);
        sums.accumulate(conv.sum, conv.output, {channel, conv.r.x, conv.r.y}, {step});
        use_tensor_cores(conv.sum.update(), channel);

        input_tile.stage(conv.padded, {conv.sum, step}, threads, 64);
        filter_tile.stage(conv.weights, {conv.sum, step}, threads, 64);
    }
};

}  // namespace

HALCONV_SCHEDULE(ThinWindow)
