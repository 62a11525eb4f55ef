#include "halconv/transpose.hpp"

namespace halconv {

using namespace Halide;

namespace {

Tuple values_of(const FuncRef& call) { return call.size() > 1 ? Tuple(call) : Tuple(Expr(call)); }

}  // namespace

// Each round interleaves the two halves of a block, like a perfect shuffle of cards, for one
// instruction a vector. After log2(lanes) rounds, its rows and columns have changed places. Left
// to itself, Halide takes over twice as many shuffles, or loads one float at a time.
Func Transpose::copy_of(const Func& source) const {
    Func copy(source.name() + "_transposed");
    // In the rounds, `from` and `to` number the blocks, and `place` runs through one.
    const Var place("place"), parity("parity"), lane("lane"), row("row");
    const int size = lanes * lanes;
    std::vector<Var> axes = source.args();
    std::vector<VarOrRVar> loops{lane, row, to, from};
    std::vector<Expr> in_source, in_block{to % lanes + from % lanes * lanes};
    for (const Var& axis : axes) {
        const bool is_from = axis.same_as(from), is_tiled = is_from || axis.same_as(to);
        in_source.push_back(is_tiled ? axis * lanes + (is_from ? place % lanes : place / lanes)
                                     : axis);
        in_block.push_back(is_tiled ? axis / lanes : axis);
        if (!is_tiled) loops.emplace_back(axis);
    }
    axes.insert(axes.begin(), place);

    const auto keep = [&](Func round) {
        bound_to(round.compute_at(copy, to).store_in(MemoryType::Register), {{place, size}});
        round.bound(place, 0, size).split(place, place, lane, lanes).vectorize(lane).unroll(place);
        return round;
    };
    Func block("block");
    block(axes) = values_of(source(in_source));
    keep(block);
    for (int span = 1; span < lanes; span *= 2) {
        std::vector<Expr> top(axes.begin(), axes.end()), bottom = top;
        top[0] = place / 2;
        bottom[0] = place / 2 + size / 2;
        Func shuffled("shuffled");
        shuffled(axes) = select(place % 2 == 0, values_of(block(top)), values_of(block(bottom)));
        block = keep(shuffled.split(place, place, parity, 2).unroll(parity));
    }
    copy(source.args()) = values_of(block(in_block));
    return copy.reorder_storage(to, from)
        .split(to, to, lane, lanes, TailStrategy::RoundUp)
        .split(from, from, row, lanes, TailStrategy::RoundUp)
        .reorder(loops)
        .vectorize(lane)
        .unroll(row);
}

}  // namespace halconv
