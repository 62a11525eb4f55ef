//     consume sum { if (x < width) output[x] = sum[0]; if (x + 8 < width) output[x + 8] = sum[1] }
//
// becomes
//
//     if (x < width && x + 8 < width) { output[x] = sum[0]; output[x + 8] = sum[1] } else as before
#include <map>

#include "accesses.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

/// Drops the guards outside any loop, and lists their conditions.
class DropGuards : public IRMutator {
public:
    std::set<Expr, IRGraphDeepCompare> conditions;

protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override { return loop; }

    Stmt visit(const LetStmt* let) override {
        const ScopedValue<std::map<std::string, Expr>> outer(lets_);
        lets_[let->name] = substitute(lets_, let->value);
        return IRMutator::visit(let);
    }

    Stmt visit(const IfThenElse* branch) override {
        const Expr condition = substitute(lets_, branch->condition);
        if (branch->else_case.defined() || !Accesses(condition).loaded.empty()) return branch;
        conditions.insert(condition);
        return mutate(branch->then_case);
    }

private:
    std::map<std::string, Expr> lets_;
};

class UnguardStores : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const ProducerConsumer* stage) override {
        if (stage->name != names::sum || stage->is_producer) return IRMutator::visit(stage);
        DropGuards drop;
        const Stmt unguarded = drop.mutate(stage->body);
        Expr inside = const_true();
        for (const Expr& condition : drop.conditions) inside = inside && condition;
        return drop.conditions.empty() ? stage->body : IfThenElse::make(inside, unguarded, stage);
    }
};

}  // namespace

Stmt unguard_stores(const Stmt& body) { return UnguardStores().mutate(body); }

}  // namespace halconv::compiler
