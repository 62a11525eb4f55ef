// tensor_tile for a small filter of known size and a stride of 1, with patch_shared's idea: the
// input under a tile is staged once, and serves every tap.
//
// A warp's 16 pixels lie along a row, and it has several rows. One row of inputs then serves each
// of the filter's rows in turn, so it is loaded and rounded once for them all.
//
//   pack the weights
//   for each tile of pixels and output channels:                    one block each
//     for each step of input channels:
//       stage the step's input and weights                          all threads together
//       for filter column, filter row:                              unrolled
//         for channel in the step:                                  8 at a time, on tensor cores
//           for pixel, output channel: sum += input * weight        a warp's tile, unrolled
#include "halconv/tensor_cores.hpp"
#include "halconv/warpgroups.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class TensorWindow : public CudaSchedule {
    const int filter_width = parameter("filter_width", 3, Fit::filter_width);
    const int filter_height = parameter("filter_height", 3, Fit::filter_height);
    const bool tf32 = parameter("tf32", false, {false, true});              // As in tensor_tile.
    const bool warpgroups = parameter("warpgroups", false, {false, true});  // Likewise.

    const int rows_per_warp =
        parameter("rows_per_warp", 7, {1, 2, 4, 8}, Divides{Fit::output_height});
    const int channels_per_warp = parameter("channels_per_warp", 32, {16, 32, 64, 128});
    const int warp_columns = parameter("warp_columns", 1, {1, 2, 4});
    const int warp_rows = parameter("warp_rows", 2, {1, 2, 4, 8});
    const int warp_channels = parameter("warp_channels", 2, {1, 2, 4});
    const int channels_per_step = parameter("channels_per_step", 8, {8, 16});
    const int blocks_per_sm = parameter("blocks_per_sm", 2, {1, 2, 3});

    const WarpTiling tiling{{16, rows_per_warp, channels_per_warp},
                            {warp_columns, warp_rows, warp_channels},
                            warpgroups};
    const Tile tile = tiling.block_tile();
    const int threads = tiling.thread_count();
    const Numerics numerics = tf32 ? Numerics::tf32 : Numerics::fast;

    // A warp loads 4 input channels, for 8 neighbouring pixels or output channels. These pitches
    // put them in different banks.
    const SharedTile input_tile{.axes = {{x, tile.width + filter_width - 1},
                                         {c, channels_per_step},
                                         {y, tile.height + filter_height - 1}},
                                .pitch = tile.width + 8,
                                .prefetch = true};
    const SharedTile filter_tile{.axes = {{c, channels_per_step},
                                          {o, tile.channels},
                                          {kx, filter_width},
                                          {ky, filter_height}},
                                 .pitch = channels_per_step + 4,
                                 .lanes = 4,
                                 .prefetch = true};
    const WarpgroupWeights ready_weights{
        numerics, tile.channels, channels_per_step, {{kx, filter_width}, {ky, filter_height}}};

    void describe(Traits& traits) const override {
        require(filter_width <= 9 && filter_height <= 9, "the filter may be at most 9 x 9");
        require(channels_per_warp % 8 == 0 && channels_per_step % 8 == 0,
                "a warp's channels and a step's must be multiples of 8");
        require(channels_per_warp <= 256, "channels_per_warp must be 256 or less");
        require(!warpgroups || warp_columns * warp_rows % 4 == 0,
                "warpgroups need warp_columns times warp_rows to be a multiple of 4");
        Accepts& accepts = traits.accepts;
        accepts.filter_width = Sizes::exactly(filter_width);
        accepts.filter_height = Sizes::exactly(filter_height);
        accepts.stride_x = accepts.stride_y = accepts.dilation_x = accepts.dilation_y =
            Sizes::exactly(1);
        traits.numerics = numerics;
        traits.channel_multiple = channels_per_step;
        traits.blocks_per_sm = blocks_per_sm;
        traits.step = {filter_width, filter_height, channels_per_step};
        traits.packs_operands = 1;
        tiling.describe(traits, input_tile, warpgroups ? ready_weights.tile() : filter_tile);
    }

    void schedule(Conv2d& conv) const override {
        const Var block("block"), channels("channels");
        const RVar step("step"), chunk("chunk"), channel("channel");
        tiling.tile(conv.output, x, o)
            .fuse(x, y, block)
            .fuse(o, g, channels)
            .gpu_blocks(block, channels, n);

        tiling.accumulate(conv.sum, {conv.output, block});
        conv.sum.update()
            .split(conv.r.z, step, channel, channels_per_step, TailStrategy::GuardWithIf)
            .split(channel, chunk, channel, 8, TailStrategy::GuardWithIf)
            .reorder(tiling.own_x, tiling.own_y, tiling.own_o, channel, conv.r.y, conv.r.x, chunk,
                     tiling.thread, step)
            .unroll(conv.r.x);
        if (warpgroups) {  // They wait for the tensor cores after each loop, so it should be long.
            conv.sum.update().fuse(channel, conv.r.y, channel);
        } else {
            conv.sum.update().unroll(conv.r.y);
        }
        use_tensor_cores(conv.sum.update(), channel);

        input_tile.stage(conv.padded, {conv.sum, step}, threads, 64);
        if (warpgroups) return ready_weights.stage(conv, {conv.sum, step}, threads);
        filter_tile.stage(pack_weights(conv, channels_per_step), {conv.sum, step}, threads, 64);
    }
};

}  // namespace

HALCONV_SCHEDULE(TensorWindow)
