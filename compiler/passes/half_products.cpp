#include "half_products.hpp"

#include <stdexcept>

#include "halconv/elements.hpp"
#include "lines.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

constexpr int terms_per_word = 8;  // Of a warp: four lanes have two each.

/// One of the two operands. All of its words lie at constant distances from the first. So they
/// share an address register, and a word that two instructions want is loaded once.
class Operand {
public:
    using Index = Expr (WarpTile::*)(size_t, int) const;

    Operand(const WarpTile& tile, const Expr& load, Index index, Lines& lines)
        : tile_(tile), load_(load), index_(index), lines_(lines), first_((tile.*index)(0, 0)) {
        const bool is_even = tile.same_in_all_threads(first_ % 2) == 0;
        next_term_ = distance(0, 1);
        in_words_ = is_even && next_term_ == 1;
        start_ = lines.let(first_);
        if (in_words_) start_word_ = lines.let(simplify(first_ / 2));
    }

    /// For a row or a pair of columns. The last instruction may have eight terms of zero.
    Expr word(size_t which, int first_term) {
        if (first_term >= tile_.terms) return make_zero(UInt(32));
        const int offset = distance(which, first_term);
        Expr& known = words_[offset];
        if (known.defined()) return known;
        const auto half = [&](int at) {
            return cast<uint32_t>(load_like(load_, UInt(16), start_ + at));
        };
        const Expr loaded = in_words_ && offset % 2 == 0
                                ? load_like(load_, UInt(32), start_word_ + offset / 2)
                                : half(offset) | half(offset + next_term_) << 16;
        return known = lines_.let(loaded);
    }

private:
    int distance(size_t which, int term) const {
        const auto known = tile_.same_in_all_threads((tile_.*index_)(which, term) - first_);
        if (!known) {
            throw std::runtime_error(
                "use_tensor_cores expects 16-bit operands at constant distances from each other. "
                "Stage both in shared memory, with each eight terms evenly spaced");
        }
        return static_cast<int>(*known);
    }

    const WarpTile& tile_;
    Expr load_;
    Index index_;
    Lines& lines_;
    Expr first_, start_, start_word_;
    int next_term_ = 0;
    bool in_words_ = false;
    std::map<int, Expr> words_;  ///< By distance.
};

}  // namespace

Stmt half_products(const WarpTile& tile) {
    Lines lines;
    Operand rows(tile, tile.rows.front(), &WarpTile::row_index, lines);
    Operand columns(tile, tile.columns.front(), &WarpTile::column_index, lines);
    for (int first = 0; first < tile.terms; first += 2 * terms_per_word) {
        const int second = first + terms_per_word;
        for (size_t row = 0; row < tile.rows.size(); row += 2) {
            const std::vector<Expr> of_rows{rows.word(row, first), rows.word(row + 1, first),
                                            rows.word(row, second), rows.word(row + 1, second)};
            for (size_t pair = 0; pair < tile.columns.size() / 2; ++pair) {
                std::vector<Expr> words = of_rows;
                words.insert(words.end(), {columns.word(pair, first), columns.word(pair, second)});
                const std::vector<Expr> sums = tile.sums_at(row, 2 * pair);
                lines.add(call_statement(names::set_tile, sums));
                lines.add(call_statement(names::multiply_halves, words));
                for (int i = 0; i < 4; ++i) {
                    const auto* sum = sums[i].as<Load>();
                    lines.add(Store::make(sum->name,
                                          Call::make(Float(32), names::get_tile, {i}, Call::Extern),
                                          sum->index, {}, const_true(), {}));
                }
            }
        }
    }
    return lines.statement();
}

// Zero times a sum is a NaN if that sum is not finite, and the NaN stays in the total.
Stmt again_if_not_finite(const Stmt& sum, const Stmt& again, const std::vector<Expr>& sums) {
    const Expr zero = Variable::make(Float(32), names::zero);
    Expr total = zero;
    for (const Expr& each : sums)
        total = Call::make(Float(32), "llvm.fma.f32", {each, zero, total}, Call::PureExtern);
    const Expr any = Call::make(Int(32), names::any_thread,
                                {cast<int>(exponent_of(total) == exponent_bits)}, Call::Extern);
    return Block::make(sum, IfThenElse::make(any != 0, again));
}

}  // namespace halconv::compiler
