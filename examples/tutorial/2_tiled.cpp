// Step 2 of docs/tutorial.md: each thread owns several output channels.
#include "halconv/gpu_tiles.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class Mine : public CudaSchedule {
    const int side = parameter("side", 16, {8, 16, 32});
    const int channels = parameter("channels", 8, {4, 8, 16});
    const BlockTiling tiling{{1, 1, channels}, {side, side, 1}};

    void describe(Traits& traits) const override { tiling.describe(traits); }

    void schedule(Conv2d& conv) const override {
        tiling.launch(conv.output);
        tiling.accumulate(conv.sum, conv.output);
        conv.sum.update().reorder(tiling.own_o, conv.r.x, conv.r.y, conv.r.z, tiling.thread);
    }
};

}  // namespace

HALCONV_SCHEDULE(Mine)
