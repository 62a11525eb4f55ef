// The weight gradient of a depthwise layer with a small filter, on channels-last tensors.
//
// weight_lanes keeps `ordered`'s order of the sum, which goes along whole rows of the images, so
// its threads wait for every load. This schedule gives that order up. A block goes through one box
// of the images after another, and stages the next ones while it sums this one.
//
//   for each segment, and tile of channels:                    one block each
//     for each box of the segment:
//       stage the input and the gradient                       all threads together, ahead of time
//       for each row of the box:                               a thread for each filter row
//         load and widen a line of inputs, and the gradients   a vector of channels at a time
//         for column, weight: sum += input * gradient          unrolled
#include "halconv/thread_layout.hpp"

namespace {

using namespace Halide;
using namespace halconv;
using enum ThreadLayout::Use;

class WeightBoxes : public CudaWeightSchedule {
    const Types types = half_parameter();
    const int filter_width = parameter("filter_width", 3, Fit::filter_width);
    const int filter_height = parameter("filter_height", 3, Fit::filter_height);
    const int stride_x = parameter("stride_x", 1, Fit::stride_x);
    const int stride_y = parameter("stride_y", 1, Fit::stride_y);

    const int lanes = parameter("lanes", 2, {2, 4});
    const int thread_channels = parameter("thread_channels", 32, {8, 16, 32});
    const int box_columns =
        parameter("box_columns", 14, {4, 8, 16, 32}, Divides{Fit::output_width});
    const int box_rows = parameter("box_rows", 7, {2, 4, 8, 16}, Divides{Fit::output_height});
    const int depth = parameter("depth", 2, {2, 3, 4});
    const int blocks_per_sm = parameter("blocks_per_sm", 4, {2, 3, 4, 6, 8});

    const ThreadLayout layout{{g, lanes, vector},
                              {g, thread_channels, thread},
                              {x, filter_width, own},
                              {y, filter_height, thread}};
    const int threads = layout.thread_count();
    const int line = (box_columns - 1) * stride_x + filter_width;

    SharedTile pixels(int columns, int rows) const {
        return {.axes = {{g, layout.extent(g)}, {x, columns}, {y, rows}},
                .lanes = 16 / types.element.bytes(),
                .prefetch = true,
                .element_size = types.element.bytes(),
                .depth = depth};
    }
    // Neighbouring threads may read neighbouring rows. An odd width puts those in different banks.
    const SharedTile input_tile = pixels(line | 1, (box_rows - 1) * stride_y + filter_height);
    const SharedTile gradient_tile = pixels(box_columns, box_rows);

    void describe(Traits& traits) const override {
        require(layout.extent(g) % input_tile.lanes == 0,
                "a block's channels must be a multiple of 16 bytes");
        Accepts& accepts = traits.accepts;
        accepts.types = types;
        accepts.channels_last = true;
        accepts.channel_lanes = input_tile.lanes;
        accepts.group_inputs.max = accepts.most_group_outputs = 1;
        accepts.filter_width = Sizes::exactly(filter_width);
        accepts.filter_height = Sizes::exactly(filter_height);
        accepts.stride_x = Sizes::exactly(stride_x);
        accepts.stride_y = Sizes::exactly(stride_y);
        accepts.dilation_x = accepts.dilation_y = Sizes::exactly(1);
        traits.numerics = Numerics::fast;
        traits.index_space = IndexSpace::bundled;  // A bundle is one group here.

        layout.describe(traits);
        traits.blocks_per_sm = blocks_per_sm;
        traits.step = {box_columns, box_rows, 1};
        input_tile.describe(traits), gradient_tile.describe(traits);
        traits.bypasses_l1 = true;
        traits.loads_per_fma = 1.0F * (line + box_columns) / (box_columns * filter_width);
    }

    void schedule(WeightGradient& conv) const override {
        layout.launch(conv.output);
        layout.accumulate(conv.sum, conv.output, {conv.r.x, conv.r.y}, {conv.r.z});
        conv.sum.update().unroll(conv.r.x);

        input_tile.stage(conv.window, {conv.sum, conv.r.z}, threads, 64);
        gradient_tile.stage(conv.gradients, {conv.sum, conv.r.z}, threads, 64);
        keep_in_registers(conv.patch, conv, line);
        keep_in_registers(conv.filter, conv, box_columns);
    }

    // The sum has a guard on each column. Loads that stood behind those could not overlap.
    void keep_in_registers(Func row, const WeightGradient& conv, int columns) const {
        bound_to(row.compute_at(conv.sum, conv.r.y).store_in(MemoryType::Register),
                 {{g, lanes}, {x, columns}});
        row.reorder(g, x).vectorize(g).unroll(x).never_partition_all();
    }
};

}  // namespace

HALCONV_SCHEDULE(WeightBoxes)
