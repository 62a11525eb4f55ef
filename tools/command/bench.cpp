// halconv bench: checks, then times.
#include <iomanip>
#include <iostream>

#include "commands.hpp"
#include "error.hpp"
#include "printing.hpp"
#include "problem/problem_string.hpp"
#include "suites.hpp"
#include "workload.hpp"

namespace halconv::command {

using namespace runtime;
using harness::Json;
using harness::rounded;

namespace {

/// The plan's own choice first.
std::vector<runtime::Plan> plans_to_time(const harness::Testbed& testbed, const Shape& shape,
                                         const CommonFlags& common, bool all_kernels) {
    std::vector plans{harness::make_plan(testbed, shape, common.plan_options(common.kernel))};
    if (!all_kernels) return plans;
    for (const Verdict& verdict : rank_kernels(registered_kernels(common.epilogue), shape,
                                               testbed.info(), common.numerics, common.rtol)) {
        if (!verdict.accepted() || verdict.kernel.descriptor == plans[0].kernel().descriptor)
            continue;
        try {
            plans.push_back(
                harness::make_plan(testbed, shape, common.plan_options(verdict.kernel.name())));
        } catch (const Error& error) {
            if (error.status() != HALCONV_UNSUPPORTED) throw;
            std::cerr << "halconv: " << error.what() << '\n';
        }
    }
    return plans;
}

void print_row(const Json& result, size_t label_width) {
    std::cout << std::left << std::setw(static_cast<int>(label_width) + 2)
              << result["label"].get<std::string>() << std::right;
    if (result["verified"].get<bool>()) {
        std::cout << std::setw(10) << format_ms(result["median_ms"]) << std::fixed
                  << std::setprecision(result["tflops"] < 1 ? 3 : 1) << std::setw(8)
                  << result["tflops"].get<double>() << " TFLOP/s  verified  "
                  << result["kernel"].get<std::string>();
        if (result.contains("prepared_ms"))
            std::cout << "  (prepared: " << format_ms(result["prepared_ms"]) << ')';
    } else {
        std::cout << "WRONG from " << result["kernel"].get<std::string>() << ": "
                  << result["error"].get<std::string>();
    }
    std::cout << '\n';
    if (result.contains("steps")) harness::print_steps(result["steps"]);
    if (result.contains("stages")) harness::print_stages(result["stages"]);
    std::cout << std::flush;
}

Json measure(harness::Workload& workload, const runtime::Plan& plan, const DeviceInfo& device,
             halconv_numerics numerics, bool prepared) {
    prepared = prepared && !plan.shape().is_weight_gradient();
    std::string fault = workload.check(plan);
    double prepared_ms = 0;
    if (prepared && fault.empty()) {
        workload.use_prepared_weights(true);
        fault = workload.check(plan);
        prepared_ms = workload.time(plan).median_ms;
        workload.use_prepared_weights(false);
    }
    Json result{{"problem", to_string(plan.shape())},
                {"device", device.name},
                {"target", device.gpu ? "cuda" : "cpu"},
                {"kernel", plan.kernel().name()},
                {"numerics", numerics_name(numerics)},
                {"median_ms", nullptr},
                {"verified", fault.empty()}};
    if (plan.rtol() > 0) result["rtol"] = plan.rtol();
    if (!device.gpu) result["threads"] = device.processors;
    if (!fault.empty()) {
        result["error"] = fault;
        return result;
    }
    const harness::Timing timing = workload.time(plan);
    result["median_ms"] = rounded(timing.median_ms);
    result["min_ms"] = rounded(timing.min_ms);
    result["max_ms"] = rounded(timing.max_ms);
    if (prepared) result["prepared_ms"] = rounded(prepared_ms);
    result["runs"] = timing.runs;
    result["tflops"] = rounded(plan.shape().flops() / std::max(timing.median_ms, 1e-6) / 1e9);
    result["peak_tflops"] = rounded(harness::peak_flops(device) / 1e12);
    result["estimated_ms"] = rounded(plan.steps().front().milliseconds);
    result["workspace_bytes"] = plan.workspace_size();
    return result;
}

}  // namespace

int bench(const CommonFlags& common, const BenchFlags& flags) {
    std::vector<NamedProblem> problems;
    if (!flags.suite.empty()) problems = suite(flags.suite);
    for (const std::string& problem : flags.problems) problems.push_back({"", problem});
    if (problems.empty()) {
        invalid("give a problem, such as n=1,c=64,h=64,w=64,o=64,k=8, or --suite");
    }
    std::vector<std::string> labels;  // Every problem is checked before any is run.
    size_t label_width = 0;
    for (const auto& [name, problem] : problems) {
        labels.push_back((name.empty() ? "" : name + " ") +
                         to_string(Shape(parse_problem(problem))));
        label_width = std::max(label_width, labels.back().size());
    }

    if (flags.list) {
        for (size_t i = 0; i < problems.size(); ++i) {
            const std::string problem = to_string(Shape(parse_problem(problems[i].problem)));
            if (common.json) {
                harness::print_json({{"name", problems[i].name}, {"problem", problem}});
            } else {
                std::cout << labels[i] << '\n';
            }
        }
        return done;
    }

    const auto testbed = harness::open_testbed(common.device);
    harness::Progress progress;
    int status = done;
    for (size_t i = 0; i < problems.size(); ++i) {
        const std::string step = text("[", i + 1, "/", problems.size(), "] ", labels[i]);
        progress.show(step);
        const Shape shape(parse_problem(problems[i].problem));
        const auto plans = plans_to_time(*testbed, shape, common, flags.all_kernels);
        harness::Workload workload(*testbed, shape);
        if (i == 0 && !common.json) {
            progress.clear();
            std::cout << testbed->info().name << ", " << numerics_name(common.numerics);
            if (common.rtol > 0) std::cout << ", rtol " << common.rtol;
            std::cout << '\n';
        }
        for (const runtime::Plan& plan : plans) {
            progress.show(step + ": " + plan.kernel().name());
            Json result = measure(workload, plan, testbed->info(), common.numerics, flags.prepared);
            if (!result["verified"].get<bool>()) {
                status = failed;
            } else if (flags.profile) {
                result["steps"] = harness::steps_json(plan.steps());
                result["stages"] = harness::stages_json(workload.profile(plan), testbed->info());
            }
            if (!problems[i].name.empty()) result["name"] = problems[i].name;
            if (flags.all_kernels) result["chosen"] = &plan == plans.data();
            progress.clear();
            if (common.json) {
                harness::print_json(result);
            } else {
                result["label"] = labels[i];
                print_row(result, label_width);
            }
        }
    }
    return status;
}

}  // namespace halconv::command
