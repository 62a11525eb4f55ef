#include "statements.hpp"

namespace halconv::tests {
namespace {

std::string step_name() { return std::string("step") + names::step_suffix; }

/// The index that a copy reads, once the pass has seen it under `let row = 2 * step + dy`.
Expr separated(const Expr& index) {
    const Expr copy = Call::make(Int(32), names::copy_async, {cast<int64_t>(index)}, Call::Extern);
    const Stmt body = LetStmt::make("row", 2 * var(step_name()) + var("dy"), Evaluate::make(copy));
    const Stmt after = separate_offsets(loop(step_name(), 9, body));
    const Expr call = after.as<For>()->body.as<LetStmt>()->body.as<Evaluate>()->value;
    return call.as<Call>()->args[0].as<Cast>()->value;
}

TEST(SeparateOffsets, MultipliesOutWhatChangesWithTheStep) {
    const Expr index = separated(var("row") * var("width") - var("dx"));
    const auto* sum = index.as<Cast>()->value.as<Add>();
    ASSERT_NE(sum, nullptr);
    EXPECT_FALSE(expr_uses_var(sum->a, step_name()));
    EXPECT_FALSE(expr_uses_var(sum->b, "dx") || expr_uses_var(sum->b, "dy"));

    // The first part alone is below zero.
    const std::map<std::string, Expr> values{
        {step_name(), 3}, {"dy", -1}, {"dx", 4}, {"width", 10}, {names::zero, 0.0F}};
    EXPECT_EQ(evaluate<int>(substitute(values, index)), 46);
}

TEST(SeparateOffsets, LeavesAnIndexThatNeverChanges) {
    EXPECT_TRUE(equal(separated(var("dx") * var("width")), var("dx") * var("width")));
}

}  // namespace
}  // namespace halconv::tests
