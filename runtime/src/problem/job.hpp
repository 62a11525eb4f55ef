// A problem together with its tensors: all that a step is planned for.
#pragma once

#include <optional>

#include "problem/tensor.hpp"

namespace halconv::runtime {

struct Job : PerTensor<Tensor> {
    /// Takes the caller's layouts from the problem, and checks them.
    explicit Job(const Shape& shape);

    /// As a kernel would be given it, whatever the problem's layouts.
    static Job of_dense_tensors(Shape shape) {
        shape.input = shape.weight = shape.bias = shape.output = {};
        shape.channels_last = shape.masking = 0;
        return Job(shape).dense(shape);
    }

    /// Its own layouts are not read again. Those of the tensors count.
    Shape shape;
    std::optional<Tensor> mask;  ///< It has the output's extents.

    /// From one group's weights to the next one's, in elements.
    int64_t group_stride() const {
        return own_group_stride.value_or(weight.layout.strides[0] * shape.group_outputs());
    }
    /// Set if the weight is a transposed view, whose first axis then steps only within a group.
    /// Only channels-last kernels can read such a weight.
    std::optional<int64_t> own_group_stride;

    /// A smaller problem, whose tensors are parts of these.
    Job part(const Shape& smaller) const;
    /// Another problem, with the tensors that kernels take: dense, and of the working type.
    Job dense(const Shape& other) const;

    /// Throws unless 32-bit indices reach all of the weight, and of one image of each other tensor.
    void check_spans() const;
};

}  // namespace halconv::runtime
