#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt grid(const Expr& height) {
    return blocks(blocks(store("out", var("block_id_y"), 1.0F), "block_id_x", var("wide")),
                  "block_id_y", height);
}

TEST(PrepareLaunches, TakesAGridThatMayBeTooTallInParts) {
    EXPECT_TRUE(has(text(prepare_launches(grid(var("tall")))),
                    {"for (grid_part", "(tall + 65534)/65535", "block_id_y, 0, min(tall - ",
                     "65535)", "block_id_x, 0, wide)", "out[block_id_y + (grid_part"}));
}

TEST(PrepareLaunches, LeavesAGridThatFits) {
    EXPECT_EQ(text(prepare_launches(grid(65535))), text(grid(65535)));
}

TEST(PrepareLaunches, DropsAssertionsInKernelsAlone) {
    const Stmt check = AssertStmt::make(var("i") > 0, -1);
    const std::string after = text(prepare_launches(Block::make(check, blocks(check))));
    EXPECT_TRUE(has(after, {"assert(", "gpu_block"}));
    EXPECT_EQ(count(after, "assert("), 1);
}

}  // namespace
}  // namespace halconv::tests
