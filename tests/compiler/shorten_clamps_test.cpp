#include "halconv/clamp.hpp"
#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt clamped(const char* low, const char* high) {
    return store("output", 0,
                 clamp_keeping_nan(load("sum", 0), Variable::make(Float(32), low),
                                   Variable::make(Float(32), high)));
}

TEST(ShortenClamps, UsesOneInstructionForEachBound) {
    EXPECT_TRUE(has(text(shorten_clamps(clamped(names::clamp_low, names::clamp_high))),
                    {"llvm.maximum.f32(", "llvm.minimum.f32(", ", clamp_high)", ", clamp_low)"}));
}

TEST(ShortenClamps, LeavesOtherChoices) {
    const Stmt other = clamped("a", "b");
    EXPECT_EQ(text(shorten_clamps(other)), text(other));
}

}  // namespace
}  // namespace halconv::tests
