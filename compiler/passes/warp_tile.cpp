#include "warp_tile.hpp"

#include <algorithm>
#include <stdexcept>

#include "halconv/half.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

[[noreturn]] void refuse(const std::string& expected) {
    throw std::runtime_error("use_tensor_cores expects " + expected);
}

struct Product {
    Expr left, right, sum;
    bool is_masked = false;
};

/// The load behind a factor, or else the factor itself. A 16-bit one is widened, and a banded or a
/// bundled sum puts a mask around that.
Expr load_behind(Expr factor, bool& is_masked) {
    const auto* mask = factor.as<Select>();
    const auto* otherwise = mask != nullptr ? mask->false_value.as<Variable>() : nullptr;
    const bool masks = otherwise != nullptr && otherwise->name == names::zero;
    const auto* widening = (masks ? mask->true_value : factor).as<Call>();
    if (widening == nullptr || widening->name != widen_call) return factor;
    is_masked = is_masked || masks;
    return widening->args[0];
}

void collect(const Stmt& statement, std::map<std::string, Expr> lets, std::vector<Product>& found) {
    Stmt rest = statement;
    for (const LetStmt* let = nullptr; (let = rest.as<LetStmt>()) != nullptr; rest = let->body)
        lets[let->name] = substitute(lets, let->value);
    for (const Block* block = nullptr; (block = rest.as<Block>()) != nullptr; rest = block->rest)
        collect(block->first, lets, found);
    if (rest.as<LetStmt>() != nullptr) return collect(rest, lets, found);
    if (rest.as<IfThenElse>() != nullptr) {
        refuse("a loop with no guard. Its split must be exact: set traits.channel_multiple");
    }
    const auto* store = rest.as<Store>();
    if (store == nullptr) {
        refuse(
            "only multiply-adds inside its loop. Unroll the loops over a thread's sums, and "
            "compute nothing else there");
    }
    const Expr value = substitute_in_all_lets(substitute(lets, store->value));
    const auto* fma = value.as<Call>();
    Product product;
    if (fma != nullptr && fma->args.size() == 3 && value.type().is_scalar()) {
        product.left = load_behind(fma->args[0], product.is_masked);
        product.right = load_behind(fma->args[1], product.is_masked);
        product.sum = fma->args[2];
    }
    if (product.left.as<Load>() == nullptr || product.right.as<Load>() == nullptr ||
        product.sum.as<Load>() == nullptr) {
        refuse("one product of two plain loads for each sum. Stage both operands in shared memory");
    }
    if (value.type() != Float(32) || product.left.type() != product.right.type())
        refuse("sums of type float32, and operands that are both float32 or both 16 bits wide");
    if (!is_const(store->index)) refuse("sums in registers: see WarpTiling::accumulate");
    found.push_back(product);
}

size_t place_in(std::vector<Expr>& list, const Expr& value) {
    const auto known = std::ranges::find_if(list, [&](const Expr& e) { return equal(e, value); });
    if (known != list.end()) return known - list.begin();
    list.push_back(value);
    return list.size() - 1;
}

const Expr& index_of(const Expr& load) { return load.as<Load>()->index; }

}  // namespace

WarpTile::WarpTile(const For& loop, const ThreadScope& scope)
    : scope_(scope),
      term_(loop.name),
      first_term_(substitute(scope.lets, loop.min)),
      thread_(Variable::make(Int(32), scope.thread)) {
    if (scope_.threads == 0 || scope_.threads % 32 != 0)
        refuse("its loop to be inside one loop over GPU threads, of whole warps");
    terms = static_cast<int>(as_const_int(loop.extent).value_or(1));
    if (terms % 8 != 0) refuse("a loop whose extent is constant, and a multiple of 8");

    std::vector<Product> products;
    collect(loop.body, scope.lets, products);
    // A product's factors may come in either order.
    const bool left_is_row = is_shared({products.front().left}, ~3);
    const std::string row_buffer =
        (left_is_row ? products[0].left : products[0].right).as<Load>()->name;
    std::map<std::pair<size_t, size_t>, Expr> by_place;
    for (auto& [left, right, sum, is_masked] : products) {
        has_mask = has_mask || is_masked;
        if (left.as<Load>()->name == right.as<Load>()->name ? !is_shared({left}, ~3)
                                                            : left.as<Load>()->name != row_buffer)
            std::swap(left, right);
        by_place[{place_in(rows, left), place_in(columns, right)}] = sum;
    }
    if (!is_shared(rows, ~3) || !is_shared(columns, ~28)) {
        refuse(
            "each four neighbouring threads to load the same values of one operand, and threads 4 "
            "apart in a warp the same of the other. WarpTiling arranges that");
    }
    if (by_place.size() != products.size() || by_place.size() != rows.size() * columns.size() ||
        rows.size() % 2 != 0 || columns.size() % 2 != 0) {
        refuse("a thread's sums to be a full tile, with even numbers of rows and columns. It has " +
               std::to_string(products.size()) + " in " + std::to_string(rows.size()) + " by " +
               std::to_string(columns.size()));
    }
    sums.resize(rows.size());
    for (const auto& [place, sum] : by_place) sums[place.first].push_back(sum);
}

bool WarpTile::is_shared(const std::vector<Expr>& loads, int mask) const {
    const std::string& name = scope_.thread;
    Expr checked;
    for (const Expr& load : loads) {
        // Most indices are a constant away from the one before.
        const Expr index = index_of(load);
        if (checked.defined() && is_const(simplify(index - checked))) continue;
        for (int i = 0; i < scope_.threads; ++i) {
            const Expr difference = substitute(name, i, index) - substitute(name, i & mask, index);
            if (!is_const_zero(simplify(difference))) return false;
        }
        checked = index;
    }
    return true;
}

Expr WarpTile::index_at(const Expr& index, int first) const {
    const int terms_in_word = 4 / rows.front().type().bytes();
    return simplify(substitute(term_, first_term_ + first + thread_ % 4 * terms_in_word, index));
}

Expr WarpTile::row_index(size_t row, int first) const {
    return index_at(index_of(rows[row]), first);
}

Expr WarpTile::column_index(size_t pair, int first) const {
    const Expr lane = thread_ % 32, owner = thread_ / 32 * 32 + lane / 8;
    const Expr even = index_of(columns[2 * pair]), odd = index_of(columns[2 * pair + 1]);
    return index_at(substitute(scope_.thread, owner, even) +
                        lane / 4 % 2 * substitute(scope_.thread, owner, simplify(odd - even)),
                    first);
}

Expr WarpTile::row_operand(size_t row, int first) const {
    return load_like(rows[row], Float(32), row_index(row, first));
}

Expr WarpTile::column_operand(size_t pair, int first) const {
    return load_like(columns[2 * pair], Float(32), column_index(pair, first));
}

// It may take the values of lets to see, for example, that a step starts at a multiple of four.
std::optional<int64_t> WarpTile::as_constant(const Expr& value) const {
    Expr known = simplify(value);
    const auto& lets = scope_.other_lets;
    for (auto let = lets.rbegin(); let != lets.rend() && !is_const(known); ++let) {
        if (expr_uses_var(known, let->first))
            known = simplify(substitute(let->first, let->second, known));
    }
    return as_const_int(known);
}

std::optional<int64_t> WarpTile::same_in_all_threads(const Expr& value) const {
    if (const auto known = as_const_int(simplify(value))) return known;
    const auto in_thread = [&](int i) { return as_constant(substitute(scope_.thread, i, value)); };
    const std::optional<int64_t> first = in_thread(0);
    for (int i = 1; first && i < scope_.threads; ++i) {
        if (in_thread(i) != first) return {};
    }
    return first;
}

Expr load_like(const Expr& load, Type type, const Expr& index) {
    return Load::make(type, load.as<Load>()->name, index, {}, load.as<Load>()->param, const_true(),
                      {});
}

std::vector<Expr> WarpTile::all_sums() const {
    std::vector<Expr> all;
    for (size_t row = 0; row < rows.size(); row += 2) {
        for (size_t column = 0; column < columns.size(); column += 2)
            std::ranges::copy(sums_at(row, column), std::back_inserter(all));
    }
    return all;
}

Expr WarpTile::place(const Expr& load, const Expr& thread, int term) const {
    return simplify(
        substitute({{term_, first_term_ + term}, {scope_.thread, thread}}, index_of(load)));
}

void WarpTile::check_warpgroups() const {
    if (scope_.threads % 128 != 0 || !is_shared(columns, ~124) || columns.size() > 64)
        refuse(
            "each four warps in a row to have the same output channels, and 256 at most. Give "
            "WarpTiling a multiple of four warps along the pixels");
}

WarpTile::ColumnLayout WarpTile::column_layout() const {
    check_warpgroups();
    const auto distance = [&](size_t column, int lane, int term) {
        return as_constant(place(columns[column], lane, term) - place(columns[0], 0, 0))
            .value_or(-1);
    };
    ColumnLayout layout{.threads = is_shared(columns, 3) ? scope_.threads : 128};
    layout.start = place(columns[0], layout.threads == scope_.threads ? 0 : thread_ / 128 * 128, 0);
    bool fits = true;
    for (int term = 0; term < terms; ++term) {
        if (term % 4 == 0) layout.quads.push_back(static_cast<int>(distance(0, 0, term)));
        const int quad = layout.quads.back();
        fits = fits && quad >= 0 && quad % 4 == 0 && distance(0, 0, term) == quad + term % 4;
        if (term % 8 == 4) fits = fits && quad > layout.quads[term / 4 - 1];
    }
    for (int i = 0; i < static_cast<int>(columns.size()); ++i) {
        for (int lane = 0; lane < 4; ++lane)
            fits = fits && distance(i, lane, 0) == int64_t{4} * (i / 2 * 8 + 2 * lane + i % 2);
    }
    if (!fits)
        refuse(
            "a warpgroup's weights to be staged by WarpgroupWeights, and WarpTiling's third "
            "argument to be true");
    return layout;
}

std::vector<Expr> WarpTile::share_of_columns(const ColumnLayout& layout) const {
    const int width = 4 * static_cast<int>(columns.size()), quads = terms / 4;
    const int at_once = std::max(1, layout.threads / width);  // Quads.
    const Expr own = thread_ % layout.threads;
    const auto* column = columns.front().as<Load>();
    std::vector<Expr> loads;
    for (int first = 0; first < quads; first += at_once) {
        Expr quad = layout.quads[first];
        for (int i = 1; i < at_once && first + i < quads; ++i)
            quad = select(own >= i * width, layout.quads[first + i], quad);
        for (int skipped = 0; skipped < width; skipped += layout.threads) {
            const Expr start = layout.start + quad + (own + skipped) % width * 4;
            loads.push_back(Load::make(Float(32, 4), column->name, Ramp::make(start, 1, 4), {},
                                       column->param, const_true(4), ModulusRemainder(4, 0)));
        }
    }
    return loads;
}

}  // namespace halconv::compiler
