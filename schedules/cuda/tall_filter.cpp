// A filter of one long column. This is wide_filter turned on its side: a thread takes a run of
// pixels down a column, and a step is a stretch of the filter's rows. Neighbouring threads take
// neighbouring columns, so their loads and stores need no further care.
//
//   for each tile of outputs:                                  one block each
//     for each input channel, and stretch of taps:
//       stage those taps, and the input under them             all threads together
//       for chunk of taps in the stretch:                      each thread, for its own pixels
//         load a window of inputs, and the chunk's weights
//         for tap, pixel: sum += input * weight                unrolled
#include "halconv/gpu_tiles.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class TallFilter : public CudaSchedule {
    const Types types = type_parameters_with_long_sums();
    const int rows_per_thread = parameter("rows_per_thread", 16, {16, 32});
    const int thread_rows = parameter("thread_rows", 8, {2, 4, 8});
    const int blocks_per_sm = parameter("blocks_per_sm", 4, {2, 3, 4});
    const int taps_per_chunk = parameter("taps_per_chunk", 32, {16, 32});
    const int chunks_per_step = parameter("chunks_per_step", 2, {2, 4, 8});

    static constexpr int columns = 32;
    const int taps_per_step = taps_per_chunk * chunks_per_step;
    const int window = rows_per_thread + taps_per_chunk - 1;
    const BlockTiling tiling{{1, rows_per_thread, 1}, {columns, thread_rows, 1}};
    const SharedTile input_tile{
        .axes = {{x, columns}, {y, tiling.block_tile().height + taps_per_step - 1}},
        .prefetch = true};
    const SharedTile filter_tile{.axes = {{ky, taps_per_step}}, .prefetch = true};

    void describe(Traits& traits) const override {
        require(taps_per_chunk % 4 == 0, "taps_per_chunk must be a multiple of 4");
        Accepts& accepts = traits.accepts;
        accepts.types = types;
        accepts.filter_width = Sizes::exactly(1);
        accepts.filter_height.min = 9;  // With fewer taps, staging outweighs the arithmetic.
        accepts.stride_x = accepts.stride_y = Sizes::exactly(1);
        accepts.dilation_x = accepts.dilation_y = Sizes::exactly(1);
        tiling.describe(traits);
        traits.blocks_per_sm = blocks_per_sm;
        traits.step = {1, taps_per_step, 1};
        input_tile.describe(traits);
        filter_tile.describe(traits);
        traits.window_registers = 24;
        traits.loads_per_fma = (1 + 1.0F * window / taps_per_chunk) / rows_per_thread;
    }

    void schedule(Conv2d& conv) const override {
        const RVar stretch("stretch"), chunk("chunk"), tap("tap"), step("step");
        tiling.launch(conv.output);
        tiling.accumulate(conv.sum, conv.output);
        conv.sum.update()
            .split(conv.r.y, stretch, tap, taps_per_step, TailStrategy::GuardWithIf)
            .split(tap, chunk, tap, taps_per_chunk, TailStrategy::GuardWithIf)
            .reorder(tiling.own_x, tiling.own_y, tiling.own_o, conv.r.x, tap, chunk, tiling.thread,
                     stretch)
            .fuse(stretch, conv.r.z, step)
            .unroll(tap)
            .partition(chunk, Partition::Auto);  // Only the last chunk then tests its taps.

        input_tile.stage(conv.padded, {conv.sum, step}, tiling.thread_count(), 16);
        filter_tile.stage(conv.filter, {conv.sum, step}, tiling.thread_count());
        load_to_registers(conv.padded, {conv.sum, chunk}, {y, window}, 1);
        load_to_registers(conv.filter, {conv.sum, chunk}, {ky, taps_per_chunk}, 4);
    }
};

}  // namespace

HALCONV_SCHEDULE(TallFilter)
