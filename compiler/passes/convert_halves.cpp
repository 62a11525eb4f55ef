//     gpu_block: output[i] = round_to_half(2 * widen_half(input[i]))
//
// becomes, on CUDA,
//
//     if (is_bfloat) gpu_block: output[i] = to_bfloat_pair(2 * float with the bits input[i] << 16)
//     else           gpu_block: output[i] = to_float16_pair(2 * from_float16(input[i]))
//
// On any other target, it becomes the integer arithmetic of halconv/half.hpp.
#include "halconv/half.hpp"
#include "lanes.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

Expr is_bfloat_flag() { return Variable::make(Int(32), names::is_bfloat_flag) != 0; }

/// Replaces the two calls, with their argument named, because each form uses it many times.
class Conversions : public IRMutator {
protected:
    using IRMutator::visit;

    virtual Expr widen(const Expr& halves) const = 0;
    virtual Expr round(const Expr& floats) const = 0;

    Expr visit(const Call* call) override {
        if (call->name != widen_call && call->name != round_call) return IRMutator::visit(call);
        const std::string name = unique_name("converted");
        const Expr given = Variable::make(call->args[0].type(), name);
        return Let::make(name, mutate(call->args[0]),
                         call->name == widen_call ? widen(given) : round(given));
    }
};

class InIntegers : public Conversions {
    template <typename Convert>
    static Expr by_lane(const Expr& given, Convert convert) {
        std::vector<Expr> lanes(given.type().lanes());
        for (int i = 0; i < given.type().lanes(); ++i)
            lanes[i] = convert(lane_of(given, i), is_bfloat_flag());
        return from_lanes(lanes);
    }

    Expr widen(const Expr& halves) const override { return by_lane(halves, widen_half); }
    Expr round(const Expr& floats) const override { return by_lane(floats, round_to_half); }
};

/// CUDA's instructions work on words, which hold two neighbouring lanes each.
class InWords : public Conversions {
public:
    explicit InWords(bool bfloat) : bfloat_(bfloat) {}

private:
    using Conversions::visit;

    Expr widen(const Expr& halves) const override {
        const int count = halves.type().lanes();
        const Expr words =
            count == 1 ? cast<uint32_t>(halves) : reinterpret(UInt(32, count / 2), halves);
        std::vector<Expr> lanes(count);
        for (int i = 0; i < count; ++i) {
            const Expr word = lane_of(words, i / 2);
            const Expr bits = i % 2 == 0 ? word << 16 : word & make_const(UInt(32), 0xffff0000U);
            lanes[i] = bfloat_ ? reinterpret<float>(bits)
                               : Call::make(Float(32), names::from_float16, {word, i % 2},
                                            Call::PureExtern);
        }
        return from_lanes(lanes);
    }

    Expr round(const Expr& floats) const override {
        const int count = floats.type().lanes();
        std::vector<Expr> words;
        for (int i = 0; i < count; i += 2) {
            words.push_back(
                Call::make(UInt(32), bfloat_ ? names::to_bfloat_pair : names::to_float16_pair,
                           {lane_of(floats, i), lane_of(floats, i + 1)}, Call::PureExtern));
        }
        return count == 1 ? cast<uint16_t>(words[0])
                          : reinterpret(UInt(16, count), from_lanes(words));
    }

    Expr visit(const Call* call) override {
        if (call->name != names::multiply_halves) return Conversions::visit(call);
        return Call::make(call->type, bfloat_ ? names::multiply_bfloat : names::multiply_float16,
                          mutate(call->args), call->call_type);
    }

    Expr visit(const Variable* variable) override {
        return variable->name == names::is_bfloat_flag ? Expr(bfloat_ ? 1 : 0) : variable;
    }

    bool bfloat_;
};

class LaunchForEachType : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override {
        if (loop->for_type != ForType::GPUBlock) return IRMutator::visit(loop);
        return IfThenElse::make(is_bfloat_flag(), InWords(true).mutate(Stmt(loop)),
                                InWords(false).mutate(Stmt(loop)));
    }
};

}  // namespace

Stmt convert_halves(const Stmt& body, const Target& target) {
    if (target.has_feature(Target::CUDA)) return LaunchForEachType().mutate(body);
    return InIntegers().mutate(body);
}

}  // namespace halconv::compiler
