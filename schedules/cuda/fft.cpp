// Large filters by Fourier transform, in a small fraction of the direct sum's arithmetic.
//
//   for the input, then for the filters:
//     transform each row of each square                        one thread per transform
//     transform each column                                    likewise
//   for each frequency, and tile of squares and channels:      one block each
//     a complex matrix product over the input channels, staged as in implicit_gemm
//   transform each column back, then each row                  one thread per transform
//   for each output: fetch it from its square                  one thread per few channels
//
// A thread does a whole 1-D transform in its registers, so the transforms need no shared memory and
// no barriers. Every intermediate has squares or channels innermost, so the threads of a warp,
// which work on different transforms, touch neighbouring addresses.
#include "halconv/gpu_tiles.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class Fft : public CudaFftSchedule {
    const int min_filter_width = parameter("min_filter_width", 2, Fit::filter_width);
    const int max_filter_width = parameter("max_filter_width", 8, Fit::filter_width);
    const int min_filter_height = parameter("min_filter_height", 2, Fit::filter_height);
    const int max_filter_height = parameter("max_filter_height", 8, Fit::filter_height);
    // A larger square wastes less on overlap, and makes the filters' spectra larger.
    const int square_size = parameter("square_size", 16, {16, 32, 64});

    const int squares_per_thread = parameter("squares_per_thread", 4, {4, 5, 7, 8});
    const int channels_per_thread = parameter("channels_per_thread", 4, {4, 8});
    const int thread_squares = parameter("thread_squares", 8, {4, 7, 8, 10, 13, 16});
    const int thread_channels = parameter("thread_channels", 16, {4, 8, 16, 32});
    const int channels_per_step = parameter("channels_per_step", 8, {8, 16, 32});

    const BlockTiling tiling{{squares_per_thread, 1, channels_per_thread},
                             {thread_squares, 1, thread_channels},
                             {.coalesce_stores = true}};
    const SharedTile inputs{.axes = {{x, tiling.block_tile().width}, {c, channels_per_step}},
                            .prefetch = true};
    const SharedTile filters{.axes = {{o, tiling.block_tile().channels}, {c, channels_per_step}},
                             .prefetch = true};
    const int square_lanes = squares_per_thread % 4 == 0 ? 4 : 1;

    void describe(Traits& traits) const override {
        require(channels_per_thread % 4 == 0, "channels_per_thread must be a multiple of 4");
        traits.transform_size = square_size;
        traits.accepts.filter_width = {min_filter_width, max_filter_width};
        traits.accepts.filter_height = {min_filter_height, max_filter_height};

        // The costs are the product's. Each value is two floats, and each term four multiply-adds.
        tiling.describe(traits, inputs.bytes() + filters.bytes());
        traits.shared_bytes *= 2;
        traits.cycles_per_output *= 2;
        traits.step = {channels_per_step, 1, 1};
        traits.prefetches = true;
        const double loads =
            2 * (squares_per_thread * (1 + 1.0 / square_lanes) + 1.25 * channels_per_thread);
        traits.cycles_per_fma = 4.6 + loads / (squares_per_thread * channels_per_thread);
        traits.cycles_per_step =
            60 + 28 * (inputs.passes(traits.threads) + filters.passes(traits.threads));
    }

    void schedule(Conv2dFft& conv) const override {
        for (const Conv2dFft::Pass& pass :
             {conv.input_rows, conv.input_spectrum, conv.filter_rows, conv.filter_spectrum,
              conv.output_rows, conv.output_squares}) {
            thread_per_transform(pass);
        }
        multiply_spectra(conv);
        gather_output(conv);
    }

    static void thread_per_transform(const Conv2dFft::Pass& pass) {
        const Var item("item"), block("block"), thread("thread");
        const std::vector<Var>& batch = pass.transform.batch;
        Func kept = pass.kept;
        kept.compute_root()
            .bound(pass.axis, 0, pass.count)
            .reorder(pass.axis, batch[0], batch[1], batch[2], batch[3])
            .unroll(pass.axis)
            .fuse(batch[0], batch[1], item)
            .gpu_tile(item, block, thread, 128, TailStrategy::GuardWithIf)
            .gpu_blocks(batch[2], batch[3])
            .never_partition_all();
        for (Func stage : pass.transform.stages) {
            stage.compute_at(kept, thread)
                .store_in(MemoryType::Register)
                .bound(pass.transform.index, 0, pass.transform.length)
                .unroll(pass.transform.index);
            for (const Var& axis : batch) stage.bound_extent(axis, 1);
        }
    }

    // Finding a pixel's square takes divisions, so a thread does that once for several channels.
    void gather_output(Conv2dFft& conv) const {
        const Var thread("thread"), own_o("own_o"), block("block"), channels("channels");
        conv.output.tile(x, o, thread, own_o, 128, 8, TailStrategy::GuardWithIf)
            .reorder(own_o, thread, x, y, o)
            .fuse(x, y, block)
            .fuse(o, g, channels)
            .gpu_blocks(block, channels, n)
            .gpu_threads(thread);
    }

    void multiply_spectra(Conv2dFft& conv) const {
        const RVar step("step"), channel("channel");
        Func stored = conv.output_spectrum.compute_root()
                          .reorder_storage(x, o, conv.u, conv.v, g)
                          .never_partition_all();
        tiling.launch(stored);
        tiling.accumulate(conv.product, stored);
        conv.product.update()
            .split(conv.channels.x, step, channel, channels_per_step, TailStrategy::GuardWithIf)
            .reorder(tiling.own_x, tiling.own_y, tiling.own_o, channel, tiling.thread, step)
            .never_partition_all();

        inputs.stage(conv.input_factor, {conv.product, step}, tiling.thread_count());
        filters.stage(conv.filter_factor, {conv.product, step}, tiling.thread_count());
        load_to_registers(conv.input_factor, {conv.product, channel}, {x, squares_per_thread},
                          square_lanes);
        load_to_registers(conv.filter_factor, {conv.product, channel}, {o, channels_per_thread}, 4);
    }
};

}  // namespace

HALCONV_SCHEDULE(Fft)
