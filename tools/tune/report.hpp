// What `tune report` prints that the other steps print too.
#pragma once

#include "directory.hpp"

namespace halconv::tune {

/// A line for each of the plan's own choices, with how the best of the `ranked` results compares.
void print_baselines(const std::vector<Json>& results, const std::vector<Json>& baselines);

}  // namespace halconv::tune
