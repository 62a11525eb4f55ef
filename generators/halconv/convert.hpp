// One gather between two tensors of any strides. Plans use it to bring other layouts to and from
// dense NCHW, to widen and round 16-bit floats, to draw a border around an image, to flip a filter
// for the input gradient, and to clamp.
#pragma once

#include "halconv/border.hpp"
#include "halconv/clamp.hpp"
#include "halconv/half.hpp"
#include "halconv_kernel.h"

namespace halconv {

/// Each output reads one element of the source, by one of four routes. The routes are Funcs of
/// their own, so that a schedule can specialize the output for each and place its loads
/// differently.
///
/// The source has eight axes: (x, x, x, y, c, c, c, n). A flip needs them all, because it takes the
/// output's x as three digits (tap column, tap row, channel), and its c likewise. On the other
/// routes the extra axes have one element.
struct Convert {
    /// A type of uint16 stands for float16 or bfloat16, as `is_bfloat` says. The effect is worked
    /// out in float32 or float64, so a result is rounded to 16 bits only once. If it `fills`, the
    /// output may go on beyond the source along x and c, and has zeros there.
    Convert(Halide::Type from, Halide::Type to, bool fills)
        : working(from.is_float() ? from : Halide::Float(32)),
          source(from, 8, "source"),
          low(working, "clamp_low"),
          high(working, "clamp_high") {
        using namespace Halide;
        const auto last = [&](int axis) { return source.dim(axis).extent() - 1; };
        // A route's indices are inside the source whenever that route is taken.
        const auto read = [&](std::vector<Expr> place) {
            for (int axis = 0; axis < 8; ++axis)
                place[axis] = unsafe_promise_clamped(place[axis], 0, last(axis));
            return source(place);
        };
        const auto pixel = [&](const Expr& across, const Expr& down, const Expr& channel) {
            return read({across, 0, 0, down, channel, 0, 0, n});
        };

        // A schedule may round the extents of these two up to whole tiles.
        straight(x, y, c, n) = pixel(fills ? min(x, last(0)) : x, y, min(c, last(4)));
        turned(x, y, c, n) = pixel(min(x, last(0)), y, min(likely(c), last(4)));

        // Halide can give the columns that `likely` marks a loop of their own, which only copies.
        const Expr own = x - left, repeated = BorderAxis{mode, last(0) + 1, left}.pixel_at(x);
        column(x) =
            clamp(likely(select(own < 0 || own > last(0), repeated, likely(own))), 0, last(0));
        row(y) = BorderAxis{mode, last(3) + 1, top}.pixel_at(y);
        bordered(x, y, c, n) = pixel(column(x), row(y), fills ? min(c, last(4)) : c);

        const auto digits = [&](const Expr& index, int axis) {
            const auto [rest, low] = divide(index, source.dim(axis).extent());
            const auto [high, middle] = divide(rest, source.dim(axis + 1).extent());
            return Tuple(low, middle, high);
        };
        x_digits(x) = digits(x, 0);
        const Tuple xs(x_digits(x)), cs = digits(c, 4);
        regrouped(x, y, c, n) = read({xs[0], xs[1], xs[2], y, cs[0], cs[1], cs[2], n});

        Expr given = select(draws_border(), bordered(x, y, c, n),  //
                            regroups(), regrouped(x, y, c, n),     //
                            transposes(), turned(x, y, c, n),      //
                            straight(x, y, c, n));
        if (fills) {
            const Expr inside = regroups() || (c <= last(4) && (draws_border() || x <= last(0)));
            given = reinterpret(from, select(inside, bits_of(given), 0));
        }
        const Expr value = with_effect(from == working ? given : widen_half(given, is_bfloat != 0));
        const Expr rounded = to == working ? value : round_to_half(value, is_bfloat != 0);
        output(x, y, c, n) =
            from == to && to != working ? select(only_copies(), given, rounded) : rounded;

        // Halide assumes that the innermost stride is 1 unless told otherwise.
        for (OutputImageParam tensor : {OutputImageParam(source), output.output_buffer()}) {
            tensor.dim(0).set_stride(Expr());
            for (int axis = 0; axis < tensor.dimensions(); ++axis) tensor.dim(axis).set_min(0);
        }
    }

    Halide::Var x{"x"}, y{"y"}, c{"c"}, n{"n"};
    const Halide::Type working;
    Halide::ImageParam source;
    Halide::Param<int> is_bfloat{"is_bfloat"}, has_digits{"has_digits"};
    /// A halconv_padding_mode, and where the image starts in the output. For a band of the padded
    /// image's rows, `top` may be negative.
    Halide::Param<int> mode{"mode"}, top{"top"}, left{"left"};
    Halide::Param<int> effect{"effect"};  ///< A halconv_effect.
    Halide::Param<> low, high;

    Halide::Func column{"column"}, row{"row"}, x_digits{"x_digits"};
    Halide::Func bordered{"bordered"}, regrouped{"regrouped"}, turned{"turned"},
        straight{"straight"};
    Halide::Func output{"output"};

    // The first of these three that holds picks the route.
    Halide::Expr draws_border() const { return mode != HALCONV_PAD_ZEROS; }
    Halide::Expr regroups() const { return has_digits != 0; }
    /// Whether the source runs along `c`, with enough of both axes to fill a square.
    Halide::Expr transposes() const {
        return source.dim(4).stride() == 1 && source.dim(4).extent() >= 16 &&
               source.dim(0).extent() >= 16;
    }
    Halide::Expr is_contiguous() const {
        return source.dim(0).stride() == 1 && output.output_buffer().dim(0).stride() == 1;
    }
    Halide::Expr only_copies() const { return effect == HALCONV_EFFECT_NONE; }

    std::vector<Halide::Argument> arguments() const {
        return {source, is_bfloat, has_digits, mode, top, left, effect, low, high};
    }

private:
    Halide::Expr with_effect(const Halide::Expr& given) const {
        using namespace Halide;
        // Adding to zero changes only a negative zero. Halide would drop an addition of 0.
        const Expr bits = bits_of(given);
        const Expr cleared = effect == HALCONV_EFFECT_ZERO ||
                             (effect == HALCONV_EFFECT_ADD_TO_ZERO && bits == bits.type().min());
        const Expr value = reinterpret(working, select(cleared, 0, bits));
        return select(only_copies(), value, clamp_keeping_nan(value, low, high));
    }
};

}  // namespace halconv
