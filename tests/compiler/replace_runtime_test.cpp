#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt call(const std::string& name, const std::vector<Expr>& arguments = {}) {
    return Evaluate::make(Call::make(Int(32), name, arguments, Call::Extern));
}

Expr struct_of(const std::vector<Expr>& fields) {
    return Call::make(Handle(), Call::make_struct, fields, Call::Intrinsic);
}

/// Its arguments are a number and a tensor map.
Stmt launch(const Expr& threads) {
    const Expr values = struct_of({struct_of({var("width")}), struct_of({var(names::tensor_map)})});
    return call("halide_cuda_run", {0, Expr("entry"), 1, 1, 1, threads, 2, 1, 512,
                                    struct_of({4, 8, 0}), values, struct_of({0, 0, 0})});
}

class ReplaceRuntime : public testing::Test {
protected:
    std::string replaced(const Stmt& body) {
        Module module("pipeline", cuda());
        module.append(
            LoweredFunc("pipeline", std::vector<Argument>(), body, LinkageType::External));
        return text(replace_runtime(module, {"packed"}, entries).functions().front().body);
    }

    std::vector<Entry> entries;
};

TEST_F(ReplaceRuntime, LaunchesThroughAHookAndRecordsTheEntry) {
    EXPECT_TRUE(has(replaced(launch(32)),
                    {"halconv_hook_launch(", "__user_context, 0,", "make_struct(0, 2, 0)"}));
    ASSERT_EQ(entries.size(), 1U);
    EXPECT_EQ(std::tie(entries[0].name, entries[0].threads, entries[0].shared_bytes),
              std::tuple("entry", 64, 512));
    EXPECT_EQ(entries[0].tensor_maps, std::vector{1});
}

TEST_F(ReplaceRuntime, PutsRootBuffersInTheWorkspaceAndLeavesSmallOnesOnTheStack) {
    const auto placed = [&](const std::string& name, const Expr& size) {
        return replaced(allocate(name, MemoryType::Auto, size, store(name, 0, 1.0F)));
    };
    EXPECT_TRUE(has(placed("rows", var("size")), {"halconv_hook_place_array(", ", 0)\n"}));
    EXPECT_TRUE(has(placed("packed", 8), {"halconv_hook_place_array(", ", 1)\n"}));
    EXPECT_TRUE(has(placed("rows", 8), {"allocate rows[float32 * 8]"}));
}

TEST_F(ReplaceRuntime, RefusesWhatHasNoHook) {
    EXPECT_TRUE(refuses("needs halide_print", [&] { replaced(call("halide_print")); }));
    EXPECT_TRUE(refuses("runs on the host", [&] { replaced(call("halide_copy_to_host")); }));
    EXPECT_TRUE(refuses("threads must not depend", [&] { replaced(launch(var("size"))); }));
}

}  // namespace
}  // namespace halconv::tests
