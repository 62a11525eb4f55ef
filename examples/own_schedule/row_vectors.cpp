// A CPU schedule with its vectors along the image's rows, which suits a single channel.
#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class RowVectors : public CpuSchedule {
    const int vectors = parameter("vectors", 4, {1, 2, 4, 8});
    const int run_length = vectors * vector_lanes();

    void describe(Traits& traits) const override {
        traits.accepts.stride_x = Sizes::exactly(1);
        traits.tile = {run_length, 1, 1};
        traits.cycles_per_fma = 4.0 / run_length;  // Each sum waits four cycles for its last term.
    }

    void schedule(Conv2d& conv) const override {
        const Var run("run");
        conv.output.split(x, run, x, run_length, TailStrategy::GuardWithIf).parallel(y);
        conv.padded.compute_at(conv.output, y);
        conv.sum.compute_at(conv.output, run).bound_extent(x, run_length).vectorize(x);
        conv.sum.update().reorder(x, conv.r.x, conv.r.y, conv.r.z).vectorize(x);
    }
};

}  // namespace

HALCONV_SCHEDULE(RowVectors)
