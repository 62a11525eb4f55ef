#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt in_steps(const Stmt& body) {
    return allocate("tile", MemoryType::GPUShared, 4096,
                    loop(std::string("step") + names::step_suffix, 5, body));
}

/// What a statement with `thread` in its indices becomes for one thread.
std::string for_thread(int thread, const Stmt& body) {
    const Stmt after = substitute("thread", thread, swizzle_tiles(in_steps(body)));
    return text(simplify(after, /*remove_dead_code=*/false));
}

// A row has 32 floats, in eight pieces of four.
TEST(SwizzleTiles, MovesEachPieceByTheNumberOfItsRow) {
    const Stmt read = store("out", 0, load("tile", var("thread") + 256));
    for (const auto& [from, to] : {std::pair(5, 5), {32, 36}, {37, 33}, {7 * 32 + 6, 7 * 32 + 26}})
        EXPECT_TRUE(has(for_thread(from, read), {"tile[" + std::to_string(to + 256) + "]"}));
}

TEST(SwizzleTiles, MovesStoresAndAsynchronousCopiesInTheSameWay) {
    EXPECT_TRUE(has(for_thread(32, store("tile", var("thread"), 1.0F)), {"tile[36] ="}));
    const Stmt copy = call_statement(names::copy_async, {var("thread") * 4, var("from"), 1, 16});
    EXPECT_TRUE(has(for_thread(32, copy), {std::string(names::copy_async) + "(144,"}));
}

TEST(SwizzleTiles, LeavesWhatComesAfterTheSteps) {
    const Stmt before = allocate("tile", MemoryType::GPUShared, 64, store("tile", 32, 1.0F));
    EXPECT_EQ(text(swizzle_tiles(before)), text(before));
}

TEST(SwizzleTiles, RefusesAVectorThatMightLieInTwoPieces) {
    const Expr run = Ramp::make(var("thread"), 1, 4);
    EXPECT_TRUE(refuses("must be aligned",
                        [&] { swizzle_tiles(in_steps(store("out", run, load("tile", run)))); }));
}

}  // namespace
}  // namespace halconv::tests
