// The input gradient of a strided depthwise layer on channels-last tensors, in one pass. It keeps
// `ordered`'s bits.
//
// This is channel_window with all phases of the stride in one thread. They meet different taps, but
// read the same few pixels of the output gradient, so a thread loads and widens those once.
//
//   for each tile of channels and pixels:                      one block each
//     copy its output gradient and weights to shared memory    all threads together
//     for each tap of a phase:                                 each thread, unrolled
//       for phase, pixel: sum += gradient * weight             on a vector of channels
//     hand the results over through shared memory, and store them 16 bytes at a time
//
// The padding decides in which phase a tile starts, and is known only at run time. So a block
// computes one more pixel of each phase than it stores, along each axis.
#include "halconv/thread_layout.hpp"

namespace {

using namespace Halide;
using namespace halconv;
using enum ThreadLayout::Use;

class InputWindow : public CudaInputSchedule {
    const Types types = half_parameter();
    const FilterRange filter = filter_parameters({3, 3});
    const int stride_x = parameter("stride_x", 2, Fit::stride_x);
    const int stride_y = parameter("stride_y", 2, Fit::stride_y);

    // The columns and rows are those of one phase.
    const int lanes = parameter("lanes", 4, {2, 4});
    const int thread_channels = parameter("thread_channels", 8, {4, 8, 12, 16});
    const int columns_per_thread = parameter("columns_per_thread", 4, {2, 4, 8});
    const int thread_columns = parameter("thread_columns", 2, {1, 2, 4});
    const int thread_rows = parameter("thread_rows", 8, {4, 5, 8});
    const int blocks_per_sm = parameter("blocks_per_sm", 4, {2, 3, 4, 6});

    const int phases = stride_x * stride_y;
    // The phases come last, so that a tap which the filter may lack needs only one test.
    const ThreadLayout sums{{g, lanes, vector},          {g, thread_channels, thread},
                            {y, thread_rows, thread},    {x, columns_per_thread, own},
                            {x, thread_columns, thread}, {o, phases, own}};
    const int channels = sums.extent(g), threads = sums.thread_count();
    const int wide_lanes = 16 / types.element.bytes();
    const ThreadLayout stores{{g, wide_lanes, vector},
                              {g, channels / wide_lanes, thread},
                              {x, (sums.extent(x) - 1) * stride_x, thread},
                              {y, stride_y, thread},
                              {y, thread_rows - 1, own}};

    const int taps_x = divide_up(filter.width.max, stride_x);
    const int taps_y = divide_up(filter.height.max, stride_y);
    const SharedTile gradient_tile{
        .axes = {{g, channels}, {y, thread_rows + taps_y - 1}, {x, sums.extent(x) + taps_x - 1}},
        .lanes = wide_lanes,
        .prefetch = true,
        .element_size = types.element.bytes()};
    const SharedTile filter_tile{.axes = {{g, channels},
                                          {kx, round_up(filter.width.max, stride_x)},
                                          {ky, round_up(filter.height.max, stride_y)}},
                                 .prefetch = true};

    void describe(Traits& traits) const override {
        require(lanes <= wide_lanes && channels % wide_lanes == 0,
                "a thread's channels must fit in 16 bytes, and a block's be a multiple of that");
        require(sums.extent(x) > 1 && thread_rows > 1,
                "a block needs two columns and two rows of each phase");
        require(phases <= 4 && filter.width.max * filter.height.max <= 121,
                "there may be 4 phases and 121 taps at most");
        Accepts& accepts = traits.accepts;
        accepts.types = types;
        accepts.channel_lanes = wide_lanes;
        accepts.group_inputs.max = accepts.most_group_outputs = 1;
        accepts.stride_x = Sizes::exactly(stride_x);
        accepts.stride_y = Sizes::exactly(stride_y);
        accepts.dilation_x = accepts.dilation_y = Sizes::exactly(1);
        filter.describe(traits);

        stores.describe(traits);
        traits.threads = std::max(threads, traits.threads);
        traits.blocks_per_sm = blocks_per_sm;
        traits.shared_bytes =
            (gradient_tile.bytes() + filter_tile.bytes()) / 2 +
            channels * (thread_rows | 1) * phases * sums.extent(x) * types.element.bytes();
        traits.step = {taps_x, taps_y, 1};
        traits.loads_per_fma = 1.0F / columns_per_thread;
        traits.fetches_per_step = gradient_tile.passes(threads) + filter_tile.passes(threads);
    }

    void schedule(InputGradient& conv) const override {
        stores.launch(conv.output);
        sums.compute(conv.result.store_in(MemoryType::GPUShared), conv.output);
        // Neighbouring threads write neighbouring rows, and read neighbouring phases. An odd number
        // of rows puts both in different banks.
        conv.result.reorder_storage(g, y, o, x).bound_storage(y, thread_rows | 1);

        conv.sum.update().unroll(conv.r.x).unroll(conv.r.y);
        sums.accumulate(conv.sum, conv.output, {conv.r.x, conv.r.y});

        gradient_tile.stage(conv.padded, {conv.output, stores.block}, threads, 64);
        // As in channel_window, this name makes the weights wait until the copies have started.
        Func taps("taps");
        taps(kx, ky, g) = conv.filter(kx, ky, g);
        read_through(conv.sum, conv.filter, taps);
        filter_tile.stage(taps, {conv.output, stores.block}, threads, 32);
    }
};

}  // namespace

HALCONV_SCHEDULE(InputWindow)
