#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt guarded_store(const Expr& test) {
    return IfThenElse::make(test, store("output", var("x"), load("sum", 0)));
}

std::string after(const Stmt& stores) {
    return text(unguard_stores(ProducerConsumer::make_consume(names::sum, stores)));
}

TEST(UnguardStores, TestsEverythingOnceAndKeepsTheGuardedForm) {
    const Stmt second =
        LetStmt::make("next", var("x") + 8, guarded_store(var("next") < var("width")));
    const std::string code = after(Block::make(guarded_store(var("x") < var("width")), second));
    EXPECT_TRUE(
        has(code, {"(x + 8) < width", "output[x] =", "output[x] =", "else", "if (x < width)"}));
    EXPECT_EQ(count(code, "if ("), 3);
}

TEST(UnguardStores, LeavesGuardsThatReadMemoryOrLieInALoop) {
    EXPECT_EQ(count(after(guarded_store(load("flag", 0) > 0)), "else"), 0);
    EXPECT_EQ(count(after(loop("x", 4, guarded_store(var("x") < var("width")))), "else"), 0);
}

}  // namespace
}  // namespace halconv::tests
