#include "halconv/conv2d_fft.hpp"

namespace halconv {

using namespace Halide;

namespace {

using Source = std::function<Complex(const Expr&)>;

/// Defines `kept(axes)` as the transform of `source` along `axis`.
Conv2dFft::Pass make_pass(const std::string& name, const std::vector<Var>& axes, const Var& axis,
                          int count, int length, Transform::Direction direction,
                          const Source& source, bool real_part = false) {
    std::vector<Var> batch = axes;
    std::erase_if(batch, [&](const Var& other) { return other.same_as(axis); });
    Conv2dFft::Pass pass{Func(name), axis, count,
                         Transform(name, length, direction, batch, source)};
    const Complex value = pass.transform(axis);
    pass.kept(axes) = real_part ? Tuple(value.re) : value.tuple();
    return pass;
}

}  // namespace

Conv2dFft::Conv2dFft(const Accepts& accepts, int size)
    : Conv2d(accepts),
      size_(size),
      step_x_(size + 1 - filter_width),
      step_y_(size + 1 - filter_height),
      across_((output_width - 1) / step_x_ + 1),
      down_((output_height - 1) / step_y_ + 1) {
    define_input_spectrum();
    define_filter_spectrum(accepts);
    define_product();
    define_output_squares(accepts);
    define_mended_output();
}

void Conv2dFft::define_input_spectrum() {
    const auto [square_rows, square_column] = divide(square, across_);
    const auto [image, square_row] = divide(square_rows, down_);
    const Expr left = square_column * step_x_, top = square_row * step_y_,
               safe_image = clamp(image, 0, batch - 1);
    input_rows = make_pass("input_rows", {square, c, u, row, g}, u, size_ / 2 + 1, size_,
                           Transform::forward, [&](const Expr& i) {
                               return Complex(padded(left + i, top + row, c, g, safe_image), 0.0F);
                           });
    input_spectrum =
        make_pass("input_spectrum", {square, c, u, v, g}, v, size_, size_, Transform::forward,
                  [&](const Expr& i) { return Complex(input_rows.kept(square, c, u, i, g)); });
}

// The first test of each pair is decided when compiling, and removes the work on those zeros.
void Conv2dFft::define_filter_spectrum(const Accepts& accepts) {
    filter_rows = make_pass("filter_rows", {o, c, u, row, g}, u, size_ / 2 + 1, size_,
                            Transform::forward, [&](const Expr& i) {
                                const Expr inside =
                                    i < accepts.filter_width.max && i < filter_width;
                                return Complex(select(inside, filter(i, row, c, o, g), 0.0F), 0.0F);
                            });
    filter_spectrum = make_pass(
        "filter_spectrum", {o, c, u, v, g}, v, size_, size_, Transform::forward,
        [&](const Expr& i) {
            const Expr inside = i < accepts.filter_height.max && i < filter_height;
            const Complex value = filter_rows.kept(o, c, u, min(i, filter_height - 1), g);
            return Complex(select(inside, value.re, 0.0F), select(inside, value.im, 0.0F));
        });
}

// Correlation multiplies by the filter's conjugate.
void Conv2dFft::define_product() {
    channels = RDom(0, group_inputs, "channels");
    const Expr channel = min(c, group_inputs - 1);
    input_factor(square, c, u, v, g) =
        input_spectrum.kept(min(square, across_ * down_ * batch - 1), channel, u, v, g);
    filter_factor(o, c, u, v, g) =
        filter_spectrum.kept(min(o, group_outputs - 1), channel, u, v, g);

    product(square, u, o, g, v) = {0.0F, 0.0F};
    const Complex a = input_factor(square, channels, u, v, g),
                  b = filter_factor(o, channels, u, v, g);
    const Complex total = product(square, u, o, g, v);
    product(square, u, o, g, v) = {total.re + a.re * b.re + a.im * b.im,
                                   total.im + a.im * b.re - a.re * b.im};
    output_spectrum(square, u, o, g, v) = product(square, u, o, g, v);
}

void Conv2dFft::define_output_squares(const Accepts& accepts) {
    output_rows =
        make_pass("output_rows", {square, o, u, row, g}, row, size_ + 1 - accepts.filter_height.min,
                  size_, Transform::inverse,
                  [&](const Expr& i) { return Complex(output_spectrum(square, u, o, g, i)); });
    // The frequencies that were not kept are the conjugates of their mirror images.
    output_squares = make_pass(
        "output_squares", {square, o, column, row, g}, column, size_ + 1 - accepts.filter_width.min,
        size_, Transform::inverse,
        [&](const Expr& i) {
            const Complex value =
                output_rows.kept(square, o, clamp(min(i, size_ - i), 0, size_ / 2), row, g);
            return Complex(value.re, select(i <= size_ / 2, value.im, -value.im));
        },
        /*real_part=*/true);
}

void Conv2dFft::define_mended_output() {
    const auto [square_column, within_x] = divide(x, step_x_);
    const auto [square_row, within_y] = divide(y, step_y_);
    const Expr which = square_column + across_ * (square_row + down_ * n);
    const Expr unscaled = output_squares.kept(clamp(which, 0, across_ * down_ * batch - 1), o,
                                              clamp(within_x, 0, output_squares.count - 1),
                                              clamp(within_y, 0, step_y_ - 1), g);

    // Halide compiles as if there were no NaN, so the test is on the bits.
    constexpr int exponent = 0x7f800000;
    const Expr spoiled = (reinterpret<int>(unscaled) & exponent) == exponent;
    r.where(spoiled);
    define_sum({r.x, r.y, r.z});
    define_result(
        select(spoiled, sum(x, y, o, g, n), unscaled * (1.0F / static_cast<float>(size_ * size_))));
    define_output(result(x, y, o, g, n));
}

}  // namespace halconv
