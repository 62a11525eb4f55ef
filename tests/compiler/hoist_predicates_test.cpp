#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt guarded(const Expr& test, const std::string& target = "sum") {
    return IfThenElse::make(test, store(target, 0, load("a", var("tap"))));
}

TEST(HoistPredicates, MovesATestOfMemoryOutOfTheLoop) {
    const Expr test = load("flag", 0) > 0;
    const Stmt unrolled = Block::make(guarded(test), guarded(test));
    const std::string hoisted = text(hoist_predicates(loop("tap", 9, unrolled)));
    EXPECT_TRUE(has(hoisted, {"if (flag[0] > ", "for (tap", "sum[0] =", "sum[0] ="}));
    EXPECT_EQ(count(hoisted, "if ("), 1);
}

TEST(HoistPredicates, LeavesATestThatTheLoopCanChangeOrThatGuardsOnlyPartOfIt) {
    const Expr test = load("flag", 0) > 0;
    for (const Stmt& body : {guarded(load("flag", var("tap")) > 0), guarded(test, "flag"),
                             Block::make(guarded(test), store("sum", 1, 0.0F))}) {
        const Stmt before = loop("tap", 9, body);
        EXPECT_EQ(text(hoist_predicates(before)), text(before));
    }
}

}  // namespace
}  // namespace halconv::tests
