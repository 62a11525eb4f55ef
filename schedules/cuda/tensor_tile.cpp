// The matrix product of implicit_gemm, on tensor cores. For layers with many channels and small
// filters, where the ordinary multiply-add units have no more to give.
//
// One tensor-core instruction multiplies a warp's 16 pixels by 8 channels over 8 terms, at five
// times the speed. Staging is then the limit, so a step is one tap of many input channels: a thread
// finds its pixel once, and steps through the planes. The copies should also be 16 bytes wide,
// which needs four neighbours in memory that are all wanted. Under a 1 x 1 filter, four pixels are,
// and four weights. Otherwise, packing a tensor with its input channels innermost gives that.
//
//   pack the weights, or the padded input too, or neither
//   for each tile of all images' pixels, and of output channels:    one block each
//     for each step of input channels, and tap:
//       gather the step's inputs and stage its weights              all threads together
//       for channel in the step:                                    8 at a time, on tensor cores
//         for pixel, output channel: sum += input * weight          a warp's tile, unrolled
#include "halconv/tensor_cores.hpp"
#include "halconv/warpgroups.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class TensorTile : public CudaSchedule {
    // Rounds the operands to 10 bits. Otherwise each is split in two, for float32's accuracy.
    const bool tf32 = parameter("tf32", false, {false, true});
    // Four warps multiply together, and the tensor cores fetch the weights. It needs an H100.
    const bool warpgroups = parameter("warpgroups", false, {false, true});

    const int pixels_per_warp = parameter("pixels_per_warp", 64, {16, 32, 48, 64});
    const int channels_per_warp = parameter("channels_per_warp", 32, {16, 32, 64, 128});
    const int warp_pixels = parameter("warp_pixels", 2, {1, 2, 4, 8});
    const int warp_channels = parameter("warp_channels", 2, {1, 2, 4});
    const int blocks_per_sm = parameter("blocks_per_sm", 2, {1, 2, 3, 4});
    const int channels_per_step = parameter("channels_per_step", 32, {8, 16, 32, 64});
    const int channels_per_chunk = parameter("channels_per_chunk", 32, {8, 16, 32});
    // 0 packs nothing, 1 the weights, and 2 the input too, which pays if it is small beside the
    // sum. Warpgroups always need the weights packed.
    const int packs = parameter("packs", 1, {0, 1, 2});

    // It saves instructions, and costs registers that splitting may need.
    const bool holds_offsets = parameter("holds_offsets", true, {false, true});

    const WarpTiling tiling{
        {pixels_per_warp, 1, channels_per_warp}, {warp_pixels, 1, warp_channels}, warpgroups};
    const Tile tile = tiling.block_tile();
    const int threads = tiling.thread_count();
    const Numerics numerics = tf32 ? Numerics::tf32 : Numerics::fast;

    // A warp loads 4 input channels, for 8 neighbouring pixels or output channels. These
    // pitches put them in different banks.
    SharedTile channels_of(const Extent& rows) const {
        return {.axes = {{c, channels_per_step}, rows},
                .pitch = channels_per_step + 4,
                .lanes = 4,
                .prefetch = true};
    }
    const SharedTile filter_tile = channels_of({o, tile.channels});
    const WarpgroupWeights ready_weights{numerics, tile.channels, channels_per_step};
    const SharedTile input_tile =
        packs == 2 ? channels_of({x, tile.width})
                   : SharedTile{.axes = {{x, tile.width}, {c, channels_per_step}},
                                .pitch = tile.width + 8,
                                .lanes = packs == 0 ? 4 : 1,
                                .prefetch = true};

    void describe(Traits& traits) const override {
        require(pixels_per_warp % 16 == 0 && channels_per_warp % 8 == 0,
                "a warp's pixels must be a multiple of 16, and its channels of 8");
        require(channels_per_warp <= 256, "channels_per_warp must be 256 or less");
        require(!warpgroups || warp_pixels % 4 == 0, "warpgroups need warp_pixels in fours");
        require(packs <= 2, "packs must be 0, 1 or 2");
        require(channels_per_chunk % 8 == 0 && channels_per_step % channels_per_chunk == 0,
                "channels_per_chunk must be a multiple of 8, and divide channels_per_step");
        traits.numerics = numerics;
        traits.index_space = IndexSpace::folded;
        Accepts& accepts = traits.accepts;
        if (packs == 2) {  // The copy has every pixel, even those that a stride steps over.
            accepts.stride_x = accepts.stride_y = Sizes::up_to(4);
            accepts.dilation_x = accepts.dilation_y = Sizes::up_to(64);
        } else if (packs == 0) {
            accepts.filter_width = accepts.filter_height = Sizes::exactly(1);
        }
        traits.packs_operands = warpgroups ? std::max(packs, 1) : packs;
        traits.channel_multiple = channels_per_step;
        traits.blocks_per_sm = blocks_per_sm;
        traits.step = {1, 1, channels_per_step};
        tiling.describe(traits, input_tile, warpgroups ? ready_weights.tile() : filter_tile);
        traits.holds_offsets = holds_offsets;
        if (!holds_offsets) traits.indexed_fetches = input_tile.passes(traits.threads);
    }

    void schedule(Conv2d& conv) const override {
        const RVar block("block"), channels("channels"), chunk("chunk"), channel("channel");
        const RVar step("step");

        // Neighbouring blocks take the same pixels, which are then still in the L2 cache.
        tiling.tile(conv.output.update(), conv.places.x, conv.places.y)
            .reorder(conv.places.y, conv.places.x)
            .fuse(conv.places.y, conv.places.x, block)
            .gpu_blocks(block, conv.places.z);

        tiling.accumulate(conv.sum, {conv.output, block});
        conv.sum.update()
            .split(conv.r.y, channels, channel, channels_per_step, TailStrategy::GuardWithIf)
            .split(channel, chunk, channel, channels_per_chunk, TailStrategy::GuardWithIf)
            .reorder(tiling.own_x, tiling.own_o, channel, chunk, tiling.thread, conv.r.x, channels)
            .fuse(conv.r.x, channels, step)
            .unroll(chunk);
        use_tensor_cores(conv.sum.update(), channel);

        const LoopLevel level(conv.sum, step);
        if (packs == 2) pack_input(conv);
        if (packs == 0) {
            stage_input_in_place(conv, level);
        } else {
            input_tile.stage(conv.patch, level, threads, 64);
        }
        if (warpgroups) return ready_weights.stage(conv, level, threads);
        if (packs == 0) return stage_filter_in_place(conv, level);
        filter_tile.stage(pack_weights(conv, channels_per_step), level, threads, 64);
    }

    // Two threads write a pixel's 32 bytes, and 16 such pairs read 64 bytes of each plane.
    void pack_input(Conv2d& conv) const {
        const Var lane("lane"), pair("pair"), own("own"), pixel("pixel"), inner("inner"),
            plane("plane");
        conv.padded.compute_root()
            .reorder_storage(c, x, y, g, n)
            .bound(c, 0, round_up(conv.group_inputs, channels_per_step))
            .split(c, c, own, channels_per_step)
            .split(own, own, lane, 4)
            .split(own, own, pair, 2)
            .fuse(x, y, pixel)
            .split(pixel, pixel, inner, 64, TailStrategy::GuardWithIf)
            .reorder(lane, own, pair, inner, c, pixel)
            .fuse(g, n, plane)
            .vectorize(lane)
            .unroll(own)
            .gpu_threads(pair, inner)
            .gpu_blocks(c, pixel, plane);
    }

    /// Copies four floats at once where that `fits` the sizes, and else one.
    void stage_either(Conv2d& conv, const LoopLevel& level, SharedTile shared, const Func& plain,
                      const Expr& fits, const Expr& by_fours) const {
        Func either(plain.name() + "_either");
        either(plain.args()) = select(fits, by_fours, plain(plain.args()));
        read_through(conv.sum, plain, either);
        shared.fetch(either.specialize(fits), threads, 64);
        shared.lanes = 1;
        shared.stage(either, level, threads, 64);
    }

    // The tensors are dense, so their first axis reaches every element.
    static Expr element(const ImageParam& tensor, const Expr& four, const Expr& lane) {
        std::vector<Expr> place(tensor.dimensions(), 0);
        place[0] = unsafe_promise_clamped(four * 4 + lane % 4, 0, tensor.width() - 1);
        return tensor(place);
    }

    void stage_input_in_place(Conv2d& conv, const LoopLevel& level) const {
        const Expr pixels = conv.output_width * conv.output_height, inputs = conv.group_inputs;
        const auto [image, four] = divide(x / 4, pixels / 4);
        const Expr plane = (min(image, conv.batch - 1) * conv.groups + g) * inputs + c;
        stage_either(conv, level, input_tile, conv.patch,
                     conv.input.width() * conv.input.height() % 4 == 0 &&
                         max(conv.stride_x, conv.stride_y) == 1 && conv.pad_top == 0 &&
                         conv.pad_left == 0 && conv.output_width == conv.input.width() &&
                         conv.output_height == conv.input.height(),
                     conv.or_zero(c < inputs, element(conv.input, plane * (pixels / 4) + four, x)));
    }

    void stage_filter_in_place(Conv2d& conv, const LoopLevel& level) const {
        const Expr inputs = conv.group_inputs;
        const Expr row = g * conv.group_outputs + min(o, conv.group_outputs - 1);
        stage_either(
            conv, level, filter_tile, conv.filter, inputs % 4 == 0,
            conv.or_zero(c / 4 < inputs / 4, element(conv.weight, row * (inputs / 4) + c / 4, c)));
    }
};

}  // namespace

HALCONV_SCHEDULE(TensorTile)
