// The two passes for padding that repeats pixels. Both are bound by memory.
#include "halconv/border.hpp"

#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class BorderSchedule : public Recipe {
    const bool gpu = parameter("gpu", false);
    const int role = parameter("role", HALCONV_ROLE_EXTEND);

    static constexpr int rows_per_thread = 4;
    static constexpr TailStrategy guarded = TailStrategy::GuardWithIf;
    const Var thread_x{"thread_x"}, inner{"inner"}, task{"task"};

    bool runs_on_gpu() const override { return gpu; }
    void describe(Traits& traits) const override { traits.role = role; }

    Program program(const Traits& /*traits*/) const override {
        return role == HALCONV_ROLE_EXTEND ? extend() : fold();
    }

    // Finding a pixel takes divisions, so several rows share their columns' answers.
    void tile(BorderPass& pass) const {
        pass.output.fuse(pass.c, pass.n, task);
        if (gpu) {
            pass.output.tile(pass.x, pass.y, thread_x, inner, 128, rows_per_thread, guarded)
                .reorder(inner, thread_x)
                .unroll(inner)
                .gpu_blocks(pass.x, pass.y, task)
                .gpu_threads(thread_x)
                .never_partition_all();
            // A thread starts all of its loads before it waits for any.
            bound_to(pass.loaded.compute_at(pass.output, thread_x), {{pass.y, rows_per_thread}});
            pass.loaded.store_in(MemoryType::Register).unroll(pass.y);
        } else {
            pass.output.split(pass.y, pass.y, inner, 64, guarded)
                .fuse(pass.y, task, task)
                .parallel(task)
                .never_partition({task, inner});
        }
    }

    Program extend() const {
        Extend e;
        tile(e);
        if (!gpu) {
            e.row.compute_at(e.output, task);
            e.output.specialize(e.source.dim(0).stride() == 1).vectorize(e.x, 8, guarded);
        }
        return {e.output, e.arguments()};
    }

    Program fold() const {
        Fold f;
        tile(f);
        if (!gpu) {
            f.output.specialize(f.output.output_buffer().dim(0).stride() == 1)
                .vectorize(f.x, 8, guarded);
        }
        deal_frame(f, f.output.update(0), f.edge_rows.x, f.x, 2);
        deal_frame(f, f.output.update(1), f.edge_columns.x, f.y, 4);
        return {f.output, f.arguments()};
    }

    /// A thread for each pixel of two opposite sides, in blocks that are `depth` pixels deep.
    void deal_frame(const Fold& f, Stage sides, const RVar& across, const Var& along,
                    int depth) const {
        const RVar own("own");
        sides.allow_race_conditions().fuse(f.c, f.n, task).never_partition_all();
        if (!gpu) {
            sides.parallel(task);
            return;
        }
        sides.split(across, across, own, depth, guarded)
            .split(along, along, thread_x, 128 / depth, guarded)
            .reorder(own, thread_x, across, along)
            .gpu_threads(own, thread_x)
            .gpu_blocks(across, along, task);
    }
};

}  // namespace

HALCONV_SCHEDULE(BorderSchedule)
