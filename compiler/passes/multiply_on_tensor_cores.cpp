//     for term in [0, 8): for each of a thread's rows i and columns j:   (unrolled)
//         sum[i][j] = fma(a[i][term], b[j][term], sum[i][j])
//
// becomes, for each two rows and two columns,
//
//     load the four a and two b that mma.sync wants from this lane; multiply; add to the four sums
//
// A tensor core reads 10 bits of each operand's mantissa. For `tf32` numerics, that is all.
//
// For `fast`, each x is split into high = x rounded to 10 bits, and low = x - high. Then
//
//     a * b = high(a) * high(b) + (a * low(b) + low(a) * high(b)).
//
// The bracket is a thousandth of the whole, so bfloat16 is precise enough for it, and one
// instruction of 16 terms takes both its products. A tensor core rounds toward zero, which would
// bias a long sum. So each loop starts from zero, and an ordinary addition takes its total.
//
// Splitting fails at the ends of float32's range: an Inf has a low part of NaN, and a tiny value's
// is lost. A block that has met such values computes its sums again, with the loop as it was.
#include <stdexcept>

#include "accesses.hpp"
#include "halconv_kernel.h"
#include "warp_tile.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

/// Three words in registers: the OR of the bits of a thread's row operands, that of its column
/// operands, and whether a sum is out of range.
constexpr const char* seen = "operands_seen";

Expr word(int i) { return Load::make(UInt(32), seen, i, {}, {}, const_true(), {}); }
Stmt set_word(int i, const Expr& value) {
    return Store::make(seen, value, i, {}, const_true(), {});
}
Expr bits_of(const Expr& value) { return reinterpret<uint32_t>(value); }

Stmt call(const char* name, const std::vector<Expr>& arguments) {
    return Evaluate::make(Call::make(Int(32), name, arguments, Call::Extern));
}

/// Writes the statements that replace one loop, from the first to the last.
class Writer {
public:
    Writer(const WarpTile& tile, bool splits) : tile_(tile), splits_(splits) {}

    Stmt write() {
        // Splitting takes all terms of a pair of rows at once, so that four totals are live.
        const int span = splits_ ? tile_.terms : 8;
        for (int first = 0; first < tile_.terms; first += span) {
            std::vector<Fragments> columns(tile_.columns.size() / 2);
            for (size_t pair = 0; pair < columns.size(); ++pair) {
                for (int term = first; term < first + span; term += 4)
                    add(columns[pair], tile_.column_operand(pair, term), /*is_row=*/false);
            }
            for (size_t row = 0; row < tile_.rows.size(); row += 2) {
                Fragments rows;
                for (int term = first; term < first + span; term += 4) {
                    for (const size_t each : {row, row + 1})
                        add(rows, tile_.row_operand(each, term), /*is_row=*/true);
                }
                for (size_t pair = 0; pair < columns.size(); ++pair)
                    multiply(rows, columns[pair], row, 2 * pair);
            }
        }
        Stmt result = Evaluate::make(0);
        for (auto line = lines_.rbegin(); line != lines_.rend(); ++line) {
            result = line->statement.defined() ? Block::make(line->statement, result)
                                               : LetStmt::make(line->name, line->value, result);
        }
        return result;
    }

private:
    /// A thread's words of one operand, in the order that the instruction lists them.
    struct Fragments {
        std::vector<Expr> high, corrections;
    };
    struct Line {
        Stmt statement;  ///< Or else a let.
        std::string name;
        Expr value;
    };

    Expr let(const Expr& value) {
        lines_.push_back({{}, unique_name("fragment"), value});
        return Variable::make(value.type(), lines_.back().name);
    }

    void add(Fragments& fragments, const Expr& load, bool is_row) {
        const Expr x = let(load);
        const Expr high = let(Call::make(UInt(32), names::to_tf32, {x}, Call::PureExtern));
        fragments.high.push_back(high);
        if (!splits_) return;
        const Expr rounded = reinterpret<float>(high), low = x - rounded;
        const std::vector<Expr> pair = is_row ? std::vector{x, low} : std::vector{low, rounded};
        fragments.corrections.push_back(
            let(Call::make(UInt(32), names::to_bfloat_pair, pair, Call::PureExtern)));
        lines_.push_back({set_word(is_row ? 0 : 1, word(is_row ? 0 : 1) | bits_of(x))});
    }

    void multiply(const Fragments& rows, const Fragments& columns, size_t row, size_t column) {
        const std::vector<Expr> sums{tile_.sums[row][column], tile_.sums[row][column + 1],
                                     tile_.sums[row + 1][column], tile_.sums[row + 1][column + 1]};
        lines_.push_back({call(names::set_tile, splits_ ? std::vector<Expr>(4, 0.0F) : sums)});
        const auto products = [&](const char* name, const std::vector<Expr>& a,
                                  const std::vector<Expr>& b) {
            for (size_t i = 0; i < b.size(); i += 2) {
                lines_.push_back({call(
                    name, {a[2 * i], a[2 * i + 1], a[2 * i + 2], a[2 * i + 3], b[i], b[i + 1]})});
            }
        };
        products(names::multiply_bfloat, rows.corrections,
                 columns.corrections);  // The small first.
        products(names::multiply_tf32, rows.high, columns.high);
        for (int i = 0; i < 4; ++i) {
            const Expr total = Call::make(Float(32), names::get_tile, {i}, Call::Extern);
            const auto* sum = sums[i].as<Load>();
            lines_.push_back({Store::make(sum->name, splits_ ? sums[i] + total : total, sum->index,
                                          {}, const_true(), {})});
        }
    }

    const WarpTile& tile_;
    bool splits_;
    std::vector<Line> lines_;
};

/// `sum` by tensor cores, and `again` if splitting cannot be trusted with what the block has met.
Stmt with_fallback(const Stmt& sum, const Stmt& again, const std::vector<Expr>& sums) {
    // From 2^-95 up, a low part is a normal number. Smaller values do not count beside larger ones.
    const auto is_tiny = [](const Expr& bits) {
        return (bits << 1) != 0 && (bits & 0x70000000) == 0;
    };
    std::vector<Stmt> steps{set_word(0, make_zero(UInt(32))), set_word(1, make_zero(UInt(32))), sum,
                            set_word(2, cast<uint32_t>(is_tiny(word(0)) || is_tiny(word(1))))};
    for (const Expr& each : sums) {
        const Expr is_huge = (bits_of(each) << 1) >= make_const(UInt(32), 0xfe000000);  // Or NaN.
        steps.push_back(set_word(2, word(2) | cast<uint32_t>(is_huge || is_tiny(bits_of(each)))));
    }
    const Expr any = Call::make(Int(32), names::any_thread, {cast<int>(word(2))}, Call::Extern);
    steps.push_back(IfThenElse::make(any != 0, again));
    return Allocate::make(seen, UInt(32), MemoryType::Register, {3}, const_true(),
                          Block::make(steps));
}

class MultiplyOnTensorCores : public IRMutator {
public:
    MultiplyOnTensorCores(bool rewrites, int numerics) : rewrites_(rewrites), numerics_(numerics) {}

protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override {
        if (loop->for_type == ForType::GPUThread) {
            // Threads along a second axis are refused, as none.
            const auto count = static_cast<int>(as_const_int(loop->extent).value_or(0));
            const ScopedValue<int> threads(scope_.threads, scope_.thread.empty() ? count : 0);
            const ScopedValue<std::string> thread(scope_.thread, loop->name);
            return IRMutator::visit(loop);
        }
        // prefetch_tiles leaves an empty copy of the loop beside the staging.
        if (!ends_with(loop->name, marker::tensor_terms) || Accesses(loop->body).stored.empty())
            return IRMutator::visit(loop);
        if (numerics_ == HALCONV_ORDERED) {
            throw std::runtime_error("use_tensor_cores expects traits.numerics to be fast or tf32");
        }
        const WarpTile tile(*loop, scope_);
        if (!rewrites_) return loop;
        sums_.clear();
        for (const std::vector<Expr>& row : tile.sums)
            sums_.insert(sums_.end(), row.begin(), row.end());
        return Writer(tile, numerics_ == HALCONV_FAST).write();
    }

    Stmt visit(const LetStmt* let) override {
        if (let->value.type() != Int(32)) return IRMutator::visit(let);
        const Expr value = substitute(scope_.lets, let->value);
        if (!expr_uses_var(value, scope_.thread)) return IRMutator::visit(let);
        scope_.lets[let->name] = value;
        Stmt result = IRMutator::visit(let);
        scope_.lets.erase(let->name);
        return result;
    }

    Stmt visit(const ProducerConsumer* stage) override {
        Stmt result = IRMutator::visit(stage);
        if (!stage->is_producer || sums_.empty() || numerics_ != HALCONV_FAST ||
            !starts_with(sums_.front().as<Load>()->name, stage->name)) {
            return result;
        }
        return with_fallback(result, stage, std::exchange(sums_, {}));
    }

private:
    bool rewrites_;
    int numerics_;
    ThreadScope scope_;
    std::vector<Expr> sums_;  ///< Of the last loop, until their stage has been found.
};

}  // namespace

Stmt multiply_on_tensor_cores(const Stmt& body, const Target& target, int numerics) {
    return MultiplyOnTensorCores(target.has_feature(Target::CUDA), numerics).mutate(body);
}

}  // namespace halconv::compiler
