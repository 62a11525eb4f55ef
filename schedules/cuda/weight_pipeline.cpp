// The weight gradient of a dense layer on channels-last tensors, with tensor_pipeline's loop.
//
// The product's rows are the output channels, its columns the weights of a filter, and its terms
// the pixels. In memory, both operands run along the rows or the columns, and not along the terms.
// A warpgroup can read 16-bit operands in that order too, so nothing is transposed on the way.
//
//   for each segment, and tile of output channels and weights:      one block each
//     for each step of pixels:
//       wait for this step's copies, which were started some steps ago
//       start the step's products                                   on tensor cores
//       start the copies of a later step                            all threads, 16 bytes each
//     hand the sums over through shared memory, and store them 16 bytes at a time
#include "halconv/pipelined_product.hpp"

namespace {

using namespace Halide;
using namespace halconv;
using enum ThreadLayout::Use;

class WeightPipeline : public CudaWeightSchedule {
    // These are as in tensor_pipeline.
    const Types types = half_parameter();
    const bool tf32 = parameter("tf32", false, {false, true});
    const bool warpgroups = parameter("warpgroups", true, {false, true});
    // Takes each sum whole, and writes it in 16 bits. With many weights and few pixels, that saves
    // a second pass which would take longer than the first.
    const bool rounds = parameter("rounds", false, {false, true});

    const ProductSide channels{o, parameter("channels_per_warp", 16, {16, 32, 64}),
                               parameter("warp_channels", 8, {2, 4, 8})};
    const ProductSide weights{x, parameter("weights_per_warp", 128, {32, 64, 128, 192, 256}),
                              parameter("warp_weights", 1, {1, 2, 4})};
    const int pixels_per_step = parameter("pixels_per_step", 64, {16, 32, 64});
    const int depth = parameter("depth", 3, {2, 3, 4, 6});
    const bool waits_late = parameter("waits_late", false, {false, true});
    const bool bypasses_l1 = parameter("bypasses_l1", false, {false, true});
    const int blocks_per_sm = parameter("blocks_per_sm", 2, {1, 2, 3, 4});
    // Has the bulk copy engine gather both operands, as in bulk_pipeline.
    const bool through_maps = parameter("through_maps", false, {false, true});

    const int lanes = 16 / types.element.bytes();
    const bool halves = !types.element.is_float();
    const ThreadLayout sums = in_fragments(channels, weights);
    const int threads = sums.thread_count();
    const int stored_lanes = rounds ? 8 : 4;
    const ThreadLayout stores{{x, stored_lanes, vector},
                              {x, 8, thread},
                              {x, weights.extent().size / (8 * stored_lanes), own},
                              {o, threads / 8, thread},
                              {o, channels.extent().size * 8 / threads, own}};

    // Without warpgroups, a warp reads eight neighbours for each of four or eight pixels. The pitch
    // puts those in different banks.
    SharedTile pixels_of(const ProductSide& side) const {
        return {.axes = {side.extent(), {k, pixels_per_step}},
                .pitch = warpgroups ? 0 : side.extent().size + 8,
                .lanes = lanes,
                .prefetch = true,
                .element_size = types.element.bytes(),
                .depth = depth,
                .swizzled = warpgroups,
                .in_bulk = through_maps};
    }
    const SharedTile input_tile = pixels_of(weights), gradient_tile = pixels_of(channels);

    void describe(Traits& traits) const override {
        require(channels.per_warp % 16 == 0 && weights.per_warp % (warpgroups ? 64 : 32) == 0,
                "a warp's channels must be a multiple of 16, and its weights of 32, or of 64 for "
                "warpgroups");
        require(channels.warps % 4 == 0 || (!warpgroups && channels.warps == 2),
                "warp_channels must be a multiple of 4, or 2 without warpgroups");
        require(pixels_per_step % 16 == 0, "pixels_per_step must be a multiple of 16");
        require(halves || !(warpgroups || through_maps),
                "warpgroups and through_maps are for 16-bit tensors, so they need half=1");
        require(!halves || !tf32, "tf32 is for float32 tensors, so it needs half=0");
        require(halves || tf32 || pixels_per_step <= 32,
                "with half=0 and tf32=0, pixels_per_step may be at most 32");
        require(warpgroups || !(waits_late || through_maps),
                "waits_late and through_maps need warpgroups");
        require(!rounds || (halves && weights.extent().size % 64 == 0),
                "rounds needs half=1, and a multiple of 64 weights in a block");
        Accepts& accepts = traits.accepts;
        accepts.types = types;
        accepts.channels_last = true;
        accepts.channel_lanes = lanes;
        if (through_maps) accept_tensor_maps(accepts);
        traits.numerics = tf32 ? Numerics::tf32 : Numerics::fast;
        if (rounds) traits.converts_to = HALCONV_FLOAT16;

        describe_product(traits, weights, channels, pixels_per_step);
        traits.blocks_per_sm = blocks_per_sm;
        input_tile.describe(traits);
        gradient_tile.describe(traits);
        traits.overlaps_products = warpgroups;
        traits.waits_late = waits_late;
        traits.bypasses_l1 = bypasses_l1;
        traits.uses_warpgroups = warpgroups;
        traits.loads_per_fma =
            1.0F / weights.per_warp + 1.0F / (warpgroups ? 64 : channels.per_warp);
    }

    void schedule(WeightGradient& conv) const override {
        const RVar step("step"), term("term");
        stores.launch(conv.output);
        hand_over(conv.result, conv.output, channels, weights);

        conv.sum.update().split(conv.r.x, step, term, pixels_per_step, TailStrategy::GuardWithIf);
        sums.accumulate(conv.sum, conv.output, {term}, {step});
        use_tensor_cores(conv.sum.update(), term);

        stage_operand(conv.sum, conv.patch, input_tile, {conv.sum, step}, threads);
        stage_operand(conv.sum, conv.filter, gradient_tile, {conv.sum, step}, threads);
    }
};

}  // namespace

HALCONV_SCHEDULE(WeightPipeline)
