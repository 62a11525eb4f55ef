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
                                   std::vector<Extent> taps, int depth)
    : splits_(numerics == Numerics::fast),
      tile_{.axes = {{c, 4}, {o, channels}, {part_, splits_ ? 2 : 1}},
            .lanes = 4,
            .prefetch = true,
            .depth = depth} {
    taps.push_back({quad_, step / 4});
    for (const Extent& extent : taps) tile_.axes.push_back(extent);
}

Func WarpgroupWeights::pack(const Conv2d& conv, const std::vector<Var>& taps) const {
    const Var inner("inner");
    const Expr weight = conv.filter(around<Expr>({}, taps, {quad_ * 4 + c, o, g}));
    Func packed("packed");
    packed(around<Var>({c, o, part_}, taps, {quad_, g})) =
        splits_ ? select(part_ == 0, weight, correction(weight)) : rounded_to_tf32(weight);

    // A thread takes all of its taps, which are neighbours in the caller's tensor.
    packed.compute_root()
        .bound(c, 0, 4)
        .bound(part_, 0, splits_ ? 2 : 1)
        .split(o, o, inner, 32, TailStrategy::GuardWithIf)
        .reorder(around<VarOrRVar>({part_}, taps, {c, inner, quad_, o, g}))
        .unroll(part_)
        .gpu_threads(c, inner)
        .gpu_blocks(quad_, o, g);
    if (taps.size() > 1) packed.unroll(taps[0]).unroll(taps[1]);
    return packed;
}

void WarpgroupWeights::stage(Conv2d& conv, const LoopLevel& level, int threads) const {
    const std::vector<Var> all = conv.filter.args(), taps(all.begin(), all.end() - 3);
    Func staged("staged_weights"), unpacked("unpacked");
    // A block may overhang the last output channel.
    staged(around<Var>({c, o, part_}, taps, {quad_, g})) = pack(
        conv, taps)(around<Expr>({c, min(o, conv.group_outputs - 1), part_}, taps, {quad_, g}));
    const Var& channel = all.at(taps.size());  // In the im2col space, that is all of a term.
    unpacked(all) = staged(around<Expr>({channel % 4, o, 0}, taps, {channel / 4, g}));
    read_through(conv.sum, conv.filter, unpacked);
    tile_.stage(staged, level, threads, 64);
}

}  // namespace halconv
