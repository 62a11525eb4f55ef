#include "directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iostream>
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

constexpr size_t largest_records_file = size_t{256} << 20;  // Some 200,000 records.
constexpr int most_notices = 10;

/// Null for text that is not JSON.
Json parse_or_null(std::string_view text) {
    try {
        return parse_json(text);
    } catch (const Error&) {
        return {};
    }
}

/// Why a line cannot be used; empty if it can.
std::string defect(const Json& record, bool is_result) {
    if (!record.is_object()) return "it is torn or not a JSON object";
    if (!all_are(record, {"version"}, &Json::is_number_integer)) return "it has no version";
    if (record["version"] > format_version) return "it was written by a later release";
    const bool whole =
        all_are(record,
                {"candidate", "schedule", "source_hash", "generator_hash", "architecture",
                 "numerics", "status"},
                &Json::is_string) &&
        any_given_are(record, {"file", "message"}, &Json::is_string) &&
        any_given_are(record, {"tflops", "peak_tflops", "unguarded_ms"}, &Json::is_number) &&
        all_are(record, {"parameters"}, &Json::is_object) &&
        std::ranges::all_of(record["parameters"], &Json::is_number_integer) &&
        (is_result ? all_are(record, {"problem", "device", "command"}, &Json::is_string) &&
                         (record["status"] != "ok" ||
                          all_are(record, {"median_ms", "min_ms", "max_ms"}, &Json::is_number))
                   : all_are(record, {"traits"}, &Json::is_object) &&
                         std::ranges::all_of(record["traits"], &Json::is_number));
    if (!whole) return "a field is missing or of the wrong type";
    const bool known = is_result || runtime::is_known(traits_from(record["traits"]));
    return known ? "" : "it was written by a later release";
}

std::vector<Json> read_records(const fs::path& file, bool are_results) {
    if (!fs::exists(file)) return {};
    std::vector<Json> records;
    std::istringstream lines(support::read_file(file, largest_records_file));
    int number = 0, skipped = 0;
    for (std::string line; std::getline(lines, line);) {
        ++number;
        if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
        if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
        Json record = parse_or_null(line);
        const std::string why = line.size() > largest_json
                                    ? runtime::text("it has more than ", largest_json, " bytes")
                                    : defect(record, are_results);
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
    return records;
}

void append(const fs::path& file, const Json& record) {
    const auto whole = support::hold_off_interruption();
    // After a kill in mid-write the last line has no end. Give it one, or it would spoil this.
    std::ifstream existing(file, std::ios::binary);
    const bool torn = existing.seekg(-1, std::ios::end) && existing.get() != '\n';
    std::ofstream out(file, std::ios::binary | std::ios::app);
    out << (torn ? "\n" : "") + harness::json_line(record) << std::flush;
    if (!out) throw support::FileError("cannot append to " + file.string());
}

}  // namespace

Directory::Directory(fs::path where, Access access) : path(std::move(where)) {
    if (access == Access::create) {
        std::error_code error;
        fs::create_directories(path / "kernels", error);
        if (error) invalid("cannot create ", path.string(), ": ", error.message());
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
    candidates_ = read_records(path / "candidates.jsonl", false);
    results_ = read_records(path / "results.jsonl", true);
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
        !all_are(manifest_, {"problems", "schedules"}, &Json::is_structured) ||
        !std::ranges::all_of(manifest_["problems"], &Json::is_string)) {
        invalid(file.string(), " is damaged; delete it and run the same tune command again");
    }
}

void Directory::write_manifest() const {
    support::write_file(path / "tune.json", manifest_.dump(2) + '\n');
}

std::vector<std::string> Directory::problems() const {
    return manifest_.value("problems", std::vector<std::string>());
}

void Directory::aim(const std::string& wanted, const std::vector<std::string>& more_problems,
                    double wanted_rtol) {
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
    append(path / "candidates.jsonl", candidate);
    candidates_.push_back(candidate);
}

void Directory::add_result(const Json& result) {
    append(path / "results.jsonl", result);
    results_.push_back(result);
    last_measured_[result["schedule"]] = result["generator_hash"];
}

Groups current_results(const Directory& directory) {
    Groups groups;
    for (const Json& result : directory.results()) {
        if (directory.is_current(result))
            groups[{result["problem"], result["device"]}].push_back(result);
    }
    return groups;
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
