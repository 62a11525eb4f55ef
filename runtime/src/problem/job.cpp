#include "problem/job.hpp"

#include <algorithm>
#include <numeric>

#include "error.hpp"

namespace halconv::runtime {

namespace {

PerTensor<Extents> extents_of(const Shape& s) {
    return {s.input_extents(), s.weight_extents(), s.bias_extents(), s.output_extents()};
}

Tensor callers_tensor(const Shape& shape, const char* name, const Extents& extents,
                      const halconv_layout& given, bool is_mask = false) {
    const ElementType type = is_mask ? ElementType::byte : shape.element_type();
    if (given.alignment != 0 &&
        (given.alignment < size_of(type) || (given.alignment & (given.alignment - 1)) != 0)) {
        invalid("the ", name, "'s alignment is ", given.alignment, " but must be a power of two, ",
                size_of(type), " or more");
    }
    Layout layout = shape.channels_last != 0 ? Layout::channels_last(extents) : Layout(extents);
    if (given.strided != 0) layout = {extents, std::to_array(given.strides)};
    for (int axis = 0; axis < 4; ++axis) {
        const int64_t limit = (int64_t{1} << 56) / std::max<int64_t>(extents[axis], 1);
        if (layout.strides[axis] > limit || layout.strides[axis] < -limit) {
            invalid("the ", name, "'s stride ", layout.strides[axis], " on axis ", axis,
                    " reaches beyond any memory");
        }
    }
    return {name, type, layout};
}

}  // namespace

Job::Job(const Shape& shape)
    : PerTensor{callers_tensor(shape, shape.is_input_gradient() ? "output gradient" : "input",
                               shape.input_extents(), shape.input),
                callers_tensor(shape, shape.is_weight_gradient() ? "output gradient" : "weight",
                               shape.weight_extents(), shape.weight),
                callers_tensor(shape, "bias", shape.bias_extents(),
                               shape.has_bias != 0 ? shape.bias : halconv_layout{}),
                callers_tensor(shape, "output", shape.output_extents(), shape.output)},
      shape(shape) {
    if (shape.masking != HALCONV_NO_MASK)
        mask = callers_tensor(shape, "mask", shape.output_extents(), shape.mask, /*is_mask=*/true);
}

Job Job::part(const Shape& smaller) const {
    Job job = *this;
    job.shape = smaller;
    const PerTensor<Extents> extents = extents_of(smaller);
    for (const Which which : all_tensors) {
        Tensor& tensor = job[which];
        for (const int axis : {0, 2, 3}) {
            if (extents[which].at(axis) < tensor.extents().at(axis))
                tensor.offset_step = std::gcd(tensor.offset_step, tensor.layout.strides.at(axis));
        }
        tensor.layout = tensor.layout.part(extents[which]);
    }
    if (mask) job.mask = mask->with(mask->layout.part(extents.output));
    return job;
}

Job Job::dense(const Shape& other) const {
    Job job = *this;
    job.shape = other;
    const PerTensor<Extents> extents = extents_of(other);
    for (const Which which : all_tensors)
        job[which] = job[which].dense(extents[which]).as(other.working_type());
    return job;
}

void Job::check_spans() const {
    const auto check = [](const Tensor& tensor, bool has_images) {
        const int64_t span = (has_images ? tensor.layout.first(1) : tensor.layout).span();
        if (span > max_elements) {
            unsupported("the ", tensor.name, "'s strides span ", span,
                        " elements within one image or filter bank, and at most ", max_elements,
                        " are supported; pass a dense copy");
        }
    };
    check(input, true), check(weight, shape.is_weight_gradient());
    check(bias, false), check(output, true);
    if (mask) check(*mask, true);
}

}  // namespace halconv::runtime
