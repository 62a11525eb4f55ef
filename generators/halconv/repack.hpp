// A copy between two 4-D tensors of any strides. It brings other layouts to and from dense NCHW.
#pragma once

#include <Halide.h>

namespace halconv {

struct Repack {
    Repack() {
        // A schedule may round the channels up.
        loaded(x, y, c, n) = source(x, y, Halide::min(c, source.dim(2).max()), n);
        // Adding to zero changes only a negative zero. Halide would drop an addition of 0.
        const Halide::Expr bits = Halide::reinterpret<int>(loaded(x, y, c, n));
        const Halide::Expr cleared = what == 2 || (what == 1 && bits == INT32_MIN);
        copy(x, y, c, n) = Halide::reinterpret<float>(Halide::select(cleared, 0, bits));
        // Halide assumes that the innermost stride is 1 unless told otherwise.
        source.dim(0).set_stride(Halide::Expr());
        copy.output_buffer().dim(0).set_stride(Halide::Expr());
    }

    Halide::Var x{"x"}, y{"y"}, c{"c"}, n{"n"};
    Halide::ImageParam source{Halide::Float(32), 4, "source"};
    /// 0 to copy. For a sum of no terms, 1 to add the source to zero, and 2 to write zeros.
    Halide::Param<int> what{"what"};
    Halide::Func loaded{"loaded"}, copy{"copy"};

    std::vector<Halide::Argument> arguments() const { return {source, what}; }
};

}  // namespace halconv
