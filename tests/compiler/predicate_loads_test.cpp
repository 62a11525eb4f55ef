#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt reading(const std::string& buffer) {
    return blocks(store("out", 0, padded(var("i") < 9, load(buffer, var("i")))));
}

TEST(PredicateLoads, TurnsThePaddingsBranchIntoACallAndBindsItsAddress) {
    const std::string after = text(predicate_loads(reading(names::input)));
    EXPECT_TRUE(has(after, {"let input.address =", "input.buffer", "gpu_block", names::load_if,
                            "input.address", "i < 9", "zero"}));
    EXPECT_EQ(count(after, "if_then_else"), 0);
}

// The predicated load goes through the read-only cache, so it must not read what a kernel writes.
TEST(PredicateLoads, LeavesLoadsOfOtherBuffers) {
    EXPECT_EQ(text(predicate_loads(reading("tile"))), text(reading("tile")));
}

}  // namespace
}  // namespace halconv::tests
