#include "nest.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

Stmt without_lets(const Stmt& statement) {
    if (const auto* let = statement.as<LetStmt>())
        return without_lets(substitute(let->name, let->value, let->body));
    const auto* loop = statement.as<For>();
    return loop != nullptr ? with_body(*loop, without_lets(loop->body)) : statement;
}

/// By how much an index grows when `name` grows by 1. It is a constant only if the index is linear.
Expr slope(const Expr& index, const std::string& name) {
    if (!expr_uses_var(index, name)) return 0;
    if (index.as<Variable>() != nullptr) return 1;
    if (const auto* sum = index.as<Add>()) return slope(sum->a, name) + slope(sum->b, name);
    if (const auto* rest = index.as<Sub>()) return slope(rest->a, name) - slope(rest->b, name);
    const auto* product = index.as<Mul>();
    return product != nullptr && is_const(product->b) ? slope(product->a, name) * product->b
                                                      : index;
}

int length_of(const For* loop) { return static_cast<int>(as_const_int(loop->extent).value_or(0)); }

}  // namespace

Nest::Nest(const For* outermost) : whole_(without_lets(outermost)) {
    Stmt body = whole_;
    for (const For* loop = nullptr; (loop = body.as<For>()) != nullptr; body = loop->body)
        loops.insert(loops.begin(), loop);
    store = body.as<Store>();
}

int Nest::size() const {
    int count = 1;
    for (const For* loop : loops) count *= length_of(loop);
    return count;
}

bool Nest::is_run(const Expr& index) const {
    int length = 1;
    for (const For* loop : loops) {
        if (!is_const(simplify(slope(index, loop->name)), length)) return false;
        length *= length_of(loop);
    }
    return length > 0;
}

Expr Nest::at_start(const Expr& value, size_t inner) const {
    std::map<std::string, Expr> first;
    for (size_t i = 0; i < std::min(inner, loops.size()); ++i)
        first[loops[i]->name] = loops[i]->min;
    return substitute(first, value);
}

Stmt Nest::storing(const Expr& value) const {
    Stmt result = Store::make(store->name, value, store->index, store->param, store->predicate,
                              store->alignment);
    for (const For* loop : loops) result = with_body(*loop, result);
    return result;
}

}  // namespace halconv::compiler
