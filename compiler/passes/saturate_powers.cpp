//     exp(a)
//     pow(a, b)
//
// become
//
//     select(a > huge, Inf, exp(a))
//     select(a > 0 && b * log(a) > huge, Inf, pow(a, b))
//
// On a CPU, Halide works out a float32 power from its binary exponent, which it casts to a 32-bit
// integer. If the exponent does not fit, the result is 0. SiLU of -1e10 would then be -1e10.
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

class SaturatePowers : public IRMutator {
protected:
    using IRMutator::visit;

    Expr visit(const Call* call) override {
        Expr power = IRMutator::visit(call);
        if (call->name != "exp_f32" && call->name != "pow_f32") return power;
        // Any natural logarithm above 89 overflows, so this leaves ample room for rounding.
        const Expr huge = make_const(call->type, 1000);
        const std::vector<Expr>& operands = power.as<Call>()->args;
        const Expr& a = operands.front();
        if (operands.size() == 1) return select(a > huge, call->type.max(), power);
        const Expr logarithm = Call::make(call->type, "log_f32", {a}, Call::PureExtern);
        return select(a > 0 && operands.back() * logarithm > huge, call->type.max(), power);
    }
};

}  // namespace

Stmt saturate_powers(const Stmt& body) { return SaturatePowers().mutate(body); }

}  // namespace halconv::compiler
