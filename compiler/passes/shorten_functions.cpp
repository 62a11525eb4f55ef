//     a / exp(b)
//
// becomes
//
//     div.full(a, __nv_expf(b))
//
// Both are within two roundings of the exact value.
#include "lanes.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

class ShortenFunctions : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override {
        const ScopedValue<bool> inside(on_device_, on_device_ || is_gpu(loop->for_type));
        return IRMutator::visit(loop);
    }

    Expr visit(const Call* call) override {
        if (!on_device_ || call->type.element_of() != Float(32)) return IRMutator::visit(call);
        if (call->name == "exp_f32") return for_each_lane("__nv_expf", *call);
        if (call->is_intrinsic(Call::strict_div)) return for_each_lane("llvm.nvvm.div.full", *call);
        return IRMutator::visit(call);
    }

private:
    Expr for_each_lane(const char* name, const Call& call) {
        const std::vector<Expr> operands = mutate(call.args);
        std::vector<Expr> lanes;
        for (int i = 0; i < call.type.lanes(); ++i) {
            std::vector<Expr> own = operands;
            for (Expr& each : own) each = lane_of(each, i);
            lanes.push_back(Call::make(Float(32), name, own, Call::PureExtern));
        }
        return from_lanes(lanes);
    }

    bool on_device_ = false;
};

}  // namespace

Stmt shorten_functions(const Stmt& body) { return ShortenFunctions().mutate(body); }

}  // namespace halconv::compiler
