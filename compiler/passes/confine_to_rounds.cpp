//     let row = f(width); for round: use(row, width)
//
// becomes, with `none = round & zero`, which is 0 although LLVM cannot know it,
//
//     for round: { let row = f(width >> none); use(row, width >> none) }
//
// Inside the loop, every integer from outside is replaced by an equal one that seems to change from
// round to round, and whatever the kernel had derived from those is derived again.
#include <ranges>

#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

/// Shifts each integer variable that a statement does not define by `nothing`. LLVM would regroup a
/// sum or a bitwise operation, and hoist again.
class Disguise : public IRMutator {
public:
    explicit Disguise(Expr nothing) : nothing_(std::move(nothing)) {}

protected:
    using IRMutator::visit;

    Expr visit(const Variable* variable) override {
        const bool outside = variable->type == Int(32) && !defined_.contains(variable->name);
        return outside ? Expr(variable) >> nothing_ : Expr(variable);
    }

    Expr visit(const Let* let) override { return visit_definition(let); }
    Stmt visit(const LetStmt* let) override { return visit_definition(let); }
    Stmt visit(const For* loop) override { return visit_definition(loop); }

private:
    template <typename Node>
    decltype(Node::body) visit_definition(const Node* node) {
        const ScopedBinding<> bound(defined_, node->name);
        return IRMutator::visit(node);
    }

    Expr nothing_;
    Scope<> defined_;
};

class ConfineToRounds : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const LetStmt* let) override {
        const bool derived = in_kernel_ && is_pure(let->value);
        if (derived) lets_.push_back(let);
        Stmt result = IRMutator::visit(let);
        if (derived) lets_.pop_back();
        return result;
    }

    Stmt visit(const For* loop) override {
        const ScopedValue<bool> inside(in_kernel_,
                                       in_kernel_ || loop->for_type == ForType::GPUThread);
        if (!in_kernel_ || !ends_with(loop->name, marker::round)) return IRMutator::visit(loop);

        Stmt body = mutate(loop->body);
        for (const LetStmt* let : lets_ | std::views::reverse) {
            body = LetStmt::make(let->name, let->value, body);
        }
        const Expr zero = reinterpret<int>(Variable::make(Float(32), names::zero));
        return with_body(
            *loop,
            Disguise(cast<uint32_t>(Variable::make(Int(32), loop->name) & zero)).mutate(body));
    }

private:
    bool in_kernel_ = false;
    std::vector<const LetStmt*> lets_;
};

}  // namespace

Stmt confine_to_rounds(const Stmt& body) { return ConfineToRounds().mutate(body); }

}  // namespace halconv::compiler
