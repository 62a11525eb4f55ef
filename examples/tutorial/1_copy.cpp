// Step 1 of docs/tutorial.md: cuda/naive under a new name.
#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class Mine : public CudaSchedule {
    const int side = parameter("side", 16, {8, 16, 32});

    void schedule(Conv2d& conv) const override {
        const Var thread_x("thread_x"), thread_y("thread_y"), block("block"), channel("channel");
        conv.output.tile(x, y, thread_x, thread_y, side, side, TailStrategy::GuardWithIf)
            .fuse(x, y, block)
            .fuse(o, g, channel)
            .gpu_blocks(block, channel, n)
            .gpu_threads(thread_x, thread_y);
        conv.sum.compute_at(conv.output, thread_x);
    }
};

}  // namespace

HALCONV_SCHEDULE(Mine)
