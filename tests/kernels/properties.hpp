// Properties that every kernel must have, on random problems that it accepts.
#pragma once

#include "testbeds.hpp"

namespace halconv::tests {

/// A few cases from a fixed seed, unless RC_PARAMS says otherwise: "seed=7 max_success=1000".
void check_properties(const Testbed& testbed, const runtime::Kernel& kernel);

}  // namespace halconv::tests
