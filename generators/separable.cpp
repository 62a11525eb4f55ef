#include "halconv/separable.hpp"

#include "halconv/border.hpp"
#include "halconv/multiply_and_sum.hpp"

namespace halconv {

using namespace Halide;

Separable::Separable(const Accepts& accepts, Border border, int subtotal_terms)
    : Operands(accepts) {
    const Expr nothing = cast(types.sum, zero), has_zeros = padding_mode == HALCONV_PAD_ZEROS;
    const BorderAxis columns{padding_mode, input.width(), pad_left};
    const BorderAxis lines{padding_mode, input.height(), pad_top};
    const auto unless_zeros = [&](const BorderAxis& axis, const Expr& position, const Expr& value) {
        const Expr own = position - axis.before;
        if (border == Border::masked) {
            return select(own < 0 || own >= axis.size, select(has_zeros, nothing, value),
                          likely(value));
        }
        // A GPU can copy a choice between a load and zero straight to shared memory.
        return Internal::Call::make(value.type(), Internal::Call::if_then_else,
                                    {is_below(own, axis.size) || !has_zeros, value, zero},
                                    Internal::Call::PureIntrinsic);
    };
    // A CPU widens each value once. A GPU would rather save the shared memory.
    const Type kept = border == Border::masked ? types.sum : types.element;
    const auto pixel_at = [&](const BorderAxis& axis, const Expr& position) {
        return border == Border::masked ? axis.likely_own_pixel_at(position)
                                        : within(axis.nearby_pixel_at(position), axis.size);
    };
    const Expr pixel = input(pixel_at(columns, x), pixel_at(lines, y), 0, g, n);
    padded(x, y, g, n) = unless_zeros(columns, x, cast(kept, pixel));

    // The weight holds the row's taps, and then the column's. A schedule may load taps beyond the
    // last, which repeat that one.
    row_taps(k, o, g) = cast(types.sum, weight(min(k, filter_width - 1), o, g));
    column_taps(k, o, g) = cast(types.sum, weight(filter_width + min(k, filter_height - 1), o, g));

    // Defines one pass, and gives its reduction domain.
    const auto define_pass = [&](Func total, Func subtotal, const Expr& taps, const auto& factors) {
        RDom r(0, subtotal_terms > 0 ? divide_up(taps, subtotal_terms) : taps, total.name() + "_r");
        if (subtotal_terms == 0) {
            multiply_and_sum(total(x, y, o, g, n), nothing, {{factors(r)}});
            return r;
        }
        RDom own(0, subtotal_terms, "own");
        own.where(likely(k * subtotal_terms + own < taps));
        multiply_and_sum(subtotal(x, y, k, o, g, n), nothing,
                         {{factors(k * subtotal_terms + own)}});
        total(x, y, o, g, n) = nothing;
        total(x, y, o, g, n) = strict_float(total(x, y, o, g, n) + subtotal(x, y, r, o, g, n));
        return r;
    };
    row_tap = define_pass(across, across_subtotal, filter_width, [&](const Expr& tap) {
        return FactorPair{padded(x + tap, y, g, n), row_taps(tap, o, g)};
    });
    const Expr rounded = cast(kept, strict_float(cast(types.element, across(x, y, o, g, n))));
    rows(x, y, o, g, n) = unless_zeros(lines, y, rounded);
    column_tap = define_pass(down, down_subtotal, filter_height, [&](const Expr& tap) {
        return FactorPair{rows(x, y + tap, o, g, n), column_taps(tap, o, g)};
    });

    const Expr sum = down(x, y, o, g, n);
    const Expr total = select(has_bias, strict_float(sum + cast(types.sum, bias(o, g))), sum);
    output(x, y, o, g, n) = cast(types.element, clamp_keeping_nan(total, clamp_low, clamp_high));
    declare_dense(output.output_buffer());
}

}  // namespace halconv
