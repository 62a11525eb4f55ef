//     for step: { copy(input[(row(step) + dy0) * width + x0]); ... }
//
// becomes
//
//     for step: { copy(input[row(step) * width + (dy0 * width + x0)]); ... }
//
// LLVM then finds the first part once for all of a step's copies, and the second once for all
// steps. It does not multiply a sum out by itself, because that is usually more work.
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

/// Two sums. They are unsigned, so that either may overflow where their total does not.
struct Parts {
    Expr fixed = make_zero(UInt(32)), moving = make_zero(UInt(32));

    /// Bits that LLVM does not know to be zero keep it from undoing the separation.
    Expr total() const {
        const Expr zero = reinterpret<uint32_t>(Variable::make(Float(32), names::zero));
        return cast<int>(fixed + (moving ^ zero));
    }
};

class SeparateOffsets : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override {
        const ScopedBinding<> moves(ends_with(loop->name, names::step_suffix), moving_, loop->name);
        return IRMutator::visit(loop);
    }

    Stmt visit(const LetStmt* let) override {
        const bool moves = expr_uses_vars(let->value, moving_);
        const ScopedBinding<> name(moves, moving_, let->name);
        const ScopedBinding<Expr> value(moves, values_, let->name,
                                        substitute_in_all_lets(let->value));
        return IRMutator::visit(let);
    }

    Expr visit(const Call* call) override {
        const ScopedValue<bool> inside(in_copy_, in_copy_ || call->name == names::copy_async);
        return IRMutator::visit(call);
    }

    // An index is widened to make an address, and a coordinate is made unsigned to be tested.
    Expr visit(const Cast* widened) override {
        if (!in_copy_ || widened->value.type() != Int(32) ||
            !expr_uses_vars(widened->value, moving_))
            return IRMutator::visit(widened);
        return cast(widened->type, separate(widened->value).total());
    }

private:
    Parts separate(const Expr& value) const {
        if (!expr_uses_vars(value, moving_)) return {.fixed = cast<uint32_t>(value)};
        if (const auto* name = value.as<Variable>(); name != nullptr) {
            const Expr* known = values_.find(name->name);
            if (known != nullptr && !expr_uses_var(*known, name->name)) return separate(*known);
        } else if (const auto* sum = value.as<Add>()) {
            const Parts a = separate(sum->a), b = separate(sum->b);
            return {a.fixed + b.fixed, a.moving + b.moving};
        } else if (const auto* difference = value.as<Sub>()) {
            const Parts a = separate(difference->a), b = separate(difference->b);
            return {a.fixed - b.fixed, a.moving - b.moving};
        } else if (const auto* product = value.as<Mul>()) {
            for (const auto& [a, b] :
                 {std::pair(product->a, product->b), {product->b, product->a}}) {
                if (expr_uses_vars(b, moving_)) continue;
                const Parts parts = separate(a);
                return {parts.fixed * cast<uint32_t>(b), parts.moving * cast<uint32_t>(b)};
            }
        }
        return {.moving = cast<uint32_t>(value)};
    }

    Scope<> moving_;  ///< The names whose values change from step to step.
    Scope<Expr> values_;
    bool in_copy_ = false;
};

}  // namespace

Stmt separate_offsets(const Stmt& body) { return SeparateOffsets().mutate(body); }

}  // namespace halconv::compiler
