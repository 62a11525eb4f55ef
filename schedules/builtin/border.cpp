// The two passes for padding that repeats pixels. Both are bound by memory.
#include "halconv/border.hpp"

#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class BorderSchedule : public Recipe {
    const bool gpu = parameter("gpu", false);
    const int role = parameter("role", HALCONV_ROLE_EXTEND);

    const Var thread_x{"thread_x"}, thread_y{"thread_y"}, inner{"inner"}, task{"task"};

    bool runs_on_gpu() const override { return gpu; }
    void describe(Traits& traits) const override { traits.role = role; }

    Program program(const Traits& /*traits*/) const override {
        return role == HALCONV_ROLE_EXTEND ? extend() : fold();
    }

    // Finding a pixel takes divisions, so several rows share their columns' answers.
    void tile(BorderPass& pass, int rows_per_thread) const {
        constexpr TailStrategy guarded = TailStrategy::GuardWithIf;
        pass.output.fuse(pass.c, pass.n, task);
        if (gpu) {
            pass.output.tile(pass.x, pass.y, thread_x, thread_y, 32, 4 * rows_per_thread, guarded)
                .split(thread_y, thread_y, inner, rows_per_thread)
                .reorder(inner, thread_x, thread_y)
                .unroll(inner)
                .gpu_blocks(pass.x, pass.y, task)
                .gpu_threads(thread_x, thread_y)
                .never_partition_all();
        } else {
            pass.output.split(pass.y, pass.y, inner, 64, guarded)
                .fuse(pass.y, task, task)
                .parallel(task)
                .never_partition({task, inner});
            pass.row.compute_at(pass.output, task);
        }
    }

    Program extend() const {
        Extend e;
        tile(e, 8);
        if (gpu) {  // A thread starts all of its loads before it waits for any.
            bound_to(e.loaded.compute_at(e.output, thread_x), {{e.y, 8}});
            e.loaded.store_in(MemoryType::Register).unroll(e.y);
        } else {
            e.output.specialize(e.source.dim(0).stride() == 1)
                .vectorize(e.x, 8, TailStrategy::GuardWithIf);
        }
        return {e.output, e.arguments()};
    }

    Program fold() const {
        Fold f;
        tile(f, 4);
        if (!gpu) f.column.compute_at(f.output, task);
        return {f.output, f.arguments()};
    }
};

}  // namespace

HALCONV_SCHEDULE(BorderSchedule)
