#include "inspection/inspect.hpp"
#include "statements.hpp"

namespace halconv::tests {
namespace {

/// One thread copies a tile of 8 rows by 4 from `source` at each of nine steps.
Stmt kernel(const Expr& source) {
    const Stmt copy =
        loop(marker::bulk_copy, 8,
             loop("c", 4, store("tile", var(marker::bulk_copy) * 4 + var("c"), source)));
    const Stmt step =
        Block::make({IfThenElse::make(var("thread") < 1, copy), barrier(),
                     store("out", var("thread"), load("tile", var("thread"))), barrier()});
    return blocks(allocate("tile", marker::prefetched, 32, threads(32, loop("step", 9, step))));
}

Expr packed(int row_pitch = 4, int step_pitch = 32, const char* buffer = "packed") {
    return load(buffer, var("step") * step_pitch + var(marker::bulk_copy) * row_pitch + var("c"));
}

Stmt in_bulk(const Overlap& overlap) {
    return copy_in_bulk(prefetch_tiles(find_bulk_copies(kernel(packed()), cuda()), cuda(), overlap),
                        overlap);
}

TEST(CopyInBulk, StartsOneCopyAStepAndWaitsForItsCounter) {
    const std::string code = text(in_bulk({.depth = 3, .ahead = 2}));
    const std::string make = names::make_counters, drop = names::drop_counters;
    // Three tiles of 128 bytes come first, and then three counters of 8.
    EXPECT_TRUE(has(code, {"[float32 * 102] in GPUShared", make + "(384, 3)", "for (step.ahead",
                           "(step.ahead - 2) >= 0", names::wait_for_counter, "gpu_thread_barrier",
                           names::start_bulk_copy, ", 128, ", "out[thread]", names::close_round,
                           drop + "(384, 3)"}));
    EXPECT_EQ(count(code, names::copy_async), 0);
}

TEST(CopyInBulk, ARingThatIsTooShortIsFoundToRace) {
    const auto races = [](const Overlap& overlap) {
        return std::ranges::any_of(
            inspect(in_bulk(overlap), {}, {}).findings,
            [](const std::string& each) { return each.starts_with("race"); });
    };
    EXPECT_FALSE(races({.depth = 3, .ahead = 2}));
    EXPECT_TRUE(races({.depth = 3, .ahead = 3}));
}

TEST(CopyInBulk, SaysWhatItExpected) {
    const auto refused = [](const char* words, const Expr& source) {
        return refuses(words, [&] { find_bulk_copies(kernel(source), opencl()); });
    };
    EXPECT_TRUE(refused("one run", packed(5)));
    EXPECT_TRUE(refused("16-byte", packed(4, 34)));
    EXPECT_TRUE(refused("the workspace", packed(4, 32, names::weight)));
    EXPECT_TRUE(refused("no padding", padded(var("c") > 0, packed())));
    EXPECT_TRUE(refuses("a depth of 2", [] { in_bulk({.depth = 1, .ahead = 0}); }));
}

TEST(CopyInBulk, LeavesTheLoopsForOpenCl) {
    const Stmt before = kernel(packed());
    EXPECT_TRUE(find_bulk_copies(before, opencl()).same_as(before));
}

}  // namespace
}  // namespace halconv::tests
