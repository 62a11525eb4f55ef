// Reads a thread's loop of multiply-adds as its share of a warp's matrix product.
#pragma once

#include <map>
#include <optional>

#include "passes.hpp"

namespace halconv::compiler {

/// Where a loop lies.
struct ThreadScope {
    std::string thread;  ///< The variable of the block's one loop over threads.
    int threads = 0;
    std::map<std::string, Halide::Expr> lets;  ///< Those that depend on it, written out in full.
    std::vector<std::pair<std::string, Halide::Expr>> other_lets;  ///< The outermost first.
};

/// sums[row][column] += rows[row] * columns[column], at each of `terms` terms.
struct WarpTile {
    /// Throws unless the loop has the shape that halconv/tensor_cores.hpp describes.
    WarpTile(const Halide::Internal::For& loop, const ThreadScope& scope);

    /// Of the four terms from `first` on, a thread holds the one that its lane modulo 4 counts.
    /// This loads it for one of the thread's own rows.
    Halide::Expr row_operand(size_t row, int first) const;
    /// Likewise, but not for its own columns. Each four lanes own a pair of columns, and lanes
    /// 4 * i to 4 * i + 3 hold the i-th of the eight that this makes.
    Halide::Expr column_operand(size_t pair, int first) const;

    /// Where those two load from. If the operands have 16 bits, a thread holds two neighbouring
    /// terms of the eight from `first` on, and these give the place of the first of them.
    Halide::Expr row_index(size_t row, int first) const;
    Halide::Expr column_index(size_t pair, int first) const;

    /// The sums of a pair of rows and a pair of columns, in the order of an instruction's results.
    std::vector<Halide::Expr> sums_at(size_t row, size_t column) const {
        return {sums[row][column], sums[row][column + 1], sums[row + 1][column],
                sums[row + 1][column + 1]};
    }

    /// All of them, in the order of a warpgroup's results.
    std::vector<Halide::Expr> all_sums() const;

    const Halide::Expr& thread() const { return thread_; }
    int threads() const { return scope_.threads; }
    /// The index from which one of `rows` or `columns` is loaded, in one thread and at one term.
    Halide::Expr place(const Halide::Expr& load, const Halide::Expr& thread, int term) const;
    /// The value, if it is a constant.
    std::optional<int64_t> as_constant(const Halide::Expr& value) const;
    /// The value, if it is one constant for the whole block.
    std::optional<int64_t> same_in_all_threads(const Halide::Expr& value) const;

    /// Throws unless each four warps in a row have the same columns.
    void check_warpgroups() const;

    /// How a warpgroup's columns lie in shared memory, in floats.
    struct ColumnLayout {
        Halide::Expr start;      ///< Of the first column's first term.
        std::vector<int> quads;  ///< From there to each four terms.
        int threads = 0;         ///< How many in a row have these columns.
    };
    /// Throws unless they lie as halconv/warpgroups.hpp describes.
    ColumnLayout column_layout() const;
    /// This thread's share of the columns' operand, in loads of four terms, to look for tiny
    /// values.
    std::vector<Halide::Expr> share_of_columns(const ColumnLayout& layout) const;

    int terms = 0;
    /// Whether some terms have a zero in place of their input. Tensor cores leave that mask out.
    bool has_mask = false;
    std::vector<Halide::Expr> rows, columns;      ///< Loads.
    std::vector<std::vector<Halide::Expr>> sums;  ///< Loads too.

private:
    /// Whether each thread loads what the thread `thread & mask` does.
    bool is_shared(const std::vector<Halide::Expr>& loads, int mask) const;

    /// `index` still depends on the term.
    Halide::Expr index_at(const Halide::Expr& index, int first) const;

    const ThreadScope& scope_;
    std::string term_;
    Halide::Expr first_term_, thread_;
};

/// Another load from the buffer that `load` reads. The index counts in the new type.
Halide::Expr load_like(const Halide::Expr& load, Halide::Type type, const Halide::Expr& index);

}  // namespace halconv::compiler
