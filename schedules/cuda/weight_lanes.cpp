// The weight gradient of a depthwise layer on channels-last tensors. It can keep `ordered`'s bits.
//
// This is weight_window's idea with channel_lanes' threads. A thread owns a run of one filter row's
// weights, for a vector of channels, and slides along its segment of the images. A warp lies along
// the channels, so its loads are consecutive with no staging. The threads of the other filter rows
// are in the same block, and find the same pixels in the L1 cache.
//
//   for each segment, run of weights and vector of channels:     one thread each
//     for each row of the segment, and chunk of its columns:
//       load and widen a window of inputs, and the chunk's gradients
//       for column, weight: sum += input * gradient              unrolled
#include "halconv/gpu_tiles.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class WeightLanes : public CudaWeightSchedule {
    const Types types = half_parameter();
    const int stride_x = parameter("stride_x", 1, Fit::stride_x);
    // Accepts any stride and dilation instead. Which inputs neighbouring weights share is then
    // unknown when compiling, so there is no window.
    const bool any_spacing = parameter("any_spacing", false);

    // Gives `ordered`'s segments up for shorter ones, which keep more threads busy on a small
    // layer.
    const bool fast = parameter("fast", false, {false, true});

    // With one lane, the kernel takes any number of channels, and groups of any size.
    const int lanes = parameter("lanes", 4, {1, 2, 4, 8});
    const int weights_per_thread =
        parameter("weights_per_thread", 3, {1, 2, 4, 8, 16}, Divides{Fit::filter_width});
    const int columns_per_chunk =
        parameter("columns_per_chunk", 7, {4, 8, 16}, Divides{Fit::output_width});
    const int thread_channels = parameter("thread_channels", 8, {4, 8, 16, 32});
    const int threads = parameter("threads", 128, {64, 128, 256});
    const int blocks_per_sm = parameter("blocks_per_sm", 4, {2, 3, 4, 6});

    const int window = (columns_per_chunk - 1) * stride_x + weights_per_thread;

    void describe(Traits& traits) const override {
        require(threads % thread_channels == 0, "thread_channels must divide threads");
        Accepts& accepts = traits.accepts;
        accepts.types = types;
        accepts.channels_last = true;
        accepts.channel_lanes = lanes;
        if (lanes > 1) accepts.group_inputs.max = accepts.most_group_outputs = 1;
        if (!any_spacing) {
            accepts.stride_x = Sizes::exactly(stride_x);
            accepts.dilation_x = Sizes::exactly(1);
        }
        if (fast) traits.numerics = Numerics::fast;
        traits.tile = {weights_per_thread, 1, lanes * thread_channels};
        traits.tiles_groups = true;
        traits.tiles_per_block = threads / thread_channels;
        traits.threads = threads;
        traits.blocks_per_sm = blocks_per_sm;
        traits.step = {columns_per_chunk, 1, 1};
        const float inputs = any_spacing ? weights_per_thread : 1.0F * window / columns_per_chunk;
        traits.loads_per_fma = (inputs + 1) / weights_per_thread;
    }

    void schedule(WeightGradient& conv) const override {
        const Var lane("lane"), own("own"), run("run"), thread("thread"), block("block");
        const RVar chunk("chunk"), column("column");
        // The runs of all rows and segments are numbered through, so that any filter fills its
        // blocks.
        conv.output.split(g, g, lane, lanes, TailStrategy::RoundUp)
            .split(g, g, thread, thread_channels, TailStrategy::GuardWithIf)
            .split(x, run, own, weights_per_thread, TailStrategy::GuardWithIf)
            .reorder(lane, own, thread, run, y, n, g, o)
            .unroll(own)
            .fuse(run, y, run)
            .fuse(run, n, run)
            .split(run, block, run, threads / thread_channels, TailStrategy::GuardWithIf)
            .reorder(g, block)
            .gpu_blocks(g, block, o)
            .gpu_threads(thread, run);
        if (lanes > 1) conv.output.vectorize(lane);

        conv.sum.update()
            .split(conv.r.x, chunk, column, columns_per_chunk, TailStrategy::GuardWithIf)
            .reorder(g, x, column, chunk, conv.r.y)
            .unroll(column);
        keep_in_registers(conv.sum, {conv.output, thread}, {x, weights_per_thread});
        vectorize_channels(conv.sum.update().unroll(x));

        const LoopLevel chunk_level(conv.sum, chunk);
        keep_in_registers(conv.filter, chunk_level, {kx, columns_per_chunk});
        if (!any_spacing) keep_in_registers(conv.line, chunk_level, {x, window});
    }

    void vectorize_channels(Stage stage) const {
        if (lanes > 1) stage.vectorize(g, lanes, TailStrategy::RoundUp);
    }

    void keep_in_registers(Func func, const LoopLevel& level, const Extent& along) const {
        bound_to(func.compute_at(level).store_in(MemoryType::Register), {{g, lanes}, along});
        vectorize_channels(func.reorder(g, along.axis).unroll(along.axis).never_partition_all());
    }
};

}  // namespace

HALCONV_SCHEDULE(WeightLanes)
