// Step 3 of docs/tutorial.md: the block stages its operands in shared memory.
#include "halconv/gpu_tiles.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class Mine : public CudaSchedule {
    const int side = parameter("side", 16, {8, 16, 32});
    const int channels = parameter("channels", 8, {4, 8, 16});
    const int max_width = parameter("max_width", 8, Fit::filter_width);
    const int max_height = parameter("max_height", 8, Fit::filter_height);
    const BlockTiling tiling{{1, 1, channels}, {side, side, 1}};

    const SharedTile inputs{.axes = {{x, side + max_width - 1}, {y, side + max_height - 1}}};
    const SharedTile weights{.axes = {{o, channels}, {kx, max_width}, {ky, max_height}}};

    void describe(Traits& traits) const override {
        // The tiles above have room for these problems and no others.
        traits.accepts.filter_width = Sizes::up_to(max_width);
        traits.accepts.filter_height = Sizes::up_to(max_height);
        traits.accepts.stride_x = traits.accepts.stride_y = Sizes::exactly(1);
        traits.accepts.dilation_x = traits.accepts.dilation_y = Sizes::exactly(1);

        tiling.describe(traits, inputs.bytes() + weights.bytes());
        traits.step = {max_width, max_height, 1};
        traits.cycles_per_fma = 2 + 4.0 / channels;
    }

    void schedule(Conv2d& conv) const override {
        tiling.launch(conv.output);
        tiling.accumulate(conv.sum, conv.output);
        conv.sum.update().reorder(tiling.own_o, conv.r.x, conv.r.y, tiling.thread, conv.r.z);
        inputs.stage(conv.padded, {conv.sum, conv.r.z}, tiling.thread_count());
        weights.stage(conv.filter, {conv.sum, conv.r.z}, tiling.thread_count());
    }
};

}  // namespace

HALCONV_SCHEDULE(Mine)
