// A copy between two 4-D tensors of any strides. It brings other layouts to and from dense NCHW.
#pragma once

#include "halconv/clamp.hpp"

namespace halconv {

struct Repack {
    Repack() {
        // A schedule may round the channels up.
        loaded(x, y, c, n) = source(x, y, Halide::min(c, source.dim(2).max()), n);
        turned(x, y, c, n) =
            source(Halide::min(x, source.dim(0).max()), y, Halide::min(c, source.dim(2).max()), n);
        const Halide::Expr given = select(transposes(), turned(x, y, c, n), loaded(x, y, c, n));
        // Adding to zero changes only a negative zero. Halide would drop an addition of 0.
        const Halide::Expr bits = Halide::reinterpret<int>(given);
        const Halide::Expr cleared = what == 2 || (what == 1 && bits == INT32_MIN);
        const Halide::Expr value = Halide::reinterpret<float>(Halide::select(cleared, 0, bits));
        copy(x, y, c, n) = Halide::select(what == 0, value, clamp_keeping_nan(value, low, high));
        // Halide assumes that the innermost stride is 1 unless told otherwise.
        source.dim(0).set_stride(Halide::Expr());
        copy.output_buffer().dim(0).set_stride(Halide::Expr());
    }

    Halide::Var x{"x"}, y{"y"}, c{"c"}, n{"n"};
    Halide::ImageParam source{Halide::Float(32), 4, "source"};
    /// 0 to copy. For a sum of no terms, 1 to add the source to zero, and 2 to write zeros.
    Halide::Param<int> what{"what"};
    /// These clamp all but a plain copy, and a `what` of 3 does nothing else.
    Halide::Param<float> low{std::string("clamp_low")}, high{std::string("clamp_high")};
    /// The first two have the same values, so that a schedule may place them in different ways.
    Halide::Func loaded{"loaded"}, turned{"turned"}, copy{"copy"};

    /// Whether the source runs along `c`, with enough of both axes to fill a square.
    Halide::Expr transposes() const {
        return source.dim(2).stride() == 1 && source.dim(2).extent() >= 16 &&
               source.dim(0).extent() >= 16;
    }

    std::vector<Halide::Argument> arguments() const { return {source, what, low, high}; }
};

}  // namespace halconv
