// The pass that adds up the partial sums of a weight gradient. It is bound by memory, or by the
// time that a launch takes.
#include "halconv/add_segments.hpp"

#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class AddSegmentsSchedule : public Recipe {
    const Types types = type_parameter();
    const bool gpu = parameter("gpu", false);
    // How many GPU threads share the subtotals of one weight.
    const int sharers = parameter("sharers", 1);
    // Saves a GPU the launch that would convert a 16-bit gradient afterwards.
    const bool rounds = parameter("rounds", false);

    const Var task{"task"};

    bool runs_on_gpu() const override { return gpu; }
    void describe(Traits& traits) const override {
        traits.accepts.types = types;
        traits.role = HALCONV_ROLE_ADD_SEGMENTS;
        if (rounds) traits.converts_to = HALCONV_FLOAT16;
        if (sharers > 1) traits.least_segments = 2 * HALCONV_SUBTOTAL_SIZE + 1;
    }

    Program program(const Traits& /*traits*/) const override {
        AddSegments a(types.element, gpu ? 16 : 4, rounds);
        constexpr TailStrategy guarded = TailStrategy::GuardWithIf;
        if (gpu) {
            const Var turn("turn"), lane("lane"), sharer("sharer");
            const int weights = 256 / sharers;
            const VarOrRVar weight = rounds ? VarOrRVar(a.places.x) : VarOrRVar(a.w);
            const VarOrRVar block("block", rounds), thread("thread", rounds);
            // No two weights have the same place, which Halide cannot prove.
            (rounds ? a.output.update().allow_race_conditions() : Stage(a.output))
                .never_partition_all()
                .gpu_tile(weight, block, thread, weights, guarded);
            a.total.compute_at({a.output, thread});
            a.subtotal.compute_at(a.total, a.subtotals)
                .update()
                .unroll(a.members.x)
                .never_partition_all();
            if (sharers == 1) return {a.output, a.arguments()};
            Func shared = a.subtotal.in().compute_at({a.output, block}).never_partition_all();
            shared.bound_storage(a.w, weights)
                .bound_storage(a.b, HALCONV_SUBTOTAL_SIZE)
                .split(a.w, a.w, lane, weights, guarded)
                .split(a.b, turn, sharer, sharers, guarded)
                .reorder(a.w, turn, lane, sharer)
                .gpu_threads(lane, sharer);
            a.subtotal.compute_at(shared, a.w);
        } else {
            const int lanes = CpuVectors::vector_lanes();
            a.output.split(a.w, task, a.w, 512, guarded).parallel(task);
            a.total.compute_at(a.output, task).vectorize(a.w, lanes, guarded);
            a.total.update().reorder(a.w, a.subtotals).vectorize(a.w, lanes, guarded);
            a.subtotal.compute_at(a.total, a.subtotals).vectorize(a.w, lanes, guarded);
            a.subtotal.update()
                .reorder(a.members.x, a.w, a.members.y)
                .unroll(a.members.x)
                .vectorize(a.w, lanes, guarded);
        }
        return {a.output, a.arguments()};
    }
};

}  // namespace

HALCONV_SCHEDULE(AddSegmentsSchedule)
