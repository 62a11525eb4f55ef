#include "directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <regex>
#include <sstream>

#include "error.hpp"
#include "files.hpp"
#include "interruption.hpp"
#include "json_input.hpp"
#include "planning/methods.hpp"

namespace halconv::tune {

namespace fs = std::filesystem;
using runtime::invalid;

namespace {

constexpr int most_notices = 10;

/// Null for text that is not JSON.
Json parse_or_null(std::string_view text) {
    try {
        return parse_json(text);
    } catch (const Error&) {
        return {};
    }
}

enum class Kind { candidate, result, baseline };

/// Why a line cannot be used; empty if it can.
std::string defect(const Json& record, Kind kind) {
    if (!record.is_object()) return "it is torn or not a JSON object";
    if (!all_are(record, {"version"}, &Json::is_number_integer)) return "it has no version";
    if (record["version"] > format_version) return "it was written by a later release";
    const bool is_timed = record.value("status", Json()) == "ok";
    bool whole =
        all_are(record, {"architecture", "numerics", "status"}, &Json::is_string) &&
        any_given_are(record, {"candidate", "file", "relative_file", "message", "library_hash"},
                      &Json::is_string) &&
        any_given_are(record, {"tflops", "peak_tflops", "unguarded_ms", "processors"},
                      &Json::is_number) &&
        any_given_are(record, {"headers"}, &Json::is_object) &&
        (!is_timed || all_are(record, {"median_ms", "min_ms", "max_ms"}, &Json::is_number));
    if (kind != Kind::candidate)
        whole = whole &&
                all_are(record, {"problem", "device", kind == Kind::result ? "command" : "kernel"},
                        &Json::is_string);
    if (kind != Kind::baseline) {
        whole = whole &&
                all_are(record, {"candidate", "schedule", "source_hash", "generator_hash"},
                        &Json::is_string) &&
                all_are(record, {"parameters"}, &Json::is_object) &&
                std::ranges::all_of(record["parameters"], &Json::is_number_integer);
    }
    if (record.contains("rival")) {
        whole = whole && all_are(record["rival"], {"candidate"}, &Json::is_string) &&
                all_are(record["rival"], {"median_ms", "min_ms"}, &Json::is_number);
    }
    if (kind == Kind::candidate)
        whole = whole && all_are(record, {"traits"}, &Json::is_object) &&
                std::ranges::all_of(record["traits"], &Json::is_number);
    if (!whole || (kind == Kind::baseline && !is_timed))
        return "a field is missing or of the wrong type";
    const bool known =
        numerics_of(record) <= HALCONV_TF32 &&
        (kind != Kind::candidate || runtime::is_known(traits_from(record["traits"])));
    return known ? "" : "it was written by a later release";
}

/// What a record is about.
std::string subject(const Json& record) {
    return runtime::text(record.value("candidate", Json()).dump(), record["numerics"].dump(),
                         record.value("problem", Json()).dump(),
                         record.value("device", Json()).dump(),
                         record.value("processors", Json()).dump());
}

void drop_replaced(std::vector<Json>& records) {
    std::map<std::string, size_t> later;
    for (const Json& record : records) ++later[subject(record)];
    std::vector<Json> kept;
    for (Json& record : records) {
        if (--later[subject(record)] == 0) kept.push_back(std::move(record));
    }
    records = std::move(kept);
}

std::vector<Json> read_records(const fs::path& file, Kind kind) {
    if (!fs::exists(file)) return {};
    std::vector<Json> records;
    std::istringstream lines(support::read_file(file, runtime::largest_records_file));
    int number = 0, skipped = 0;
    for (std::string line; std::getline(lines, line);) {
        ++number;
        if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
        if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
        Json record = parse_or_null(line);
        const std::string why = line.size() > largest_json
                                    ? runtime::text("it has more than ", largest_json, " bytes")
                                    : defect(record, kind);
        if (why.empty()) {
            records.push_back(std::move(record));
        } else if (++skipped <= most_notices) {
            std::cerr << "halconv: skipping line " << number << " of " << file.string() << ": "
                      << why << '\n';
        }
    }
    if (skipped > most_notices) {
        std::cerr << "halconv: skipping " << skipped - most_notices << " more lines of "
                  << file.string() << '\n';
    }
    drop_replaced(records);
    return records;
}

void append(const fs::path& file, const Json& record, std::vector<Json>& records) {
    const auto whole = support::hold_off_interruption();
    // After a kill in mid-write the last line has no end. Give it one, or it would spoil this.
    std::ifstream existing(file, std::ios::binary);
    const bool torn = existing.seekg(-1, std::ios::end) && existing.get() != '\n';
    std::ofstream out(file, std::ios::binary | std::ios::app);
    out << (torn ? "\n" : "") + harness::json_line(record) << std::flush;
    if (!out) throw support::FileError("cannot append to " + file.string());
    std::erase_if(records, [&](const Json& old) {
        return old.value("candidate", Json()) == record.value("candidate", Json()) &&
               subject(old) == subject(record);
    });
    records.push_back(record);
}

}  // namespace

Directory::Directory(fs::path where, Access access) : path(std::move(where)) {
    if (access == Access::create) {
        std::error_code error;
        fs::create_directories(path / "kernels", error);
        if (error) invalid("cannot create ", path.string(), ": ", error.message());
    } else if (!fs::is_directory(path)) {
        invalid("there is no directory '", path.string(),
                "'; `halconv tune run` or `halconv tune build` makes one");
    } else if (!fs::exists(path / (access == Access::read ? "results.jsonl" : "tune.json"))) {
        invalid(
            path.string(),
            access == Access::read
                ? " has no results.jsonl; run `halconv tune run` or `halconv tune measure` first"
                : " is not a tuning directory; run `halconv tune build` first");
    }
    if (access != Access::read) {
        lock_ = open((path / "lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0666);
        if (lock_ < 0) throw support::FileError("cannot write in " + path.string());
        if (flock(lock_, LOCK_EX | LOCK_NB) != 0) {
            std::cerr << "halconv: waiting for another tuner to finish with " << path.string()
                      << '\n';
            flock(lock_, LOCK_EX);
        }
    }
    read_manifest();
    candidates_ = read_records(path / "candidates.jsonl", Kind::candidate);
    results_ = read_records(path / "results.jsonl", Kind::result);
    baselines_ = read_records(path / "baselines.jsonl", Kind::baseline);
    for (const Json& result : results_)
        last_measured_[result["schedule"]] = result["generator_hash"];
}

Directory::~Directory() {
    if (lock_ >= 0) close(lock_);
}

void Directory::read_manifest() {
    const fs::path file = path / "tune.json";
    if (!fs::exists(file)) return;
    manifest_ = parse_or_null(support::read_file(file, largest_json));
    if (manifest_.contains("version") && manifest_["version"] > format_version) {
        invalid(file.string(), " was written by a later release of halconv");
    }
    if (!all_are(manifest_, {"architecture"}, &Json::is_string) ||
        !any_given_are(manifest_, {"rtol"}, &Json::is_number) ||
        !any_given_are(manifest_, {"numerics"}, &Json::is_string) ||
        !all_are(manifest_, {"problems", "schedules"}, &Json::is_structured) ||
        !std::ranges::all_of(manifest_["problems"], &Json::is_string)) {
        invalid(file.string(), " is damaged; delete it and run the same tune command again");
    }
}

void Directory::write_manifest() const {
    support::write_file(path / "tune.json", manifest_.dump(2) + '\n');
}

halconv_numerics Directory::numerics() const {
    halconv_numerics loosest = std::min(numerics_of(manifest_), HALCONV_TF32);
    for (const Json& candidate : candidates_) loosest = std::max(loosest, numerics_of(candidate));
    return loosest;
}

std::vector<std::string> Directory::problems() const {
    return manifest_.value("problems", std::vector<std::string>());
}

void Directory::aim(const std::string& wanted, const std::vector<std::string>& more_problems,
                    double wanted_rtol, halconv_numerics allowed) {
    if (manifest_.empty()) {
        manifest_ = {{"version", format_version},
                     {"architecture", wanted},
                     {"problems", Json::array()},
                     {"schedules", Json::object()}};
        if (wanted_rtol > 0) manifest_["rtol"] = wanted_rtol;
    }
    if (architecture() != wanted) {
        invalid(path.string(), " holds candidates for ", architecture(), ", not ", wanted,
                "; use another --dir");
    }
    if (rtol() != wanted_rtol)
        invalid(path.string(), " holds results for another --rtol; use another --dir");
    if (allowed > numerics()) manifest_["numerics"] = runtime::numerics_name(allowed);
    for (const std::string& problem : more_problems) {
        if (std::ranges::count(problems(), problem) == 0) manifest_["problems"].push_back(problem);
    }
    write_manifest();
}

void Directory::set_current(const std::string& schedule, const std::string& generator_hash) {
    manifest_["schedules"][schedule] = generator_hash;
    write_manifest();
}

bool Directory::is_current(const Json& record) const {
    const std::string schedule = record["schedule"];
    if (manifest_.contains("schedules") && manifest_["schedules"].contains(schedule)) {
        return manifest_["schedules"][schedule] == record["generator_hash"];
    }
    // With results alone, the last one of each schedule shows its current version.
    const auto last = last_measured_.find(schedule);
    return last == last_measured_.end() || record["generator_hash"] == last->second;
}

void Directory::add_candidate(const Json& candidate) {
    append(path / "candidates.jsonl", candidate, candidates_);
}

void Directory::add_baseline(const Json& baseline) {
    append(path / "baselines.jsonl", baseline, baselines_);
}

void Directory::add_result(const Json& result) {
    append(path / "results.jsonl", result, results_);
    last_measured_[result["schedule"]] = result["generator_hash"];
}

std::string device_key(const Json& record) {
    return runtime::recorded_device_key(record["device"], record["architecture"],
                                        record.value("processors", 0.0));
}

halconv_numerics numerics_of(const Json& record) {
    return runtime::numerics_named(record.value("numerics", "ordered"));
}

bool failed_by_accident(const Json& record) {
    // The causes come from other programs, and from earlier releases, so only their words tell.
    static const std::regex accident(
        "No space left|quota exceeded|File too large|Input/output error|"  // The disk.
        "Killed|Terminated|out of memory|bad_alloc|Cannot allocate|"       // The system.
        "cannot (link|start|run)|"                                         // The tools.
        "is (missing|damaged)|cannot open shared|file too short|ELF header|Bus error",  // The copy.
        std::regex::icase);
    const std::string message = record.value("message", "");
    return std::regex_search(message, accident);
}

Groups current_results(const Directory& directory) {
    Groups groups;
    for (const Json& result : directory.results()) {
        if (directory.is_current(result))
            groups[{result["problem"], device_key(result)}].push_back(result);
    }
    return groups;
}

std::vector<Json> baselines_of(const Directory& directory, const GroupKey& key) {
    std::vector<Json> found = directory.baselines();
    std::erase_if(found, [&](const Json& each) {
        return GroupKey(each["problem"], device_key(each)) != key;
    });
    return found;
}

std::vector<runtime::Winner> winners_among(const std::vector<Json>& results,
                                           const std::vector<Json>& baselines) {
    const auto times = [](const std::vector<Json>& records) {
        std::vector<runtime::Timed> all(records.size());
        std::ranges::transform(records, all.begin(), [](const Json& record) {
            const Json rival = record.value("rival", Json::object());
            return runtime::Timed{numerics_of(record),
                                  {record["median_ms"], record["min_ms"]},
                                  rival.value("candidate", record.value("candidate", "")),
                                  {rival.value("median_ms", 0.0), rival.value("min_ms", 0.0)},
                                  record.contains("processors")};
        });
        return all;
    };
    return runtime::find_winners(times(results), times(baselines));
}

std::vector<Json> ranked(std::vector<Json> results) {
    std::erase_if(results, [](const Json& result) { return result["status"] != "ok"; });
    std::ranges::stable_sort(results, {},
                             [](const Json& result) { return result["median_ms"].get<double>(); });
    return results;
}

Json traits_json(const halconv_traits& traits) {
    Json object;
    for_each_trait(traits, [&](const char* name, auto value) { object[name] = value; });
    return object;
}

halconv_traits traits_from(const Json& object) {
    halconv_traits traits{};
    for_each_trait(traits,
                   [&](const char* name, auto& field) { field = object.value(name, field); });
    return upgraded(traits);
}

}  // namespace halconv::tune
