// The parameter values and target under which a schedule object is constructed.
#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "halconv/schedule.hpp"
#include "halconv_kernel.h"

namespace halconv::compiler {

/// A combination of parameters that the schedule refuses.
struct IllegalParameters : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Declaration {
    std::string name;
    int value = 0;
    std::vector<int> search;
    std::optional<Fit> fit;  ///< The size that sets it; or with `search`, the size that it divides.
};

using Values = std::map<std::string, int, std::less<>>;
using MakeRecipe = std::unique_ptr<Recipe> (*)();

/// A schedule with values for all of its parameters.
struct Instance {
    std::unique_ptr<Recipe> recipe;
    std::vector<Declaration> parameters;
};

/// Parses "name=value" into `values`.
void parse_assignment(const std::string& text, Values& values);

/// Throws IllegalParameters for an unknown name or a value out of range.
Instance instantiate(MakeRecipe make, const Values& values, halconv_target target);

/// Throws IllegalParameters if the schedule or the hardware refuses the combination.
Traits checked_traits(const Recipe& recipe);

/// The traits in the runtime's form.
halconv_traits to_descriptor(const Traits& traits);

}  // namespace halconv::compiler
