// The second pass of a weight gradient: it adds up the partial sums of the segments.
#pragma once

#include "halconv/divide.hpp"
#include "halconv/half.hpp"
#include "halconv/operands.hpp"
#include "halconv_kernel.h"

namespace halconv {

/// One chain over a thousand segments would keep a GPU waiting. So neighbouring segments are
/// added up from zero into a subtotal, and then the subtotals are. `ordered` promises this order.
struct AddSegments {
    /// A subtotal's members are taken a `batch` at a time. That must divide its size. If the adder
    /// `rounds`, its output is a 16-bit weight with any strides.
    AddSegments(Halide::Type type, int batch, bool rounds) : partial(type, 2, "partial") {
        using namespace Halide;
        const Expr zero = cast(type, given_zero);
        const Expr segments = partial.dim(1).extent();
        members =
            RDom(0, batch, 0, (min(segments, HALCONV_SUBTOTAL_SIZE) - 1) / batch + 1, "members");
        subtotals = RDom(0, (segments - 1) / HALCONV_SUBTOTAL_SIZE + 1, "subtotals");

        // A zero changes none of these sums. Unlike a guard, it lets a batch of loads start at
        // once.
        const Expr segment = b * HALCONV_SUBTOTAL_SIZE + batch * members.y + members.x;
        const Expr value = partial(w, min(segment, segments - 1));
        subtotal(w, b) = zero;
        subtotal(w, b) = strict_float(subtotal(w, b) + select(segment < segments, value, zero));
        total(w) = zero;
        total(w) = strict_float(total(w) + subtotal(w, subtotals));
        declare_dense(partial);
        if (rounds) {
            define_rounded_output();
            return;
        }
        output(w) = total(w);
        declare_dense(output.output_buffer());
    }

    Halide::ImageParam partial;                            ///< (weight, segment)
    Halide::Param<float> given_zero{std::string("zero")};  ///< As in Operands.
    Halide::Var w{"w"}, b{"b"};                            ///< Weight and subtotal.
    Halide::Param<int> is_bfloat{std::string("is_bfloat")};
    Halide::RDom members, subtotals;
    Halide::RDom places;  ///< The weights, for an output that is rounded.
    Halide::Func subtotal{"subtotal"}, total{"total"}, output{"output"};

    std::vector<Halide::Argument> arguments() const { return {partial, given_zero, is_bfloat}; }

private:
    /// The output has four axes, in the order in which the partial sums run through them.
    void define_rounded_output() {
        using namespace Halide;
        output(std::vector<Var>(4)) = undef<uint16_t>();
        places = RDom(0, partial.dim(0).extent(), "places");
        std::vector<Expr> place;
        Expr rest = places.x;
        for (int axis = 0; axis < 4; ++axis) {
            const Expr extent =
                output.output_buffer().dim(axis).set_min(0).set_stride(Expr()).extent();
            const auto [quotient, remainder] = divide(rest, extent);
            place.push_back(promise_below(axis < 3 ? remainder : rest, extent));
            rest = quotient;
        }
        output(place) = round_to_half(total(places.x), is_bfloat != 0);
    }
};

}  // namespace halconv
