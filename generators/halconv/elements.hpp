// The types of the numbers in a kernel, and the little that depends on their bits.
#pragma once

#include <Halide.h>

#include <cstdint>

namespace halconv {

struct Types {
    /// Of the tensors: float32, float64, or uint16 for the bits of a float16 or a bfloat16.
    Halide::Type element = Halide::Float(32);
    Halide::Type sum = working();  ///< It is wider than that only for a very long filter.

    /// The type of an element once it is ready for arithmetic.
    Halide::Type working() const { return element.is_float() ? element : Halide::Float(32); }
};

inline Halide::Expr constant(Halide::Type type, double value) {
    return Halide::Internal::make_const(type, value);
}

/// Halide compiles float comparisons as if there were no NaN or Inf, so tests for those read bits.
inline Halide::Expr bits_of(const Halide::Expr& value) {
    return Halide::reinterpret(value.type().with_code(Halide::Type::Int), value);
}

/// The bits without the sign. They compare as the magnitudes do.
inline Halide::Expr magnitude_of(const Halide::Expr& value) {
    return bits_of(value) & bits_of(value).type().max();
}

/// The exponent's bits in a float32, which are all set in a NaN or an Inf.
constexpr int exponent_bits = 0x7f800000;

/// The bits of an Inf of this type.
inline Halide::Expr infinite_bits(Halide::Type type) {
    const int64_t bits = type.bits() == 64   ? int64_t{0x7ff} << 52
                         : type.bits() == 32 ? exponent_bits
                         : type.is_bfloat()  ? 0x7f80
                                             : 0x7c00;
    return Halide::Internal::make_const(type.with_code(Halide::Type::Int), bits);
}

/// An int that is `exponent_bits` for a NaN or an Inf of any type, and less for any other value.
inline Halide::Expr exponent_of(const Halide::Expr& value) {
    const Halide::Expr all_set = infinite_bits(value.type());
    Halide::Expr exponent = bits_of(value) & all_set;
    if (value.type().bits() == 32) return exponent;
    return Halide::cast(Halide::Int(32, value.type().lanes()), exponent == all_set) * exponent_bits;
}

}  // namespace halconv
