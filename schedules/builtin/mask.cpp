// The copy under a mask. The runtime puts the output's finest axis first, so running along x
// writes whole cache lines. Marks need no source, so they get a loop of their own with no loads.
#include "halconv/mask.hpp"

#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class MaskSchedule : public Recipe {
    const bool gpu = parameter("gpu", false);
    const int bits = parameter("bits", 32);
    const Type type = bits == 16 ? UInt(16) : Float(bits);

    bool runs_on_gpu() const override { return gpu; }
    void describe(Traits& traits) const override {
        traits.role = HALCONV_ROLE_MASK;
        traits.accepts.types = {type};
    }

    Program program(const Traits& /*traits*/) const override {
        constexpr TailStrategy guarded = TailStrategy::GuardWithIf;
        const Var pixel("pixel"), element("element"), own("own"), thread("thread"), task("task");
        MaskedCopy copy(type);
        Func output = copy.output.never_partition_all();
        if (gpu) {
            // In a long row, a thread's elements share all but the last step of their addresses.
            output.specialize(output.output_buffer().width() >= 4096)
                .split(copy.x, element, thread, 2048, guarded)
                .split(thread, own, thread, 256)
                .reorder(own, thread)
                .unroll(own)
                .fuse(copy.y, copy.c, task)
                .gpu_blocks(element, task, copy.n)
                .gpu_threads(thread)
                .specialize(copy.marks != 0);
            output.fuse(copy.x, copy.y, pixel)
                .fuse(pixel, copy.c, element)
                .split(element, element, thread, 1024, guarded)
                .split(thread, own, thread, 256)
                .reorder(own, thread)
                .unroll(own)
                .gpu_blocks(element, copy.n)
                .gpu_threads(thread);
            output.specialize(copy.marks != 0);
        } else {
            output.split(copy.y, copy.y, own, 64, guarded)
                .fuse(copy.c, copy.n, element)
                .fuse(copy.y, element, task)
                .parallel(task);
            Expr contiguous = Internal::const_true();
            for (const OutputImageParam& tensor : copy.tensors())
                contiguous = contiguous && tensor.dim(0).stride() == 1;
            output.specialize(contiguous)
                .vectorize(copy.x, 8, guarded)
                .partition(copy.x, Partition::Auto)
                .specialize(copy.marks != 0);
        }
        return {output, copy.arguments()};
    }
};

}  // namespace

HALCONV_SCHEDULE(MaskSchedule)
