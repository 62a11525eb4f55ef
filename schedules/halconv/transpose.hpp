// Transposes on a CPU, in vector registers.
#pragma once

#include "halconv/schedule.hpp"

namespace halconv {

/// Turns real or complex numbers whose vectors lie along the axis `from` into vectors along `to`.
struct Transpose {
    Halide::Var from, to;
    int lanes;

    /// A copy of `source`, for a consumer to `read_through`. It is stored with `to` innermost, and
    /// its loops over `to` and `from` take one square block of vectors at a time. Say where to
    /// compute it, and bound both axes to whole vectors from 0.
    Halide::Func copy_of(const Halide::Func& source) const;
};

}  // namespace halconv
