//     for tap: if (flag[0]) sum[0] += ...
//
// becomes
//
//     if (flag[0]) for tap: sum[0] += ...
#include <algorithm>

#include "accesses.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

struct Guarded {
    Expr condition;  ///< Undefined unless one test guards all of a statement.
    Stmt body;
};

Guarded split_guard(const Stmt& statement) {
    if (const auto* branch = statement.as<IfThenElse>(); branch && !branch->else_case.defined()) {
        return {branch->condition, branch->then_case};
    }
    if (const auto* let = statement.as<LetStmt>()) {
        const auto [condition, body] = split_guard(let->body);
        if (!condition.defined()) return {};
        return {expr_uses_var(condition, let->name) ? Let::make(let->name, let->value, condition)
                                                    : condition,
                LetStmt::make(let->name, let->value, body)};
    }
    return {};
}

/// What is left of a statement where `known` holds. Undefined unless that test guards all of it.
Stmt without_guard(const Expr& known, const Stmt& statement) {
    const auto [condition, body] = split_guard(statement);
    if (!condition.defined()) return {};
    if (equal(condition, known)) return body;
    const Stmt inner = statement.as<IfThenElse>() != nullptr ? without_guard(known, body) : Stmt();
    return inner.defined() ? IfThenElse::make(condition, inner) : inner;
}

/// Knows only that `a + 2 < b` implies `a + 1 < b`, and the like.
bool implies(const Expr& stricter, const Expr& looser) {
    const Expr one = substitute_in_all_lets(stricter), other = substitute_in_all_lets(looser);
    const auto *first = one.as<LT>(), *second = other.as<LT>();
    return first != nullptr && second != nullptr && first->a.type() == Int(32) &&
           second->a.type() == Int(32) &&
           is_const_one(simplify(first->a - first->b >= second->a - second->b));
}

/// Whether a test reads memory, and none that the statement writes.
bool is_steady(const Expr& condition, const Stmt& body) {
    const Accesses tested(condition), done(body);
    return !tested.loaded.empty() &&
           std::ranges::none_of(tested.loaded, [&](const std::string& buffer) {
               return done.stored.contains(buffer);
           });
}

class HoistPredicates : public IRMutator {
protected:
    using IRMutator::visit;

    // An unrolled loop repeats its test.
    Stmt visit(const Block* block) override {
        std::vector<Stmt> merged;
        for (Stmt rest = block; rest.defined();) {
            const auto* more = rest.as<Block>();
            const Stmt next = mutate(more != nullptr ? more->first : rest);
            rest = more != nullptr ? more->rest : Stmt();
            const auto [condition, body] = merged.empty() ? Guarded() : split_guard(merged.back());
            const Stmt inside = condition.defined() ? without_guard(condition, next) : Stmt();
            if (inside.defined() && is_steady(condition, body)) {
                merged.back() = IfThenElse::make(condition, Block::make(body, inside));
            } else {
                merged.push_back(next);
            }
        }
        // A test that must fail if the one before it does goes inside that one.
        Stmt rest = merged.back();
        for (size_t i = merged.size() - 1; i-- > 0;) {
            const auto* more = rest.as<Block>();
            const Stmt next = more != nullptr ? more->first : rest;
            const auto [condition, body] = split_guard(merged[i]);
            const Expr later = condition.defined() ? split_guard(next).condition : Expr();
            if (later.defined() && is_steady(condition, body) && implies(later, condition)) {
                const Stmt nested = IfThenElse::make(condition, Block::make(body, next));
                rest = more != nullptr ? Block::make(nested, more->rest) : nested;
            } else {
                rest = Block::make(merged[i], rest);
            }
        }
        return rest;
    }

    Stmt visit(const For* original) override {
        Stmt result = IRMutator::visit(original);
        const auto* loop = result.as<For>();
        if (loop->for_type != ForType::Serial) return result;
        const auto [condition, body] = split_guard(loop->body);
        if (!condition.defined() || expr_uses_var(condition, loop->name) ||
            !is_steady(condition, body))
            return result;
        return IfThenElse::make(condition, with_body(*loop, body));
    }
};

}  // namespace

Stmt hoist_predicates(const Stmt& body) { return HoistPredicates().mutate(body); }

}  // namespace halconv::compiler
