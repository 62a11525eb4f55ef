#include "problem/layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "error.hpp"

namespace halconv::runtime {

Layout::Layout(const char* name, const Extents& extents, const halconv_layout& given)
    : name(name), extents(extents) {
    if (given.alignment != 0) {
        if (given.alignment < 4 || (given.alignment & (given.alignment - 1)) != 0) {
            invalid("the ", name, "'s alignment is ", given.alignment,
                    " but must be a power of two, 4 or more");
        }
        alignment = given.alignment;
    }
    int64_t dense_stride = 1;
    for (int axis = 3; axis >= 0; --axis) {
        const bool given_stride = given.strided != 0 && extents[axis] > 1;
        strides[axis] = given_stride ? given.strides[axis] : dense_stride;
        const int64_t limit = (int64_t{1} << 56) / std::max<int64_t>(extents[axis], 1);
        if (strides[axis] > limit || strides[axis] < -limit) {
            invalid("the ", name, "'s stride ", strides[axis], " on axis ", axis,
                    " reaches beyond any memory");
        }
        dense = dense && strides[axis] == dense_stride;
        dense_stride *= extents[axis];
    }
}

Layout Layout::part(const Extents& smaller) const {
    if (smaller == extents) return *this;
    halconv_layout same{1, static_cast<int32_t>(alignment), {}};
    std::copy(strides.begin(), strides.end(), same.strides);
    return Layout(name, smaller, same).with(border);
}

Layout Layout::with(const Border& given) const {
    Layout layout = *this;
    layout.border = given;
    if (given) layout.dense = false;
    return layout;
}

int64_t Layout::offset(const Extents& position) const {
    return std::inner_product(position.begin(), position.end(), strides.begin(), int64_t{0});
}

int64_t Layout::span() const {
    int64_t span = 1;
    for (int axis = 0; axis < 4; ++axis) span += (extents[axis] - 1) * std::abs(strides[axis]);
    return span;
}

Region Layout::region(const float* origin) const {
    auto first = reinterpret_cast<uintptr_t>(origin);
    for (int axis = 0; axis < 4; ++axis) {
        if (strides[axis] < 0) first -= (extents[axis] - 1) * -strides[axis] * sizeof(float);
    }
    return {first, first + span() * sizeof(float)};
}

bool Layout::may_overlap_itself() const {
    std::array<std::pair<int64_t, int64_t>, 4> axes;
    for (int axis = 0; axis < 4; ++axis) axes[axis] = {std::abs(strides[axis]), extents[axis]};
    std::sort(axes.begin(), axes.end());
    int64_t covered = 1;
    for (const auto& [stride, extent] : axes) {
        if (extent <= 1) continue;
        if (stride < covered) return true;
        covered += (extent - 1) * stride;
    }
    return false;
}

int64_t most_images(const Layout& layout) {
    const Layout one = layout.first(1);
    const int64_t room = max_elements - one.span();
    return std::min(
        {layout.extents[0], max_elements / element_count(one.extents),
         std::max<int64_t>(room / std::max<int64_t>(std::abs(layout.strides[0]), 1), 1)});
}

Layouts::Layouts(const Shape& shape)
    : input(shape.is_input_gradient() ? "output gradient" : "input", shape.input_extents(),
            shape.input),
      weight(shape.is_weight_gradient() ? "output gradient" : "weight", shape.weight_extents(),
             shape.weight),
      bias("bias", shape.bias_extents(), shape.has_bias != 0 ? shape.bias : halconv_layout{}),
      output("output", shape.output_extents(), shape.output) {
    input = input.with(shape.border);
}

void Layouts::check_spans(const Shape& shape) const {
    for (const Layout& layout :
         {input.first(1), shape.is_weight_gradient() ? weight.first(1) : weight, bias,
          output.first(1)}) {
        if (layout.span() > max_elements) {
            unsupported("the ", layout.name, "'s strides span ", layout.span(),
                        " elements within one image or filter bank, and at most ", max_elements,
                        " are supported; pass a dense copy");
        }
    }
}

// Modulo a period, the axes that step by multiples of it vanish, and each tensor is one short run.
bool interleave(const Layout& a, const float* a_origin, const Layout& b, const float* b_origin) {
    const auto apart_modulo = [&](int64_t period) {
        const auto folded = [&](Layout layout, const float* origin) {
            for (int axis = 0; axis < 4; ++axis) {
                if (layout.strides[axis] % period == 0) layout.extents[axis] = 1;
            }
            return std::pair(
                static_cast<int64_t>(layout.region(origin).first / sizeof(float) % period),
                layout.span());
        };
        const auto [a_start, a_length] = folded(a, a_origin);
        const auto [b_start, b_length] = folded(b, b_origin);
        const int64_t gap = (b_start - a_start + period) % period;
        return a_length <= gap && gap + b_length <= period;
    };
    return std::ranges::any_of(
        a.strides, [&](int64_t stride) { return stride != 0 && apart_modulo(std::abs(stride)); });
}

}  // namespace halconv::runtime
