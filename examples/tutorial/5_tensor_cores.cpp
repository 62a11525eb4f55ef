// The least that a schedule needs to use tensor cores: a tiling by warps, staged operands, and the
// directive on the sum's innermost loop.
#include "halconv/tensor_cores.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class TensorCores : public CudaSchedule {
    const bool tf32 = parameter("tf32", false, {false, true});

    const WarpTiling tiling{{32, 1, 16}, {2, 1, 2}};
    const SharedTile inputs{.axes = {{x, 64}, {c, 16}}, .pitch = 72, .prefetch = true};
    const SharedTile weights{.axes = {{c, 16}, {o, 32}}, .pitch = 20, .prefetch = true};

    void describe(Traits& traits) const override {
        traits.numerics = tf32 ? Numerics::tf32 : Numerics::fast;
        traits.index_space = IndexSpace::folded;
        traits.channel_multiple = 16;  // So that the split below needs no guard.
        traits.step = {1, 1, 16};
        tiling.describe(traits, inputs, weights);
    }

    void schedule(Conv2d& conv) const override {
        const RVar channels("channels"), channel("channel"), step("step");
        tiling.tile(conv.output.update(), conv.places.x, conv.places.y)
            .gpu_blocks(conv.places.x, conv.places.y, conv.places.z);

        tiling.accumulate(conv.sum, {conv.output, conv.places.x});
        conv.sum.update()
            .split(conv.r.y, channels, channel, 16)
            .reorder(tiling.own_x, tiling.own_o, channel, tiling.thread, conv.r.x, channels)
            .fuse(conv.r.x, channels, step);
        use_tensor_cores(conv.sum.update(), channel);

        inputs.stage(conv.patch, {conv.sum, step}, tiling.thread_count());
        weights.stage(conv.filter, {conv.sum, step}, tiling.thread_count());
    }
};

}  // namespace

HALCONV_SCHEDULE(TensorCores)
