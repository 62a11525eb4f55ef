// Step 4 of docs/tutorial.md: a staged register tile, in Halide's own directives and no helpers.
//
//   for each tile of outputs:                                  one block each
//     for input channel:
//       copy its inputs and weights to shared memory           all threads together
//       for filter row:                                        each thread, for its own outputs
//         load a row of inputs into registers
//         for output channel, filter column, pixel:            unrolled
//           sum += input * weight
#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class Mine : public CudaSchedule {
    const int taps = parameter("taps", 8, Fit::filter_width);  // The filter is square.
    // A thread owns a row of `pixels` in each of its `channels`. A warp covers 32 rows.
    const int pixels = parameter("pixels", 16, {8, 16, 32});
    const int channels = parameter("channels", 4, {2, 4, 8});
    const int rows = 32, warps = parameter("warps", 8, {2, 4, 8});

    void describe(Traits& traits) const override {
        Accepts& accepts = traits.accepts;
        accepts.filter_width = accepts.filter_height = Sizes::exactly(taps);
        accepts.stride_x = accepts.stride_y = Sizes::exactly(1);
        accepts.dilation_x = accepts.dilation_y = Sizes::exactly(1);
        traits.tile = {pixels, rows, warps * channels};
        traits.threads = rows * warps;
    }

    // clang-format off
    void schedule(Conv2d& conv) const override {
        const Var xi("xi"), yi("yi"), oi("oi"), lane("lane"), warp("warp");
        const Var block("block"), planes("planes"), tap("tap");
        const RVar &column = conv.r.x, &row = conv.r.y, &channel = conv.r.z;
        const auto guard = TailStrategy::GuardWithIf;

        // A: one block for each tile of the output, and one thread for each row of a few channels.
        conv.output.tile({x, y, o}, {xi, yi, oi}, {pixels, rows, warps * channels}, guard)
            .split(oi, warp, oi, channels).reorder(xi, oi, yi, warp)
            .unroll(xi).unroll(oi).gpu_threads(yi, warp)
            .fuse(x, y, block).fuse(o, g, planes).gpu_blocks(block, planes, n);

        // B: the sums live as long as the block, each in a register of the thread that stores it.
        conv.sum.compute_at(conv.output, block).store_in(MemoryType::Register)
            .bound_extent(x, pixels).bound_extent(y, rows).bound_extent(o, warps * channels)
            .bound_extent(g, 1).bound_extent(n, 1);
        for (Stage stage : {Stage(conv.sum), conv.sum.update()}) {
            stage.split(o, warp, oi, channels).reorder(x, oi, y, warp)
                .unroll(x).unroll(oi).gpu_threads(y, warp);
        }

        // C: the loop over input channels goes outside the threads, which pass through it together.
        conv.sum.update().reorder(x, column, oi, row, y, warp, channel).unroll(column);

        // D: there they share the copying. An odd row length puts a warp's rows in different banks.
        const int width = pixels + taps - 1, height = round_up(rows + taps - 1, warps);
        conv.padded.compute_at(conv.sum, channel).store_in(MemoryType::GPUShared)
            .bound_extent(x, width).bound_storage(x, width | 1).bound_extent(y, height)
            .tile(x, y, lane, warp, rows, warps, guard).reorder(x, y, lane, warp)
            .unroll(x).unroll(y).gpu_threads(lane, warp);
        conv.filter.compute_at(conv.sum, channel).store_in(MemoryType::GPUShared)
            .bound_extent(o, warps * channels).fuse(kx, ky, tap)
            .tile(tap, o, lane, warp, rows, warps, guard).reorder(tap, o, lane, warp)
            .unroll(tap).unroll(o).gpu_threads(lane, warp);

        // E: each input is read from shared memory once, and serves every tap and channel.
        conv.padded.in().compute_at(conv.sum, row).store_in(MemoryType::Register).unroll(x);
    }
    // clang-format on
};

}  // namespace

HALCONV_SCHEDULE(Mine)
