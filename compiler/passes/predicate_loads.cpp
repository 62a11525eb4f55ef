//     if_then_else(inside, input[i], zero)
//
// becomes
//
//     halconv_load_if(input.address + 4 * i, inside, zero)
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

class PredicateLoads : public IRMutator {
protected:
    using IRMutator::visit;

    Expr visit(const Call* call) override {
        if (call->is_intrinsic(Call::if_then_else) && call->type == Float(32) &&
            call->args.size() == 3) {
            const auto* load = call->args[1].as<Load>();
            if (load != nullptr && load->param.defined() && load->name == names::input) {
                return Call::make(Float(32), names::load_if,
                                  {address_in(load->name, mutate(load->index)),
                                   cast<int>(mutate(call->args[0])), mutate(call->args[2])},
                                  Call::PureExtern);
            }
        }
        return IRMutator::visit(call);
    }
};

/// Gives each kernel the addresses that it names.
class BindAddresses : public IRMutator {
protected:
    using IRMutator::visit;

    Expr visit(const Variable* variable) override {
        if (ends_with(variable->name, names::address_suffix)) named_.insert(variable->name);
        return variable;
    }

    Stmt visit(const For* loop) override {
        if (loop->for_type != ForType::GPUBlock || in_kernel_) return IRMutator::visit(loop);
        const ScopedValue<bool> inside(in_kernel_, true);
        Stmt result = IRMutator::visit(loop);
        for (const std::string& name : std::exchange(named_, {})) {
            const Expr buffer =
                Variable::make(type_of<halide_buffer_t*>(),
                               replace_all(name, names::address_suffix, names::buffer_suffix));
            result = LetStmt::make(
                name, Call::make(UInt(64), Call::buffer_get_device, {buffer}, Call::Extern),
                result);
        }
        return result;
    }

private:
    bool in_kernel_ = false;
    std::set<std::string> named_;
};

}  // namespace

Expr address_in(const std::string& buffer, const Expr& index) {
    return Variable::make(UInt(64), buffer + names::address_suffix) +
           cast<uint64_t>(cast<int64_t>(index) * 4);
}

Stmt predicate_loads(const Stmt& body) {
    return BindAddresses().mutate(PredicateLoads().mutate(body));
}

}  // namespace halconv::compiler
