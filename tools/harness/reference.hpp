// The convolution and its gradients as plain scalar loops. It shares no arithmetic with the
// kernels.
#pragma once

#include <vector>

#include "problem/shape.hpp"

namespace halconv::harness {

/// Dense tensors on the host, named as halconv_run names them. `bias` is empty if the problem has
/// none.
struct Operands {
    std::vector<float> input, weight, bias;

    /// Normally distributed, and the same for the same seed.
    static Operands random(const runtime::Shape& shape, uint64_t seed = 1);
};

struct Reference {
    float ordered;         ///< The fmaf chain that `ordered` promises.
    double exact;          ///< The same sum in float64.
    double unclamped = 0;  ///< And before the clamp. Errors in the L2 norm are relative to this.
};

/// The coordinates of an element of a dense tensor.
runtime::Extents place_of(const runtime::Extents& extents, int64_t index);

/// One output, by its index in the dense output tensor.
Reference reference_output(const runtime::Shape& shape, const Operands& operands, int64_t index);

}  // namespace halconv::harness
