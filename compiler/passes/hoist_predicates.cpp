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
    if (const auto* block = statement.as<Block>()) {  // An unrolled loop repeats its test.
        const Guarded first = split_guard(block->first);
        const Guarded rest = first.condition.defined() ? split_guard(block->rest) : Guarded();
        if (rest.condition.defined() && equal(first.condition, rest.condition))
            return {first.condition, Block::make(first.body, rest.body)};
    }
    return {};
}

class HoistPredicates : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const For* original) override {
        Stmt result = IRMutator::visit(original);
        const auto* loop = result.as<For>();
        if (loop->for_type != ForType::Serial) return result;
        const auto [condition, body] = split_guard(loop->body);
        if (!condition.defined()) return result;

        const Accesses tested(condition), done(body);
        const auto changes = [&](const std::string& buffer) {
            return done.stored.contains(buffer);
        };
        if (tested.loaded.empty() || expr_uses_var(condition, loop->name) ||
            std::ranges::any_of(tested.loaded, changes)) {
            return result;
        }
        return IfThenElse::make(condition,
                                For::make(loop->name, loop->min, loop->extent, loop->for_type,
                                          loop->partition_policy, loop->device_api, body));
    }
};

}  // namespace

Stmt hoist_predicates(const Stmt& body) { return HoistPredicates().mutate(body); }

}  // namespace halconv::compiler
