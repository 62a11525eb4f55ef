// What a kernel needs of a problem if it reads its operands through tensor maps.
#pragma once

#include "halconv_kernel.h"
#include "problem/shape.hpp"

namespace halconv::runtime {

/// The number that a group's input channels must be a multiple of, or its output channels in an
/// input gradient. It is 1 if any number will do.
int64_t mapped_channel_multiple(const halconv_traits& traits, const halconv_problem& problem);

/// Why the kernel's tensor maps cannot describe the problem. Null if they can, or if it has none.
const char* tensor_map_refusal(const halconv_traits& traits, const Shape& shape);

}  // namespace halconv::runtime
