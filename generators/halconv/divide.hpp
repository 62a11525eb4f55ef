// Division for indices.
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

/// For a count of 1 or more, in a form that shows the compiler the multiple.
inline Halide::Expr round_up(const Halide::Expr& count, int multiple) {
    return ((count - 1) / multiple + 1) * multiple;
}

}  // namespace halconv
