//     for step: { stage(step); barrier; if (for_whole_block(busy)) sum += ... }
//
// becomes
//
//     if (busy) for step: { stage(step); barrier; sum += ... }
#include <stdexcept>

#include "halconv/for_whole_block.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

/// Takes the marked test out of a loop, with the lets that it needs.
class TakeTest : public IRMutator {
public:
    Expr test;

protected:
    using IRMutator::visit;

    Expr visit(const Call* call) override {
        if (call->name != whole_block_test) return IRMutator::visit(call);
        test = call->args.front();
        return const_true();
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
        Stmt result = IRMutator::visit(loop);
        if (test.defined() && expr_uses_var(test, loop->name)) {
            throw std::runtime_error("a test for a whole block must not change in the loop over " +
                                     loop->name);
        }
        return result;
    }

private:
    template <typename Node>
    decltype(Node::body) visit_let(const Node* let) {
        auto result = IRMutator::visit(let);
        if (test.defined() && expr_uses_var(test, let->name))
            test = Let::make(let->name, let->value, test);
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
        TakeTest take;
        const Stmt plain = take.mutate(Stmt(loop));
        return take.test.defined() ? IfThenElse::make(take.test, plain) : Stmt(loop);
    }
};

}  // namespace

Stmt skip_idle_loops(const Stmt& body) { return SkipIdleLoops().mutate(body); }

}  // namespace halconv::compiler
