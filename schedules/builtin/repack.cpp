// The copy that the runtime uses for tensors that are not dense NCHW.
//
// Both forms work on a few channels at once, so that a channels-last tensor is read or written in
// whole cache lines too.
#include "halconv/repack.hpp"

#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class RepackSchedule : public Recipe {
    const bool gpu = parameter("gpu", false);

    bool runs_on_gpu() const override { return gpu; }

    void describe(Traits& traits) const override { traits.role = HALCONV_ROLE_REPACK; }

    // A warp reads a square along one axis, and writes it along the other. A row of 33 floats puts
    // each of a column's in a bank of its own.
    static void transpose_squares(Repack& repack) {
        const Var &x = repack.x, &c = repack.c;
        const Var square("square"), inner_x("inner_x"), inner_c("inner_c"), lane("lane");
        const Var warp("warp"), plane("plane");
        repack.copy.specialize(repack.transposes())
            .tile(x, c, square, c, lane, inner_c, 32, 32, TailStrategy::GuardWithIf)
            .split(inner_c, inner_c, warp, 4)
            .reorder(inner_c, lane, warp, square, c, repack.y)
            .unroll(inner_c)
            .fuse(repack.y, repack.n, plane)
            .gpu_blocks(square, c, plane)
            .gpu_threads(lane, warp);
        bound_to(repack.turned.compute_at(repack.copy, square), {{x, 32}, {c, 32}});
        repack.turned.bound_storage(x, 33)
            .split(x, inner_x, warp, 4)
            .reorder(inner_x, c, warp)
            .unroll(inner_x)
            .gpu_threads(c, warp);
    }

    Program program(const Traits& /*traits*/) const override {
        Repack repack;
        const Var &x = repack.x, &y = repack.y, &c = repack.c, &n = repack.n;
        const Var pixel("pixel"), inner_pixel("inner_pixel"), inner_c("inner_c"), task("task");
        repack.copy.never_partition_all();
        if (gpu) {
            transpose_squares(repack);
            repack.copy.fuse(x, y, pixel)
                .tile(pixel, c, inner_pixel, inner_c, 64, 8, TailStrategy::GuardWithIf)
                .reorder(inner_c, inner_pixel)
                .unroll(inner_c)
                .gpu_blocks(pixel, c, n)
                .gpu_threads(inner_pixel);
            // A thread starts all of its loads before it waits for any.
            bound_to(repack.loaded.compute_at(repack.copy, inner_pixel), {{c, 8}});
            repack.loaded.store_in(MemoryType::Register).unroll(c);
        } else {
            repack.copy.split(c, c, inner_c, 16, TailStrategy::GuardWithIf)
                .reorder(x, inner_c, y, c)
                .fuse(c, n, task)
                .parallel(task);
            // Each x of such a source is in a cache line of its own, and they may all share a set.
            Stage turning = repack.copy.specialize(repack.transposes());
            turning.split(x, x, inner_pixel, 8, TailStrategy::GuardWithIf)
                .reorder(inner_pixel, inner_c, x)
                .unroll(inner_pixel)
                .partition(x, Partition::Auto)
                .specialize(repack.what == 0);
            repack.copy.specialize(repack.what == 0);
        }
        return {repack.copy, repack.arguments()};
    }
};

}  // namespace

HALCONV_SCHEDULE(RepackSchedule)
