// The files of a tuning directory. docs/tuning.md gives their formats.
#pragma once

#include <filesystem>
#include <map>

#include "printing.hpp"
#include "tuning/record.hpp"
#include "tuning/winners.hpp"

namespace halconv::tune {

using harness::Json;

constexpr int format_version = runtime::tuning_format_version;

class Directory {
public:
    enum class Access { read, write, create };

    /// Writers take a lock, so a second tuner waits its turn. A line that cannot be read is
    /// reported on standard error and skipped.
    Directory(std::filesystem::path where, Access access);
    Directory(const Directory&) = delete;
    Directory& operator=(const Directory&) = delete;
    ~Directory();

    const std::filesystem::path path;

    /// Empty until `aim` is first called.
    std::string architecture() const { return manifest_.value("architecture", ""); }
    double rtol() const { return manifest_.value("rtol", 0.0); }
    /// The loosest that any search has allowed.
    halconv_numerics numerics() const;
    std::vector<std::string> problems() const;
    /// Adds problems. Throws if the directory is for another architecture or rtol.
    void aim(const std::string& wanted, const std::vector<std::string>& more_problems,
             double wanted_rtol, halconv_numerics allowed);
    /// Notes which version of a schedule is the current one.
    void set_current(const std::string& schedule, const std::string& generator_hash);
    /// False for a candidate or result of a schedule that has been edited since.
    bool is_current(const Json& record) const;

    // A record replaces any earlier one of the same thing.
    const std::vector<Json>& candidates() const { return candidates_; }
    const std::vector<Json>& results() const { return results_; }
    /// The times of the plan's own choices.
    const std::vector<Json>& baselines() const { return baselines_; }
    void add_baseline(const Json& baseline);
    void add_candidate(const Json& candidate);
    void add_result(const Json& result);

    std::filesystem::path library(const std::string& candidate) const {
        return path / "kernels" / (candidate + ".so");
    }

private:
    void read_manifest();
    void write_manifest() const;

    int lock_ = -1;
    Json manifest_ = Json::object();
    std::vector<Json> candidates_, results_, baselines_;
    std::map<std::string, std::string> last_measured_;  ///< Each schedule's generator hash.
};

/// As DeviceInfo::key has it. An earlier release recorded only the name.
std::string device_key(const Json& record);
halconv_numerics numerics_of(const Json& record);

/// Whether the machine was at fault, not the candidate, so that another attempt may succeed.
bool failed_by_accident(const Json& record);

/// A problem and a device key.
using GroupKey = std::pair<std::string, std::string>;
/// The current results, each group in the order measured.
using Groups = std::map<GroupKey, std::vector<Json>>;
Groups current_results(const Directory& directory);

std::vector<Json> baselines_of(const Directory& directory, const GroupKey& key);

/// As runtime::find_winners, for results that are `ranked`.
std::vector<runtime::Winner> winners_among(const std::vector<Json>& results,
                                           const std::vector<Json>& baselines);

/// The results whose status is "ok", fastest first.
std::vector<Json> ranked(std::vector<Json> results);

Json traits_json(const halconv_traits& traits);
halconv_traits traits_from(const Json& object);

}  // namespace halconv::tune
