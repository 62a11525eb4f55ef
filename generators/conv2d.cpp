#include "halconv/conv2d.hpp"

namespace halconv {

using namespace Halide;

Conv2d::Conv2d(const Accepts& accepts, IndexSpace space) : Operands(accepts) {
    define_padded(accepts.padding);
    if (space == IndexSpace::windowed) {
        define_windowed_operands();
        define_sum({r.x, r.y, r.z});
    } else {
        define_flat_operands(space == IndexSpace::flat_batch);
        define_sum({r.x});
    }
    define_result(sum(x, y, o, g, n));
    define_output(space == IndexSpace::flat_batch
                      ? result(x + n * output_width * output_height, y, o, g, 0)
                      : result(x, y, o, g, n));
}

Conv2d::Conv2d(const Accepts& accepts) : Operands(accepts) {
    define_padded(accepts.padding);
    define_windowed_operands();
}

void Conv2d::define_sum(const std::vector<Expr>& term) {
    const auto around_term = [&](std::vector<Expr> before, const std::vector<Expr>& after) {
        before.insert(before.end(), term.begin(), term.end());
        before.insert(before.end(), after.begin(), after.end());
        return before;
    };
    sum(x, y, o, g, n) = zero;
    sum(x, y, o, g, n) += patch(around_term({x, y}, {g, n})) * filter(around_term({}, {o, g}));
}

void Conv2d::define_result(const Expr& total) {
    // strict_float keeps the compiler from moving the bias into the sum.
    result(x, y, o, g, n) =
        select(has_bias, strict_float(total + bias(min(o, group_outputs - 1), g)), total);
}

void Conv2d::define_output(const Expr& value) {
    output(x, y, o, g, n) = value;
    declare_dense(output.output_buffer());
}

void Conv2d::define_padded(bool padding) {
    const Expr column = padding ? x - pad_left : x;
    const Expr row = padding ? y - pad_top : y;
    const Expr nearest =
        input(clamp(likely(column), 0, input.width() - 1),
              clamp(likely(row), 0, input.height() - 1), clamp(c, 0, group_inputs - 1), g, n);
    const Expr inside = column >= 0 && column < input.width() && row >= 0 && row < input.height();
    padded(x, y, c, g, n) = padding ? select(inside, likely(nearest), zero) : nearest;
}

void Conv2d::define_windowed_operands() {
    r = RDom(0, filter_width, 0, filter_height, 0, group_inputs, "r");
    patch(x, y, kx, ky, c, g, n) =
        padded(x * stride_x + kx * dilation_x, y * stride_y + ky * dilation_y, c, g, n);
    const Expr row = min(ky, filter_height - 1) + filter_height * min(c, group_inputs - 1);
    filter(kx, ky, c, o, g) = weight_at(min(kx, filter_width - 1) + filter_width * row);
}

void Conv2d::define_flat_operands(bool whole_batch) {
    r = RDom(0, filter_width * filter_height * group_inputs, "r");
    const auto [filter_rows, filter_column] = divide(k, filter_width);
    const auto [channel, filter_row] = divide(filter_rows, filter_height);
    tap(k) = {filter_column * dilation_x, filter_row * dilation_y, channel};

    const auto [rows, column] = divide(x, output_width);
    const auto [images, row_in_image] = divide(rows, output_height);
    const Expr row = whole_batch ? row_in_image : rows;
    const Expr image = whole_batch ? clamp(images, 0, batch - 1) : n;
    patch(x, y, k, g, n) =
        padded(column * stride_x + tap(k)[0], row * stride_y + tap(k)[1], tap(k)[2], g, image);
    filter(k, o, g) = weight_at(min(k, weight.dim(0).extent() - 1));
}

std::pair<Expr, Expr> Conv2d::divide(const Expr& dividend, const Expr& divisor) {
    const Expr quotient = cast<int>(cast<uint32_t>(dividend) / cast<uint32_t>(divisor));
    return {quotient, dividend - quotient * divisor};
}

Expr Conv2d::weight_at(const Expr& term) const {
    return weight(term, min(o, group_outputs - 1), g);
}

}  // namespace halconv
