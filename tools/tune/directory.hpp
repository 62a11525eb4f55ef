// The files of a tuning directory. docs/tuning.md gives their formats.
#pragma once

#include <filesystem>
#include <map>

#include "printing.hpp"

namespace halconv::tune {

using harness::Json;

constexpr int format_version = 1;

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
    std::vector<std::string> problems() const;
    /// Adds problems. Throws if the directory is for another architecture or rtol.
    void aim(const std::string& wanted, const std::vector<std::string>& more_problems,
             double wanted_rtol);
    /// Notes which version of a schedule is the current one.
    void set_current(const std::string& schedule, const std::string& generator_hash);
    /// False for a candidate or result of a schedule that has been edited since.
    bool is_current(const Json& record) const;

    const std::vector<Json>& candidates() const { return candidates_; }
    const std::vector<Json>& results() const { return results_; }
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
    std::vector<Json> candidates_, results_;
    std::map<std::string, std::string> last_measured_;  ///< Each schedule's generator hash.
};

/// The current results by problem and device, each group in the order measured.
using Groups = std::map<std::pair<std::string, std::string>, std::vector<Json>>;
Groups current_results(const Directory& directory);

/// The results whose status is "ok", fastest first.
std::vector<Json> ranked(std::vector<Json> results);

Json traits_json(const halconv_traits& traits);
halconv_traits traits_from(const Json& object);

}  // namespace halconv::tune
