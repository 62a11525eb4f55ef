#include "halconv/half.hpp"
#include "halconv_kernel.h"
#include "passes/warp_tile.hpp"
#include "statements.hpp"

namespace halconv::tests {
namespace {

/// A warp's product of 16 rows by 8 columns.
struct Nest {
    int terms = 8, warp = 32, columns = 2;
    Expr row = var("thread") / 4, column = var("thread") % 4 * 2;
    Expr guard;
    int needs_fix_up = 0;
    bool warpgroups = false;
    int quad_pitch = 0;  ///< If set, the columns lie in runs of four terms, this far apart.
    Type type = Float(32);
    int term_step = 1;    ///< In the rows' operand.
    bool masked = false;  ///< Whether that operand is zero at some terms.
    int pitch = 100;      ///< Of the rows in both operands, each of which has its terms together.

    Stmt terms_loop() const {
        std::vector<Stmt> sums;
        for (int i = 0; i < 2 * columns; ++i) {
            const Expr term = var(marker::tensor_terms);
            const Expr own = column + i % columns;
            const Expr in_runs = term / 4 * quad_pitch + own * 4 + term % 4;
            const Expr a =
                widened(load("a", (row + i / columns * 8) * pitch + term * term_step, type));
            const std::vector<Expr> factors{
                widened(load("b", quad_pitch > 0 ? in_runs : own * pitch + term, type)),
                masked ? select(term < var("taps"), a, zero()) : a, load("sum", i, a.type())};
            sums.push_back(
                store("sum", i,
                      Call::make(a.type(), "llvm.fma.f" + std::to_string(a.type().bits()), factors,
                                 Call::PureExtern)));
        }
        const Stmt body = Block::make(sums);
        return loop(marker::tensor_terms, terms,
                    guard.defined() ? IfThenElse::make(guard, body) : body);
    }

    std::string after(int numerics, const Target& target = cuda()) const {
        const Stmt kernel = threads(warp, ProducerConsumer::make_produce("sum", terms_loop()));
        halconv_traits traits{};
        traits.numerics = numerics;
        traits.needs_fix_up = needs_fix_up;
        traits.uses_warpgroups = warpgroups ? 1 : 0;
        return text(multiply_on_tensor_cores(kernel, target, traits));
    }
};

// The PTX manual's layout for m16n8k8: lane 4 g + t holds terms t and t + 4, of rows g and g + 8
// and of column g.
TEST(WarpTile, GivesEachLaneTheOperandsThatTheInstructionWants) {
    const Stmt terms = Nest().terms_loop();
    const ThreadScope scope{"thread", 32};
    const WarpTile tile(*terms.as<For>(), scope);
    for (int lane = 0; lane < 32; ++lane) {
        const auto place = [&](const Expr& operand, const char* buffer) {
            EXPECT_EQ(operand.as<Load>()->name, buffer);
            return as_const_int(simplify(substitute("thread", lane, operand.as<Load>()->index)));
        };
        const int g = lane / 4, t = lane % 4;
        EXPECT_EQ(place(tile.row_operand(0, 0), "a"), 100 * g + t);
        EXPECT_EQ(place(tile.row_operand(1, 4), "a"), 100 * (g + 8) + t + 4);
        EXPECT_EQ(place(tile.column_operand(0, 4), "b"), 100 * g + t + 4);
    }
}

// For m16n8k16, lane 4 g + t holds the terms 2 t and 2 t + 1, and those eight further on.
TEST(WarpTile, GivesEachLanePairsOf16BitTerms) {
    const Stmt terms = Nest{.terms = 16, .type = UInt(16)}.terms_loop();
    const ThreadScope scope{"thread", 32};
    const WarpTile tile(*terms.as<For>(), scope);
    for (int lane = 0; lane < 32; ++lane) {
        const auto place = [&](const Expr& index) {
            return as_const_int(simplify(substitute("thread", lane, index)));
        };
        const int g = lane / 4, t = lane % 4;
        EXPECT_EQ(place(tile.row_index(1, 8)), 100 * (g + 8) + 2 * t + 8);
        EXPECT_EQ(place(tile.column_index(0, 0)), 100 * g + 2 * t);
    }
}

TEST(MultiplyOnTensorCores, Takes16BitTermsSixteenAtATimeAndFillsUpTheLastWithZeros) {
    const std::string code = Nest{.terms = 24, .type = UInt(16)}.after(HALCONV_FAST);
    EXPECT_EQ(count(code, names::multiply_halves), 2);
    EXPECT_EQ(count(code, "(uint32)0"), 3);
    EXPECT_EQ(count(code, "a["), 6);  // A word for each row, and each eight terms.
    EXPECT_EQ(count(code, names::any_thread), 0);
}

TEST(MultiplyOnTensorCores, JoinsTwo16BitTermsThatAreNotNeighbours) {
    EXPECT_EQ(count(Nest{.terms = 16, .type = UInt(16), .term_step = 3}.after(HALCONV_FAST), "a["),
              8);
}

TEST(MultiplyOnTensorCores, KeepsAMaskedLoopForSumsThatAreNotFinite) {
    EXPECT_TRUE(has(Nest{.terms = 16, .type = UInt(16), .masked = true}.after(HALCONV_FAST),
                    {names::multiply_halves, names::any_thread, "fma", "select("}));
}

TEST(MultiplyOnTensorCores, RoundsForTf32AndAccumulatesInPlace) {
    const std::string code = Nest{.terms = 16}.after(HALCONV_TF32);
    EXPECT_TRUE(has(
        code, {names::to_tf32, std::string(names::set_tile) + "(sum[0], sum[1], sum[2], sum[3])"}));
    EXPECT_EQ(count(code, names::multiply_tf32), 2);
    EXPECT_EQ(count(code, names::multiply_bfloat) + count(code, "fma"), 0);
}

TEST(MultiplyOnTensorCores, SplitsForFastAndKeepsTheLoopToFallBackOn) {
    const std::string code = Nest{.terms = 16}.after(HALCONV_FAST);
    EXPECT_TRUE(has(code, {names::multiply_bfloat, names::multiply_tf32, "sum[0] = sum[0] + ",
                           names::any_thread, "fma"}));
    EXPECT_EQ(count(code, names::set_tile), 1);
    EXPECT_EQ(count(code, names::multiply_bfloat), 2);
}

TEST(MultiplyOnTensorCores, LeavesHugeSumsToAFixUpWhereOneFollows) {
    const std::string least_huge = std::to_string(0xfe000000);
    EXPECT_EQ(count(Nest().after(HALCONV_FAST), least_huge), 4);
    EXPECT_EQ(count(Nest{.needs_fix_up = 1}.after(HALCONV_FAST), least_huge), 0);
}

TEST(MultiplyOnTensorCores, PointsAWarpgroupAtItsColumnsAndTheirCorrections) {
    const Nest nest{.terms = 16, .warp = 128, .warpgroups = true, .quad_pitch = 64};
    // Each product's fields: bfloat16 or not, accumulates, first word, offset, and term offset.
    EXPECT_TRUE(has(nest.after(HALCONV_TF32), {names::set_tile_word, "warpgroup(8, ",
                                               ", 0, 1, 0, 0, 256, ", ", 0, 1, 0, 512, 256, "}));
    const std::string code = nest.after(HALCONV_FAST);
    EXPECT_TRUE(has(code, {", 1, 0, 0, 128, 256, ", ", 1, 1, 0, 640, 256, ",
                           ", 0, 1, 0, 512, 256, ", names::any_thread}));
    EXPECT_EQ(count(code, names::set_tile_word), 0);
}

/// A warpgroup's 16-bit product in a loop over steps, with `pitch` terms in a row of each operand.
std::string pipelined(int pitch, const Overlap& overlap) {
    const Nest nest{.terms = 64,
                    .row = var("thread") / 32 * 16 + var("thread") % 32 / 4,
                    .type = UInt(16),
                    .pitch = pitch};
    const Stmt steps =
        loop(std::string("step") + names::step_suffix, 5, threads(128, nest.terms_loop()));
    halconv_traits traits{};
    traits.numerics = HALCONV_FAST;
    traits.uses_warpgroups = 1;
    return text(multiply_on_tensor_cores(steps, cuda(), traits, overlap));
}

TEST(MultiplyOnTensorCores, LeavesAWarpgroupsSumsInFlightUntilTheLastStepEnds) {
    const std::string wait = names::wait_for_products;
    // Eight rows take 1,024 bytes, and each instruction starts 32 bytes further along them.
    EXPECT_TRUE(has(pipelined(64, {.depth = 4, .ahead = 2, .computes_first = true}),
                    {names::set_tile_word, "for (step", names::start_products, ", 0, 0, 1024, ",
                     ", 0, 0, 0, 0, 32, 32, 0, 64, 64, 0, 96, 96)", wait + "(1)", wait + "(0)",
                     names::get_tile}));
    EXPECT_TRUE(refuses("in swizzled tiles", [] { pipelined(72, {.computes_first = true}); }));
    EXPECT_TRUE(refuses("traits.overlaps_products", [] { pipelined(64, {}); }));
}

TEST(MultiplyOnTensorCores, LoadsHalfOfAStepsRowsWhileTheOtherHalfIsMultiplied) {
    const Nest nest{.terms = 16, .warp = 128, .warpgroups = true, .quad_pitch = 64};
    const Stmt steps =
        loop(std::string("step") + names::step_suffix, 5, threads(128, nest.terms_loop()));
    halconv_traits traits{};
    traits.numerics = HALCONV_TF32;
    traits.uses_warpgroups = 1;
    const std::string wait = names::wait_for_products;
    EXPECT_TRUE(
        has(text(multiply_on_tensor_cores(steps, cuda(), traits,
                                          {.depth = 4, .ahead = 2, .computes_first = true})),
            {"for (step", names::to_tf32, ", 0, 1, 0, 0, 256, ", wait + "(1)", names::to_tf32,
             ", 0, 1, 0, 512, 256, ", wait + "(1)", wait + "(0)", names::get_tile}));
}

TEST(MultiplyOnTensorCores, OnlyChecksForOpenCl) {
    EXPECT_EQ(count(Nest().after(HALCONV_FAST, opencl()), names::placeholder_prefix), 0);
    EXPECT_TRUE(refuses("multiple of 8", [] { Nest{.terms = 4}.after(HALCONV_FAST, opencl()); }));
}

TEST(MultiplyOnTensorCores, SaysWhatItExpected) {
    const auto refused = [](const char* words, const Nest& nest) {
        return refuses(words, [&] { nest.after(HALCONV_FAST); });
    };
    EXPECT_TRUE(refused("multiple of 8", {.terms = 12}));
    EXPECT_TRUE(refused("whole warps", {.warp = 48}));
    EXPECT_TRUE(refused("It has 6 in 2 by 3", {.columns = 3}));
    EXPECT_TRUE(refused("four neighbouring threads", {.row = var("thread") / 2}));
    EXPECT_TRUE(refused("threads 4 apart", {.column = var("thread") % 8 * 2}));
    EXPECT_TRUE(refused("no guard", {.guard = var(marker::tensor_terms) < var("channels")}));
    EXPECT_TRUE(refused("four warps", {.warp = 64, .warpgroups = true, .quad_pitch = 64}));
    EXPECT_TRUE(refused("WarpgroupWeights", {.warp = 128, .warpgroups = true}));
    EXPECT_TRUE(refuses("fast or tf32", [] { Nest().after(HALCONV_ORDERED); }));
}

TEST(MultiplyOnTensorCores, RefusesFloat64) {
    EXPECT_TRUE(refuses("of type float32", [] { Nest{.type = Float(64)}.after(HALCONV_FAST); }));
}

}  // namespace
}  // namespace halconv::tests
