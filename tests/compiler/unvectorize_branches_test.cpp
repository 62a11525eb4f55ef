#include "statements.hpp"

namespace halconv::tests {
namespace {

TEST(UnvectorizeBranches, StoresEachLaneByItself) {
    const Expr four = Ramp::make(var("i"), 1, 4), pixels = load("input", four);
    const Expr chosen =
        Call::make(Float(32, 4), Call::if_then_else,
                   {four < var("width"), pixels, Broadcast::make(zero(), 4)}, Call::PureIntrinsic);
    const std::string after = text(unvectorize_branches(store("tile", four, chosen)));
    EXPECT_EQ(count(after, "if_then_else"), 4);
    EXPECT_TRUE(has(after, {"tile[i] =", "input[i]", "tile[i + 3] =", "input[i + 3]"}));

    const Stmt plain = store("tile", four, pixels);
    EXPECT_EQ(text(unvectorize_branches(plain)), text(plain));
}

}  // namespace
}  // namespace halconv::tests
