// The named sets of benchmark problems.
#pragma once

#include <string>
#include <vector>

namespace halconv::command {

struct NamedProblem {
    std::string name, problem;
};

/// The error for any other name lists those that there are.
std::vector<NamedProblem> suite(const std::string& name);

}  // namespace halconv::command
