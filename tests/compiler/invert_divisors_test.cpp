#include "statements.hpp"

namespace halconv::tests {
namespace {

/// What a kernel of one store would store, worked out by Halide's simplifier.
uint64_t stored(const Stmt& kernel, int block, int width) {
    std::map<std::string, Expr> values{{"width", width}, {"block_id_x", block}};
    Stmt rest = kernel;
    while (const auto* let = rest.as<LetStmt>()) {
        values[let->name] = simplify(substitute(values, let->value));
        rest = let->body;
    }
    return as_const_int(simplify(substitute(values, rest.as<For>()->body.as<Store>()->value)))
        .value();
}

TEST(InvertDivisors, GivesExactQuotientsAndRemaindersWithNoDivisionInTheKernel) {
    const Stmt quotient =
        invert_divisors(blocks(store("out", 0, var("block_id_x") / var("width"))));
    const Stmt remainder =
        invert_divisors(blocks(store("out", 0, var("block_id_x") % var("width"))));
    for (const std::string& code : {text(quotient), text(remainder)}) {
        EXPECT_EQ(code.find_first_of("/%", code.find("gpu_block")), std::string::npos) << code;
    }
    for (const int width : {1, 2, 3, 7, 641, 65535, 65536, (1 << 30) + 1, INT32_MAX}) {
        for (const int block : {0, 1, width - 1, width, 1000003, INT32_MAX - 1, INT32_MAX}) {
            EXPECT_EQ(stored(quotient, block, width), block / width) << block << " / " << width;
            EXPECT_EQ(stored(remainder, block, width), block % width) << block << " % " << width;
        }
    }
}

TEST(InvertDivisors, LeavesConstantAndVaryingDivisorsAndDividendsThatMayBeNegative) {
    const Expr block = var("block_id_x");
    for (const Expr& value : {block / 3, var("width") / block, (block - 5) / var("width")}) {
        const Stmt before = blocks(store("out", 0, value));
        EXPECT_EQ(text(invert_divisors(before)), text(before));
    }
}

}  // namespace
}  // namespace halconv::tests
