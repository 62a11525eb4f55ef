#include "planning/operations.hpp"

#include <algorithm>

#include "problem/border.hpp"
#include "problem/exchange.hpp"
#include "problem/phases.hpp"

namespace halconv::runtime {

const char* operation_refusal(const halconv_traits& traits, const Shape& s, double rtol) {
    if (traits.operation == HALCONV_WEIGHT_GRADIENT)
        return s.is_weight_gradient() ? nullptr : "it computes weight gradients only";
    if (!s.is_weight_gradient()) return nullptr;
    if (traits.method != HALCONV_METHOD_FFT)
        return "of the forward kernels, only an FFT computes weight gradients";
    if (std::max({s.groups, s.stride_y, s.stride_x, s.dilation_y, s.dilation_x}) > 1)
        return "a weight gradient by FFT needs one group, and a stride and a dilation of 1";
    if (rtol > 0) return "a weight gradient by FFT cannot be held to rtol";
    if (std::max(element_count(s.x_extents()), element_count(s.y_extents())) > max_elements)
        return "the batch is too large for a weight gradient by FFT";
    // At each frequency, one chain adds up all images and tiles. Its error grows with their number.
    constexpr int64_t most_terms = 4096;
    const int64_t tiles = divide_up(s.output_height, traits.filter_part) *
                          divide_up(s.output_width, traits.filter_part);
    return s.batch * tiles > most_terms ? "so long a sum would lose accuracy in an FFT" : nullptr;
}

Shape as_given_to(int32_t kernel_operation, const Shape& problem) {
    const Shape shape = over_padded_image(problem);
    if (shape.operation == kernel_operation || !shape.has_arithmetic()) return shape;
    if (shape.is_weight_gradient()) return exchanged(shape);
    if (!shape.is_input_gradient()) return shape;
    const Phases phases(shape);
    return phases.parts[phases.main()].shape;
}

}  // namespace halconv::runtime
