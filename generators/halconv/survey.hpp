// Whether an FFT gave any NaN or Inf. It is enough to look at the first output of each square.
#pragma once

#include "halconv/elements.hpp"
#include "halconv/half.hpp"
#include "halconv_kernel.h"

namespace halconv {

/// Each float of `verdict` covers a share of the squares, and is Inf if one of those is spoiled.
struct Survey {
    /// `lanes` partial results go into each.
    Survey(Halide::Type type, int lanes) : source(type, 3, "source") {
        using namespace Halide;
        const Expr across = (source.width() - 1) / step_x + 1,
                   down = (source.height() - 1) / step_y + 1;
        const Expr squares = across * down * source.channels();
        const int at_once = HALCONV_SURVEY_SIZE * lanes;
        turn = RDom(0, (squares - 1) / at_once + 1, "turn");
        every_lane = RDom(0, lanes, "every_lane");

        const Expr square = cast<uint32_t>(min(turn * at_once + share * lanes + lane, squares - 1));
        const Expr row = square / cast<uint32_t>(across), plane = row / cast<uint32_t>(down);
        const auto within = [&](const Expr& position, int axis) {
            return unsafe_promise_clamped(cast<int>(position), 0, source.dim(axis).extent() - 1);
        };
        const Expr first = source(
            within(cast<int>(square - row * cast<uint32_t>(across)) * step_x, 0),
            within(cast<int>(row - plane * cast<uint32_t>(down)) * step_y, 1), within(plane, 2));
        const Expr value = type.is_float() ? first : widen_half(first, is_bfloat != 0);
        of_lane(lane, share) = 0;
        of_lane(lane, share) = max(of_lane(lane, share), exponent_of(value));
        largest(share) = 0;
        largest(share) = max(largest(share), of_lane(every_lane, share));
        verdict(share) = reinterpret<float>(largest(share));
        verdict.bound(share, 0, HALCONV_SURVEY_SIZE);
    }

    /// (x, y, plane): the FFT's output.
    Halide::ImageParam source;
    Halide::Param<int> step_x{"step_x"}, step_y{"step_y"};  ///< The outputs of a square.
    Halide::Param<int> is_bfloat{"is_bfloat"};
    Halide::Var lane{"lane"}, share{"share"};
    Halide::RDom turn, every_lane;
    Halide::Func of_lane{"of_lane"}, largest{"largest"}, verdict{"verdict"};  ///< Exponents.

    std::vector<Halide::Argument> arguments() const { return {source, step_x, step_y, is_bfloat}; }
};

}  // namespace halconv
