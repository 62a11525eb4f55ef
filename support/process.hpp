// Runs another program, with no shell in between.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace halconv::support {

struct Outcome {
    int exit_code = 0;  ///< Meaningful if `signal` is 0.
    int signal = 0;
    bool timed_out = false;
    std::string output, errors;

    bool succeeded() const { return exit_code == 0 && signal == 0; }
    /// How it ended, and what it said on standard error.
    std::string complaint() const;
};

/// Hears each line of standard output as it comes, and gives the patience from then on.
using Listener = std::function<std::chrono::milliseconds(const std::string&)>;

/// Feeds the program `input` and waits for it. It is killed once it has printed nothing for
/// `patience`, and if this process dies. A program that cannot be started exits with 127.
Outcome run_process(const std::vector<std::string>& command, const std::string& input = {},
                    std::chrono::milliseconds patience = std::chrono::minutes(10),
                    const Listener& listener = {});

}  // namespace halconv::support
