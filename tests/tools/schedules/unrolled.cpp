// A sum that is wholly unrolled, which tempts a compiler to reorder it and to fold its zeros away.
#include "halconv/schedule.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class Unrolled : public CpuSchedule {
    const int side = parameter("side", 3);
    // A mistake: it also reads the pixel after each row of a window, and multiplies that by zero.
    const bool reads_too_far = parameter("reads_too_far", false);

    void describe(Traits& traits) const override {
        Accepts& accepts = traits.accepts;
        accepts.filter_width = accepts.filter_height = Sizes::exactly(side);
        accepts.group_inputs = Sizes::exactly(1);
    }

    void schedule(Conv2d& conv) const override {
        conv.sum.update().unroll(conv.r.x).unroll(conv.r.y).unroll(conv.r.z);
        if (!reads_too_far) return;
        Func wide("wide");
        wide(x, y, c, g, n) =
            strict_float(conv.padded(x, y, c, g, n) + conv.zero * conv.padded(x + 1, y, c, g, n));
        read_through(conv.patch, conv.padded, wide);
    }
};

}  // namespace

HALCONV_SCHEDULE(Unrolled)
