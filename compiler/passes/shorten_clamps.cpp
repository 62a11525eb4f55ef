//     select(clamp_high < value, bits of clamp_high, bits of value)
//
// becomes
//
//     bits of minimum(value, clamp_high)
//
// and likewise for the lower bound.
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

class ShortenClamps : public IRMutator {
protected:
    using IRMutator::visit;

    Expr visit(const Select* choice) override {
        const auto* bits = choice->true_value.as<Reinterpret>();
        const auto* bound = bits != nullptr ? bits->value.as<Variable>() : nullptr;
        if (bound == nullptr ||
            (bound->name != names::clamp_low && bound->name != names::clamp_high))
            return IRMutator::visit(choice);
        const char* name =
            bound->name == names::clamp_low ? "llvm.maximum.f32" : "llvm.minimum.f32";
        const Expr value = reinterpret<float>(mutate(choice->false_value));
        return reinterpret<int>(Call::make(Float(32), name, {value, bound}, Call::PureExtern));
    }
};

}  // namespace

Stmt shorten_clamps(const Stmt& body) { return ShortenClamps().mutate(body); }

}  // namespace halconv::compiler
