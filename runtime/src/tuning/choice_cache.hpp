// The file in which `benchmark` remembers its winners. It has a line for each:
//
//     1 <tab> the kernel <tab> all that the choice depends on <tab>
//
// The 1 is the version. Processes share it without locks: each appends a line with one write, and
// the first line for a key counts. Other lines are ignored, and so is every failure, since the only
// loss is the time to measure again.
#pragma once

#include <optional>
#include <string>

namespace halconv::runtime {

std::optional<std::string> recall_choice(const std::string& key);
void remember_choice(const std::string& key, const std::string& kernel);

}  // namespace halconv::runtime
