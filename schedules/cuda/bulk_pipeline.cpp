// tensor_pipeline, with both operands gathered by an H100's bulk copy engine.
//
// In tensor_pipeline, every thread works out addresses and copies 16 bytes at a time. Here one
// thread asks for a whole tile, by the coordinates of its first element. The engine walks over the
// pixels, fills in the padding, swizzles the rows and rounds float32 elements to TF32. So no
// operand passes through a register, and no first launch has to pack the weights.
//
//   for each tile of all images' pixels, and of output channels:    one block each
//     for each tap, and run of 128 bytes of its channels:
//       ask for the tiles of a later step                           one thread
//       wait for this step's tiles
//       start the step's products                                   on tensor cores
//     hand the results over through shared memory, and store them 16 bytes at a time
//
// A step cannot span two taps, so a layer with only a few input channels is better left to
// tensor_pipeline.
#include "halconv/pipelined_product.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class BulkPipeline : public CudaSchedule {
    // These are as in tensor_pipeline. Without `half`, the numerics are tf32.
    const Types types = half_parameter();
    const ProductSide pixels{x, parameter("pixels_per_warp", 16, {16, 32}),
                             parameter("warp_pixels", 8, {4, 8, 16})};
    const ProductSide channels{o, parameter("channels_per_warp", 128, {32, 64, 128, 160, 256}), 1};
    const int depth = parameter("depth", 3, {2, 3, 4, 6});
    const bool waits_late = parameter("waits_late", false, {false, true});
    const int blocks_per_sm = parameter("blocks_per_sm", 2, {1, 2, 3, 4});

    const int run = marker::swizzled_row_bytes / types.element.bytes();
    const ThreadLayout sums = in_fragments(pixels, channels);
    const int threads = sums.thread_count();

    SharedTile runs_of(const ProductSide& side) const {
        return {.axes = {{c, run}, side.extent()},
                .prefetch = true,
                .element_size = types.element.bytes(),
                .depth = depth,
                .swizzled = true,
                .in_bulk = true};
    }
    const SharedTile input_tile = runs_of(pixels), filter_tile = runs_of(channels);

    void describe(Traits& traits) const override {
        require(pixels.per_warp % 16 == 0 && channels.per_warp % 8 == 0 && channels.per_warp <= 256,
                "a warp's pixels must be a multiple of 16, and its channels of 8, up to 256");
        require(pixels.warps % 4 == 0, "warp_pixels must be a multiple of 4");
        Accepts& accepts = traits.accepts;
        accepts.types = types;
        accepts.channels_last = accepts.dense_weight = true;
        accept_tensor_maps(accepts);
        accepts.channel_lanes = 16 / types.element.bytes();
        traits.numerics = types.element.is_float() ? Numerics::tf32 : Numerics::fast;
        traits.channel_multiple = run;

        describe_product(traits, pixels, channels, run);
        traits.step = {.channels = run};
        traits.blocks_per_sm = blocks_per_sm;
        input_tile.describe(traits);
        filter_tile.describe(traits);
        traits.uses_warpgroups = traits.overlaps_products = true;
        traits.waits_late = waits_late;
        traits.loads_per_fma = 1.0F / channels.per_warp + 1.0F / 64;
    }

    void schedule(Conv2d& conv) const override {
        const RVar term = conv.r.x, step = conv.r.y;
        store_in_vectors(conv, pixels, channels);

        sums.accumulate(conv.sum, conv.output, {term}, {step});
        use_tensor_cores(conv.sum.update(), term);

        input_tile.stage(conv.patch, {conv.sum, step}, threads);
        filter_tile.stage(conv.filter, {conv.sum, step}, threads);
    }
};

}  // namespace

HALCONV_SCHEDULE(BulkPipeline)
