#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt branch(const Stmt& first) {
    return IfThenElse::make(var("i") > 0, Block::make(first, store("out", 0, 1.0F)));
}

TEST(CloseBarrierBranches, EndsABranchThatHasABarrierWithAnother) {
    EXPECT_TRUE(has(text(close_barrier_branches(blocks(branch(barrier())))),
                    {"if (", "gpu_thread_barrier", "out[0]", "gpu_thread_barrier", "}"}));
}

TEST(CloseBarrierBranches, LeavesBranchesWithoutOneAndTheHosts) {
    for (const Stmt& before : {blocks(branch(store("out", 1, 1.0F))), branch(blocks(barrier()))}) {
        EXPECT_EQ(text(close_barrier_branches(before)), text(before));
    }
}

}  // namespace
}  // namespace halconv::tests
