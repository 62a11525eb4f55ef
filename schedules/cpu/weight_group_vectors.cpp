// The weight gradient with vectors of groups, as in group_vectors. For depthwise layers with small
// filters.
//
// weight_rows gives each lane a weight of one filter row, so a 3 x 3 filter leaves most lanes idle.
// Here each lane has a group of its own, and all are busy. The price is that both operands are
// transposed.
//
//   for each segment, vector of groups and few rows of the weights:    one task each
//     for each row of the segment:
//       copy the input's lines and the gradients, and transpose them
//       for each few columns of the weights:                           their sums stay in registers
//         for term, row, column: sum += inputs * gradients             rows and columns unrolled
#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class WeightGroupVectors : public CpuWeightSchedule {
    const int columns = parameter("columns", 3, {2, 3, 4}, Divides{Fit::filter_width});
    const int rows = parameter("rows", 3, {1, 2, 3}, Divides{Fit::filter_height});

    const int lanes = vector_lanes();
    static constexpr int pixel_lanes = 8;

    void describe(Traits& traits) const override {
        traits.accepts.dilation_x = Sizes::exactly(1);
        traits.tile = {columns, rows, lanes};
        traits.tiles_groups = true;
        traits.loads_per_fma = 1 + 1.0F / (columns * rows);
    }

    void schedule(WeightGradient& conv) const override {
        const Var row("row"), lane("lane"), plane("plane"), tiles("tiles"), task("task"),
            run("run"), column("column");
        conv.output.tile(y, g, row, lane, rows, lanes, TailStrategy::GuardWithIf)
            .reorder(x, row, lane, y, o, g)
            .fuse(o, g, plane)
            .fuse(y, plane, tiles)
            .fuse(tiles, n, task)
            .parallel(task)
            .never_partition_all();

        conv.sum.compute_at(conv.output, task).bound_extent(y, rows).bound_extent(g, lanes);
        conv.sum.reorder_storage(g, y, x, o, n)
            .align_extent(x, columns)
            .reorder(g, y, x)
            .vectorize(g);
        conv.sum.update()
            .split(x, run, column, columns, TailStrategy::RoundUp)
            .reorder(g, column, y, conv.r.x, run, conv.r.y)
            .vectorize(g)
            .unroll(column)
            .unroll(y)
            .never_partition_all();
        for (const Func& operand : {conv.line, conv.filter})
            transpose(operand, {conv.sum, conv.r.y});
    }

    // Halide turns unrolled stores whose lanes take turns in memory into a transposition in
    // registers.
    void transpose(Func operand, const LoopLevel& level) const {
        const Var pixel("pixel");
        const std::vector<Var> axes = operand.args();
        const Var& along = axes[0];
        Func turned = operand.in().compute_at(level);
        turned.reorder_storage(g, along, axes[1], axes[2], n)
            .bound_extent(g, lanes)
            .split(along, along, pixel, pixel_lanes, TailStrategy::RoundUp)
            .reorder(pixel, g, along, axes[1], axes[2])
            .vectorize(pixel)
            .unroll(g)
            .never_partition_all();
        bound_to(operand.compute_at(turned, along), {{along, pixel_lanes}, {g, lanes}});
        operand.store_in(MemoryType::Register).vectorize(along).unroll(g);
    }
};

}  // namespace

HALCONV_SCHEDULE(WeightGroupVectors)
