#include "halconv/for_whole_block.hpp"
#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt steps(const Expr& test) {
    const Stmt update = IfThenElse::make(test && var("slot") < 3, store("sum", 0, load("tile", 0)));
    return blocks(threads(32, loop("step", 9,
                                   Block::make({store("tile", 0, 1.0F), barrier(),
                                                LetStmt::make("at", var("block_id_x"), update)}))));
}

TEST(SkipIdleLoops, MovesAMarkedTestAroundTheStagingToo) {
    EXPECT_TRUE(has(text(skip_idle_loops(steps(for_whole_block(load("used", var("at")) > 0)))),
                    {"gpu_thread", "let at = block_id_x in", "used[at]", "for (step",
                     "tile[0] =", "if (slot < 3)"}));
}

TEST(SkipIdleLoops, LoadsAMarkedNumberBeforeTheLoop) {
    const Expr skew = for_whole_block(load("skew", var("block_id_x"), Int(32)));
    const Stmt copy = blocks(threads(32, loop("step", 9, store("tile", 0, load("window", skew)))));
    EXPECT_TRUE(has(text(skip_idle_loops(copy)),
                    {"let for_block", "skew[block_id_x]", "for (step", "window[for_block"}));
}

TEST(SkipIdleLoops, EndsALoopAtAMarkedLimit) {
    const auto below = [](const char* index, const Expr& limit) {
        return text(skip_idle_loops(steps(below_for_whole_block(var(index), limit))));
    };
    EXPECT_TRUE(
        has(below("step", var("at") + 1),
            {"let for_block", "for (step, 0, min(9, for_block", "tile[0] =", "if (slot < 3)"}));
    EXPECT_TRUE(refuses("index of a serial loop", [&] { below("at", 4); }));
    EXPECT_TRUE(refuses("loop over step", [&] { below("step", var("step") * 2); }));
}

TEST(SkipIdleLoops, LeavesOtherTestsAndRefusesOneThatChanges) {
    const Stmt plain = steps(load("used", 0) > 0);
    EXPECT_EQ(text(skip_idle_loops(plain)), text(plain));
    EXPECT_TRUE(refuses("loop over step",
                        [] { skip_idle_loops(steps(for_whole_block(var("step") > 0))); }));
}

}  // namespace
}  // namespace halconv::tests
