#include "statements.hpp"

namespace halconv::tests {
namespace {

/// 32 threads each write two elements of a tile of 64, and then read at `index`.
Stmt tile(const Expr& index, MemoryType memory = MemoryType::Register) {
    const Expr own = var("thread") * 2;
    const Stmt writes = Block::make(store("sum", own, 1.0F), store("sum", own + 1, 2.0F));
    const Stmt reads = store("out", var("thread"), load("sum", index));
    return allocate("sum", memory, 64, threads(32, Block::make(writes, reads)));
}

TEST(PrivatizeRegisters, KeepsOnlyAThreadsOwnElements) {
    EXPECT_TRUE(has(text(privatize_registers(tile(var("thread") * 2 + 1))),
                    {"sum[float32 * 2]", "sum[0] = 1", "sum[1] = 2", "out[thread] = sum[1]"}));
}

TEST(PrivatizeRegisters, LeavesSharedTilesAndThoseInsideAThread) {
    const Stmt inside =
        threads(32, allocate("sum", MemoryType::Register, 8, store("sum", 5, 1.0F)));
    for (const Stmt& before : {tile(var("thread"), MemoryType::GPUShared), inside}) {
        EXPECT_EQ(text(privatize_registers(before)), text(before));
    }
}

TEST(PrivatizeRegisters, RefusesAnotherThreadsElementAndAnUnknownIndex) {
    for (const Expr& index : {var("thread"), var("thread") * 2 + 2}) {
        EXPECT_TRUE(refuses("each other's elements", [&] { privatize_registers(tile(index)); }));
    }
    EXPECT_TRUE(refuses("Unroll every loop",
                        [] { privatize_registers(tile(var("thread") * 2 + var("i"))); }));
}

}  // namespace
}  // namespace halconv::tests
