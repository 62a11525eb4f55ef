// Which kernels can serve which operation, and what problem each is then given.
//
//     forward           a forward kernel
//     input gradient    a forward kernel for each of its convolutions (problem/phases.hpp, or for a
//                       channels-last kernel problem/pixel_phases.hpp), or a kernel of its own
//     weight gradient   a kernel of its own, or under `fast` an FFT (problem/exchange.hpp)
#pragma once

#include <string>

#include "halconv_kernel.h"
#include "problem/shape.hpp"

namespace halconv::runtime {

/// Why a kernel with these traits cannot serve the problem's operation; or null.
const char* operation_refusal(const halconv_traits& traits, const Shape& shape, double rtol);

/// The problem that a kernel of this operation runs. Of an input gradient's convolutions, it is the
/// main one.
Shape as_given_to(int32_t kernel_operation, const Shape& problem);
Shape as_given_to(const halconv_traits& traits, const Shape& problem);

}  // namespace halconv::runtime
