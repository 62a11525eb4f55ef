// halconv model record, and the reader of what it writes.
#include "timings.hpp"

#include <iostream>
#include <sstream>

#include "commands.hpp"
#include "files.hpp"
#include "json_input.hpp"
#include "problem/problem_string.hpp"
#include "workload.hpp"

namespace halconv::runtime {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceInfo, name, gpu, targets, processors, cycles_per_second,
                                   bytes_per_second, architecture, fma_lanes, threads_per_sm,
                                   shared_bytes_per_sm, shared_bytes_per_block)
}

namespace halconv::command {

using namespace runtime;
using harness::Json;

namespace {

constexpr int timings_version = 1;
constexpr double hopeless =
    20;  // A kernel whose estimate is this many times the best is not timed.

/// `known` has the times of the kernels that stricter numerics allowed.
Json time_kernels(const harness::Testbed& testbed, harness::Workload& workload, const Shape& shape,
                  halconv_numerics numerics, Json known) {
    const runtime::Plan usual = harness::make_plan(testbed, shape, {.numerics = numerics});
    const runtime::Plan raced =
        harness::make_plan(testbed, shape, {.numerics = numerics, .benchmark = true});
    const std::vector<Verdict> verdicts =
        rank_kernels(registered_kernels(), shape, testbed.info(), numerics);
    for (const Verdict& verdict : verdicts) {
        const std::string name = verdict.kernel.name();
        const bool wanted = name == usual.kernel().name() || name == raced.kernel().name() ||
                            verdict.milliseconds() < hopeless * verdicts.front().milliseconds();
        if (!verdict.accepted() || !wanted || known.contains(name)) continue;
        const runtime::Plan plan = harness::make_plan(testbed, shape, {numerics, name});
        if (const std::string fault = workload.check(plan); !fault.empty())
            device_error(name, " is wrong on ", to_string(shape), ": ", fault);
        known[name] = harness::rounded(workload.time(plan, 0.05).median_ms);
    }
    return {{"problem", to_string(shape)},
            {"numerics", numerics_name(numerics)},
            {"benchmarked", raced.kernel().name()},
            {"ms", known}};
}

Timings::Row row_from(const Json& line) {
    const halconv_numerics numerics = numerics_named(line.at("numerics").get<std::string>());
    if (numerics > HALCONV_TF32) invalid("its numerics are unknown");
    Timings::Row row{Shape(parse_problem(line.at("problem").get<std::string>())), numerics,
                     line.at("ms"), line.at("benchmarked")};
    if (!row.milliseconds.contains(row.benchmarked) ||
        std::ranges::any_of(row.milliseconds, [](const auto& each) { return each.second <= 0; }))
        invalid("a time is missing, or not above 0");
    return row;
}

DeviceInfo device_from(const Json& line) {
    if (line.at("version") != timings_version) invalid("its version is not ", timings_version);
    DeviceInfo device = nlohmann::json(line.at("device"));
    if (std::min({device.processors, device.fma_lanes, device.threads_per_sm}) < 1)
        invalid("its device has no processors");
    return device;
}

}  // namespace

int record_timings(const CommonFlags& common, const ModelFlags& flags) {
    if (flags.file.starts_with("n=")) invalid("give the file to write before the problems");
    std::error_code missing;
    if (std::filesystem::file_size(flags.file, missing) > 0 && !missing)
        read_timings(flags.file);  // Only earlier timings may be replaced.
    std::vector<Shape> shapes;
    for (const std::string& problem : flags.problems) {
        if (!shapes.emplace_back(parse_problem(problem)).has_arithmetic())
            invalid("there is nothing to time in ", problem);
    }
    const auto testbed = harness::open_testbed(common.device);
    std::string lines = harness::json_line(
        {{"version", timings_version}, {"device", nlohmann::json(testbed->info())}});
    harness::Progress progress;
    for (size_t i = 0; i < shapes.size(); ++i) {
        progress.show(text("[", i + 1, "/", shapes.size(), "] ", flags.problems[i]));
        harness::Workload workload(*testbed, shapes[i]);
        Json known = Json::object();
        for (const halconv_numerics numerics : {HALCONV_ORDERED, HALCONV_FAST, HALCONV_TF32}) {
            const Json row = time_kernels(*testbed, workload, shapes[i], numerics, known);
            if (row["ms"] != known) lines += harness::json_line(row);
            known = row["ms"];
        }
    }
    progress.clear();
    support::write_file(flags.file, lines);
    std::cout << "wrote " << flags.file << '\n';
    return done;
}

Timings read_timings(const std::string& file) {
    Timings timings;
    std::istringstream lines(support::read_file(file, size_t{64} << 20));
    int number = 0;
    for (std::string line; std::getline(lines, line);) {
        ++number;
        if (line.find_first_not_of(" \t\r\xEF\xBB\xBF") == std::string::npos) continue;
        try {
            if (timings.device.name.empty()) {
                timings.device = device_from(tune::parse_json(line));
            } else {
                timings.rows.push_back(row_from(tune::parse_json(line)));
            }
        } catch (const Json::exception&) {
            invalid("line ", number, " of ", file,
                    " is not from `halconv model record`: a field is missing or of the wrong type");
        } catch (const std::exception& error) {
            invalid("line ", number, " of ", file,
                    " is not from `halconv model record`: ", error.what());
        }
    }
    if (timings.rows.empty()) invalid(file, " has no timings");
    return timings;
}

}  // namespace halconv::command
