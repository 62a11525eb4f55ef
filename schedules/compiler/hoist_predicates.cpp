#include <algorithm>
#include <set>

#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

struct Accesses : IRVisitor {
    std::set<std::string> loaded, stored;

    using IRVisitor::visit;
    void visit(const Load* load) override {
        loaded.insert(load->name);
        IRVisitor::visit(load);
    }
    void visit(const Store* store) override { stored.insert(store->name); }
};

class HoistPredicates : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const For* original) override {
        Stmt result = IRMutator::visit(original);
        const auto* loop = result.as<For>();
        std::vector<const LetStmt*> lets;
        Stmt inner = loop->body;
        while (const auto* let = inner.as<LetStmt>()) inner = lets.emplace_back(let)->body;
        const auto* branch = inner.as<IfThenElse>();
        if (loop->for_type != ForType::Serial || branch == nullptr || branch->else_case.defined())
            return result;

        Expr condition = branch->condition;
        Stmt body = branch->then_case;
        for (auto let = lets.rbegin(); let != lets.rend(); ++let) {
            if (expr_uses_var(condition, (*let)->name))
                condition = Let::make((*let)->name, (*let)->value, condition);
            body = LetStmt::make((*let)->name, (*let)->value, body);
        }
        Accesses tested, done;
        condition.accept(&tested);
        body.accept(&done);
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
