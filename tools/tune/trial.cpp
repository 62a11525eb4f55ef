#include "trial.hpp"

#include <dlfcn.h>

#include <iostream>

#include "error.hpp"
#include "problem/problem_string.hpp"
#include "process.hpp"
#include "special_values.hpp"
#include "sweep.hpp"
#include "toolchain.hpp"
#include "workload.hpp"

namespace halconv::tune {

using namespace harness;

namespace {

constexpr const char* ready = "ready";

runtime::Kernel load(const std::string& name, const std::string& library, bool opencl) {
    void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    const std::string symbol = (opencl ? "halconv_opencl_" : "halconv_kernel_") + name;
    const auto* descriptor = static_cast<const halconv_kernel*>(
        handle != nullptr ? dlsym(handle, symbol.c_str()) : nullptr);
    if (descriptor == nullptr) runtime::device_error(dlerror());  // NOLINT(concurrency-mt-unsafe)
    return runtime::Kernel(*descriptor);
}

Json judge(const Testbed& testbed, Workload& workload, const Shape& shape,
           const runtime::Kernel& kernel, const Json& orders) {
    std::string fault =
        sweep(testbed, kernel,
              orders["full_sweep"].get<bool>()
                  ? awkward_shapes(kernel.traits)
                  : std::vector{everything_at_once(kernel.traits), fullest_tiles(kernel.traits)});
    if (fault.empty()) fault = check_special_values(testbed, kernel);
    if (!fault.empty()) return {{"status", "wrong"}, {"message", fault}};
    const runtime::Plan plan = make_plan(testbed, shape, kernel, orders["rtol"]);
    if (const std::string wrong = workload.check(plan); !wrong.empty()) {
        return {{"status", "wrong"}, {"message", wrong}};
    }
    const Timing timing = workload.time(plan, orders["timing_seconds"]);
    Json verdict{{"status", "ok"},
                 {"median_ms", rounded(timing.median_ms)},
                 {"min_ms", rounded(timing.min_ms)},
                 {"max_ms", rounded(timing.max_ms)},
                 {"runs", timing.runs}};
    if (plan.rtol() > 0) {  // A catalog holds the time of the kernel alone.
        verdict["rtol"] = plan.rtol();
        verdict["unguarded_ms"] = rounded(
            workload.time(make_plan(testbed, shape, kernel), orders["timing_seconds"]).median_ms);
    }
    return verdict;
}

}  // namespace

int serve_trial() {
    const Json orders = Json::parse(std::cin);
    const bool pocl = orders["device"] == "pocl";
    const auto testbed = pocl ? open_pocl_testbed() : open_testbed(orders["device"]);
    const Shape shape(runtime::parse_problem(orders["problem"].get<std::string>()));
    Workload workload(*testbed, shape);
    workload.compute_references();
    std::cout << ready << '\n' << std::flush;

    for (const Json& contestant : orders["contestants"]) {
        Json verdict;
        try {
            verdict =
                judge(*testbed, workload, shape, load(contestant[0], contestant[1], pocl), orders);
        } catch (const std::exception& error) {
            verdict = {{"status", "launch_error"}, {"message", error.what()}};
        }
        print_json(verdict);
        if (verdict["status"] != "ok") break;  // It may have damaged the data or the context.
    }
    return 0;
}

void run_trial(const Trial& trial, const std::vector<Contestant>& contestants,
               const std::function<void(size_t, const Json&)>& report) {
    using namespace std::chrono;
    const auto timeout = duration_cast<milliseconds>(duration<double>(trial.timeout_seconds));
    for (size_t next = 0; next < contestants.size();) {
        Json orders{{"device", trial.device},
                    {"problem", trial.problem},
                    {"full_sweep", trial.full_sweep},
                    {"rtol", trial.rtol},
                    {"timing_seconds", trial.timing_seconds}};
        for (size_t i = next; i < contestants.size(); ++i) {
            orders["contestants"].push_back(
                {contestants[i].name, absolute(contestants[i].library)});
        }

        // A failure counts only in a fresh process: an earlier contestant might have caused it.
        const size_t first = next;
        bool started = false, stopped = false;
        const auto on_line = [&](const std::string& line) {
            started = started || line == ready;
            const Json verdict = Json::parse(line, nullptr, /*allow_exceptions=*/false);
            if (verdict.is_object() && verdict.contains("status")) {
                stopped = verdict["status"] != "ok";
                if (!stopped || next == first) report(next++, verdict);
            }
            return timeout;
        };
        const support::Outcome outcome = support::run_process(
            {this_executable(), "trial"}, json_line(orders), minutes(30), on_line);
        if (!started)
            runtime::device_error("cannot set up ", trial.problem, ": ", outcome.complaint());
        if (stopped || next == contestants.size()) continue;
        if (outcome.timed_out || next == first) {
            report(next++, {{"status", outcome.timed_out ? "timeout" : "crashed"},
                            {"message", outcome.complaint()}});
        }
    }
}

}  // namespace halconv::tune
