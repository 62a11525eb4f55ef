// Operands that are chosen to defeat an estimate of an FFT's error.
#pragma once

#include "reference.hpp"

namespace halconv::tests {

constexpr int kinds_of_input = 12, kinds_of_weight = 6;

/// The seed also decides whether channels cancel, the scale of each tensor and that of the bias.
harness::Operands hard_operands(const runtime::Shape& shape, int input_kind, int weight_kind,
                                uint64_t seed);

}  // namespace halconv::tests
