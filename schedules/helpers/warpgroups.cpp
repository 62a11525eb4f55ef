#include "halconv/warpgroups.hpp"

namespace halconv {

using namespace Halide;

namespace {

Expr word_of(const Expr& value) { return reinterpret<uint32_t>(value); }

/// What a tensor core sees of a float: it ignores the last 13 bits.
Expr truncated(const Expr& bits) { return reinterpret<float>(bits >> 13 << 13); }

Expr rounded_to_tf32(const Expr& weight) {
    const Expr bits = word_of(weight), is_nan = bits << 1 > Expr(0xff000000U);
    return truncated(select(is_nan, Expr(0x7fc00000U), bits + 0x1000));
}

/// The low part and the high part, as two bfloat16 values in one word. The compiler's
/// passes/tensor_products.hpp explains their use.
Expr correction(const Expr& weight) {
    const auto bfloat = [](const Expr& value) { return (word_of(value) + 0x8000) >> 16; };
    const Expr high = truncated(word_of(weight));
    return reinterpret<float>(bfloat(weight - high) | bfloat(high) << 16);
}

template <typename Element>
std::vector<Element> around(std::vector<Element> before, const std::vector<Var>& taps,
                            const std::vector<Element>& after) {
    before.insert(before.end(), taps.begin(), taps.end());
    before.insert(before.end(), after.begin(), after.end());
    return before;
}

}  // namespace

WarpgroupWeights::WarpgroupWeights(Numerics numerics, int channels, int step,
                                   std::vector<Extent> taps, int depth, bool in_bulk)
    : splits_(numerics == Numerics::fast),
      tile_{.axes = {{c, 4}, {o, channels}, {part_, splits_ ? 2 : 1}},
            .lanes = 4,
            .prefetch = true,
            .depth = depth,
            .in_bulk = in_bulk} {
    taps.push_back({quad_, step / 4});
    for (const Extent& extent : taps) tile_.axes.push_back(extent);
}

Func WarpgroupWeights::pack(const Conv2d& conv, const std::vector<Var>& taps) const {
    const Var inner("inner"), block("block");
    const int channels = tile_.axes[1].size;
    const Expr weight =
        conv.filter(around<Expr>({}, taps, {quad_ * 4 + c, block_ * channels + o, g}));
    Func packed("packed");
    packed(around<Var>({c, o, part_}, taps, {quad_, block_, g})) =
        splits_ ? select(part_ == 0, weight, correction(weight)) : rounded_to_tf32(weight);

    // A bulk copy takes one run of memory, so for that the tile's axes are stored innermost.
    // Where the threads copy, the blocks' output channels lie side by side instead.
    std::vector<Var> storage;
    for (const auto& [axis, size] : tile_.axes) {
        if (!axis.same_as(quad_)) packed.bound(axis, 0, size);
        storage.push_back(axis);
    }
    if (taps.size() == 1) storage.push_back(taps.front());
    storage.insert(tile_.in_bulk ? storage.end() : storage.begin() + 2, block_);
    storage.push_back(g);
    // A thread takes all of its taps, which are neighbours in the caller's tensor.
    packed.compute_root()
        .reorder_storage(storage)
        .split(o, o, inner, 32, TailStrategy::GuardWithIf)
        .reorder(around<VarOrRVar>({part_}, taps, {c, inner, quad_, o, block_, g}))
        .unroll(part_)
        .fuse(o, block_, block)
        .gpu_threads(c, inner)
        .gpu_blocks(quad_, block, g);
    if (taps.size() > 1) packed.unroll(taps[0]).unroll(taps[1]);
    return packed;
}

void WarpgroupWeights::stage(Conv2d& conv, const LoopLevel& level, int threads) const {
    const std::vector<Var> all = conv.filter.args(), taps(all.begin(), all.end() - 3);
    const Var& channel = all.at(taps.size());  // In the im2col space, that is all of a term.
    const int channels = tile_.axes[1].size;
    const Func packed = pack(conv, taps);
    Func staged("staged_weights"), unpacked("unpacked");
    staged(packed.args()) = packed(packed.args());
    unpacked(all) =
        staged(around<Expr>({channel % 4, o % channels, 0}, taps, {channel / 4, o / channels, g}));
    read_through(conv.sum, conv.filter, unpacked);
    tile_.stage(staged, level, threads, 64);
}

}  // namespace halconv
