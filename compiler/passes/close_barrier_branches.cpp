//     if (inside) { stage(); barrier; compute() }
//
// becomes
//
//     if (inside) { stage(); barrier; compute(); barrier }
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

class CloseBarrierBranches : public IRMutator {
protected:
    using IRMutator::visit;

    Expr visit(const Call* call) override {
        if (call->is_intrinsic(Call::gpu_thread_barrier)) barriers_.emplace_back(call);
        return call;
    }

    Stmt visit(const IfThenElse* branch) override {
        return IfThenElse::make(branch->condition, close(branch->then_case),
                                close(branch->else_case));
    }

    Stmt visit(const For* loop) override {
        // The host's branches are not PoCL's concern, whatever the kernels in them do.
        if (loop->for_type != ForType::GPUBlock) return IRMutator::visit(loop);
        const ScopedValue<std::vector<Expr>> own(barriers_, {});
        return IRMutator::visit(loop);
    }

private:
    Stmt close(const Stmt& arm) {
        const size_t before = barriers_.size();
        const Stmt body = mutate(arm);
        return barriers_.size() == before ? body
                                          : Block::make(body, Evaluate::make(barriers_.back()));
    }

    std::vector<Expr> barriers_;
};

}  // namespace

Stmt close_barrier_branches(const Stmt& body) { return CloseBarrierBranches().mutate(body); }

}  // namespace halconv::compiler
