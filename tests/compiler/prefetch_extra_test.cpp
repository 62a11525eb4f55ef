#include "statements.hpp"

namespace halconv::tests {
namespace {

std::string with_prefetches(const Expr& place) {
    const Stmt finish = store("out", var("at"), load("sum", 0) + load(names::extra, var("at")));
    const Stmt body = Block::make(
        store("sum", 0, load(names::input, 0)),
        loop("row", 4, LetStmt::make("at", place, IfThenElse::make(var("at") < 9, finish))));
    return text(prefetch_extra(loop(gpu_thread_name(0), 32, body, ForType::GPUThread)));
}

TEST(PrefetchExtra, AsksForEachElementBeforeTheSum) {
    const std::string after = with_prefetches(var("row") * 3);
    EXPECT_TRUE(has(after, {"for (row", "let at = row*3", "if (at < 9)", names::prefetch,
                            "sum[0] = input[0]", "out[at] ="}));
    EXPECT_EQ(count(after, "out["), 1);
}

TEST(PrefetchExtra, LeavesAnAddressThatIsReadFromMemory) {
    EXPECT_EQ(count(with_prefetches(load("places", 0, Int(32))), names::prefetch), 0);
}

}  // namespace
}  // namespace halconv::tests
