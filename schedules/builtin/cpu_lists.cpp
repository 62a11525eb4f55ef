// Scattered outputs on a CPU.
//
//   for each region and few output channels:                   one task each
//     for input channel:
//       copy the region's pixels, with their padding           they then stay in the cache
//       for output channel, slot in use, filter row, filter column:
//         for lane: sum += input * weight                      unrolled
//
// Scattered outputs leave vectors nothing to share, so the sums are scalar, four at a time to hide
// the latency of a multiply-add. That is far slower than a tiled kernel, which
// therefore takes over where more than about 1% of a region is marked.
#include "halconv/lists.hpp"
#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class CpuLists : public Recipe, Axes {
    const Types types = type_parameters_with_long_sums();
    const int lanes = parameter("lanes", 4);
    const Listing listing{.staged = false,
                          .lanes = lanes,
                          .slots = 256 / lanes,
                          .outputs_per_slot = 96 * lanes,
                          .channels = 16,
                          .types = types};
    const Var task{"task"};

    bool runs_on_gpu() const override { return false; }

    void describe(Traits& traits) const override {
        traits.accepts.types = types;
        traits.role = HALCONV_ROLE_LISTS;
        traits.cycles_per_fma = 3;  // With its two loads.
    }

    Func in_tasks(Func func, const Var& inner, const Var& outer) const {
        return func.compute_root()
            .reorder(inner, outer, g)
            .fuse(inner, outer, task)
            .parallel(task)
            .parallel(g)
            .never_partition_all();
    }

    Program program(const Traits& /*traits*/) const override {
        Lists lists(listing, Border::partitioned);
        const Var own("own");
        const Func marks = in_tasks(lists.marks.in(), o, n);
        lists.marks.compute_at(marks, lists.word)
            .vectorize(x, 8)
            .update()
            .reorder(x, lists.bits)
            .vectorize(x, 8);
        in_tasks(lists.count.in(), o, n).vectorize(x);
        lists.longest.in().compute_root();
        lists.crowded.compute_root();
        lists.used.compute_root();
        in_tasks(lists.list, o, n).vectorize(x);

        const RDom& r = lists.r;
        in_tasks(lists.result.split(o, o, own, listing.channels, TailStrategy::RoundUp), o, n)
            .vectorize(x);
        lists.entry.compute_at(lists.result, task).vectorize(x);
        lists.sum.compute_at(lists.result, task)
            .bound_extent(o, listing.channels)
            .vectorize(x)
            .update()
            .reorder(x, r.x, r.y, y, o, r.z, r.w)
            .unroll(x)
            .never_partition_all();

        lists.window.compute_at(lists.sum, r.z)
            .vectorize(x, 8, TailStrategy::RoundUp)
            .partition(x, Partition::Auto);

        const RVar each("each");
        const RDom& listed = lists.listed;
        lists.output.update(0)
            .reorder(listed[2], listed[4], listed[3])
            .fuse(listed[2], listed[4], each)
            .parallel(each)
            .parallel(listed[3]);
        lists.output.update(1).unscheduled();
        return {lists.output, lists.arguments()};
    }
};

}  // namespace

HALCONV_SCHEDULE(CpuLists)
