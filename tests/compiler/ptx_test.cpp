#include "ptx.hpp"

#include "statements.hpp"

namespace halconv::tests {
namespace {

std::string module_with(const std::string& body) {
    return ".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry kernel(\n)\n{\n" + body +
           "\n}\n";
}

/// A call as LLVM writes it.
std::string call(const std::string& name, const std::vector<std::string>& arguments,
                 bool has_result = false) {
    std::string code = "{ // callseq 0, 0\n";
    for (size_t i = 0; i < arguments.size(); ++i) {
        code += "st.param.b32 \t[param" + std::to_string(i) + "], " + arguments[i] + ";\n";
    }
    return code + "call.uni (retval0),\n" + name + ",\n(\nparam0\n);\n" +
           (has_result ? "ld.param.f32 \t%f9, [retval0];\n" : "") + "} // callseq 0";
}

TEST(ExpandPlaceholders, WritesEachOnesInstructions) {
    const std::string ptx =
        expand_placeholders(module_with(call(names::load_if, {"%rd1", "%r2", "%f3"}, true) + "\n" +
                                        call(names::copy_async, {"%r4", "%rd5", "1", "16"}) + "\n" +
                                        call(names::copy_async, {"%r4", "%rd5", "%r6", "4"}) +
                                        "\n" + call(names::wait_for_copies, {})));
    EXPECT_TRUE(has(
        ptx,
        {".version 7.5", "setp.ne.s32 wanted, %r2, 0; mov.b32 %f9, %f3;",
         "@wanted ld.global.nc.b32 %f9, [%rd1];", "cp.async.ca.shared.global [%r4], [%rd5], 16;",
         "setp.eq.s32 zero, %r6, 0; cp.async.ca.shared.global [%r4], [%rd5], 4, zero;",
         "cp.async.wait_all;"}));
    EXPECT_EQ(count(ptx, "call"), 0);
}

TEST(ExpandPlaceholders, LoadsAsManyBytesAsTheNameSays) {
    EXPECT_TRUE(
        has(expand_placeholders(module_with(call(names::load_2_bytes_if, {"%rd1", "%r2"}, true))),
            {"mov.b32 %f9, 0", "ld.global.nc.u16 %f9, [%rd1]"}));
    const std::string wide =
        replace_all(call(names::load_16_bytes_if, {"%rd1", "%r2", "%r3", "6"}, true), "f32 \t%f9",
                    "v2.b64 \t{%rd7, %rd8}");
    EXPECT_TRUE(has(expand_placeholders(module_with(wide)),
                    {"mad.wide.s32 place, %r3, 6, %rd1", "mov.b64 %rd7, 0", "mov.b64 %rd8, 0",
                     "ld.global.nc.v2.b64 {%rd7, %rd8}, [place]"}));
}

TEST(ExpandPlaceholders, LeavesOtherCalls) {
    const std::string other = call("vprintf", {"%rd1"}, true);
    EXPECT_TRUE(has(expand_placeholders(module_with(other)), {other}));
}

TEST(ExpandPlaceholders, RefusesWhatItDoesNotRecognise) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {call(names::load_if, {"%rd1", "%r2", "%f3"}), "expected a result"},
        {call(names::load_if, {"%rd1", "%r2"}, true), "expected 3 arguments"},
        {call(names::wait_for_copies, {"%r1"}), "expected 0 arguments"},
        {call("halconv_unheard_of", {}), "no placeholder"},
        {"call.uni (r),\nhalconv_load_if, (a, b, c);", "not in the form"},
        {"{ // callseq 0, 0", "has no end"}};
    for (const auto& each : cases) {
        EXPECT_TRUE(refuses(each.second, [&] { expand_placeholders(module_with(each.first)); }));
    }
    EXPECT_TRUE(
        refuses("'.version 7.0' appears 0 times", [] { expand_placeholders(".version 9.0"); }));
}

TEST(RebaseSharedMemory, AddsTheBlocksStartToEachAddress) {
    const std::string ptx = rebase_shared_memory(
        module_with("ld.shared.v2.b32 {%r1, %r2}, [%rd3+-8];\n@%p1 st.shared.b32 [16], %r4;\n"
                    "cp.async.ca.shared.global [%r5], [%rd6], 4;\nld.global.b32 %r7, [%rd8];"));
    EXPECT_TRUE(has(
        ptx, {".extern .shared .align 16 .b8 halconv_shared[];",
              "mov.u32 %shared_start, halconv_shared;",
              "at, %rd3; add.s32 at, at, %shared_start; ld.shared.v2.b32 {%r1, %r2}, [at+-8];",
              "at, 16; add.s32 at, at, %shared_start; @%p1 st.shared.b32 [at], %r4;",
              "at, %r5; add.s32 at, at, %shared_start; cp.async.ca.shared.global [at], [%rd6], 4;",
              "\nld.global.b32 %r7, [%rd8];"}));
}

TEST(RebaseSharedMemory, LeavesAModuleWithoutAnyAndRefusesOtherUses) {
    const std::string plain = module_with("ld.global.b32 %r1, [%rd2];");
    EXPECT_EQ(rebase_shared_memory(plain), plain);
    EXPECT_TRUE(refuses("not a plain access",
                        [] { rebase_shared_memory(module_with("cvta.shared.u64 %rd1, %rd2;")); }));
}

TEST(Placeholders, OfTensorCoresShareFourRegisters) {
    std::string ptx = expand_placeholders(module_with(
        call(names::to_tf32, {"%r1"}, true) + "\n" + call(names::set_tile, {"0", "0", "0", "%r2"}) +
        "\n" + call(names::multiply_tf32, {"%r1", "%r2", "%r3", "%r4", "%r5", "%r6"}) + "\n" +
        call(names::get_tile, {"2"}, true)));
    EXPECT_TRUE(has(ptx, {".reg .b32 %tile<256>;", "cvt.rna.tf32.f32", "mov.b32 %tile3, %r2;",
                          "m16n8k8", "{%r1, %r2, %r3, %r4}, {%r5, %r6}, {%tile0,", ", %tile2;"}));
    retarget_to_sm_90(ptx);
    EXPECT_TRUE(has(ptx, {".target sm_90", "cvt.rn.tf32.f32"}));
}

TEST(Placeholders, OfAWarpgroupDescribeTheirColumnsAndFenceTheCopies) {
    const std::string products =
        call(names::multiply_in_group,
             {"8", "%r9", "1", "0", "4", "32", "256", "%r1", "%r2", "%r3", "%r4"});
    std::string ptx =
        expand_placeholders(module_with(call(names::wait_for_copies, {}) + "\n" + products));
    retarget_to_sm_90a(ptx);
    EXPECT_TRUE(has(ptx, {".target sm_90a", "cp.async.wait_all; fence.proxy.async", "wgmma.fence",
                          "low, start, " + std::to_string(2 + (16 << 16)),
                          "m64n8k16.f32.bf16.bf16 {%tile4, %tile5, %tile6, %tile7}",
                          ", {%r1, %r2, %r3, %r4}, descriptor, 0,", "wgmma.commit_group"}));
    ptx = expand_placeholders(module_with(products));
    EXPECT_TRUE(refuses("prefetched tile", [&] { retarget_to_sm_90a(ptx); }));
}

TEST(Placeholders, OfAPipelineDescribeBothOperandsAndWaitSeparately) {
    const std::string products =
        call(names::start_products,
             {"1", "8", "%r1", "0", "0", "1024", "%r2", "1", "0", "1024", "4", "32", "2048"});
    std::string ptx = rebase_shared_memory(expand_placeholders(
        module_with(call(names::wait_for_groups, {"2"}) + "\n" + products + "\n" +
                    call(names::copy_async, {"%r4", "%rd5", "1", "16"}) + "\n" +
                    call(names::copy_async, {"%r4", "%rd5", "1", "8"}) + "\n" +
                    call(names::group_copies, {}) + "\n" + call(names::wait_for_products, {"1"}))));
    bypass_l1(ptx);
    retarget_to_sm_90a(ptx);
    EXPECT_TRUE(has(
        ptx, {".align 1024", "cp.async.wait_group 2; fence.proxy.async", "low, start0, 2;",
              "low, start1, 128;", "m64n8k16.f32.bf16.bf16 {%tile4, %tile5, %tile6, %tile7}",
              "descriptor0, descriptor1, 1, 1, 1, 0, 1;", "cp.async.cg", "], 16;", "cp.async.ca",
              "], 8;", "cp.async.commit_group;", "wgmma.wait_group.sync.aligned 1;"}));
}

TEST(Placeholders, OfABulkCopyAddTheBlocksStartOnlyOnce) {
    std::string ptx = rebase_shared_memory(expand_placeholders(
        module_with(call(names::make_counters, {"64", "2"}) + "\n" +
                    call(names::wait_for_counter, {"%r1", "%r2"}) + "\n" +
                    call(names::start_bulk_copy, {"%r3", "%rd4", "512", "%r1"}) + "\n" +
                    call(names::close_round, {"%r1"}))));
    retarget_to_sm_90a(ptx);
    EXPECT_TRUE(has(ptx, {"counter, %shared_start, 64; mbarrier.init", "[counter+8], 1;",
                          "fence.proxy.async", "try_wait.parity.shared.b64 full, [counter], %r2;",
                          "tile, %shared_start, %r3;", "expect_tx.shared.b64 [counter], 512;",
                          "[tile], [%rd4], 512, [counter];", "mbarrier.arrive"}));
    EXPECT_EQ(count(ptx, "add.s32 at"), 0);
}

TEST(Placeholders, OfAMappedCopyNameAParameterThatHoldsTheWholeMap) {
    std::string ptx = expand_placeholders(module_with(
        ".param .u64 param_1,\n.param .u64 param_10\nld.param.b64 \t%rd4, [param_1];\n" +
        call(names::start_box_copy, {"%r3", "%rd4", "1024", "%r1", "0", "%r5", "%r6", "%r7"}) +
        "\n" +
        call(names::start_im2col_copy,
             {"%r3", "%rd4", "2048", "%r1", "0", "1", "2", "3", "%r8", "5"})));
    pass_tensor_map(ptx, "param_1");
    EXPECT_TRUE(has(ptx, {".param .align 64 .b8 param_1[128],", ".param .u64 param_10",
                          "mov.b64 %rd4, param_1; cvta.param.u64 %rd4, %rd4;", "place3, %r7;",
                          "[counter], 1024; cp.async.bulk.tensor.4d.shared",
                          "[%rd4, {place0, place1, place2, place3}], [counter];", "place4, %r8;",
                          "tensor.4d.im2col", "[counter], {offset0, offset1};"}));
    EXPECT_TRUE(refuses("param_10 is not", [&] { pass_tensor_map(ptx, "param_10"); }));
}

TEST(Entries, WaitForTheLastLaunchBeforeAnythingElse) {
    std::string ptx = expand_placeholders(module_with(call(names::any_thread, {"%r1"}, true)));
    retarget_to_sm_90(ptx);
    wait_for_last_launch(ptx, "kernel");
    EXPECT_TRUE(has(ptx, {".target sm_90", "{\n\tgriddepcontrol.wait;", "barrier.red.or.pred"}));
    EXPECT_TRUE(refuses("0 times", [&] { wait_for_last_launch(ptx, "other"); }));
}

TEST(Entries, ThatWaitHaveNoLoadThatCouldPassTheWait) {
    const std::string loads = "ld.global.nc.v2.b32 {%r1, %r2}, [%rd1];\n" +
                              call(names::load_if, {"%rd2", "%r2", "0"}, true);
    const auto entry = [&](const std::string& name) {
        return ".visible .entry " + name + "(\n)\n{\n" + loads + "\n}\n";
    };
    std::string ptx = expand_placeholders(module_with(loads) + entry("early") + entry("last"));
    wait_for_last_launch(ptx, "early");
    const size_t start = ptx.find(".entry early"), end = ptx.find(".entry last");
    const std::string early = ptx.substr(start, end - start);
    EXPECT_TRUE(has(early, {"{\n\tgriddepcontrol.wait;\nld.global.v2.b32 {%r1, %r2}, [%rd1];",
                            "@wanted ld.global.b32 %f9, [%rd2];"}));
    EXPECT_EQ(count(early, ".nc"), 0);
    EXPECT_EQ(count(ptx, "ld.global.nc."), 4);  // The other two entries keep theirs.

    for (const char* read :
         {"\tld.global.ca.nc.b32 %r1, [%rd1];", "\tldu.global.b32 %r1, [%rd1];"}) {
        ptx = module_with(read);
        EXPECT_TRUE(refuses("before the wait ends", [&] { wait_for_last_launch(ptx, "kernel"); }));
    }
}

TEST(Entries, AreRenamedAndBoundedOnlyWhereThereIsExactlyOne) {
    std::string ptx = module_with("ret;"), twice = ptx + ptx;
    rename_entry(ptx, "kernel", "mine_0");
    set_launch_bounds(ptx, "mine_0", 128, 3);
    EXPECT_TRUE(has(ptx, {".entry mine_0(\n)\n.maxntid 128\n.minnctapersm 3\n{"}));
    EXPECT_TRUE(refuses("0 times", [&] { rename_entry(ptx, "kernel", "again"); }));
    EXPECT_TRUE(refuses("0 times", [&] { set_launch_bounds(ptx, "kernel", 128, 3); }));
    EXPECT_TRUE(refuses("2 times", [&] { rename_entry(twice, "kernel", "mine_0"); }));
}

}  // namespace
}  // namespace halconv::tests
