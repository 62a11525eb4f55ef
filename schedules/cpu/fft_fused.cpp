// One task does the forward FFT, the product and the inverse FFT of a square.
// For depthwise filters, and few channels.
//
//   for each filter: transform it into the workspace           one task each
//   for each square and output channel:                        one task each, within the L2 cache
//     for each term:                                           an input channel, or a filter's part
//       transform the square
//       product += its spectrum * the filter's
//     transform the product back, into the output
#include "halconv/transform_task.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class FftFused : public CpuFftSchedule {
    const Types types = type_parameter();
    const FilterRange filter = filter_parameters({2, 16});
    const int square_size = parameter("square_size", 32, {32, 64, 128, 256});
    const int radix = parameter("radix", 8, {8, 16});

    const int lanes = vector_lanes();
    const TransformTask tasks{lanes};

    void describe(Traits& traits) const override {
        require(square_size / 2 >= lanes, "half a square's side must fill a vector");
        traits.accepts.types = types;
        traits.factoring = {square_size, square_size / 2 + 1, radix};
        traits.fuses_transforms = true;
        filter.describe(traits);
    }

    void schedule(Conv2dFft& conv) const override {
        const Var task("task");
        tabulate_twiddles(conv, /*on_gpu=*/false);

        const Pass& filter_pass = conv.filter_transform.last();
        Func filters = tasks.by_vectors(filter_pass.result, filter_pass).compute_root();
        filters.fuse(o, term, task).parallel(task).parallel(g);
        tasks.start(conv.filter_square, conv.filter_transform, {filters, task});
        transform_in_registers(filter_pass, {filters, line}, lanes);

        const Pass& input_pass = conv.input_transform.last();
        Func product =
            tasks.by_vectors(conv.product, input_pass).compute_at(conv.output, tasks.output_task);
        product.bound_extent(o, 1).bound_extent(square, 1).bound_extent(g, 1);
        tasks.order_by_vectors(product.update().reorder(element, strand, line, conv.terms.x));
        tasks.start(conv.input_square, conv.input_transform, {product, conv.terms.x});
        transform_in_registers(input_pass, {product, line}, lanes);

        tasks.finish(conv);
    }
};

}  // namespace

HALCONV_SCHEDULE(FftFused)
