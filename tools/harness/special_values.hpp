// What the numerics promise about NaN, Inf, overflow, denormals and the sign of zero.
#pragma once

#include "testbed.hpp"

namespace halconv::harness {

/// Checks the kernel on each kind of value. Gives the first failure, or nothing.
std::string check_special_values(const Testbed& testbed, const runtime::Kernel& kernel);

}  // namespace halconv::harness
