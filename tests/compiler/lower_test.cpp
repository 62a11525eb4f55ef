// Lowering applies every pass: one schedule gives each of them something to do.
#include "lower.hpp"

#include "halconv/gpu_tiles.hpp"
#include "statements.hpp"

namespace halconv::tests {
namespace {

Lowered lowered(halconv_target target) {
    const Sizes one = Sizes::exactly(1);
    Conv2d conv({one, Sizes::exactly(2), one, one, one, one}, IndexSpace::windowed,
                Border::branched);
    const BlockTiling tiling({2, 1, 1}, {32, 1, 1});
    const RVar tap_round(std::string("tap_") + marker::round);
    tiling.launch(conv.output);
    tiling.accumulate(conv.sum, conv.output);
    conv.sum.update()
        .reorder(tiling.own_x, conv.r.x, conv.r.y, tiling.thread, conv.r.z)
        .rename(conv.r.x, tap_round);
    conv.filter.compute_root().gpu_blocks(conv.c, conv.o, conv.g);
    SharedTile{.axes = {{conv.kx, 2}}, .prefetch = true}.stage(conv.filter.in(),
                                                               {conv.sum, conv.r.z}, 32);
    std::vector<Argument> arguments = conv.arguments();
    std::ranges::reverse(arguments);
    return lower({conv.output, arguments}, "pipeline", halide_target(target));
}

TEST(Lower, AppliesThePassesForCuda) {
    const Lowered result = lowered(HALCONV_TARGET_CUDA);
    const std::string code = text(result.module.get_conceptual_stmt());
    for (const char* trace :
         {"llvm.fma", "[float32 * 2] in Register", names::copy_async, names::load_if, "divided",
          "grid_part", "tap_round, reinterpret<int32>("}) {
        EXPECT_TRUE(has(code, {trace}));
    }
    const LoweredFunc& host = result.host.functions().front();
    EXPECT_TRUE(has(text(host.body), {"halconv_hook_begin_stage((void *)__user_context, 1)"}));
    EXPECT_EQ(host.args.at(1).name, names::input);
}

TEST(Lower, HoistsPredicatesAndClosesBranchesForOpenCl) {
    const Stmt guarded =
        IfThenElse::make(load("flag", 0) > 0, Block::make(barrier(), store("out", 0, 1.0F)));
    const Stmt after = apply_passes(blocks(loop("tap", 9, guarded)), opencl(), {});
    EXPECT_TRUE(has(text(after), {"if (flag[0]", "for (tap", "barrier", "out[0]", "barrier"}));
}

}  // namespace
}  // namespace halconv::tests
