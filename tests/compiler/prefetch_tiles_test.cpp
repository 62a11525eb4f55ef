#include "inspection/inspect.hpp"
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

TEST(PrefetchTiles, WithMoreDepthWaitsOnlyForTheOldestCopies) {
    const Stmt before = kernel(loop("step", 5, step(pixel())));
    EXPECT_TRUE(has(text(prefetch_tiles(before, cuda(), {.depth = 4, .ahead = 3})),
                    {"[float32 * 128] in GPUShared", "for (step.ahead, 0, 5 + 3)",
                     std::string(names::wait_for_groups) + "(2)", "gpu_thread_barrier",
                     names::copy_async, names::group_copies, "let step = 0 + (step.ahead - 3)"}));
    EXPECT_TRUE(has(text(prefetch_tiles(before, cuda(), {4, 3, /*computes_first=*/true})),
                    {"out[thread] = prefetched[", names::copy_async}));
}

TEST(PrefetchTiles, WithADepthOfOneAStepWaitsForItsOwnCopies) {
    const Stmt before = kernel(loop("step", 5, step(pixel())));
    EXPECT_TRUE(has(text(prefetch_tiles(before, cuda(), {.depth = 1, .ahead = 0})),
                    {"[float32 * 32] in GPUShared", "gpu_thread_barrier", names::copy_async,
                     names::wait_for_copies, "gpu_thread_barrier", "out[thread] = prefetched["}));
}

TEST(PrefetchTiles, ARingThatIsTooShortIsFoundToRace) {
    const auto races = [](const Overlap& overlap) {
        const Stmt ring = prefetch_tiles(kernel(loop("step", 9, step(pixel()))), cuda(), overlap);
        return std::ranges::any_of(inspect(ring, {}, {}).findings, [](const std::string& each) {
            return each.starts_with("race");
        });
    };
    EXPECT_FALSE(races({.depth = 4, .ahead = 3}));
    EXPECT_FALSE(races({.depth = 1, .ahead = 0}));
    EXPECT_TRUE(races({.depth = 3, .ahead = 3}));
}

TEST(PrefetchTiles, StoresPlainlyWhereThereIsNoAsynchronousCopy) {
    const std::string after =
        text(prefetch_tiles(kernel(loop("step", 5, step(pixel()))), opencl()));
    EXPECT_TRUE(has(after, {"for (step.ahead", "] = input[", "out[thread] = prefetched["}));
    EXPECT_EQ(count(after, names::placeholder_prefix), 0);
}

TEST(PrefetchTiles, KeepsATileOnceIfThereAreNoSteps) {
    EXPECT_TRUE(has(text(prefetch_tiles(kernel(step(pixel())), cuda())),
                    {"[float32 * 32] in GPUShared", names::copy_async, names::wait_for_copies,
                     "gpu_thread_barrier", "out[thread] = prefetched["}));
}

TEST(PrefetchTiles, LeavesAnOrdinarySharedTile) {
    const Stmt before = kernel(loop("step", 5, step(pixel())), MemoryType::GPUShared);
    EXPECT_EQ(text(prefetch_tiles(before, cuda())), text(before));
}

TEST(PrefetchTiles, RefusesAnythingButOneLoopThatCopiesFromGlobalMemory) {
    const Stmt steps = loop("step", 5, step(pixel()));
    for (const Stmt& body : {Block::make(steps, steps), Block::make(steps, step(pixel()))}) {
        EXPECT_TRUE(refuses("at one serial loop", [&] { prefetch_tiles(kernel(body), cuda()); }));
    }
    EXPECT_TRUE(refuses("from global memory", [] {
        prefetch_tiles(kernel(loop("step", 5, step(load("tile", 0)))), cuda());
    }));
    const Stmt early =
        allocate("other", MemoryType::GPUShared, 8, Block::make(store("other", 0, 1.0F), steps));
    EXPECT_TRUE(refuses("only after", [&] { prefetch_tiles(kernel(early), cuda()); }));
}

/// Two tiles of 18 elements, the first of `type` and the second of float32. `lanes` are copied at
/// once.
std::string with_two_tiles(Type type, int lanes) {
    const Expr run = lanes == 1 ? var("thread") : Ramp::make(var("thread") * lanes, 1, lanes);
    const ModulusRemainder aligned(lanes, 0);
    const Expr source =
        Load::make(type.with_lanes(lanes), "packed", run, {}, {}, const_true(lanes), aligned);
    const Stmt copies =
        Block::make(Store::make("first", source, run, {}, const_true(lanes), aligned),
                    store("second", 1, load(names::input, 0)));
    const Stmt use = store("out", 0, cast<float>(load("first", 3, type)) + load("second", 0));
    const Stmt steps =
        loop("step", 5, Block::make({threads(2, copies), barrier(), threads(2, use), barrier()}));
    const Stmt tiles = allocate("first", marker::prefetched, 18,
                                allocate("second", marker::prefetched, 18, steps), type);
    return text(simplify(prefetch_tiles(blocks(tiles), cuda()), /*remove_dead_code=*/false));
}

TEST(PrefetchTiles, LaysOutAndCopiesInBytes) {
    // Each tile is rounded up to 16 bytes: 36 to 48, 72 to 80, and 144 stays.
    EXPECT_TRUE(has(with_two_tiles(Float(32), 1), {"[float32 * 80]", ", 1, 4)", "*160) + 84,"}));
    EXPECT_TRUE(has(with_two_tiles(Float(64), 1), {"[uint8 * 448]", "(int64)8", ", 1, 8)",
                                                   "*224) + 148,", "*56) + 36]", "*28) + 3]"}));
    EXPECT_TRUE(has(with_two_tiles(Float(64), 2), {", 1, 16)", "*224) + 148,"}));
    EXPECT_TRUE(has(with_two_tiles(BFloat(16), 8),
                    {"[uint8 * 256]", ", 1, 16)", "*128) + 52,", "*32) + 12]", "*64) + 3]"}));
    // cp.async moves at least four bytes, so a lone float16 is loaded and stored.
    EXPECT_TRUE(has(with_two_tiles(Float(16), 1), {"] = (float16)packed[thread]", "*128) + 52,"}));
    EXPECT_TRUE(refuses("element of type uint1", [] { with_two_tiles(Bool(), 1); }));
}

}  // namespace
}  // namespace halconv::tests
