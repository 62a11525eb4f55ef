//     for step: { stage(step); barrier; if (for_whole_block(busy)) sum += ... }
//
// becomes
//
//     if (busy) for step: { stage(step); barrier; sum += ... }
//
// A marked number moves out of the loop too, as a let. Halide never moves a load out by itself.
// And the test `below_for_whole_block(step, limit)` becomes the end of the loop over `step`.
#include <map>
#include <span>
#include <stdexcept>

#include "halconv/for_whole_block.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

/// Takes the marked values out of a loop, with the lets that they need.
class TakeMarked : public IRMutator {
public:
    std::vector<std::pair<std::string, Expr>> values;

protected:
    using IRMutator::visit;

    Expr visit(const Call* call) override {
        if (call->name != whole_block_test) return IRMutator::visit(call);
        values.emplace_back(unique_name("for_block"), call->args.back());
        if (call->args.size() == 2) {
            const auto* index = call->args.front().as<Variable>();
            if (index == nullptr || !limits_.contains(index->name))
                throw std::runtime_error("below_for_whole_block needs the index of a serial loop");
            limits_[index->name] = Variable::make(Int(32), values.back().first);
        }
        return call->type.is_bool() ? const_true()
                                    : Variable::make(call->type, values.back().first);
    }

    Stmt visit(const IfThenElse* branch) override {
        Stmt result = IRMutator::visit(branch);
        const auto* left = result.as<IfThenElse>();
        if (left->condition.same_as(branch->condition)) return result;
        const Expr rest = simplify(left->condition);
        return is_const_one(rest) ? left->then_case
                                  : IfThenElse::make(rest, left->then_case, left->else_case);
    }

    Expr visit(const Let* let) override { return visit_let(let); }
    Stmt visit(const LetStmt* let) override { return visit_let(let); }

    Stmt visit(const For* loop) override {
        const size_t earlier = values.size();
        Expr& limit = limits_[loop->name] = Expr();
        const Stmt body = mutate(loop->body);
        for (const auto& [name, value] : std::span(values).subspan(earlier)) {
            if (!expr_uses_var(value, loop->name)) continue;
            throw std::runtime_error("a test for a whole block must not change in the loop over " +
                                     loop->name);
        }
        return For::make(loop->name, loop->min,
                         limit.defined() ? min(loop->extent, limit - loop->min) : loop->extent,
                         loop->for_type, loop->partition_policy, loop->device_api, body);
    }

private:
    std::map<std::string, Expr> limits_;  ///< By loop. Undefined for a loop that has none.

    template <typename Node>
    decltype(Node::body) visit_let(const Node* let) {
        const size_t earlier = values.size();
        auto result = IRMutator::visit(let);
        for (auto& [name, value] : std::span(values).subspan(earlier)) {
            if (expr_uses_var(value, let->name)) value = Let::make(let->name, let->value, value);
        }
        return result;
    }
};

bool has_parallel_loop(const Stmt& code) {
    struct Find : IRVisitor {
        bool found = false;
        using IRVisitor::visit;
        void visit(const For* loop) override {
            found = found || loop->is_parallel();
            IRVisitor::visit(loop);
        }
    } find;
    code.accept(&find);
    return find.found;
}

class SkipIdleLoops : public IRMutator {
protected:
    using IRMutator::visit;

    // It goes around the outermost loop that one thread runs.
    Stmt visit(const For* loop) override {
        if (has_parallel_loop(loop)) return IRMutator::visit(loop);
        TakeMarked take;
        Stmt result = take.mutate(Stmt(loop));
        Expr test;
        for (const auto& [name, value] : take.values) {
            if (value.type().is_bool()) {
                test = value;
            } else {
                result = LetStmt::make(name, value, result);
            }
        }
        return test.defined() ? IfThenElse::make(test, result) : result;
    }
};

}  // namespace

Stmt skip_idle_loops(const Stmt& body) { return SkipIdleLoops().mutate(body); }

}  // namespace halconv::compiler
