// Groups of up to 64 channels on tensor cores, for 16-bit channels-last tensors.
//
// A group is a small dense convolution, so this is tensor_window for several groups side by side.
// But an instruction takes 8 output channels, and a group may have only 4. So groups are put
// together in bundles, and a bundle's weights are a block-diagonal matrix. IndexSpace::bundled
// numbers the terms that way. The layer is bound by memory, so the zeros cost little.
//
//   make the block-diagonal matrices
//   for each tile of bundles and pixels:                       one block each
//     copy its input and its weights to shared memory          all threads together
//     for tap, input channel:                                  16 at a time, on tensor cores
//       for pixel, output channel: sum += input * weight       a warp's tile of one bundle
//     hand the results over through shared memory, and store them 16 bytes at a time
#include "halconv/tensor_cores.hpp"
#include "halconv/thread_layout.hpp"

namespace {

using namespace Halide;
using namespace halconv;
using enum ThreadLayout::Use;

class TensorGroups : public CudaSchedule {
    // A smaller filter is filled up with zeros.
    const int filter_width = parameter("filter_width", 3, Fit::filter_width);
    const int filter_height = parameter("filter_height", 3, Fit::filter_height);
    const int stride_x = parameter("stride_x", 1, Fit::stride_x);
    const int stride_y = parameter("stride_y", 1, Fit::stride_y);

    const int bundle = parameter("bundle", 16, {8, 16, 24, 32, 48, 64});  // Its most channels.
    const int bundles = parameter("bundles", 2, {1, 2, 4, 8});
    const int rows_per_warp = parameter("rows_per_warp", 8, {2, 4, 8, 14});
    const int warp_columns = parameter("warp_columns", 2, {1, 2, 4});
    const int warp_rows = parameter("warp_rows", 1, {1, 2, 4});
    const int blocks_per_sm = parameter("blocks_per_sm", 3, {1, 2, 3, 4});

    // The instruction gives each four lanes a pixel, and each of those lanes two of 8 channels.
    ThreadLayout in_warps(ThreadLayout::Use pair) const {
        return {{o, 2, pair},           {o, 4, thread},          {o, bundle / 8, own},
                {x, 8, thread},         {y, rows_per_warp, own}, {x, warp_columns, thread},
                {y, warp_rows, thread}, {g, bundles, thread}};
    }
    const ThreadLayout sums = in_warps(own);
    const int width = sums.extent(x), height = sums.extent(y), threads = sums.thread_count();
    const ThreadLayout stores{{o, 8, vector},
                              {o, bundle / 8, thread},
                              {g, bundles, thread},
                              {x, width, thread},
                              {y, height, own}};

    const int pitch = pitch_of_pixel(bundle);
    const SharedTile input_tile{.axes = {{c, bundle},
                                         {x, (width - 1) * stride_x + filter_width},
                                         {y, (height - 1) * stride_y + filter_height},
                                         {g, bundles}},
                                .pitch = pitch,
                                .lanes = 8,
                                .prefetch = true,
                                .element_size = 2};
    const SharedTile filter_tile{
        .axes = {{c, bundle}, {o, bundle}, {g, bundles}, {kx, filter_width}, {ky, filter_height}},
        .pitch = pitch,
        .lanes = 8,
        .prefetch = true,
        .element_size = 2};

    void describe(Traits& traits) const override {
        require(bundle % 8 == 0 && rows_per_warp % 2 == 0,
                "bundle must be a multiple of 8, and rows_per_warp even");
        require(filter_width * filter_height <= 49, "the filter may have 49 taps at most");
        Accepts& accepts = traits.accepts;
        accepts.types = {UInt(16)};
        accepts.channels_last = true;
        accepts.channel_lanes = 8;
        accepts.group_inputs.max = accepts.most_group_outputs = bundle;
        accepts.filter_width.max = filter_width, accepts.filter_height.max = filter_height;
        accepts.stride_x = Sizes::exactly(stride_x);
        accepts.stride_y = Sizes::exactly(stride_y);
        accepts.dilation_x = accepts.dilation_y = Sizes::exactly(1);
        traits.numerics = Numerics::fast;
        traits.index_space = IndexSpace::bundled;
        traits.channel_multiple = bundle;

        sums.describe(traits);
        traits.blocks_per_sm = blocks_per_sm;
        traits.shared_bytes = (input_tile.bytes() + filter_tile.bytes()) / 2;  // Each is kept once.
        traits.step = {filter_width, filter_height, bundle};
        traits.uses_tensor_cores = true;
        traits.packs_operands = 1;
        traits.loads_per_fma = 0.5F / bundle + 0.5F / (8 * rows_per_warp);
        traits.fetches_per_step = input_tile.passes(threads) + filter_tile.passes(threads);
    }

    void schedule(Conv2d& conv) const override {
        const RVar terms("terms");
        stores.launch(conv.output);
        in_warps(vector).compute(conv.result.store_in(MemoryType::GPUShared), conv.output);
        conv.result.reorder_storage(o, x, y, g).bound_storage(o, pitch);

        conv.sum.update()
            .reorder(conv.r.z, conv.r.y, conv.r.x)
            .fuse(conv.r.z, conv.r.y, terms)
            .fuse(terms, conv.r.x, terms);
        sums.accumulate(conv.sum, conv.output, {terms});
        use_tensor_cores(conv.sum.update(), terms);

        input_tile.stage(conv.padded, {conv.output, stores.block}, threads, 64);
        filter_tile.stage(pack_matrices(conv), {conv.output, stores.block}, threads, 64);
    }

    // The matrices take divisions and loads of two bytes, which every block would repeat.
    Func pack_matrices(Conv2d& conv) const {
        const Var tap("tap"), inner("inner");
        Func copy = conv.weights.in();
        conv.weights.compute_root()
            .reorder_storage(c, o, kx, ky, g)
            .bound(c, 0, bundle)
            .bound(o, 0, bundle)
            .align_extent(g, bundles)  // The last block may read matrices beyond the last bundle.
            .split(o, o, inner, 8)
            .reorder(c, inner, o, kx, ky, g)
            .fuse(kx, ky, tap)
            .gpu_threads(c, inner)
            .gpu_blocks(o, tap, g);
        return copy;
    }
};

}  // namespace

HALCONV_SCHEDULE(TensorGroups)
