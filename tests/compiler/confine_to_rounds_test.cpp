#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt rows(const std::string& name) {
    return LetStmt::make("row", var("width") * 3,
                         loop(name, 4, store("out", var("row") + var(name), 1.0F)));
}

TEST(ConfineToRounds, DerivesAThreadsValuesAgainInsideTheLoop) {
    EXPECT_TRUE(
        has(text(confine_to_rounds(threads(32, rows(marker::round)))),
            {"for (round", "let row = ", "shift_right(width", "round", "zero", "out[row + "}));
}

TEST(ConfineToRounds, LeavesOtherLoopsAndTheHosts) {
    for (const Stmt& before : {threads(32, rows("column")), rows(marker::round)}) {
        EXPECT_EQ(text(confine_to_rounds(before)), text(before));
    }
}

}  // namespace
}  // namespace halconv::tests
