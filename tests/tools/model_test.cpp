// halconv model, and the cost model against the timings in benchmarks/timings/.
#include <regex>

#include "command.hpp"
#include "planning/choice.hpp"
#include "problem/problem_string.hpp"

namespace halconv::tests {
namespace {

using Model = InScratchDirectory;

bool is_built(const std::string& name) {
    return std::ranges::any_of(runtime::registered_kernels(),
                               [&](const auto& kernel) { return kernel.answers_to(name); });
}

runtime::DeviceInfo imagined_gpu() {
    return {.name = "imagined",
            .gpu = true,
            .targets = {HALCONV_TARGET_CUDA},
            .processors = 108,
            .cycles_per_second = 1.4e9,
            .bytes_per_second = 2e12,
            .architecture = 90,
            .shared_bytes_per_sm = 228 << 10,
            .shared_bytes_per_block = 227 << 10};
}

TEST_F(Model, RegretIsTheChoicesTimeOverTheBest) {
    const std::string problem = "n=1,c=4,h=24,w=24,o=4,k=3", file = path("timings.jsonl");
    ASSERT_TRUE(ends(support::run_process({"env", "HALCONV_CACHE=" + path("cache"), HALCONV_COMMAND,
                                           "model", "record", file, problem, "--device", "cpu"}),
                     0, "wrote"));
    std::vector<Json> lines = json_lines(support::read_file(file));
    const std::string usual =
        json_lines(halconv({"kernels", problem, "--device", "cpu", "--json"}).output).at(0)["name"];
    for (const auto& [name, milliseconds] : lines.at(1)["ms"].items())
        milliseconds = name == usual ? 3 : 2;
    support::write_file(file, harness::json_line(lines[0]) + harness::json_line(lines[1]));
    EXPECT_EQ(
        json_lines(halconv({"model", "check", file, "--json"}).output).at(0)["plan_over_best"],
        1.5);
    EXPECT_TRUE(ends(halconv({"model", "fit", file}), 2, "is from a CPU"));
    support::write_file(file, harness::json_line(lines[0]) + "{}\n");
    EXPECT_TRUE(ends(halconv({"model", "check", file}), 2, "line 2 of"));
    EXPECT_TRUE(ends(halconv({"model", "record", file, problem}), 2, "line 2 of"));
    EXPECT_TRUE(ends(halconv({"model", "record", problem, problem}), 2, "give the file"));
}

TEST_F(Model, ChoicesOnRecordedTimingsAreNoWorseThanTheyWere) {
    // What `halconv model check` gives today, rounded up. Lower one when the model improves.
    const std::map<std::string, Json> limits{
        {"epyc-avx2.jsonl", {{"ordered", 1.031}, {"fast", 1.070}}},
        {"h100.jsonl", {{"ordered", 1.024}, {"fast", 1.030}, {"tf32", 1.021}}}};
    for (const auto& file :
         std::filesystem::directory_iterator(source_path("benchmarks/timings"))) {
        SCOPED_TRACE(file.path());
        const auto limit = limits.find(file.path().filename());
        ASSERT_NE(limit, limits.end()) << "give this file its limits";
        const Json first = json_lines(support::read_file(file.path())).at(1);
        for (const auto& kernel : first["ms"].items()) {
            if (!is_built(kernel.key())) GTEST_SKIP() << "this build lacks " << kernel.key();
        }
        const auto rows = json_lines(halconv({"model", "check", file.path(), "--json"}).output);
        ASSERT_EQ(rows.size(), limit->second.size());
        for (const Json& row : rows)
            EXPECT_LE(row["plan_over_best"], limit->second.at(row["numerics"].get<std::string>()))
                << row;
    }
}

TEST_F(Model, WideFiltersGetATiledKernelAndLinesATransformOfTheirOwn) {
    if (!is_built("fft_rows2048")) GTEST_SKIP() << "this build lacks the full catalog";
    const auto schedule = [](const std::string& filter, halconv_numerics numerics) {
        const runtime::Shape shape(runtime::parse_problem("n=1,c=1,h=4096,w=4096,o=1,k=" + filter));
        return std::string(
            rank_kernels(runtime::registered_kernels(), shape, imagined_gpu(), numerics)
                .front()
                .kernel.descriptor->schedule);
    };
    for (const char* filter : {"65", "127", "511", "200x33", "1x1024"})
        EXPECT_EQ(schedule(filter, HALCONV_ORDERED), "cuda/wide_filter") << filter;
    for (const char* filter : {"1x256", "1x1024", "3x4000"})
        EXPECT_EQ(schedule(filter, HALCONV_FAST), "cuda/fft_rows") << filter;
}

TEST_F(Model, FittingFindsTheConstantsThatMadeTheTimes) {
    if (!is_built("naive")) GTEST_SKIP() << "this build has no CUDA kernels";
    runtime::DeviceInfo device = imagined_gpu();
    device.costs.launch_seconds = 2e-5;
    device.costs.load_wait = 600;
    std::string lines =
        R"({"version":1,"device":{"name":"imagined","gpu":true,"targets":[0],)"
        R"("processors":108,"cycles_per_second":1.4e9,"bytes_per_second":2e12,"architecture":90,)"
        R"("fma_lanes":128,"threads_per_sm":2048,"shared_bytes_per_sm":233472,)"
        R"("shared_bytes_per_block":232448}})"
        "\n";
    for (const char* problem : {"n=1,c=2,h=16,w=16,o=4,k=1", "n=2,c=16,h=20,w=20,o=16,k=3",
                                "n=8,c=64,h=56,w=56,o=64,k=3", "n=1,c=256,h=9,w=9,o=32,k=5"}) {
        const runtime::Shape shape(runtime::parse_problem(problem));
        Json times;
        for (const runtime::Verdict& verdict :
             rank_kernels(runtime::registered_kernels(), shape, device, HALCONV_ORDERED)) {
            if (verdict.accepted())
                times[verdict.kernel.name()] =
                    estimate(verdict.kernel.traits, shape, device).milliseconds;
        }
        lines += harness::json_line({{"problem", problem},
                                     {"numerics", "ordered"},
                                     {"benchmarked", "naive"},
                                     {"ms", times}});
    }
    support::write_file(path("timings.jsonl"), lines);
    const Outcome fitted = halconv({"model", "fit", path("timings.jsonl")});
    ASSERT_TRUE(ends(fitted, 0, "gpu_costs.hpp"));
    const auto number_after = [&](const std::string& words) {
        std::smatch match;
        EXPECT_TRUE(std::regex_search(fitted.output, match, std::regex(words + R"( ([\d.e-]+))")));
        return std::stod(match[1]);
    };
    EXPECT_GT(number_after("before: estimates are off by a factor of"), 1.3);
    EXPECT_LT(number_after("after: estimates are off by a factor of"), 1.03) << fitted.output;
    EXPECT_NEAR(number_after("launch_seconds ="), 2e-5, 2e-6);
    EXPECT_NEAR(number_after("load_wait ="), 600, 60);
}

}  // namespace
}  // namespace halconv::tests
