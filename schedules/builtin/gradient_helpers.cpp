// The three small passes around a gradient's sum. Each is bound by memory, or by the time that a
// launch takes.
#include "halconv/add_segments.hpp"
#include "halconv/input_gradient.hpp"
#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class GradientHelper : public Recipe {
    const bool gpu = parameter("gpu", false);
    const int role = parameter("role", HALCONV_ROLE_FLIP);
    // How many GPU threads share the bundles of one weight.
    const int sharers = parameter("sharers", 1);

    const Var block{"block"}, thread{"thread"}, inner{"inner"}, task{"task"};

    bool runs_on_gpu() const override { return gpu; }
    void describe(Traits& traits) const override { traits.role = role; }

    Program program(const Traits& /*traits*/) const override {
        if (role == HALCONV_ROLE_FLIP) return flip();
        return role == HALCONV_ROLE_INTERLEAVE ? interleave() : add_segments();
    }

    // This is a transpose. Taking a few channels at once reads whole cache lines too.
    Program flip() const {
        Flip f;
        f.flipped.never_partition_all();
        if (gpu) {
            f.flipped.fuse(f.channel, f.g, block)
                .tile(f.term, block, thread, inner, 32, 8, TailStrategy::GuardWithIf)
                .gpu_blocks(f.term, block)
                .gpu_threads(thread, inner);
        } else {
            const Var terms("terms");
            f.flipped.tile(f.term, f.channel, terms, inner, 256, 16, TailStrategy::GuardWithIf)
                .fuse(f.channel, f.g, task)
                .parallel(task);
            f.term_parts.compute_at(f.flipped, f.term);
        }
        return {f.flipped, f.arguments()};
    }

    // Finding a pixel's phase takes several divisions, so several channels share the answer.
    Program interleave() const {
        Interleave i;
        i.output.never_partition_all().split(i.c, i.c, inner, 8, TailStrategy::GuardWithIf);
        if (gpu) {
            i.output.fuse(i.x, i.y, block)
                .split(block, block, thread, 128, TailStrategy::GuardWithIf)
                .reorder(inner, thread, block)
                .unroll(inner)
                .gpu_blocks(block, i.c, i.n)
                .gpu_threads(thread);
        } else {
            i.output.fuse(i.c, i.n, task).parallel(task);
            i.column.compute_at(i.output, task);
            i.row.compute_at(i.output, task);
        }
        return {i.output, i.arguments()};
    }

    Program add_segments() const {
        AddSegments a(gpu ? 16 : 4);
        constexpr TailStrategy guarded = TailStrategy::GuardWithIf;
        if (gpu) {
            const Var turn("turn"), sharer("sharer");
            const int weights = 256 / sharers;
            a.output.never_partition_all().gpu_tile(a.w, block, thread, weights, guarded);
            a.total.compute_at(a.output, thread);
            a.bundle.compute_at(a.total, a.bundles)
                .update()
                .unroll(a.members.x)
                .never_partition_all();
            if (sharers == 1) return {a.output, a.arguments()};
            Func shared = a.bundle.in().compute_at(a.output, block).never_partition_all();
            shared.bound_storage(a.w, weights)
                .bound_storage(a.b, HALCONV_BUNDLE_SIZE)
                .split(a.w, a.w, thread, weights, guarded)
                .split(a.b, turn, sharer, sharers, guarded)
                .reorder(a.w, turn, thread, sharer)
                .gpu_threads(thread, sharer);
            a.bundle.compute_at(shared, a.w);
        } else {
            const int lanes = CpuVectors::vector_lanes();
            a.output.split(a.w, task, a.w, 512, guarded).parallel(task);
            a.total.compute_at(a.output, task).vectorize(a.w, lanes, guarded);
            a.total.update().reorder(a.w, a.bundles).vectorize(a.w, lanes, guarded);
            a.bundle.compute_at(a.total, a.bundles).vectorize(a.w, lanes, guarded);
            a.bundle.update()
                .reorder(a.members.x, a.w, a.members.y)
                .unroll(a.members.x)
                .vectorize(a.w, lanes, guarded);
        }
        return {a.output, a.arguments()};
    }
};

}  // namespace

HALCONV_SCHEDULE(GradientHelper)
