// The pass that puts the phases of a strided input gradient together. Finding a pixel's phase takes
// several divisions, so eight channels share the answer.
#include "halconv/interleave.hpp"
#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class InterleaveSchedule : public Recipe {
    const Types types = type_parameter();
    const bool gpu = parameter("gpu", false);

    bool runs_on_gpu() const override { return gpu; }
    void describe(Traits& traits) const override {
        traits.accepts.types = types;
        traits.role = HALCONV_ROLE_INTERLEAVE;
    }

    Program program(const Traits& /*traits*/) const override {
        const Var block("block"), thread("thread"), inner("inner"), task("task");
        Interleave i(types.element);
        i.output.never_partition_all().split(i.c, i.c, inner, 8, TailStrategy::GuardWithIf);
        if (gpu) {
            i.output.fuse(i.x, i.y, block)
                .split(block, block, thread, 128, TailStrategy::GuardWithIf)
                .reorder(inner, thread, block)
                .unroll(inner)
                .gpu_blocks(block, i.c, i.n)
                .gpu_threads(thread);
        } else {
            // The loads are scalar, but the addresses and the clamp take a vector at a time.
            const auto row = i.output.output_buffer().dim(0);
            i.output.fuse(i.c, i.n, task).parallel(task);
            i.output.specialize(row.stride() == 1 && row.extent() >= 32)
                .vectorize(i.x, 8, TailStrategy::ShiftInwards);
            i.output.specialize(i.output.output_buffer().dim(2).extent() >= 8)
                .reorder(inner, i.x, i.y)
                .vectorize(inner);
            i.column.compute_at(i.output, task);
            i.row.compute_at(i.output, task);
        }
        return {i.output, i.arguments()};
    }
};

}  // namespace

HALCONV_SCHEDULE(InterleaveSchedule)
