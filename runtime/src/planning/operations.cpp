#include "planning/operations.hpp"

#include <algorithm>

#include "kernels/squares.hpp"
#include "problem/border.hpp"
#include "problem/exchange.hpp"
#include "problem/phases.hpp"
#include "problem/pixel_phases.hpp"

namespace halconv::runtime {

const char* operation_refusal(const halconv_traits& traits, const Shape& s, double rtol) {
    if (traits.method == HALCONV_METHOD_SEPARABLE)
        return s.separable != 0 ? nullptr : "it makes both passes of a separable filter at once";
    if (s.separable != 0 && s.has_arithmetic())
        return "it makes only one of a separable filter's two passes";
    if (traits.operation == HALCONV_WEIGHT_GRADIENT)
        return s.is_weight_gradient() ? nullptr : "it computes weight gradients only";
    if (traits.operation == HALCONV_INPUT_GRADIENT) {
        if (!s.is_input_gradient()) return "it computes input gradients only";
        if (std::min(s.stride_y, s.dilation_y) > 1 || std::min(s.stride_x, s.dilation_x) > 1)
            return "it takes a stride or a dilation along an axis, but not both";
    }
    if (s.is_input_gradient() && traits.channels_last != 0) {
        if (s.repeats_pixels()) return "its input gradients must be padded with zeros";
        // A phase is a launch of a forward kernel, and otherwise a layer of one grid.
        const int64_t most_phases = traits.operation == HALCONV_FORWARD ? most_pixel_phases : 4096;
        if (s.stride_y * s.stride_x > most_phases)
            return "the stride is too large for its input gradients";
    }
    if (s.is_input_gradient() && traits.channels_last == 0 && traits.type == HALCONV_FLOAT16 &&
        (s.repeats_pixels() || s.stride_y * s.stride_x > 1))
        return "it rounds its results, and this input gradient has more to add to them";
    if (!s.is_weight_gradient()) return nullptr;
    if (traits.method != HALCONV_METHOD_FFT)
        return "of the forward kernels, only an FFT computes weight gradients";
    if (s.groups > 1) return "a weight gradient by FFT needs one group";
    if (std::max(element_count(s.x_extents()), element_count(s.y_extents())) > max_elements)
        return "the batch is too large for a weight gradient by FFT";
    if (rtol > 0) return "a weight gradient by FFT cannot be held to rtol";
    if (!s.has_arithmetic()) return nullptr;
    // At each frequency, one chain adds up all images and tiles. Its error grows with their number.
    constexpr int64_t most_terms = 4096;
    return Squares(traits, as_given_to(HALCONV_FORWARD, s)).terms() > most_terms
               ? "so long a sum would lose accuracy in an FFT"
               : nullptr;
}

Shape as_given_to(int32_t kernel_operation, const Shape& problem) {
    const Shape shape = over_padded_image(problem);
    if (shape.operation == kernel_operation || !shape.has_arithmetic()) return shape;
    if (shape.is_weight_gradient()) return exchanged(shape);
    if (!shape.is_input_gradient()) return shape;
    const Phases phases(shape);
    return phases.parts[phases.main()].shape;
}

Shape as_given_to(const halconv_traits& traits, const Shape& problem) {
    if (traits.channels_last != 0 && traits.operation == HALCONV_FORWARD &&
        problem.is_input_gradient() && problem.has_arithmetic())
        return pixel_phases(Job::of_dense_tensors(problem)).front().job.shape;
    return as_given_to(traits.operation, problem);
}

}  // namespace halconv::runtime
