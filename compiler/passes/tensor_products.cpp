#include "tensor_products.hpp"

#include <algorithm>

#include "lines.hpp"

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
                const Fragments rows = load_rows(row, first, span);
                for (size_t pair = 0; pair < columns.size(); ++pair)
                    multiply(rows, columns[pair], row, 2 * pair);
            }
        }
        return lines_.statement();
    }

    /// For wgmma. Splitting waits for each pair of rows, so that only their totals are live.
    Stmt write_for_warpgroup(const WarpTile::ColumnLayout& layout) {
        for (const Expr& load : splits_ ? tile_.share_of_columns(layout) : std::vector<Expr>()) {
            const Expr four = lines_.let(load);
            for (int i = 0; i < 4; ++i)
                note(Shuffle::make_extract_element(four, i), /*is_row=*/false);
        }
        const size_t span = splits_ ? 2 : tile_.rows.size();
        for (size_t row = 0; row < tile_.rows.size(); row += span)
            multiply_and_wait(layout, row, span);
        return lines_.statement();
    }

    /// A wgmma reads its rows from registers for as long as it runs. So with two `parts`, a thread
    /// loads the rows of one while the tensor cores work on the other.
    Stmt start_for_warpgroup(const WarpTile::ColumnLayout& layout, int parts) {
        const int terms = tile_.terms / parts;
        for (int first = 0; first < tile_.terms; first += terms) {
            if (first > 0) lines_.add(call_statement(names::wait_for_products, {1}));
            lines_.add(products_in_group(layout, 0, tile_.rows.size(), first, terms));
        }
        return lines_.statement();
    }

private:
    /// A thread's words of one operand, in the order that the instruction lists them.
    struct Fragments {
        std::vector<Expr> high, corrections;
    };

    void add(Fragments& fragments, const Expr& load, bool is_row) {
        const Expr x = lines_.let(load);
        const Expr high = lines_.let(Call::make(UInt(32), names::to_tf32, {x}, Call::PureExtern));
        fragments.high.push_back(high);
        if (!splits_) return;
        const Expr rounded = reinterpret<float>(high), low = x - rounded;
        const std::vector<Expr> pair = is_row ? std::vector{x, low} : std::vector{low, rounded};
        fragments.corrections.push_back(
            lines_.let(Call::make(UInt(32), names::to_bfloat_pair, pair, Call::PureExtern)));
        note(x, is_row);
    }

    void note(const Expr& operand, bool is_row) {
        lines_.add(set_word(is_row ? 0 : 1, word(is_row ? 0 : 1) | bits_of(operand)));
    }

    /// Of a pair of rows. In a sliding window, other rows may have loaded the same at other terms.
    Fragments load_rows(size_t row, int first, int count) {
        Fragments rows;
        for (int term = first; term < first + count; term += 4) {
            for (const size_t each : {row, row + 1}) {
                const Expr load = tile_.row_operand(each, term);
                Fragments& one = loaded_[load];
                if (one.high.empty()) add(one, load, /*is_row=*/true);
                rows.high.push_back(one.high.front());
                if (splits_) rows.corrections.push_back(one.corrections.front());
            }
        }
        return rows;
    }

    void take_results(const std::vector<Expr>& sums) {
        for (int i = 0; i < static_cast<int>(sums.size()); ++i) {
            const Expr total = Call::make(Float(32), names::get_tile, {i}, Call::Extern);
            const auto* sum = sums[i].as<Load>();
            lines_.add(Store::make(sum->name, splits_ ? sums[i] + total : total, sum->index, {},
                                   const_true(), {}));
        }
    }

    /// Adds the loads of `count` rows, and gives the statement that starts their products.
    Stmt products_in_group(const WarpTile::ColumnLayout& layout, size_t first, size_t count,
                           int first_term, int terms) {
        const int width = 4 * static_cast<int>(tile_.columns.size());
        std::vector<Fragments> rows;
        std::vector<Expr> arguments{width, layout.start * 4};
        for (size_t row = first; row < first + count; row += 2)
            rows.push_back(load_rows(row, first_term, terms));
        for (int corrects = splits_ ? 1 : 0; corrects >= 0; --corrects) {
            for (int quad = 0; quad < terms / 4; quad += 2) {
                const int place = layout.quads[first_term / 4 + quad];
                const int next = layout.quads[first_term / 4 + quad + 1];
                for (int pair = 0; pair < static_cast<int>(rows.size()); ++pair) {
                    const auto& words = corrects != 0 ? rows[pair].corrections : rows[pair].high;
                    const int accumulates = corrects != 0 && quad == 0 ? 0 : 1;
                    arguments.insert(arguments.end(),
                                     {corrects, accumulates, pair * width / 2,
                                      4 * (place + corrects * 4 * width), 4 * (next - place)});
                    for (int i = 0; i < 4; ++i) arguments.push_back(words[2 * quad + i]);
                }
            }
        }
        return call_statement(names::multiply_in_group, arguments);
    }

    void multiply_and_wait(const WarpTile::ColumnLayout& layout, size_t first, size_t count) {
        const Stmt products = products_in_group(layout, first, count, 0, tile_.terms);
        std::vector<Expr> sums;
        for (size_t row = first; row < first + count; row += 2) {
            for (size_t column = 0; column < tile_.columns.size(); column += 2)
                std::ranges::copy(tile_.sums_at(row, column), std::back_inserter(sums));
        }
        for (int i = 0; !splits_ && i < static_cast<int>(sums.size()); ++i)
            lines_.add(call_statement(names::set_tile_word, {i, sums[i]}));
        lines_.add(products);
        lines_.add(call_statement(names::wait_for_products, {0}));
        take_results(sums);
    }

    void multiply(const Fragments& rows, const Fragments& columns, size_t row, size_t column) {
        const std::vector<Expr> sums = tile_.sums_at(row, column);
        lines_.add(call_statement(names::set_tile, splits_ ? std::vector<Expr>(4, 0.0F) : sums));
        const auto products = [&](const char* name, const std::vector<Expr>& a,
                                  const std::vector<Expr>& b) {
            for (size_t i = 0; i < b.size(); i += 2) {
                lines_.add(call_statement(
                    name, {a[2 * i], a[2 * i + 1], a[2 * i + 2], a[2 * i + 3], b[i], b[i + 1]}));
            }
        };
        products(names::multiply_bfloat, rows.corrections,
                 columns.corrections);  // The small first.
        products(names::multiply_tf32, rows.high, columns.high);
        take_results(sums);
    }

    const WarpTile& tile_;
    bool splits_;
    Lines lines_;
    std::map<Expr, Fragments, IRDeepCompare> loaded_;
};

}  // namespace

Stmt warp_products(const WarpTile& tile, bool splits) { return Writer(tile, splits).write(); }

Stmt warpgroup_products(const WarpTile& tile, const WarpTile::ColumnLayout& layout, bool splits) {
    return Writer(tile, splits).write_for_warpgroup(layout);
}

Stmt start_warpgroup_products(const WarpTile& tile, const WarpTile::ColumnLayout& layout,
                              bool waits_late) {
    return Writer(tile, /*splits=*/false).start_for_warpgroup(layout, waits_late ? 2 : 1);
}

Stmt with_fallback(const Stmt& sum, const Stmt& again, const std::vector<Expr>& sums,
                   bool is_fixed_up) {
    // From 2^-95 up, a low part is a normal number. Smaller values do not count beside larger ones.
    const auto is_tiny = [](const Expr& bits) {
        return (bits << 1) != 0 && (bits & 0x70000000) == 0;
    };
    std::vector<Stmt> steps{set_word(0, make_zero(UInt(32))), set_word(1, make_zero(UInt(32))), sum,
                            set_word(2, cast<uint32_t>(is_tiny(word(0)) || is_tiny(word(1))))};
    for (const Expr& each : sums) {
        const Expr is_huge = (bits_of(each) << 1) >= make_const(UInt(32), 0xfe000000);  // Or NaN.
        const Expr doubtful =
            is_fixed_up ? is_tiny(bits_of(each)) : is_huge || is_tiny(bits_of(each));
        steps.push_back(set_word(2, word(2) | cast<uint32_t>(doubtful)));
    }
    const Expr any = Call::make(Int(32), names::any_thread, {cast<int>(word(2))}, Call::Extern);
    steps.push_back(IfThenElse::make(any != 0, again));
    return Allocate::make(seen, UInt(32), MemoryType::Register, {3}, const_true(),
                          Block::make(steps));
}

}  // namespace halconv::compiler
