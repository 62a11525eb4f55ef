#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt quotients(Type type) {
    const Expr run = Ramp::make(0, 1, 2), value = load("a", run, type);
    const Expr power =
        Call::make(value.type(), "exp_f" + std::to_string(type.bits()), {value}, Call::PureExtern);
    return store("out", run,
                 Call::make(value.type(), Call::strict_div, {value, power}, Call::PureIntrinsic));
}

TEST(ShortenFunctions, ReplacesEachLanesExpAndDivision) {
    const std::string after = text(shorten_functions(threads(32, quotients(Float(32)))));
    EXPECT_EQ(count(after, "llvm.nvvm.div.full"), 2);
    EXPECT_TRUE(has(after, {"__nv_expf"}));
    EXPECT_EQ(count(after, "exp_f32"), 0);
}

TEST(ShortenFunctions, LeavesFloat64AndTheHostsCode) {
    for (const Stmt& before : {threads(32, quotients(Float(64))), quotients(Float(32))})
        EXPECT_EQ(text(shorten_functions(before)), text(before));
}

}  // namespace
}  // namespace halconv::tests
