//     sum...; if (inside) output[i] = f(sum, extra[i])
//
// becomes
//
//     if (inside) prefetch(extra + i); sum...; if (inside) output[i] = f(sum, extra[i])
#include "accesses.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

/// Keeps only the loops, branches and names that lead to a load of the extra tensor, and puts a
/// prefetch in each such load's place.
class Prefetches : IRVisitor {
public:
    static Stmt of(const IRHandle& code) {
        Prefetches found;
        if (code.defined()) code.accept(&found);
        return Block::make(found.statements_);
    }

private:
    using IRVisitor::visit;

    void visit(const Load* load) override {
        if (load->name != names::extra) return;
        const Expr first = load->type.is_scalar() ? load->index : extract_lane(load->index, 0);
        statements_.push_back(call_statement(names::prefetch, {address_in(*load, first)}));
    }

    template <typename Binding>
    void visit_binding(const Binding* let) {
        let->value.accept(this);
        const Stmt body = of(let->body);
        if (!body.defined()) return;
        statements_.push_back(
            stmt_uses_var(body, let->name) ? LetStmt::make(let->name, let->value, body) : body);
    }
    void visit(const Let* let) override { visit_binding(let); }
    void visit(const LetStmt* let) override { visit_binding(let); }

    void visit(const IfThenElse* branch) override {
        for (const auto& [test, side] : {std::pair(branch->condition, branch->then_case),
                                         {!branch->condition, branch->else_case}}) {
            if (const Stmt body = of(side); body.defined())
                statements_.push_back(IfThenElse::make(test, body));
        }
    }

    void visit(const For* loop) override {
        const Stmt body = of(loop->body);
        if (!body.defined()) return;
        statements_.push_back(with_body(*loop, body));
    }

    std::vector<Stmt> statements_;
};

class PrefetchExtra : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override {
        if (!ends_with(loop->name, gpu_thread_name(0))) return IRMutator::visit(loop);
        const Stmt first = Prefetches::of(loop->body);
        // An address that depends on memory cannot be known so early.
        if (!first.defined() || !Accesses(first).loaded.empty()) return loop;
        return with_body(*loop, Block::make(first, loop->body));
    }
};

}  // namespace

Stmt prefetch_extra(const Stmt& body) { return PrefetchExtra().mutate(body); }

}  // namespace halconv::compiler
