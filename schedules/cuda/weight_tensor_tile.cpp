// weight_product on tensor cores, as tensor_tile is implicit_gemm on them.
//
//   for each segment, and tile of weights and output channels:   one block each
//     for each step of terms:
//       gather the step's patch and stage its gradients          all threads together
//       for term in the step:                                    8 at a time, on tensor cores
//         for weight, output channel: sum += input * gradient    a warp's tile, unrolled
#include "halconv/tensor_cores.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class WeightTensorTile : public CudaWeightSchedule {
    // Rounds the operands to 10 bits. Otherwise each is split in two, for float32's accuracy.
    const bool tf32 = parameter("tf32", false, {false, true});

    const int weights_per_warp = parameter("weights_per_warp", 64, {16, 32, 48, 64});
    const int channels_per_warp = parameter("channels_per_warp", 32, {16, 32, 64});
    const int warp_weights = parameter("warp_weights", 2, {1, 2, 4});
    const int warp_channels = parameter("warp_channels", 2, {1, 2, 4});
    const int blocks_per_sm = parameter("blocks_per_sm", 2, {1, 2, 3, 4});
    const int terms_per_step = parameter("terms_per_step", 32, {16, 32, 64});
    const int terms_per_chunk = parameter("terms_per_chunk", 16, {8, 16, 32});

    const WarpTiling tiling{{weights_per_warp, 1, channels_per_warp},
                            {warp_weights, 1, warp_channels}};

    // A warp loads 4 neighbouring terms of 8 rows at once. The pitch puts those in different banks.
    SharedTile terms_of(const Extent& rows) const {
        return {.axes = {{k, terms_per_step}, rows}, .pitch = terms_per_step + 4, .prefetch = true};
    }
    const SharedTile patch_tile = terms_of({x, tiling.block_tile().width});
    const SharedTile gradient_tile = terms_of({o, tiling.block_tile().channels});

    void describe(Traits& traits) const override {
        require(weights_per_warp % 16 == 0 && channels_per_warp % 8 == 0,
                "a warp's weights must be a multiple of 16, and its channels of 8");
        require(terms_per_chunk % 8 == 0 && terms_per_step % terms_per_chunk == 0,
                "terms_per_chunk must be a multiple of 8, and divide terms_per_step");
        traits.numerics = tf32 ? Numerics::tf32 : Numerics::fast;
        traits.index_space = IndexSpace::flat;
        traits.blocks_per_sm = blocks_per_sm;
        traits.step = {terms_per_step, 1, 1};
        tiling.describe(traits, patch_tile, gradient_tile);
    }

    void schedule(WeightGradient& conv) const override {
        const Var block("block"), problem("problem");
        const RVar step("step"), chunk("chunk"), term("term");

        tiling.tile(conv.output.reorder(x, o, y), x, o)
            .fuse(x, o, block)
            .fuse(y, g, problem)
            .gpu_blocks(block, problem, n);

        tiling.accumulate(conv.sum, {conv.output, block});
        conv.sum.update()
            .split(conv.r.x, step, term, terms_per_step, TailStrategy::GuardWithIf)
            .split(term, chunk, term, terms_per_chunk, TailStrategy::GuardWithIf)
            .reorder(tiling.own_x, tiling.own_o, term, chunk, tiling.thread, step)
            .unroll(chunk);
        use_tensor_cores(conv.sum.update(), term);

        patch_tile.stage(conv.patch, {conv.sum, step}, tiling.thread_count(), 64);
        gradient_tile.stage(conv.filter, {conv.sum, step}, tiling.thread_count(), 64);
    }
};

}  // namespace

HALCONV_SCHEDULE(WeightTensorTile)
