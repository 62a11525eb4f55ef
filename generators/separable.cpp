#include "halconv/separable.hpp"

#include "halconv/border.hpp"
#include "halconv/multiply_and_sum.hpp"

namespace halconv {

using namespace Halide;

Separable::Separable(const Accepts& accepts, Border border)
    : Operands(accepts),
      row_tap(0, filter_width, "row_tap"),
      column_tap(0, filter_height, "column_tap") {
    const Expr mode = add_scalar("padding_mode"), nothing = cast(types.sum, zero);
    const auto is_outside = [](const Expr& index, const Expr& size) {
        return index < 0 || index >= size;
    };
    // `likely` marks the usual case. On a CPU, Halide gives it a loop of its own, with no tests.
    const auto pixel_at = [&](const Expr& position, const Expr& before, const Expr& size) {
        const Expr repeated = BorderAxis{mode, size, before}.pixel_at(position),
                   own = position - before;
        return select(is_outside(own, size), repeated, likely(own));
    };
    // A GPU can copy a choice between a load and zero straight to shared memory.
    const auto unless_zeros = [&](const Expr& outside, const Expr& value) {
        if (border == Border::masked)
            return select(outside, select(mode == HALCONV_PAD_ZEROS, nothing, value),
                          likely(value));
        return Internal::Call::make(value.type(), Internal::Call::if_then_else,
                                    {!outside || mode != HALCONV_PAD_ZEROS, value, zero},
                                    Internal::Call::PureIntrinsic);
    };
    column(x) = pixel_at(x, pad_left, input.width());
    row(y) = pixel_at(y, pad_top, input.height());
    const Expr pixel = input(promise_below(column(x), input.width()),
                             promise_below(row(y), input.height()), 0, g, n);
    // A CPU widens each value once. A GPU would rather save the shared memory.
    const Type kept = border == Border::masked ? types.sum : types.element;
    padded(x, y, g, n) = unless_zeros(is_outside(x - pad_left, input.width()), cast(kept, pixel));

    // The weight holds the row's taps, and then the column's.
    row_taps(k, o, g) = cast(types.sum, weight(k, o, g));
    column_taps(k, o, g) = cast(types.sum, weight(filter_width + k, o, g));

    multiply_and_sum(across(x, y, o, g, n), nothing,
                     {{{padded(x + row_tap, y, g, n), row_taps(row_tap, o, g)}}});
    const Expr rounded = cast(kept, strict_float(cast(types.element, across(x, y, o, g, n))));
    rows(x, y, o, g, n) = unless_zeros(is_outside(y - pad_top, input.height()), rounded);
    multiply_and_sum(down(x, y, o, g, n), nothing,
                     {{{rows(x, y + column_tap, o, g, n), column_taps(column_tap, o, g)}}});

    const Expr sum = down(x, y, o, g, n);
    const Expr total = select(has_bias, strict_float(sum + cast(types.sum, bias(o, g))), sum);
    output(x, y, o, g, n) = cast(types.element, clamp_keeping_nan(total, clamp_low, clamp_high));
    declare_dense(output.output_buffer());
}

}  // namespace halconv
