// halconv try: the tutorial's code, and what a faulty schedule is told.
#include <csignal>

#include "command.hpp"

namespace halconv::tests {
namespace {

Outcome try_file(const std::string& file, const Words& more = {}) {
    return halconv(Words{"try", source_path(file), "n=1,c=3,h=20,w=20,o=5,k=3"} + more);
}

class Tutorial : public testing::TestWithParam<const char*> {};

TEST_P(Tutorial, StepIsVerified) {
    const Outcome outcome = try_file(std::string("examples/tutorial/") + GetParam());
    if (outcome.errors.find("is not installed") != std::string::npos)
        GTEST_SKIP() << outcome.errors;
    EXPECT_TRUE(ends(outcome, 0, "verified"));
    EXPECT_TRUE(ends(outcome, 0, "256 threads"));
    EXPECT_TRUE(ends(outcome, 0, "one block for races; not checked:"));
    EXPECT_EQ(outcome.output.find("\nnote"), std::string::npos) << outcome.output;
}

INSTANTIATE_TEST_SUITE_P(, Tutorial,
                         testing::Values("1_copy.cpp", "2_tiled.cpp", "3_staged.cpp", "4_raw.cpp"));

TEST(Try, VerifiesTheRungsOfTheLadderThatShipNoKernel) {
    for (const char* file :
         {"schedules/cuda/filter_shared.cpp", "schedules/cuda/patch_shared.cpp"}) {
        const Outcome outcome = try_file(file);
        if (outcome.errors.find("is not installed") != std::string::npos)
            GTEST_SKIP() << outcome.errors;
        EXPECT_TRUE(ends(outcome, 0, "verified")) << file;
    }
}

TEST(Try, TakesEitherGradient) {
    const std::string problem = "n=2,c=3,h=20,w=20,o=5,k=3,stride=2,op=";
    EXPECT_TRUE(ends(halconv({"try", "cpu/pixel_vectors", problem + "input_gradient"}), 0,
                     "op=input_gradient"));
    EXPECT_TRUE(ends(halconv({"try", "cpu/weight_rows", problem + "weight_gradient"}), 0,
                     "op=weight_gradient"));
}

TEST(Try, ExplainsWhatTheCompilerRefuses) {
    const Words advice{"the same splits", "Unroll every loop", "runs on the host",
                       "gpu_blocks",      "bound_extent",      "inside a GPU thread"};
    for (size_t i = 0; i < advice.size(); ++i) {
        EXPECT_TRUE(ends(
            try_file("tests/tools/schedules/misplaced.cpp", {"mistake=" + std::to_string(i + 1)}),
            2, advice[i]));
    }
}

TEST(Try, ExplainsIllegalParametersAndWrongAnswers) {
    const std::string planted = "tests/tools/schedules/planted.cpp";
    EXPECT_TRUE(ends(try_file(planted, {"run_length=24"}), 2, "power of two"));
    EXPECT_TRUE(ends(try_file(planted, {"length=8"}), 2, "no parameter 'length'"));
    EXPECT_TRUE(ends(try_file(planted, {"fault=5"}), 1, "right but not in order"));
    EXPECT_TRUE(ends(try_file("nowhere.cpp"), 2, "neither a file nor"));
}

TEST(Try, AnUnrolledSumKeepsItsOrderAndItsZeros) {
    for (const char* side : {"side=1", "side=3"}) {
        EXPECT_TRUE(ends(halconv({"try", source_path("tests/tools/schedules/unrolled.cpp"), side}),
                         0, "verified"));
    }
}

TEST(Try, CatchesAnInfinityThatLeavesItsWindow) {
    EXPECT_TRUE(
        ends(halconv({"try", source_path("tests/tools/schedules/unrolled.cpp"), "reads_too_far=1"}),
             1, "zero times Inf is NaN"));
}

Outcome try_mistake(int number) {
    return halconv({"try", source_path("tests/tools/schedules/hidden_mistakes.cpp"),
                    "mistake=" + std::to_string(number), "n=1,c=2,h=40,w=40,o=2,k=3"});
}

TEST(Try, RefusesARace) {
    EXPECT_TRUE(
        ends(try_mistake(1), 1, "with a race: thread 0 writes an element of sum that thread"));
}

TEST(Try, CountsBankConflictsAndSectors) {
    // A warp reads 32 floats that lie 64 apart, and stores 32 that lie together.
    const std::string said = try_mistake(2).output;
    EXPECT_NE(said.find("72 x shared load of padded: 32-way bank conflicts"), std::string::npos)
        << said;
    EXPECT_NE(said.find("shared load of sum: no bank conflicts"), std::string::npos);
    EXPECT_NE(said.find("4 x global store of output: 4.75 sectors, where 4 would do"),
              std::string::npos);
}

TEST(Try, NotesAnIdleBlockAndAWrongTrait) {
    EXPECT_NE(try_mistake(3).output.find("one thread stages all of padded"), std::string::npos);
    EXPECT_NE(try_mistake(4).output.find("traits.threads says 32, but the kernel has 128"),
              std::string::npos);
}

TEST(Try, ChecksAnEpilogueThatReadsEverythingInEachKindOfIndexSpace) {
    const Words epilogue{"--epilogue", source_path("tests/tools/schedules/every_member.cpp")};
    for (const Words& schedule : {Words{"cuda/implicit_gemm", "fold_batch=1", "pixels_per_thread=2",
                                        "channels_per_thread=4"},
                                  Words{"cuda/channel_lanes"}}) {
        const Outcome outcome = halconv(Words{"try"} + schedule + epilogue);
        if (outcome.errors.find("is not installed") != std::string::npos)
            GTEST_SKIP() << outcome.errors;
        EXPECT_TRUE(ends(outcome, 0, "verified"));
    }
    EXPECT_TRUE(ends(try_file("tests/tools/schedules/planted.cpp", Words{"fault=1"} + epilogue), 1,
                     "which every_member makes of the sum"));
}

TEST(Try, PassesSiluAtItsMinimumAndOnHugeSums) {
    for (const Words& schedule : {Words{"cuda/naive"}, Words{"cuda/tensor_pipeline", "half=0",
                                                             "tf32=1", "channels_per_warp=64"}}) {
        const Outcome outcome = halconv(
            Words{"try", "--epilogue", source_path("examples/epilogues/silu.cpp")} + schedule);
        if (outcome.errors.find("is not installed") != std::string::npos)
            GTEST_SKIP() << outcome.errors;
        EXPECT_TRUE(ends(outcome, 0, "verified"));
    }
}

TEST(Try, NamesWhatAPipelineLacks) {
    EXPECT_TRUE(ends(halconv({"try", "cuda/bulk_pipeline", "depth=2", "waits_late=1"}), 2,
                     "waits_late needs a depth of 3"));
    EXPECT_TRUE(ends(halconv({"try", "cuda/bulk_pipeline", "channels_per_warp=256"}), 2,
                     "lower blocks_per_sm"));
}

TEST(Try, KeepsAnEpilogueToDirectSumsAndToItsOwnFile) {
    EXPECT_TRUE(ends(
        halconv({"try", "cpu/fft_rows", "--epilogue", source_path("examples/epilogues/silu.cpp")}),
        2, "needs a schedule of the direct forward sum"));
    EXPECT_TRUE(ends(try_file("tests/tools/schedules/planted.cpp", {"fault=6"}), 2,
                     "Write the new stage as an epilogue"));
}

TEST(Try, VerifiesTheSeparableScheduleForCuda) {
    const Outcome outcome =
        halconv({"try", "cuda/separable", "n=1,c=1,h=99,w=99,o=1,k=17x9,separable=1"});
    if (outcome.errors.find("is not installed") != std::string::npos)
        GTEST_SKIP() << outcome.errors;
    EXPECT_TRUE(ends(outcome, 0, "verified"));
    EXPECT_TRUE(ends(outcome, 0, " 0 bytes of spills"));
}

TEST(Try, RunsAnAutoscheduler) {
    const std::string problem = "n=1,c=4,h=32,w=32,o=4,k=3";
    EXPECT_TRUE(
        ends(halconv({"try", "--autoscheduler", "Mullapudi2016", problem, "--device", "cpu"}), 0,
             "verified"));
    EXPECT_TRUE(ends(halconv({"try", "--autoscheduler", "Adams", problem}), 2, "is not Adams2019"));
    EXPECT_TRUE(ends(halconv({"try", "cuda/naive", "--autoscheduler", "Li2018"}), 2, "not both"));
}

using TryInScratch = InScratchDirectory;

TEST_F(TryInScratch, KeepsListingsAndProfiles) {
    const std::string passes = path("kept/trial.passes/");
    std::filesystem::create_directories(passes);
    support::write_file(passes + "09_of_an_earlier_schedule.stmt", "");
    EXPECT_TRUE(
        ends(try_file("tests/tools/schedules/planted.cpp", {"--keep", path("kept"), "--profile"}),
             0, "output of trial"));
    EXPECT_EQ(support::read_file(passes + "00_halide.stmt").find("llvm.fma"), std::string::npos);
    EXPECT_NE(support::read_file(passes + "03_fuse_multiply_adds.stmt").find("llvm.fma"),
              std::string::npos);
    EXPECT_FALSE(std::filesystem::exists(passes + "09_of_an_earlier_schedule.stmt"));
    EXPECT_NE(support::read_file(path("kept/trial.s")).find("halconv_kernel_trial_pipeline:"),
              std::string::npos);
    EXPECT_NE(support::read_file(path("kept/trial.stmt.html")).find("<html"), std::string::npos);
}

TEST_F(TryInScratch, KeepsTheStatementThatAPassRefused) {
    EXPECT_TRUE(
        ends(try_file("tests/tools/schedules/misplaced.cpp", {"mistake=1", "--keep", path("kept")}),
             2, "the same splits"));
    EXPECT_TRUE(std::filesystem::exists(path("kept/trial.passes/03_fuse_multiply_adds.stmt")));
    EXPECT_FALSE(std::filesystem::exists(path("kept/trial.passes/04_privatize_registers.stmt")));
}

TEST_F(TryInScratch, TakesAScheduleOnTensorCoresAndKeepsItsListings) {
    const Outcome outcome =
        try_file("examples/tutorial/5_tensor_cores.cpp", {"--keep", path("kept")});
    if (outcome.errors.find("is not installed") != std::string::npos)
        GTEST_SKIP() << outcome.errors;
    ASSERT_TRUE(ends(outcome, 0, "with fast numerics"));
    const std::string drawing = support::read_file(path("kept/trial.svg"));
    EXPECT_NE(drawing.find("Each output's thread"), std::string::npos);
    EXPECT_NE(drawing.find("The bank of each staged element"), std::string::npos);
    EXPECT_NE(support::read_file(path("kept/trial.ptx")).find("mma.sync"), std::string::npos);
    EXPECT_NE(support::read_file(path("kept/trial.stmt.html")).find("<html"), std::string::npos);
}

TEST_F(TryInScratch, FindsNoRaceInAPipelineOfTensorMaps) {
    const Outcome outcome =
        halconv({"try", "cuda/bulk_pipeline", "warp_pixels=4", "channels_per_warp=8",
                 "waits_late=1", "n=1,c=64,h=9,w=9,o=8,k=5,dtype=bfloat16,layout=nhwc"});
    if (outcome.errors.find("is not installed") != std::string::npos)
        GTEST_SKIP() << outcome.errors;
    EXPECT_TRUE(ends(outcome, 0, "with fast numerics"));
}

TEST_F(TryInScratch, CatchesAStagedTileThatIsOneShort) {
    const std::string right = support::read_file(source_path("examples/tutorial/3_staged.cpp"));
    for (const std::string size : {"max_width - ", "max_height - "}) {
        std::string wrong = right;
        wrong.at(wrong.find(size + "1") + size.size()) = '2';
        support::write_file(path("short.cpp"), wrong);
        const Outcome outcome = halconv({"try", path("short.cpp")});
        if (outcome.errors.find("is not installed") != std::string::npos)
            GTEST_SKIP() << outcome.errors;
        EXPECT_TRUE(ends(outcome, 1, "FAILED"));
    }
}

TEST_F(TryInScratch, TheManualsSkeletonWorks) {
    const std::string page = support::read_file(source_path("docs/schedules.md"));
    const size_t start = page.find("#include");
    support::write_file(path("mine.cpp"), page.substr(start, page.find("```", start) - start));
    EXPECT_TRUE(
        ends(halconv({"try", path("mine.cpp"), "n=1,c=4,h=32,w=32,o=4,k=5"}), 0, "verified"));
}

TEST_F(TryInScratch, AnInterruptionLeavesNothingBehind) {
    // The shell becomes halconv, so that SIGINT is not ignored as it is for a background job.
    const std::string interrupt_while_compiling =
        R"(export TMPDIR=$1; shift; (until ls "$TMPDIR"/cc* >/dev/null 2>&1; do sleep 0.02; done; kill -$0 $$) & exec "$@")";
    std::filesystem::create_directory(path("tmp"));
    for (const int signal : {SIGINT, SIGTERM}) {
        const Outcome outcome = support::run_process(
            {"env", "--default-signal", "sh", "-c", interrupt_while_compiling,
             std::to_string(signal), path("tmp"), HALCONV_COMMAND, "try", "cuda/naive"});
        EXPECT_EQ(outcome.signal, signal) << outcome.errors;
        EXPECT_TRUE(std::filesystem::is_empty(path("tmp")));
    }
}

TEST_F(TryInScratch, ShowsTheCompilersComplaint) {
    support::write_file(path("broken.cpp"), "int main() { return undeclared; }\n");
    EXPECT_TRUE(ends(halconv({"try", path("broken.cpp")}), 2, "broken.cpp:1"));
}

}  // namespace
}  // namespace halconv::tests
