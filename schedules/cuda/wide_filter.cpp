// register_tile's sliding window, for filters of any size. That schedule stages whole rows of the
// filter, so it has a widest one. Here a step is a stretch of one row, which keeps the sum in
// order.
//
//   for each tile of outputs:                                  one block each
//     for each input channel, filter row and stretch of taps:
//       stage those taps, and the input under them             all threads together
//       for chunk of taps in the stretch:                      each thread, for its own pixels
//         load a window of inputs, and the chunk's weights
//         for tap, pixel: sum += input * weight                unrolled
//
// Each row of the filter stages the input again. That costs little, since a staged pixel serves
// dozens of taps. 16-bit tensors are widened on their way to shared memory, and rounded on the way
// out, so this is also the kernel for 1-D layers in half precision.
#include "halconv/gpu_tiles.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class WideFilter : public CudaSchedule {
    const Types types = or_half(type_parameters_with_long_sums());
    // Threads that share a row read from different banks if this is an odd multiple of 4.
    const int pixels_per_thread = parameter("pixels_per_thread", 32, {20, 28, 32});
    const int thread_columns = parameter("thread_columns", 4, {1, 2, 4, 8, 128});
    const int thread_rows = parameter("thread_rows", 16, {1, 8, 16, 32});
    const int thread_channels = parameter("thread_channels", 1, {1, 2, 4, 8});
    const int blocks_per_sm = parameter("blocks_per_sm", 4, {2, 3, 4});
    const int taps_per_chunk = parameter("taps_per_chunk", 32, {16, 32});
    const int chunks_per_step = parameter("chunks_per_step", 4, {2, 4, 8});

    const int taps_per_step = taps_per_chunk * chunks_per_step;
    const BlockTiling tiling{{pixels_per_thread, 1, 1},
                             {thread_columns, thread_rows, thread_channels},
                             {.rows_first = true, .coalesce_stores = true}};
    const SlidingWindow window{tiling, {taps_per_step, chunks_per_step}};
    const SharedTile input_tile{.axes = {{x, window.input_width}, {y, thread_rows}},
                                .pitch = window.input_pitch,
                                .prefetch = true};
    const SharedTile filter_tile{.axes = {{kx, taps_per_step}, {o, thread_channels}},
                                 .prefetch = true};

    void describe(Traits& traits) const override {
        require(taps_per_chunk % 4 == 0, "taps_per_chunk must be a multiple of 4");
        traits.accepts.types = types;
        Accepts& accepts = traits.accepts;
        // With fewer taps, staging outweighs the arithmetic. It still beats widening the tensors.
        if (types.element.is_float()) accepts.filter_width.min = 17;
        accepts.stride_x = accepts.stride_y = Sizes::exactly(1);
        accepts.dilation_x = accepts.dilation_y = Sizes::exactly(1);
        tiling.describe(traits, input_tile.bytes() + filter_tile.bytes());
        traits.blocks_per_sm = blocks_per_sm;
        traits.step = {taps_per_step, 1, 1};
        traits.prefetches = true;
        traits.window_registers = 24;
        traits.loads_per_fma = (1 + 1.0F * window.size / window.taps) / pixels_per_thread;
        traits.fetches_per_step =
            input_tile.passes(traits.threads) + filter_tile.passes(traits.threads);
    }

    void schedule(Conv2d& conv) const override {
        const RVar stretch("stretch"), chunk("chunk"), tap("tap"), step("step");
        tiling.launch(conv.output);
        tiling.accumulate(conv.sum, conv.output);
        conv.sum.update()
            .split(conv.r.x, stretch, tap, taps_per_step, TailStrategy::GuardWithIf)
            .split(tap, chunk, tap, taps_per_chunk, TailStrategy::GuardWithIf)
            .reorder(tiling.own_x, tiling.own_y, tap, tiling.own_o, chunk, tiling.thread, stretch)
            .fuse(stretch, conv.r.y, step)
            .fuse(step, conv.r.z, step)
            .unroll(tap)
            .partition(chunk, Partition::Auto);  // Only a row's last chunk then tests its taps.

        input_tile.stage(conv.padded, {conv.sum, step}, tiling.thread_count(), 16);
        filter_tile.stage(conv.filter, {conv.sum, step}, tiling.thread_count());
        load_to_registers(conv.padded, {conv.sum, chunk}, {x, window.size}, window.lanes);
        load_to_registers(conv.filter, {conv.sum, chunk}, {kx, taps_per_chunk}, 4);
    }
};

}  // namespace

HALCONV_SCHEDULE(WideFilter)
