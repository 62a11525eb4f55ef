#include "tuning/load.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "devices/device.hpp"
#include "error.hpp"
#include "names.hpp"
#include "problem/problem_string.hpp"
#include "tuning/library.hpp"
#include "tuning/record.hpp"
#include "tuning/winners.hpp"

namespace halconv::runtime {

namespace {

/// What was timed on one problem and device.
struct Search {
    std::vector<const Record*> records;
    std::vector<Timed> results, baselines;
};
using Searches = std::map<std::pair<std::string, std::string>, Search>;

std::optional<Timed> timing_in(const Record& record) {
    const halconv_numerics numerics = numerics_named(record.text("numerics"));
    const std::optional<double> median = record.number("median_ms"),
                                least = record.number("min_ms");
    if (record.text("status") != "ok" || numerics > HALCONV_TF32 || !median || !least)
        return std::nullopt;
    const Record rival = record.object("rival");  // A baseline has this, and no candidate.
    return Timed{numerics,
                 {*median, *least},
                 record.text("candidate") + rival.text("candidate"),
                 {rival.number("median_ms").value_or(0), rival.number("min_ms").value_or(0)},
                 record.number("processors").has_value()};
}

Search& search_of(const Record& record, Searches& searches) {
    const std::string device =
        recorded_device_key(record.text("device"), record.text("architecture"),
                            record.number("processors").value_or(0));
    return searches[{record.text("problem"), device}];
}

/// Leaves out the results of a schedule that has changed since.
Searches group(const Record& manifest, const std::vector<Record>& results,
               const std::vector<Record>& baselines) {
    const Record schedules = manifest.object("schedules");
    std::map<std::string, std::string> current;
    for (const Record& result : results) {
        const std::string listed = schedules.text(result.text("schedule"));
        current[result.text("schedule")] = listed.empty() ? result.text("generator_hash") : listed;
    }
    Searches searches;
    std::set<std::pair<const Search*, std::string>> seen;  // A candidate's last result counts.
    for (size_t i = results.size(); i-- > 0;) {
        const Record& result = results[i];
        if (!seen.emplace(&search_of(result, searches), result.text("candidate")).second) continue;
        const std::optional<Timed> timed = timing_in(result);
        if (!timed || result.text("generator_hash") != current[result.text("schedule")]) continue;
        Search& search = search_of(result, searches);
        search.records.push_back(&result);
        search.results.push_back(*timed);
    }
    for (const Record& baseline : baselines) {
        if (const std::optional<Timed> timed = timing_in(baseline))
            search_of(baseline, searches).baselines.push_back(*timed);
    }
    return searches;
}

/// What this machine lacks to run code for that architecture; empty if nothing.
std::string obstacle(const std::string& architecture) {
    if (!architecture.starts_with("sm_")) {
        const auto is_wanted = [&](halconv_target isa) { return architecture == isa_name(isa); };
        const bool runs = std::ranges::any_of(open_cpu(1)->info.targets, is_wanted);
        return runs ? "" : "this CPU lacks those instructions";
    }
    try {
        std::string present;
        for (const int gpu : cuda_architectures()) {
            for (int served = gpu; served / 10 == gpu / 10; --served) {
                if (architecture == text("sm_", served)) return {};
            }
            present += text(" sm_", gpu);
        }
        return "the GPUs here are" + present;
    } catch (const Error& error) {
        return error.what();
    }
}

Kernel load_winner(const Record& result, const std::filesystem::path& directory) {
    const std::string name = result.text("candidate"), architecture = result.text("architecture");
    if (name.find('/') != std::string::npos)
        invalid("'", excerpt(name), "' is not a kernel's name");
    if (const std::string why = obstacle(architecture); !why.empty())
        unsupported("the kernel ", name, " is for ", architecture, ", but ", why);
    return load_library(name, directory / "kernels" / (name + ".so"), result.text("library_hash"));
}

}  // namespace

std::vector<std::string> load_kernels(const std::filesystem::path& directory) {
    if (!std::filesystem::is_directory(directory))
        invalid("there is no directory '", directory.string(), "' to load kernels from");
    const Record manifest(read_tuning_file(directory / "tune.json"));
    check_version(manifest, directory / "tune.json");
    const std::vector<Record> results = read_records(directory / "results.jsonl");
    const std::vector<Record> baselines = read_records(directory / "baselines.jsonl");

    std::vector<Kernel> kernels;
    std::vector<std::string> names;
    for (const auto& [key, search] : group(manifest, results, baselines)) {
        for (const Winner& winner : find_winners(search.results, search.baselines)) {
            const Record& result = *search.records[winner.result];
            if (baselines.empty() && search.results[winner.result].needs_baseline) {
                invalid(
                    directory.string(),
                    " has no baselines.jsonl to tell its winners by; run `halconv tune measure`");
            }
            const Measurement measured{
                to_string(Shape(parse_problem(key.first))),  // A bad one must not spoil every plan.
                key.second,
                result.number("unguarded_ms")
                    .value_or(search.results[winner.result].time.median_ms),
                {winner.numerics, manifest.number("rtol").value_or(0)},
                winner.beats_plan};
            Kernel& kernel = kernels.emplace_back(load_winner(result, directory));
            kernel.add_measurements({&measured, 1});
            if (std::ranges::count(names, kernel.name()) == 0) names.emplace_back(kernel.name());
        }
    }
    if (kernels.empty()) {
        invalid(directory.string(),
                " has no working kernel with a result in results.jsonl; run "
                "`halconv tune run` or `halconv tune measure` first");
    }
    register_tuned(kernels);
    return names;
}

}  // namespace halconv::runtime
