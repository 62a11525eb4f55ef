//     sum[i] = sum[i] + a * b
//
// becomes
//
//     sum[i] = fma(a, b, sum[i])
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

class FuseMultiplyAdds : public IRMutator {
public:
    explicit FuseMultiplyAdds(const Target& target)
        : fma_(target.has_feature(Target::OpenCL) ? "fma" : "llvm.fma.f32") {}

protected:
    using IRMutator::visit;

    Stmt visit(const Store* store) override {
        if (store->value.type().element_of() != Float(32)) return store;
        const ScopedValue<std::string> inside(accumulator_, store->name);
        return IRMutator::visit(store);
    }

    Expr visit(const Add* add) override {
        for (const auto& [total, term] : {std::pair(add->a, add->b), std::pair(add->b, add->a)}) {
            const auto* load = total.as<Load>();
            const auto* product = term.as<Mul>();
            if (load != nullptr && load->name == accumulator_ && product != nullptr) {
                // Halide finds the vector form of an LLVM intrinsic from the scalar one's name.
                return Call::make(add->type, fma_, {product->a, product->b, total},
                                  Call::PureExtern);
            }
        }
        return IRMutator::visit(add);
    }

private:
    std::string fma_;
    std::string accumulator_;
};

}  // namespace

Stmt fuse_multiply_adds(const Stmt& body, const Target& target) {
    return FuseMultiplyAdds(target).mutate(body);
}

}  // namespace halconv::compiler
