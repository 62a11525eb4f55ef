// Division for indices, and bounds on what it gives.
#pragma once

#include <Halide.h>

namespace halconv {

/// {quotient, remainder} of values that are never negative. Halide's signed division rounds down
/// and pays for that in instructions; unsigned division does not.
inline std::pair<Halide::Expr, Halide::Expr> divide(const Halide::Expr& dividend,
                                                    const Halide::Expr& divisor) {
    using Halide::cast;
    const Halide::Expr quotient = cast<int>(cast<uint32_t>(dividend) / cast<uint32_t>(divisor));
    return {quotient, dividend - quotient * divisor};
}

/// Whether an index is from 0 to `size` - 1. That takes one comparison, because a negative index is
/// too large when it is read as unsigned.
inline Halide::Expr is_below(const Halide::Expr& index, const Halide::Expr& size) {
    return Halide::cast<uint32_t>(index) < Halide::cast<uint32_t>(size);
}

/// Tells bounds inference that an index is from 0 to `size` - 1, as it cannot see of a remainder.
/// Nothing checks it: wherever the index is used, it must be so.
inline Halide::Expr promise_below(const Halide::Expr& index, const Halide::Expr& size) {
    return Halide::unsafe_promise_clamped(index, 0, size - 1);
}

/// Clamps an index to that range. The simplifier sees that a quotient is never negative and drops
/// that side of a plain clamp, and bounds inference would then find no bound there.
inline Halide::Expr within(const Halide::Expr& index, const Halide::Expr& size) {
    return promise_below(Halide::clamp(index, 0, size - 1), size);
}

/// For a count of 1 or more.
inline Halide::Expr divide_up(const Halide::Expr& count, const Halide::Expr& piece) {
    return (count - 1) / piece + 1;
}

/// For a count of 1 or more, in a form that shows the compiler the multiple.
inline Halide::Expr round_up(const Halide::Expr& count, int multiple) {
    return ((count - 1) / multiple + 1) * multiple;
}

}  // namespace halconv
