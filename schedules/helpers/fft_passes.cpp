#include "halconv/fft_passes.hpp"

namespace halconv {

using namespace Halide;

void unroll_in_registers(Func func, const LoopLevel& level, const Var& axis, int count, int lines) {
    func.compute_at(level).store_in(MemoryType::Register).never_partition_all();
    for (const Var& other : func.args()) {
        if (other.same_as(axis)) {
            func.bound(axis, 0, count).unroll(axis);
        } else {
            func.bound_extent(other, other.same_as(PassAxes().line) ? lines : 1);
        }
    }
}

void transform_in_registers(const Pass& pass, const LoopLevel& level, int lanes) {
    const PassAxes axes;
    for (Func stage : pass.stages) {
        unroll_in_registers(stage, level, axes.element, pass.length, lanes);
        if (lanes == 1) continue;
        stage.reorder_storage(axes.line, axes.element, axes.strand)
            .reorder(axes.line, axes.element)
            .vectorize(axes.line);
    }
}

void transform_strands_in_registers(const Pass& pass, const LoopLevel& level, int lanes) {
    const PassAxes axes;
    for (Func stage : pass.stages) {
        bound_to(stage.compute_at(level).store_in(MemoryType::Register),
                 {{axes.strand, lanes}, {axes.element, pass.length}});
        stage.bound(axes.element, 0, pass.length)
            .reorder(axes.strand, axes.element)
            .vectorize(axes.strand)
            .unroll(axes.element)
            .never_partition_all();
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
    Func table = Func(conv.horizontal.twiddles).in(last.stages[0]);
    table.compute_root().reorder_storage(axes.strand, axes.element);
    if (on_gpu) table.gpu_blocks(axes.strand).gpu_threads(axes.element);
}

}  // namespace halconv
