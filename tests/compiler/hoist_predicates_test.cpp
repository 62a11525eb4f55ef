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

TEST(HoistPredicates, MergesNeighboursWithTheSameTestUnlessTheFirstChangesIt) {
    const Expr one = load("flag", 0) > 0, other = load("flag", 1) > 0;
    const Stmt runs = Block::make({guarded(one), IfThenElse::make(var("tap") < 3, guarded(one)),
                                   guarded(other), guarded(other, "flag"), guarded(other)});
    EXPECT_EQ(count(text(hoist_predicates(runs)), "if (flag"), 3);
}

TEST(HoistPredicates, NestsTestsThatGetStricter) {
    const auto slot = [](int i) { return guarded(var("first") + i < cast<int>(load("used", 0))); };
    const Stmt after = hoist_predicates(Block::make({slot(0), slot(4), slot(8)}));
    EXPECT_NE(after.as<IfThenElse>(), nullptr);
    EXPECT_EQ(count(text(after), "if ("), 3);
    EXPECT_NE(hoist_predicates(Block::make(slot(4), slot(0))).as<Block>(), nullptr);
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
