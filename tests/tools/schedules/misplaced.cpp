// A CUDA schedule for testing what the compiler refuses. `mistake` picks one.
#include "halconv/gpu_tiles.hpp"

namespace {

using namespace Halide;
using namespace halconv;

enum Mistake {
    threads_disagree = 1,
    not_unrolled,
    stage_on_host,
    no_gpu_loops,
    unbounded_tile,
    unbounded_in_thread
};

class Misplaced : public CudaSchedule {
    const int mistake = parameter("mistake", threads_disagree);

    void schedule(Conv2d& conv) const override {
        if (mistake == no_gpu_loops) return;
        const BlockTiling tiling({2, 1, 1}, {32, 1, 1});
        tiling.launch(conv.output);
        if (mistake == stage_on_host) {
            conv.sum.compute_root();
        } else if (mistake == unbounded_tile) {
            tiling.accumulate(conv.sum, conv.output);
            conv.sum.update().reorder(conv.r.x, conv.r.y, tiling.thread, conv.r.z);
            conv.filter.compute_at(conv.sum, conv.r.z);
        } else if (mistake == unbounded_in_thread) {
            conv.filter.compute_at(conv.output, tiling.thread);
        } else {
            accumulate_badly(conv, tiling.block);
        }
    }

    void accumulate_badly(Conv2d& conv, const Var& block) const {
        const Var outer("outer"), inner("inner");
        conv.sum.compute_at(conv.output, block).store_in(MemoryType::Register).bound_extent(x, 64);
        for (const Var& axis : {y, o, g, n}) conv.sum.bound_extent(axis, 1);
        for (Stage stage : {Stage(conv.sum), conv.sum.update()}) {
            if (mistake == not_unrolled) {
                stage.split(x, outer, inner, 2).gpu_threads(outer);
            } else {
                stage.split(x, outer, inner, 32)
                    .reorder(outer, inner)
                    .gpu_threads(inner)
                    .unroll(outer);
            }
        }
    }
};

}  // namespace

HALCONV_SCHEDULE(Misplaced)
