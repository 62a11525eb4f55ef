// Filters that are tall and only a few columns wide. This is fft_rows down the columns. One warp
// alone would read a whole sector of memory for each pixel of its column, so a block takes a strip
// of neighbouring columns, and neighbouring threads take neighbouring columns.
//
//   for each column of each filter: transform it into the workspace    one warp each
//   for each section of a strip, and output channel:                   one block each
//     for each term:                                   a filter's column, of one input channel
//       transform the input's section; product += it * the filter's
//     transform the product back, into the output
#include "halconv/line_block.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class FftColumns : public CudaFftSchedule {
    const FilterRange filter = filter_parameters({1, 1 << 20});
    const int columns_per_block = parameter("columns_per_block", 8, {4, 8});

    static constexpr int radix = 32, section_size = 2 * radix * radix;
    const LineBlock strip{radix, columns_per_block, /*of_columns=*/true};

    void describe(Traits& traits) const override {
        require(8 % columns_per_block == 0, "columns_per_block must divide 8");
        traits.factoring = {section_size, section_size / 2 + 1, radix};
        traits.factoring.columns_only = columns_per_block;
        traits.fuses_transforms = true;
        filter.describe(traits);
        // A thread holds two strands, so a multiprocessor has the registers for only eight warps.
        traits.blocks_per_sm = 8 / columns_per_block;
        traits.threads = radix * columns_per_block;
        traits.shared_bytes = 8 * columns_per_block * radix * (radix + 1);
    }

    void schedule(Conv2dFft& conv) const override { strip.convolve_sections(conv); }
};

}  // namespace

HALCONV_SCHEDULE(FftColumns)
