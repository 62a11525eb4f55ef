// A dense layer on channels-last tensors, as one matrix product on tensor cores.
//
// tensor_tile has two copies of each staged tile. Each of its steps waits for all of its copies,
// and then for all of its products, so the tensor cores idle for most of the time. Here the tiles
// have a `depth` of three or more. Several steps are on their way from memory at once, and a step's
// products are still running while the threads ask for a later step's operands.
//
//   for each tile of all images' pixels, and of output channels:    one block each
//     for each step of terms:
//       wait for this step's copies, which were started some steps ago
//       start the step's products                                   on tensor cores
//       start the copies of a later step                            all threads, 16 bytes each
//       wait for the products of the step before
//     hand the results over through shared memory, and store them 16 bytes at a time
//
// With warpgroups, 16-bit operands never pass through a register: the tensor cores read both from
// shared memory. A float32 input has to be rounded or split, so the threads load that one.
#include "halconv/pipelined_product.hpp"
#include "halconv/warpgroups.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class TensorPipeline : public CudaSchedule {
    const Types types = half_parameter();
    const bool tf32 = parameter("tf32", false, {false, true});  // For float32, as in tensor_tile.
    const bool warpgroups = parameter("warpgroups", true, {false, true});  // Likewise.

    const ProductSide pixels{x, parameter("pixels_per_warp", 16, {16, 32, 64}),
                             parameter("warp_pixels", 8, {2, 4, 8})};
    const ProductSide channels{o, parameter("channels_per_warp", 128, {16, 32, 64, 128, 256}),
                               parameter("warp_channels", 1, {1, 2})};
    const int bytes_per_step = parameter("bytes_per_step", 128, {64, 128, 256});  // Of one pixel.
    const int depth = parameter("depth", 3, {2, 3, 4, 6});
    const bool waits_late = parameter("waits_late", false, {false, true});
    const bool bypasses_l1 = parameter("bypasses_l1", false, {false, true});
    const int blocks_per_sm = parameter("blocks_per_sm", 2, {1, 2, 3, 4});
    // For float32 weights, which are packed. One thread then has more to do between two steps'
    // products, so it pays only where several blocks share a multiprocessor.
    const bool in_bulk = parameter("in_bulk", false, {false, true});

    const int lanes = 16 / types.element.bytes();
    const int terms_per_step = bytes_per_step / types.element.bytes();
    const bool halves = !types.element.is_float();
    const bool packs_weights = warpgroups && !halves;
    const Numerics numerics = tf32 ? Numerics::tf32 : Numerics::fast;
    const ThreadLayout sums = in_fragments(pixels, channels);
    const int threads = sums.thread_count();

    // A warp reads 16 bytes in each of eight rows. A swizzle puts those in different banks, and so
    // does a pitch that is 16 bytes longer.
    SharedTile terms_of(const ProductSide& side) const {
        const bool swizzled = warpgroups && halves;
        return {.axes = {{k, terms_per_step}, side.extent()},
                .pitch = swizzled ? 0 : terms_per_step + lanes,
                .lanes = lanes,
                .prefetch = true,
                .element_size = types.element.bytes(),
                .depth = depth,
                .swizzled = swizzled};
    }
    const SharedTile input_tile = terms_of(pixels), filter_tile = terms_of(channels);
    const WarpgroupWeights ready_weights{
        numerics, channels.extent().size, terms_per_step, {}, depth, in_bulk};

    void describe(Traits& traits) const override {
        require(pixels.per_warp % 16 == 0 && channels.per_warp % 8 == 0 && channels.per_warp <= 256,
                "a warp's pixels must be a multiple of 16, and its channels of 8, up to 256");
        require(pixels.warps % 4 == 0 || (!warpgroups && pixels.warps == 2),
                "warp_pixels must be a multiple of 4, or 2 without warpgroups");
        require(bytes_per_step % (input_tile.swizzled ? 128 : 32) == 0,
                "bytes_per_step must be a multiple of 32, or of 128 for warpgroups on 16 bits");
        require(halves ? !tf32 : tf32 || terms_per_step <= 32,
                "tf32 needs half=0, and without either a step may have 128 bytes at most");
        require(
            !waits_late || (warpgroups && (halves || (tf32 && bytes_per_step % 64 == 0))),
            "waits_late needs warpgroups, and either half=1, or tf32 with a multiple of 64 bytes");
        require(!in_bulk || packs_weights, "in_bulk needs warpgroups, and half=0");
        Accepts& accepts = traits.accepts;
        accepts.types = types;
        accepts.channels_last = true;
        accepts.channel_lanes = lanes;
        accepts.dense_weight = !packs_weights;
        traits.numerics = numerics;
        traits.channel_multiple = terms_per_step;

        describe_product(traits, pixels, channels, terms_per_step);
        traits.blocks_per_sm = blocks_per_sm;
        input_tile.describe(traits);
        (packs_weights ? ready_weights.tile() : filter_tile).describe(traits);
        traits.overlaps_products = warpgroups && (halves || tf32);
        traits.waits_late = waits_late;
        traits.bypasses_l1 = bypasses_l1;
        traits.packs_operands = packs_weights ? 1 : 0;
        traits.holds_offsets = true;
        traits.uses_warpgroups = warpgroups;
        traits.loads_per_fma =
            1.0F / channels.per_warp + 1.0F / (warpgroups ? 64 : pixels.per_warp);
    }

    void schedule(Conv2d& conv) const override {
        const RVar step("step"), term("term");
        store_in_vectors(conv, pixels, channels);

        conv.sum.update().split(conv.r.x, step, term, terms_per_step, TailStrategy::GuardWithIf);
        sums.accumulate(conv.sum, conv.output, {term}, {step});
        use_tensor_cores(conv.sum.update(), term);

        const LoopLevel level(conv.sum, step);
        stage_operand(conv.sum, conv.patch, input_tile, level, threads);
        if (packs_weights) return ready_weights.stage(conv, level, threads);
        stage_operand(conv.sum, conv.filter, filter_tile, level, threads);
    }
};

}  // namespace

HALCONV_SCHEDULE(TensorPipeline)
