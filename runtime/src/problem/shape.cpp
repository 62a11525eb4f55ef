#include "problem/shape.hpp"

#include <algorithm>
#include <numeric>

#include "error.hpp"

namespace halconv::runtime {

namespace {

constexpr int64_t max_side = int64_t{1} << 30;  // Of a padded image.
constexpr int64_t max_step = 65535;             // Of a stride or a dilation.

void check_range(const char* name, int64_t value, int64_t min, int64_t max) {
    if (value < min) invalid(name, " is ", value, " but must be at least ", min);
    if (value > max) unsupported(name, " is ", value, " but may be at most ", max);
}

void check_count(const char* what, int64_t a, int64_t b, int64_t c) {
    // Each factor is below 2^31, so neither product overflows.
    if (a * b > max_elements || a * b * c > max_elements) {
        unsupported(what, " has ", a, " x ", b, " x ", c, " elements but may have at most ",
                    max_elements);
    }
}

void check_clamp(Shape& s) {
    if (s.is_weight_gradient()) invalid("a weight gradient has no clamp");
    if (std::isnan(s.clamp_low) || std::isnan(s.clamp_high))
        invalid("a bound of the clamp is NaN; use an infinity for no bound");
    if (s.clamp_low > s.clamp_high) invalid("the clamp's lower bound is above its upper bound");
    for (double* bound : {&s.clamp_low, &s.clamp_high}) {
        if (s.type != HALCONV_FLOAT64) *bound = static_cast<float>(*bound);
        if (*bound == 0) *bound = 0;
    }
}

void check_padding_mode(const Shape& s) {
    if (s.padding_mode < HALCONV_PAD_ZEROS || s.padding_mode > HALCONV_PAD_SYMMETRIC)
        invalid("padding_mode is ", s.padding_mode, " but must be a halconv_padding_mode");
    if (s.padding_mode == HALCONV_PAD_ZEROS) return;
    if (s.is_input_gradient() && (s.has_bias != 0 || s.has_clamp != 0))
        invalid("an input gradient with a bias or a clamp must be padded with zeros");
    const int64_t height = s.height + s.pad_top + s.pad_bottom;
    const int64_t width = s.width + s.pad_left + s.pad_right;
    check_count("one padded image", s.in_channels, height, width);
    if (s.is_weight_gradient())
        check_count("one padded channel of the whole batch", s.batch, height, width);
}

struct Dimension {
    const char* name;
    int64_t size, filter;
    int64_t& stride;
    int64_t dilation;
    int64_t& before;
    int64_t& after;
};

int64_t resolve_output_size(const Dimension& axis, bool same_padding) {
    const int64_t reach = (axis.filter - 1) * axis.dilation + 1;
    if (same_padding) {
        if (axis.before != 0 || axis.after != 0) {
            invalid("same_padding is set, so the explicit padding must be 0");
        }
        const int64_t last_start = (divide_up(axis.size, axis.stride) - 1) * axis.stride;
        const int64_t total = std::max<int64_t>(last_start + reach - axis.size, 0);
        axis.before = total / 2;
        axis.after = total - axis.before;
    }
    const int64_t padded = axis.size + axis.before + axis.after;
    if (padded > max_side) {
        unsupported("the padded image's ", axis.name, " is ", padded, " but may be at most ",
                    max_side);
    }
    if (reach > padded) {
        invalid("the filter is larger than the padded image: its ", axis.name, " is ", reach,
                axis.dilation > 1 ? " with dilation" : "", " and the image's is ", padded,
                "; use a smaller filter or more padding");
    }
    return (padded - reach) / axis.stride + 1;
}

// Along an axis with a single output, any longer stride states the same problem. One as long as the
// filter suits an input gradient best. Each pixel then meets only its own tap, where with a stride
// of 1 it would meet all the others too, and multiply them by zero.
void lengthen_idle_stride(const Dimension& axis, int64_t outputs) {
    const int64_t longer = axis.filter * axis.dilation;
    if (outputs == 1 && axis.filter > 1 && axis.size > axis.stride && longer <= max_step)
        axis.stride = std::max(axis.stride, longer);
}

// This decides the bits of every `ordered` weight gradient, so it must never change.
// docs/numerics.md gives the reasons for the constants.
Segments ordered_segments(const Shape& s) {
    constexpr int64_t partial_sums = int64_t{1} << 22, least_terms = 256;
    return cut_into_segments(s, partial_sums / element_count(s.w_extents()), least_terms);
}

}  // namespace

Segments cut_into_segments(const Shape& s, int64_t wanted, int64_t least_terms) {
    const int64_t rows = s.batch * s.output_height, width = s.output_width;
    wanted = std::clamp<int64_t>(wanted, 1, most_segments);
    const int64_t terms = std::max(divide_up(rows * width, wanted), least_terms);
    const int64_t segment_rows = std::min(divide_up(terms, width), rows);
    const int64_t columns = divide_up(width, std::max<int64_t>(width / terms, 1));
    return {segment_rows, columns, divide_up(rows, segment_rows) * divide_up(width, columns)};
}

Shape::Shape(const halconv_problem& problem) : halconv_problem(problem) {
    if (operation < HALCONV_FORWARD || operation > HALCONV_WEIGHT_GRADIENT) {
        invalid("operation is ", operation, " but must be HALCONV_FORWARD, ",
                "HALCONV_INPUT_GRADIENT or HALCONV_WEIGHT_GRADIENT");
    }
    if (type < HALCONV_FLOAT32 || type > HALCONV_FLOAT64)
        invalid("type is ", type, " but must be a halconv_type");
    if (is_weight_gradient() && long_sums != 0) invalid("a weight gradient has no long_sums");
    if (is_weight_gradient() && has_bias != 0) invalid("a weight gradient has no bias");
    if (separable != 0 && operation != HALCONV_FORWARD)
        invalid("a separable filter has no gradients");
    if (masking < HALCONV_NO_MASK || masking > HALCONV_MASK_ZEROES)
        invalid("masking is ", masking, " but must be a halconv_masking");
    if (masking != HALCONV_NO_MASK &&
        (operation != HALCONV_FORWARD || separable != 0 || in_channels == 0))
        unsupported(
            "a mask needs a forward convolution that has an input channel, and is not separable");
    if (has_clamp != 0) check_clamp(*this);
    check_range("the batch size (n)", batch, 0, max_elements);
    check_range("the number of input channels (c)", in_channels, 0, max_elements);
    check_range("the number of output channels (o)", out_channels, 0, max_elements);
    check_range("the image height (h)", height, 1, max_side);
    check_range("the image width (w)", width, 1, max_side);
    check_range("the filter height", filter_height, 1, max_side);
    check_range("the filter width", filter_width, 1, max_side);
    for (const int64_t stride : {stride_y, stride_x}) check_range("stride", stride, 1, max_step);
    for (const int64_t step : {dilation_y, dilation_x}) check_range("dilation", step, 1, max_step);
    for (const int64_t pad : {pad_top, pad_bottom, pad_left, pad_right}) {
        check_range("padding", pad, 0, max_side);
    }
    check_range("groups", groups, 1, max_elements);
    if (in_channels % groups != 0 || out_channels % groups != 0) {
        invalid("groups is ", groups, " but must divide both the ", in_channels,
                " input channels and the ", out_channels, " output channels");
    }

    const Dimension down{"height",   height,  filter_height, stride_y,
                         dilation_y, pad_top, pad_bottom};
    const Dimension across{"width", width, filter_width, stride_x, dilation_x, pad_left, pad_right};
    output_height = resolve_output_size(down, same_padding != 0);
    output_width = resolve_output_size(across, same_padding != 0);
    same_padding = 0;
    if (is_input_gradient()) {
        lengthen_idle_stride(down, output_height);
        lengthen_idle_stride(across, output_width);
    }
    long_sums =
        (long_sums != 0 || (has_long_filter() && !is_weight_gradient())) && type != HALCONV_FLOAT64;
    check_padding_mode(*this);

    check_count("one input image", in_channels, height, width);
    check_count("one output image", out_channels, output_height, output_width);
    check_count("one filter", group_inputs(), w_extents()[2], w_extents()[3]);
    check_count("the weight", out_channels, group_inputs(), taps());
    constexpr int64_t addressable = int64_t{1} << 46;
    if (std::max(element_count(x_extents()), element_count(y_extents())) > addressable) {
        unsupported("a batch of ", batch, " such images is too large to address");
    }
    if (is_weight_gradient() && has_arithmetic()) {
        check_count("one input channel of the whole batch", batch, height, width);
        check_count("one output channel of the whole batch", batch, output_height, output_width);
        segments = ordered_segments(*this);
    }
}

int64_t Shape::terms() const {
    if (is_weight_gradient()) return batch * output_height * output_width;
    if (!is_input_gradient()) return group_inputs() * taps();
    return group_outputs() * divide_up(filter_height, stride_y / std::gcd(stride_y, dilation_y)) *
           divide_up(filter_width, stride_x / std::gcd(stride_x, dilation_x));
}

double Shape::elements() const {
    return static_cast<double>(element_count(x_extents()) + element_count(w_extents()) +
                               element_count(y_extents()));
}

double Shape::flops() const {
    return 2.0 * static_cast<double>(element_count(y_extents())) *
           static_cast<double>(group_inputs() * taps());
}

}  // namespace halconv::runtime
