// The input gradient of a dense layer on 16-bit channels-last tensors, with tensor_pipeline's loop.
//
// tensor_pipeline can compute this gradient too, from a transposed copy of the weight, with a
// launch for each phase of a stride. Here there is no copy and one launch. The weight's vectors run
// along the product's columns instead of its terms, and a warpgroup can read them in that order.
//
//   for each phase, and tile of its pixels and of input channels:   one block each
//     for each of that phase's taps, and run of 64 output channels:
//       wait for this step's copies, which were started some steps ago
//       start the step's products                                   on tensor cores
//       start the copies of a later step                            all threads, 16 bytes each
//     hand the results over through shared memory, and store them 16 bytes at a time
#include "halconv/pipelined_product.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class InputPipeline : public CudaInputSchedule {
    // These are as in tensor_pipeline.
    const ProductSide pixels{x, parameter("pixels_per_warp", 16, {16, 32}),
                             parameter("warp_pixels", 8, {4, 8})};
    const ProductSide channels{o, parameter("channels_per_warp", 128, {64, 128, 192, 256}), 1};
    const int depth = parameter("depth", 3, {2, 3, 4, 6});
    const bool waits_late = parameter("waits_late", false, {false, true});
    const bool bypasses_l1 = parameter("bypasses_l1", false, {false, true});
    const int blocks_per_sm = parameter("blocks_per_sm", 2, {1, 2, 3, 4});
    const bool through_maps = parameter("through_maps", false, {false, true});

    static constexpr int lanes = 8, terms_per_step = 64;
    const ThreadLayout sums = in_fragments(pixels, channels);
    const int threads = sums.thread_count();

    SharedTile swizzled(const std::vector<Extent>& axes) const {
        return {.axes = axes,
                .lanes = lanes,
                .prefetch = true,
                .element_size = 2,
                .depth = depth,
                .swizzled = true,
                .in_bulk = through_maps};
    }
    const SharedTile gradient_tile = swizzled({{c, terms_per_step}, pixels.extent()});
    const SharedTile filter_tile = swizzled({channels.extent(), {c, terms_per_step}});

    void describe(Traits& traits) const override {
        require(
            pixels.per_warp % 16 == 0 && channels.per_warp % 64 == 0 && channels.per_warp <= 256,
            "a warp's pixels must be a multiple of 16, and its channels of 64, up to 256");
        require(pixels.warps % 4 == 0, "warp_pixels must be a multiple of 4");
        Accepts& accepts = traits.accepts;
        accepts.types = {UInt(16)};
        accepts.channel_lanes = lanes;
        accepts.dense_weight = true;
        if (through_maps) accept_tensor_maps(accepts);
        traits.numerics = Numerics::fast;
        traits.channel_multiple = terms_per_step;

        describe_product(traits, pixels, channels, terms_per_step);
        traits.blocks_per_sm = blocks_per_sm;
        gradient_tile.describe(traits);
        filter_tile.describe(traits);
        traits.waits_late = waits_late;
        traits.bypasses_l1 = bypasses_l1;
        traits.uses_warpgroups = true;
        traits.overlaps_products = traits.holds_offsets = true;
        traits.loads_per_fma = 1.0F / channels.per_warp + 1.0F / 64;
    }

    void schedule(InputGradient& conv) const override {
        const RVar term = conv.r.x, step = conv.r.y;
        store_in_vectors(conv, pixels, channels);

        sums.accumulate(conv.sum, conv.output, {term}, {step});
        use_tensor_cores(conv.sum.update(), term);

        stage_operand(conv.sum, conv.patch, gradient_tile, {conv.sum, step}, threads);
        stage_operand(conv.sum, conv.filter, filter_tile, {conv.sum, step}, threads);
    }
};

}  // namespace

HALCONV_SCHEDULE(InputPipeline)
