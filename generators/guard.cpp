#include "halconv/guard.hpp"

#include <cfloat>
#include <cmath>

namespace halconv {

using namespace Halide;

namespace {

/// Values count as no smaller than the root of this. A float32 denormal has an absolute error, and
/// the square of a smaller float64 would vanish.
double least_square(const Types& types) {
    return types.element.bits() == 32 ? double{FLT_MIN} * FLT_MIN : DBL_MIN;
}

}  // namespace

Guard::Guard(const Types& types, int lanes, Border border)
    : Conv2d({.types = types}, border),
      lanes_(lanes),
      square_size_(add_scalar("square_size")),
      square_rows_(max(add_scalar("square_rows"), 1)),
      square_columns_(max(add_scalar("square_columns"), 1)),
      across_(divide_up(output_width, square_columns_)),
      down_(divide_up(output_height, square_rows_)) {
    define_threshold();
    define_marked_output();
}

Guard::Energy Guard::energy_of(const std::string& name, const Func& values, const Expr& width,
                               const Expr& height) const {
    Energy e{Func(name + "_partial"), RDom(0, height, 0, divide_up(width, lanes_), name + "_turns"),
             RDom(0, lanes_, name + "_lanes"), Func(name)};
    const Expr column = x + lanes_ * e.turns.y, row = e.turns.x;
    const Expr value =
        cast<double>(select(column < width, likely(values(column, row, c, item, g)), zero));
    e.partial(x, c, item, g) += value * value;
    e.total(c, item, g) = cast<double>(square_size_ * square_size_) * Expr(least_square(types));
    e.total(c, item, g) += e.partial(e.lanes, c, item, g);
    return e;
}

void Guard::define_threshold() {
    const auto [rows, column] = divide(item, across_);
    const auto [image, row] = divide(rows, down_);
    const Expr left = promise_below(column * square_columns_, output_width),
               top = promise_below(row * square_rows_, output_height);
    Func inputs("inputs"), weights("weights");
    inputs(x, y, c, item, g) =
        padded(left * stride_x + x, top * stride_y + y, c, g, clamp(image, 0, batch - 1));
    weights(x, y, c, o, g) = filter(x, y, c, o, g);
    // These two give the size of the input that goes into a square.
    const Expr reach_columns = add_scalar("reach_columns"), reach_rows = add_scalar("reach_rows");
    input_energy = energy_of("input_energy", inputs, reach_columns, reach_rows);
    filter_energy = energy_of("filter_energy", weights, filter_width, filter_height);

    channels = RDom(0, group_inputs, "channels");
    energy(square, o, g) +=
        input_energy.total(channels, square, g) * filter_energy.total(channels, o, g);
    // The product of two spectra may be a denormal too.
    const Expr least = cast<double>(add_scalar("floor_over_rtol", Float(32))) *
                       (sqrt(energy(square, o, g)) + Expr(std::sqrt(least_square(types))));
    threshold(square, o, g) =
        min(magnitude_of(cast(types.element, least)), infinite_bits(types.element));
}

void Guard::define_marked_output() {
    const Expr which = divide(x, square_columns_).first + across_ * (y + down_ * n);
    column_threshold(x, y, o, g, n) =
        threshold(promise_below(which, across_ * down_ * batch), o, g);

    const ImageParam estimate = add_images("estimate", /*one_channel=*/false);
    // Halide may join the test for `undef` with a loop's guard, and load before either.
    const Expr row = min(y, estimate.height() - 1);
    const Expr least = column_threshold(x, row / square_rows_, o, g, n);
    const Expr nan = reinterpret(types.element, bits_of(zero) | bits_of(zero).type().max());
    // Halide stores nothing where the value is `undef`.
    define_output(
        select(magnitude_of(estimate(x, row, o, g, n)) < least, nan, undef(types.element)));
}

}  // namespace halconv
