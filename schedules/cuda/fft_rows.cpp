// Filters that are long and only a few rows tall, such as those of signals. Only the rows are
// transformed, a section at a time, so each pixel is read and written by one launch.
//
//   for each row of each filter: transform it into the workspace       one warp each
//   for each section and output channel:                               one warp each
//     for each term:                                   a filter's row, of one input channel
//       transform the input's section; product += it * the filter's
//     transform the product back, into the output
//
// A section of 2048 real pixels is 1024 complex ones, which is a 32 x 32 matrix. In each of the
// two passes a thread transforms one column (a strand) in its registers. Between them, the matrix
// is transposed in shared memory. halconv/line_block.hpp has the directives.
#include "halconv/line_block.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class FftRows : public CudaFftSchedule {
    const Types types = half_parameter(false);
    const FilterRange filter = filter_parameters({1, 1 << 20});
    // A thread holds two strands, the product's and the input's. More blocks make it spill.
    const int blocks_per_sm = parameter("blocks_per_sm", 8, {8, 12});

    static constexpr int radix = 32, section_size = 2 * radix * radix;
    const LineBlock warp{radix, /*lines=*/1};

    void describe(Traits& traits) const override {
        traits.accepts.types = types;
        traits.factoring = {section_size, section_size / 2 + 1, radix};
        traits.factoring.rows_only = true;
        traits.fuses_transforms = true;
        filter.describe(traits);
        traits.blocks_per_sm = blocks_per_sm;
        traits.threads = radix;
        traits.shared_bytes = 8 * radix * (radix + 1);
    }

    void schedule(Conv2dFft& conv) const override { warp.convolve_sections(conv); }
};

}  // namespace

HALCONV_SCHEDULE(FftRows)
