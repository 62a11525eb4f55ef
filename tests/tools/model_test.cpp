// halconv model, and the cost model against the timings in benchmarks/timings/.
#include <regex>

#include "command.hpp"
#include "kernels/costs.hpp"
#include "planning/choice.hpp"
#include "planning/methods.hpp"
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

/// A timings file of `imagined_gpu`, on which these kernels take just as long as estimated.
std::string imagined_timings(const runtime::DeviceInfo& device,
                             const std::vector<runtime::Kernel>& kernels) {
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
             rank_kernels(kernels, shape, device, HALCONV_ORDERED)) {
            if (verdict.accepted())
                times[verdict.kernel.name()] =
                    estimate(verdict.kernel.traits, shape, device).milliseconds;
        }
        lines += harness::json_line({{"problem", problem},
                                     {"numerics", "ordered"},
                                     {"benchmarked", "naive"},
                                     {"ms", times}});
    }
    return lines;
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
    lines[1]["chosen"] = lines[1]["ms"].rbegin().key();
    support::write_file(file, harness::json_line(lines[0]) + harness::json_line(lines[1]));
    EXPECT_TRUE(ends(halconv({"model", "check", file}), 0, "time: 1.5; 1 are more than 2% slower"));
    EXPECT_TRUE(ends(halconv({"model", "fit", file}), 2, "is from a CPU"));
    support::write_file(file, harness::json_line(lines[0]) + "{}\n");
    EXPECT_TRUE(ends(halconv({"model", "check", file}), 2, "line 2 of"));
    EXPECT_TRUE(ends(halconv({"model", "record", file, problem}), 2, "line 2 of"));
    EXPECT_TRUE(ends(halconv({"model", "record", problem, problem}), 2, "give the file"));
}

TEST_F(Model, ALineOfLooserNumericsAddsToTheTimesBeforeIt) {
    const std::string file = path("timings.jsonl");
    ASSERT_TRUE(ends(halconv({"model", "record", file, "n=1,c=8,h=40,w=40,o=8,k=9", "--device",
                              "cpu", "--no-benchmark"}),
                     0, "wrote"));
    std::vector<Json> lines = json_lines(support::read_file(file));
    ASSERT_EQ(lines.size(), 3U);
    for (const auto& [name, milliseconds] : lines[2]["ms"].items())
        EXPECT_FALSE(lines[1]["ms"].contains(name)) << name;
    // A kernel that only the first line has is the best under both numerics.
    for (const int line : {1, 2}) {
        for (Json& milliseconds : lines[line]["ms"]) milliseconds = 4;
    }
    lines[1]["ms"]["retired"] = 1;
    std::string text;
    for (const Json& line : lines) text += harness::json_line(line);
    support::write_file(file, text);
    const Json fast = json_lines(halconv({"model", "check", file, "--json"}).output).at(1);
    EXPECT_EQ(fast["plan_over_best"], 4);
    EXPECT_TRUE(fast["benchmark_over_best"].is_null());
}

TEST_F(Model, ChoicesOnRecordedTimingsAreNoWorseThanTheyWere) {
    // What `halconv model check` gives today, rounded up. Lower one when the model improves.
    // The best time may be that of a kernel that no longer ships, so dropping one shows here too.
    const std::map<std::string, Json> limits{
        {"epyc-avx2.jsonl", {{"ordered", 1.021}, {"fast", 1.014}}},
        {"epyc-avx512.jsonl", {{"ordered", 1.002}, {"fast", 1.004}}},
        {"xeon-avx512.jsonl", {{"ordered", 1.026}, {"fast", 1.012}}},
        {"h100.jsonl", {{"ordered", 1.013}, {"fast", 1.009}, {"tf32", 1.010}}},
        {"h100-mixed.jsonl", {{"ordered", 1.011}, {"fast", 1.005}, {"tf32", 1.008}}},
        {"h100-dense.jsonl", {{"ordered", 1.006}, {"fast", 1.014}, {"tf32", 1.027}}},
        {"h100-float64.jsonl", {{"ordered", 1.001}, {"fast", 1.001}}},
        {"h200-half.jsonl", {{"ordered", 1.011}, {"fast", 1.003}, {"tf32", 1.001}}}};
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
    for (const char* filter : {"256x1", "1024x1"}) {
        EXPECT_EQ(schedule(filter, HALCONV_ORDERED), "cuda/tall_filter") << filter;
        EXPECT_EQ(schedule(filter, HALCONV_FAST), "cuda/fft_columns") << filter;
    }
}

TEST_F(Model, TheTableHasARowForEachKernelThatCanBeTimed) {
    Words listed, fitted;
    const Json catalog = Json::parse(support::read_file(source_path("schedules/catalog.json")));
    for (const Json& kernel : catalog["kernels"]) {
        // The fallback for long sums is so far behind that `model record` passes it over.
        // The model for separable kernels has no fitted costs.
        if (kernel.value("isa", "") != "neon" && kernel["name"] != "naive_long_sums" &&
            !kernel["schedule"].get<std::string>().starts_with("cuda/separable") &&
            kernel["schedule"] != "cpu/separable")
            listed.push_back(kernel["name"]);
    }
    std::istringstream table(support::read_file(source_path("schedules/costs.inc")));
    for (std::string line; std::getline(table, line);) {
        if (line.starts_with("KERNEL(")) fitted.push_back(line.substr(7, line.find(',') - 7));
    }
    std::ranges::sort(listed);
    std::ranges::sort(fitted);
    EXPECT_EQ(fitted, listed) << "docs/cost-model.md says how to fit the table again";
}

TEST_F(Model, TheFormulaGivesOnlyTheCostsThatAScheduleLeavesUnstated) {
    halconv_traits traits = runtime::registered_kernels().front().traits;
    for (const auto cost : std::span(runtime::fitted_traits).first(5)) traits.*cost = -1;
    const auto fma_with = [&](float loads) {
        traits.loads_per_fma = loads;
        return runtime::with_formula(traits).cycles_per_fma;
    };
    EXPECT_LT(fma_with(0.1F), fma_with(1));
    EXPECT_LT(fma_with(1), fma_with(0));  // A schedule that says nothing is taken to be slow.
    traits.cycles_per_fma = 2.5;
    traits.cycles_per_step = 0;
    traits.fetches_per_step = 9;
    const halconv_traits completed = runtime::with_formula(traits);
    EXPECT_EQ(completed.cycles_per_fma, 2.5);
    EXPECT_EQ(completed.cycles_per_step, 0);
    EXPECT_GT(completed.cycles_per_output, 0);
}

TEST_F(Model, FittingEachKernelFindsTheOneThatIsSlowerThanItsStructureSuggests) {
    if (!is_built("naive")) GTEST_SKIP() << "this build has no CUDA kernels";
    const auto fit_with = [&](float slowdown) {
        std::vector<runtime::Kernel> kernels;
        for (const runtime::Kernel& kernel : runtime::registered_kernels()) {
            halconv_traits& traits = kernels.emplace_back(*kernel.descriptor).traits;
            traits = runtime::with_formula(traits);
            if (kernel.answers_to("implicit_gemm_64x64")) traits.cycles_per_fma *= slowdown;
        }
        support::write_file(path("timings.jsonl"), imagined_timings(imagined_gpu(), kernels));
        EXPECT_TRUE(
            ends(halconv({"model", "fit", path("timings.jsonl"), "--table", path("costs.inc")}), 0,
                 "own costs:\nordered, 4 problems, over the best kernel's time: plan 1,"));
        return support::read_file(path("costs.inc"));
    };
    const auto cycles_per_fma = [](const std::string& table) {
        const std::string start = "KERNEL(implicit_gemm_64x64,";
        return std::stod(table.substr(table.find(start) + start.size()));
    };
    const std::string usual = fit_with(1);
    EXPECT_GT(cycles_per_fma(fit_with(3)), 1.3 * cycles_per_fma(usual));
    EXPECT_EQ(fit_with(1), usual);
    EXPECT_TRUE(
        ends(halconv({"model", "fit", path("timings.jsonl"), "--table", path("timings.jsonl")}), 2,
             "is not a table of costs"));
}

TEST_F(Model, FittingFindsTheConstantsThatMadeTheTimes) {
    if (!is_built("naive")) GTEST_SKIP() << "this build has no CUDA kernels";
    runtime::DeviceInfo device = imagined_gpu();
    device.costs.launch_seconds = 2e-5;
    device.costs.load_wait = 600;
    const std::string lines = imagined_timings(device, runtime::registered_kernels());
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
