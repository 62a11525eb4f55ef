// Small, awkward problems for any kernel, derived from its traits alone.
#pragma once

#include "reference.hpp"
#include "testbed.hpp"

namespace halconv::harness {

/// Whether the kernel is one for the longest filters, with float64 sums of narrower tensors.
bool has_long_sums(const halconv_traits& traits);

/// The problem itself, or for a channels-last kernel a similar one that it accepts.
Shape with_whole_vectors(halconv_problem problem, const halconv_traits& traits);

/// Problems that the kernel accepts, each differing from one base problem in one respect: sizes
/// on either side of each tile and step, every filter size's ends, strides, padding, groups, bias.
std::vector<Shape> awkward_shapes(const halconv_traits& traits);

/// That base problem, a little larger, and padded if the kernel allows.
Shape small_padded(const halconv_traits& traits);

/// One problem with a partial tile and step along every axis, and all else that is accepted.
Shape everything_at_once(const halconv_traits& traits);

/// Whole tiles under the largest filter, stride and dilation: it reads all of every staged tile.
Shape fullest_tiles(const halconv_traits& traits);

/// Checks the kernel on each problem. Gives the first failure, or nothing.
std::string sweep(const Testbed& testbed, const runtime::Kernel& kernel,
                  const std::vector<Shape>& shapes);

}  // namespace halconv::harness
