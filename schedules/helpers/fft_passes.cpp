#include "halconv/fft_passes.hpp"

namespace halconv {

using namespace Halide;

void unroll_in_registers(Func func, const LoopLevel& level, const Var& axis, int count) {
    func.compute_at(level).store_in(MemoryType::Register).never_partition_all();
    for (const Var& other : func.args()) {
        if (other.same_as(axis)) {
            func.bound(axis, 0, count).unroll(axis);
        } else {
            func.bound_extent(other, 1);
        }
    }
}

void transform_in_registers(const Pass& pass, const LoopLevel& level, int lanes,
                            const Var& across) {
    const Var element = PassAxes().element;
    for (Func stage : pass.stages) {
        std::vector<Extent> box{{element, pass.length}};
        if (lanes > 1) box.insert(box.begin(), {across, lanes});
        bound_to(stage.compute_at(level).store_in(MemoryType::Register), box);
        stage.bound(element, 0, pass.length).unroll(element).never_partition_all();
        if (lanes > 1) stage.reorder(across, element).vectorize(across);
    }
}

void tabulate_twiddles(const Conv2dFft& conv, bool on_gpu) {
    const PassAxes axes;
    for (const Dft& dft : {conv.vertical, conv.horizontal}) {
        if (dft.second == 1) continue;
        Func table = dft.twiddles;
        table.compute_root().bound(axes.element, 0, dft.first).bound(axes.strand, 0, dft.second);
        if (on_gpu) {
            table.gpu_blocks(axes.strand).gpu_threads(axes.element);
        } else {  // Each entry is chosen from constants, and this makes the choice when compiling.
            table.vectorize(axes.element).unroll(axes.strand);
        }
    }
}

void transpose_twiddles(const Conv2dFft& conv, const Pass& last, bool on_gpu) {
    const PassAxes axes;
    Func table =
        Func((conv.columns_only ? conv.vertical : conv.horizontal).twiddles).in(last.stages[0]);
    table.compute_root().reorder_storage(axes.strand, axes.element);
    if (on_gpu) table.gpu_blocks(axes.strand).gpu_threads(axes.element);
}

}  // namespace halconv
