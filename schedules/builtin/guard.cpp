// The guard reads the input, the weight and the output once each, so it is bound by memory. It has
// three stages: the sums of squares, a threshold for each of the FFT's squares, and the marks.
#include "halconv/guard.hpp"

#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class GuardSchedule : public Recipe, Axes {
    const Types types = type_parameter();
    const bool gpu = parameter("gpu", false);
    const int lanes = parameter("lanes", 32);

    static constexpr TailStrategy guarded = TailStrategy::GuardWithIf;
    const Var block{"block"}, thread{"thread"}, inner{"inner"}, task{"task"}, planes{"planes"};

    bool runs_on_gpu() const override { return gpu; }
    void describe(Traits& traits) const override {
        traits.role = HALCONV_ROLE_GUARD;
        traits.accepts.types = types;
        traits.tile = {lanes, 1, 1};
    }

    Program program(const Traits& /*traits*/) const override {
        Guard guard(types, lanes, gpu ? Border::branched : Border::partitioned);
        for (const Guard::Energy& energy : {guard.input_energy, guard.filter_energy})
            gpu ? sum_squares_on_gpu(guard, energy) : sum_squares_on_cpu(guard, energy);
        gpu ? mark_on_gpu(guard) : mark_on_cpu(guard);
        return {guard.output, guard.arguments()};
    }

    /// A warp or a block sums the squares of a rectangle, a row at a time.
    void sum_squares_on_gpu(const Guard& guard, Guard::Energy energy) const {
        const Var items("items");
        const int items_per_block = std::max(128 / lanes, 1);
        Func stored = energy.total.in().compute_root();
        stored.split(guard.item, items, inner, items_per_block, guarded)
            .reorder(inner, c)
            .fuse(c, items, block)
            .gpu_blocks(block, g)
            .gpu_threads(inner);
        Func shared = energy.partial.in().compute_at(stored, block);
        bound_to(shared, {{x, lanes}, {guard.item, items_per_block}});
        shared.gpu_threads(x, guard.item);
        energy.partial.compute_at(shared, x)
            .update()
            .never_partition({energy.turns.y})
            .unroll(energy.turns.x, 16, guarded)
            .partition(energy.turns.x, Partition::Auto);
    }

    void mark_on_gpu(Guard& guard) const {
        guard.threshold.compute_root()
            .fuse(guard.square, o, block)
            .gpu_tile(block, thread, 64, guarded)
            .gpu_blocks(g);
        guard.energy.update().unroll(guard.channels, 8, guarded);
        guard.output.fuse(x, y, block)
            .split(block, block, thread, 256, guarded)
            .fuse(o, g, planes)
            .gpu_blocks(block, planes, n)
            .gpu_threads(thread)
            .never_partition_all();
    }

    void sum_squares_on_cpu(const Guard& guard, Guard::Energy energy) const {
        Func stored = energy.total.in().compute_root();
        stored.fuse(c, guard.item, task).parallel(task).parallel(g).never_partition_all();
        energy.partial.compute_at(stored, task)
            .vectorize(x)
            .update()
            .reorder(x, energy.turns.y, energy.turns.x)
            .vectorize(x, 8)
            .unroll(x)
            .never_partition_all()
            .partition(energy.turns.y, Partition::Auto);
    }

    // A task looks each column's threshold up once, for all of its rows.
    void mark_on_cpu(Guard& guard) const {
        guard.threshold.compute_root().parallel(o);
        guard.output.split(y, y, inner, 64, guarded)
            .fuse(o, g, planes)
            .fuse(y, planes, block)
            .fuse(block, n, task)
            .parallel(task)
            .vectorize(x, 8, guarded)
            .never_partition_all()
            .partition(x, Partition::Auto);
        guard.column_threshold.compute_at(guard.output, task);
    }
};

}  // namespace

HALCONV_SCHEDULE(GuardSchedule)
