// Runs the halconv command in a scratch directory.
#pragma once

#include <gtest/gtest.h>

#include <sstream>

#include "files.hpp"
#include "printing.hpp"
#include "process.hpp"

namespace halconv::tests {

using harness::Json;
using support::Outcome;
using Words = std::vector<std::string>;

inline std::string source_path(const std::string& relative) {
    return HALCONV_SOURCE_DIRECTORY "/" + relative;
}

inline Words operator+(Words words, const Words& more) {
    words.insert(words.end(), more.begin(), more.end());
    return words;
}

inline Outcome halconv(const Words& arguments) {
    return support::run_process(Words{HALCONV_COMMAND} + arguments);
}

inline std::vector<Json> json_lines(const std::string& text) {
    std::vector<Json> objects;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) objects.push_back(Json::parse(line));
    return objects;
}

/// Passes if the command ended with this status and printed these words, on either stream.
inline testing::AssertionResult ends(const Outcome& outcome, int status, const std::string& words) {
    const std::string said = outcome.output + outcome.errors;
    if (outcome.signal == 0 && outcome.exit_code == status &&
        said.find(words) != std::string::npos) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "status " << outcome.exit_code << ", signal " << outcome.signal << ":\n"
           << said;
}

/// Makes the plan's own choices in a tuning directory take this long, whatever they really took.
inline void set_baselines(const std::string& directory, double milliseconds) {
    const std::string file = directory + "/baselines.jsonl";
    std::string lines;
    for (Json baseline : json_lines(support::read_file(file))) {
        baseline["median_ms"] = baseline["min_ms"] = baseline["max_ms"] = milliseconds;
        lines += harness::json_line(baseline);
    }
    support::write_file(file, lines);
}

class InScratchDirectory : public testing::Test {
protected:
    std::string path(const std::string& name) const { return scratch_.path() / name; }

private:
    support::TemporaryDirectory scratch_;
};

}  // namespace halconv::tests
