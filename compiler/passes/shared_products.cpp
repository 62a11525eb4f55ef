#include "shared_products.hpp"

#include <functional>
#include <stdexcept>

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

constexpr int group_threads = 128, group_rows = 64;

int operand_bytes(const WarpTile& tile) { return tile.rows.front().type().bytes(); }

/// Those of one instruction.
int group_terms(const WarpTile& tile) { return 32 / operand_bytes(tile); }

[[noreturn]] void refuse_layout() {
    throw std::runtime_error(
        "use_tensor_cores expects a warpgroup's operands in swizzled tiles, and its sums "
        "dealt out by in_fragments: see halconv/pipelined_product.hpp");
}

/// Where one operand lies in shared memory, as an instruction's descriptor has to say it. Shared
/// memory is a series of lines of 128 bytes, and each eight lines belong together. The operand has
/// `count` members, which are its rows or its columns. With 16 bits, it lies in one of two ways:
///
///     a line has 64 terms of one member        the next eight members are `stride` further on
///     a line has 64 members at one term        the next eight terms are `stride` further on,
///     ("transposed")                           and the next 64 members `leading`
///
/// A float32 operand must lie in the first way, with 32 terms in a line.
class SharedOperand {
public:
    /// Gives the index of a member at a term, in the warpgroup that starts with `first_thread`.
    using Place = std::function<Expr(const Expr& first_thread, int member, int term)>;

    /// An instruction takes `span` members.
    SharedOperand(const WarpTile& tile, Place place, int count, int span)
        : tile_(tile),
          line_(marker::swizzled_row_bytes / operand_bytes(tile)),
          place_(std::move(place)),
          start_(place_(tile.thread() / group_threads * group_threads, 0, 0)),
          transposed_(offset(0, 1) != 1) {
        if (transposed_ || count > 8) stride_ = transposed_ ? offset(0, 8) : offset(8, 0);
        if (transposed_ && span > line_) leading_ = offset(line_, 0);
        bool fits = !(transposed_ && operand_bytes(tile) > 2) && stride_ > 0 &&
                    stride_ % (8 * line_) == 0 && leading_ % (8 * line_) == 0;
        for (int first = 0; first < tile.threads(); first += group_threads) {
            fits = fits && tile.as_constant(place_(first, 0, 0) % (8 * line_)) == 0;
            for (int member = 0; member < count; ++member) {
                const int own = member % span;
                fits =
                    fits && offset(member, 0, first) == offset(member - own, 0) + expected(own, 0);
            }
        }
        for (int term = 0; term < tile.terms; ++term) {
            const int own = term % group_terms(tile), start = offset(0, term - own);
            fits = fits && offset(0, term) == start + expected(0, own) &&
                   start % (8 * line_) + (transposed_ ? line_ : group_terms(tile)) <= line_;
        }
        if (!fits) refuse_layout();
    }

    /// In the order of names::SharedOperandField.
    std::vector<Expr> fields() const {
        const int bytes = operand_bytes(tile_);
        return {start_ * bytes, transposed_ ? 1 : 0, leading_ * bytes, stride_ * bytes};
    }

    int offset(int member, int term, int first_thread = 0) const {
        const auto known =
            tile_.as_constant(place_(first_thread, member, term) - place_(first_thread, 0, 0));
        if (!known) refuse_layout();
        return static_cast<int>(*known);
    }

private:
    int expected(int member, int term) const {
        if (!transposed_) return member / 8 * stride_ + member % 8 * line_ + term;
        return member / line_ * leading_ + member % line_ + term / 8 * stride_ + term % 8 * line_;
    }

    const WarpTile& tile_;
    int line_;  ///< Its elements.
    Place place_;
    Expr start_;
    bool transposed_;
    int stride_ = 8 * line_, leading_ = 0;
};

}  // namespace

// Each warp has 16 of an instruction's rows. Four lanes share the row of their number and the one
// eight further on, and each lane of the four has two neighbouring columns in every eight.
Stmt start_shared_products(const WarpTile& tile) {
    const int instructions = static_cast<int>(tile.rows.size()) / 2;
    const int width = 4 * static_cast<int>(tile.columns.size());
    tile.check_warpgroups();
    if (tile.terms % group_terms(tile) != 0 || tile.has_mask) refuse_layout();
    const SharedOperand rows(
        tile,
        [&](const Expr& first_thread, int row, int term) {
            return tile.place(tile.rows[row / group_rows * 2 + row / 8 % 2],
                              first_thread + (row % group_rows / 16 * 32 + row % 8 * 4), term);
        },
        instructions * group_rows, group_rows);
    const SharedOperand columns(
        tile,
        [&](const Expr& first_thread, int column, int term) {
            return tile.place(tile.columns[column / 8 * 2 + column % 2],
                              first_thread + column % 8 / 2, term);
        },
        width, width);

    const int bytes = operand_bytes(tile);
    const Expr factors =
        bytes == 2 ? Variable::make(Int(32), names::is_bfloat_flag) : int{names::of_tf32};
    std::vector<Expr> arguments{factors, width};
    for (const SharedOperand* operand : {&rows, &columns})
        std::ranges::copy(operand->fields(), std::back_inserter(arguments));
    for (int term = 0; term < tile.terms; term += group_terms(tile)) {
        for (int i = 0; i < instructions; ++i) {
            arguments.insert(arguments.end(),
                             {i * width / 2, rows.offset(i * group_rows, term) * bytes,
                              columns.offset(0, term) * bytes});
        }
    }
    return call_statement(names::start_products, arguments);
}

}  // namespace halconv::compiler
