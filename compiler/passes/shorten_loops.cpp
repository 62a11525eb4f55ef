//     for i in [0, n): if (i < limit) sum[0] += ...
//
// becomes
//
//     for i in [0, min(n, limit)): sum[0] += ...
#include "accesses.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

class ShortenLoops : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override {
        const auto* branch = loop->body.as<IfThenElse>();
        const auto* test = branch != nullptr ? branch->condition.as<LT>() : nullptr;
        if (test == nullptr || branch->else_case.defined() ||
            !equal(test->a, Variable::make(Int(32), loop->name)) ||
            expr_uses_var(test->b, loop->name) || !Accesses(test->b).loaded.empty()) {
            return IRMutator::visit(loop);
        }
        return For::make(loop->name, loop->min, min(loop->extent, test->b - loop->min),
                         loop->for_type, loop->partition_policy, loop->device_api,
                         mutate(branch->then_case));
    }
};

}  // namespace

Stmt shorten_loops(const Stmt& body) { return ShortenLoops().mutate(body); }

}  // namespace halconv::compiler
