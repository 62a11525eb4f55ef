// Vectors of pixels along a row. For depthwise problems, and those with few output channels.
//
// vector_tile needs a vector's worth of output channels in each group. This needs a vector's worth
// of columns instead, packs no weights, and stores rows just as the output wants them.
//
//   for each tile of rows and few output channels:             one task each
//     for input channel:
//       copy its rows, with their padding
//       for each few rows, and few vectors along them:         their sums stay in registers
//         for filter row, filter column:
//           for channel, row, vector: sum += inputs * weight   unrolled
#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class PixelVectors : public CpuSchedule {
    const Types types = type_parameters_with_long_sums();
    const int vectors = parameter("vectors", 2, {1, 2, 4});
    const int rows = parameter("rows", 4, {1, 2, 4, 8}, Divides{Fit::output_height});
    const int channels = parameter("channels", 1, {1, 2, 3, 4});
    const int rows_per_task = parameter("rows_per_task", 64, {16, 32, 64});
    const int columns_per_task = parameter("columns_per_task", 256, {128, 256, 512});

    // A stride that is known makes the copy vector loads. 0 takes any.
    const int stride_x = parameter("stride_x", 0, Fit::stride_x);

    const int lanes = vector_lanes();
    const Var task{"task"}, lane{"lane"}, vector{"vector"}, row{"row"}, phase{"phase"};

    void describe(Traits& traits) const override {
        const int sums = vectors * rows * channels;
        require(sums + channels < vector_registers(),
                "the sums and weights must fit in the vector registers");
        require(rows_per_task % rows == 0 && columns_per_task % (vectors * lanes) == 0,
                "the rows and vectors must divide a task's rows and columns");
        traits.accepts.types = types;
        accept_dense_windows(traits);
        if (stride_x > 0) traits.accepts.stride_x = Sizes::exactly(stride_x);
        traits.tile = {vectors * lanes, rows, channels};
        // An unaligned load of a vector often straddles two cache lines, so it counts twice.
        traits.loads_per_fma = 2.0F / channels + 1.0F / (vectors * rows);
        // The copy, which is one float at a time for an unknown stride.
        traits.fetches_per_step = vectors * rows * (stride_x == 0 ? 2 * lanes : stride_x);
        traits.step = {128, 128, 1};
    }

    void schedule(Conv2d& conv) const override {
        const Var tile_x("tile_x"), tile_y("tile_y"), tile_o("tile_o");
        const Var pixels("pixels"), planes("planes"), image_task("image_task");
        conv.output
            .tile({x, y, o}, {tile_x, tile_y, tile_o},
                  {even_tile(conv.output_width, columns_per_task, vectors * lanes), rows_per_task,
                   channels},
                  TailStrategy::GuardWithIf)
            .vectorize(tile_x, lanes, TailStrategy::GuardWithIf)
            .fuse(x, y, pixels)
            .fuse(o, g, planes)
            .fuse(pixels, planes, image_task)
            .fuse(image_task, n, task)
            .parallel(task)
            .partition(tile_x, Partition::Auto);

        // With constant strides, LLVM can tell the sums apart, and keeps them in registers.
        conv.sum.compute_at(conv.output, task)
            .bound_storage(x, columns_per_task + lanes)
            .bound_storage(y, rows_per_task)
            .bound_extent(o, channels)
            .align_extent(x, vectors * lanes)
            .align_extent(y, rows)
            .vectorize(x, lanes);
        conv.sum.update()
            .tile(x, y, vector, row, vectors * lanes, rows, TailStrategy::RoundUp)
            .split(vector, vector, lane, lanes)
            .reorder(lane, vector, row, o, conv.r.x, conv.r.y, x, y, conv.r.z)
            .vectorize(lane)
            .unroll(vector)
            .unroll(row)
            .unroll(o)
            .never_partition_all();
        copy_rows(conv);
    }

    // At a stride of 2, one tap meets every second pixel of a row, which no vector load can fetch.
    // So the copy sorts a row's pixels by their column modulo the stride: first the even, then the
    // odd.
    void copy_rows(Conv2d& conv) const {
        Func phases("phases"), strided("strided");
        phases(x, phase, y, c, g, n) = conv.padded(x * conv.stride_x + phase, y, c, g, n);
        const Expr reach = kx * conv.dilation_x;
        strided(x, y, kx, ky, c, g, n) = phases(x + reach / conv.stride_x, reach % conv.stride_x,
                                                y * conv.stride_y + ky * conv.dilation_y, c, g, n);
        read_through(conv.sum, conv.patch, strided);
        phases.compute_at(conv.sum, conv.r.z);
        // A vector that reaches into a border is gathered lane by lane, so there shorter ones pay.
        const bool narrows = conv.accepts.borders && lanes > 8;
        if (narrows) {
            phases.specialize(conv.padding_mode == int{HALCONV_PAD_ZEROS})
                .vectorize(x, lanes, TailStrategy::RoundUp);
        }
        phases.vectorize(x, narrows ? 8 : lanes, TailStrategy::RoundUp);
        if (stride_x == 1) return;
        conv.padded.compute_at(conv.sum, conv.r.z).vectorize(x, lanes, TailStrategy::RoundUp);
    }
};

}  // namespace

HALCONV_SCHEDULE(PixelVectors)
