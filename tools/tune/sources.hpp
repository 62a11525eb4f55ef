// A user's own schedule file and headers, from when a candidate is compiled to when it is adopted.
#pragma once

#include "directory.hpp"
#include "generator.hpp"

namespace halconv::tune {

/// Copies them into the directory. Gives the members by which a record finds and checks them.
Json keep_sources(const Generator& generator, const Directory& directory);

/// Where a record's schedule file is now: where it was, where it would have moved to with the
/// directory, beside the catalog, or else the directory's copy. Throws if it has been edited.
std::filesystem::path find_sources(const Json& record, const Directory& directory,
                                   const std::filesystem::path& catalog);

}  // namespace halconv::tune
