// The sum itself is shared between blocks. It wins where outputs are few and sums are deep.
//
// A problem with a few thousand outputs cannot occupy a GPU, however long each sum is. rfactor cuts
// every sum into parts and makes the part a new axis, to be computed in parallel like any other. A
// second kernel adds the parts in ascending order. There are no atomics, so every run gives the
// same bits; but this is not the one chain that `ordered` promises, so its numerics are `fast`.
//
//   for each tile of pixels and output channels, and each part:          one block each
//     a matrix product over the part's terms, as in implicit_gemm
//     store the partial sums in the workspace
//   for each output:                                                     one thread each
//     add its partial sums, then the bias
#include "halconv/matrix_product.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class SplitReduction : public CudaSchedule {
    const int terms_per_part = parameter("terms_per_part", 512, {256, 512, 1024, 2048});
    const int terms_per_step = parameter("terms_per_step", 16, {16, 32, 64});
    const int pixels_per_thread = parameter("pixels_per_thread", 4, {1, 2, 4, 8});
    const int channels_per_thread = parameter("channels_per_thread", 4, {1, 4, 8});
    const int thread_pixels = parameter("thread_pixels", 8, {1, 2, 4, 8, 12, 16, 24, 32});
    const int thread_channels = parameter("thread_channels", 16, {4, 8, 16, 32, 64, 128});
    const int fetches_in_flight = parameter("fetches_in_flight", 16, {8, 16, 32});

    const MatrixProduct product{
        {{pixels_per_thread, 1, channels_per_thread}, {thread_pixels, 1, thread_channels}},
        terms_per_step,
        fetches_in_flight};

    void describe(Traits& traits) const override {
        require(terms_per_part % terms_per_step == 0, "terms_per_step must divide terms_per_part");
        traits.numerics = Numerics::fast;
        // There is a second pass anyway, so folding the batch into the pixels is free.
        traits.index_space = IndexSpace::flat_batch;
        traits.split_terms = terms_per_part;
        product.describe(traits);
    }

    void schedule(Conv2d& conv) const override {
        const RVar parts("parts"), terms("terms");
        const Var part("part");

        Func partial = conv.sum.update()
                           .split(conv.r.x, parts, terms, terms_per_part, TailStrategy::GuardWithIf)
                           .rfactor(parts, part);

        // A root Func lives in the workspace. The parts take the place of the images in the grid.
        Func stored = partial.in().compute_root().fuse(part, n, n);
        product.tiling.launch(stored);
        product.accumulate(conv, partial, terms, stored);

        launch_unfolding(conv, 1);
    }
};

}  // namespace

HALCONV_SCHEDULE(SplitReduction)
