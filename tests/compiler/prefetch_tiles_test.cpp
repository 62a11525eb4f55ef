#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt step(const Expr& source) {
    return Block::make({threads(32, store("tile", var("thread"), source)), barrier(),
                        threads(32, store("out", var("thread"), load("tile", 3))), barrier()});
}

Stmt kernel(const Stmt& body, MemoryType memory = marker::prefetched) {
    return blocks(allocate("tile", memory, 32, body));
}

Expr pixel() { return load(names::input, var("step") * 32 + var("thread")); }

TEST(PrefetchTiles, CopiesAStepAheadIntoADoubleBuffer) {
    const Stmt before = kernel(loop("step", 5, step(padded(var("inside") > 0, pixel()))));
    EXPECT_TRUE(has(text(prefetch_tiles(before, cuda())),
                    {"[float32 * 64] in GPUShared", "for (step.ahead, 0, 5 + 1)",
                     names::wait_for_copies, "gpu_thread_barrier", "let step = 0 + step.ahead",
                     names::copy_async, "inside > 0", "let step = 0 + (step.ahead - 1)",
                     "out[thread] = prefetched[", "(step.ahead - 1, 1)*32"}));
}

TEST(PrefetchTiles, StoresPlainlyWhereThereIsNoAsynchronousCopy) {
    const std::string after =
        text(prefetch_tiles(kernel(loop("step", 5, step(pixel()))), opencl()));
    EXPECT_TRUE(has(after, {"for (step.ahead", "] = input[", "out[thread] = prefetched["}));
    EXPECT_EQ(count(after, names::placeholder_prefix), 0);
}

TEST(PrefetchTiles, LeavesAnOrdinarySharedTile) {
    const Stmt before = kernel(loop("step", 5, step(pixel())), MemoryType::GPUShared);
    EXPECT_EQ(text(prefetch_tiles(before, cuda())), text(before));
}

TEST(PrefetchTiles, RefusesAnythingButOneLoopThatCopiesFromGlobalMemory) {
    const Stmt steps = loop("step", 5, step(pixel()));
    for (const Stmt& body :
         {step(pixel()), Block::make(steps, steps), Block::make(steps, step(pixel()))}) {
        EXPECT_TRUE(refuses("at one serial loop", [&] { prefetch_tiles(kernel(body), cuda()); }));
    }
    EXPECT_TRUE(refuses("from global memory", [] {
        prefetch_tiles(kernel(loop("step", 5, step(load("tile", 0)))), cuda());
    }));
    const Stmt early =
        allocate("other", MemoryType::GPUShared, 8, Block::make(store("other", 0, 1.0F), steps));
    EXPECT_TRUE(refuses("only after", [&] { prefetch_tiles(kernel(early), cuda()); }));
}

}  // namespace
}  // namespace halconv::tests
