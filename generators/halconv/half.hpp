// float16 and bfloat16. Halide 21 has little support for either, so pipelines hold their bits as
// uint16, and are told at run time which of the two they are.
#pragma once

#include <Halide.h>

namespace halconv {

/// The two functions that convert them in a convolution. Nobody defines these: the compiler's pass
/// `convert_halves` replaces each call with what is quickest on the target.
constexpr const char* widen_call = "widen_half";
constexpr const char* round_call = "round_to_half";

/// An element as a float. One that is a float already stays as it is.
inline Halide::Expr widened(const Halide::Expr& element) {
    using Halide::Internal::Call;
    if (element.type().is_float()) return element;
    return Call::make(Halide::Float(32, element.type().lanes()), widen_call, {element},
                      Call::PureExtern);
}

/// A sum, rounded to the type of a tensor's elements.
inline Halide::Expr rounded_to(Halide::Type element, const Halide::Expr& sum) {
    using Halide::Internal::Call;
    if (element.is_float()) return Halide::cast(element, sum);
    return Call::make(element, round_call, {sum}, Call::PureExtern);
}

// The same conversions in integer arithmetic, which gives the same bits on every target.

inline Halide::Expr widen_half(const Halide::Expr& half, const Halide::Expr& is_bfloat) {
    using namespace Halide;
    const Expr bits = cast<int>(half), size = bits & 0x7fff;
    // A float16's exponent has a bias of 15 where a float32's has 127. A denormal counts 2^-24s.
    const Expr moved = select(size >= 0x7c00, size << 13 | 0x7f800000,  //
                              size >= 0x400, (size << 13) + (112 << 23),
                              reinterpret<int>(cast<float>(size) * 0x1p-24F));
    return reinterpret<float>(select(is_bfloat, cast<uint32_t>(half) << 16,
                                     cast<uint32_t>(moved) | cast<uint32_t>(half >> 15) << 31));
}

/// To the nearest, with ties to even.
inline Halide::Expr round_to_half(const Halide::Expr& value, const Halide::Expr& is_bfloat) {
    using namespace Halide;
    const Expr bits = reinterpret<uint32_t>(value), size = bits & 0x7fffffff;
    const auto without_low = [](const Expr& all, int dropped) {
        return (all + ((1 << (dropped - 1)) - 1) + (all >> dropped & 1)) >> dropped;
    };
    // Adding 0.5 rounds to a multiple of 2^-24, which is the spacing of float16's denormals.
    const Expr denormal =
        reinterpret<uint32_t>(strict_float(reinterpret<float>(size) + 0.5F)) - 0x3f000000;
    const Expr as_float16 =
        select(size < 113 << 23, denormal, min(without_low(size - (112 << 23), 13), 0x7c00));
    constexpr int nan_in_both = 0x7fc0;
    const Expr rounded =
        select(size > 0x7f800000, nan_in_both, is_bfloat, without_low(size, 16), as_float16);
    return cast<uint16_t>(rounded | bits >> 31 << 15);
}

}  // namespace halconv
