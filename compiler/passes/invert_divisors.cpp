//     gpu_block i: use(i / width)
//
// becomes
//
//     let m, s = the inverse of width; gpu_block i: use((i * m / 2^32 + i) >> s)
//
// For a divisor d, with s the least shift such that 2^s >= d, the host works out
//
//     m = floor(2^32 * (2^s - d) / d) + 1.
//
// Then n / d is (n * m / 2^32 + n) >> s for every 32-bit n (Granlund and Montgomery, 1994).
#include <map>
#include <ranges>

#include "accesses.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

class InvertDivisors : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override {
        if (!in_kernel_ && loop->for_type != ForType::GPUBlock) return IRMutator::visit(loop);
        const bool outermost = !in_kernel_;
        const Expr min = mutate(loop->min), extent = mutate(loop->extent);
        const ScopedValue<bool> inside(in_kernel_, true);
        const ScopedBinding<> varies(varying_, loop->name);
        const ScopedBinding<> natural(is_const_zero(loop->min), natural_, loop->name);
        Stmt result = For::make(loop->name, min, extent, loop->for_type, loop->partition_policy,
                                loop->device_api, mutate(loop->body));
        if (!outermost) return result;
        for (const auto& [value, name] : std::exchange(on_host_, {})) {
            result = LetStmt::make(name, value, result);
        }
        return result;
    }

    Expr visit(const Let* let) override { return visit_let(let); }
    Stmt visit(const LetStmt* let) override { return visit_let(let); }

    Expr visit(const Div* division) override {
        const Expr result = quotient(division->a, division->b);
        return result.defined() ? result : IRMutator::visit(division);
    }

    Expr visit(const Mod* remainder) override {
        const Expr result = quotient(remainder->a, remainder->b);
        return result.defined() ? mutate(remainder->a) - result * mutate(remainder->b)
                                : IRMutator::visit(remainder);
    }

private:
    template <typename Node>
    decltype(Node::body) visit_let(const Node* let) {
        if (!in_kernel_) return IRMutator::visit(let);
        const Expr value = mutate(let->value);
        const bool fixed = is_fixed(let->value);
        const Expr expanded = fixed ? substitute(fixed_, let->value) : Expr();
        // prefetch_tiles has turned a loop's index into a let, which follows its own loop's.
        const bool is_step = natural_.contains(let->name + names::step_suffix);
        const ScopedBinding<> natural(is_step || is_natural(let->value), natural_, let->name);
        const ScopedBinding<> varies(!fixed, varying_, let->name);
        if (fixed) fixed_[let->name] = expanded;
        auto body = mutate(let->body);
        fixed_.erase(let->name);
        return Node::make(let->name, value, std::move(body));
    }

    /// Whether the host knows the value before the launch.
    bool is_fixed(const Expr& value) const {
        return value.type().is_scalar() && !expr_uses_vars(value, varying_) && is_pure(value) &&
               Accesses(value).loaded.empty();
    }

    /// Loops are all that this needs to see through: their fused indices are never negative.
    bool is_natural(const Expr& value) const {
        if (value.type().is_uint()) return true;
        if (const auto* variable = value.as<Variable>()) return natural_.contains(variable->name);
        if (const auto* division = value.as<Div>()) return is_natural(division->a);
        return value.as<Mod>() != nullptr;
    }

    Expr from_host(const Expr& value) {
        const Expr expanded = simplify(substitute(fixed_, value));
        const auto known =
            on_host_.try_emplace(expanded, "divided" + std::to_string(count_++)).first;
        return Variable::make(value.type(), known->second);
    }

    Expr quotient(const Expr& dividend, const Expr& divisor) {
        const Type type = dividend.type();
        if (!in_kernel_ || (type != Int(32) && type != UInt(32)) || is_const(divisor) ||
            !is_fixed(divisor)) {
            return {};
        }
        if (is_fixed(dividend)) return from_host(dividend / divisor);
        if (!is_natural(dividend)) return {};

        const Expr d = max(cast<uint32_t>(divisor), 1);
        const Expr shift = cast<uint64_t>(32 - count_leading_zeros(d - 1));
        const Expr excess = (make_one(UInt(64)) << shift) - cast<uint64_t>(d);
        const Expr m = from_host(cast<uint32_t>((excess << 32) / cast<uint64_t>(d) + 1));
        const Expr n = cast<uint64_t>(cast<uint32_t>(mutate(dividend)));
        return cast(type, (((n * cast<uint64_t>(m)) >> 32) + n) >>
                              cast<uint64_t>(from_host(cast<uint32_t>(shift))));
    }

    bool in_kernel_ = false;
    Scope<> varying_, natural_;
    std::map<std::string, Expr> fixed_;  ///< A kernel's own names for values that the host knows.
    std::map<Expr, std::string, IRDeepCompare> on_host_;
    int count_ = 0;
};

}  // namespace

Stmt invert_divisors(const Stmt& body) { return InvertDivisors().mutate(body); }

}  // namespace halconv::compiler
