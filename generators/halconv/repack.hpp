// A copy between two 4-D tensors of any strides. It brings other layouts to and from dense NCHW.
#pragma once

#include <Halide.h>

namespace halconv {

struct Repack {
    Repack() {
        copy(x, y, c, n) = source(x, y, c, n);
        // Halide assumes that the innermost stride is 1 unless told otherwise.
        source.dim(0).set_stride(Halide::Expr());
        copy.output_buffer().dim(0).set_stride(Halide::Expr());
    }

    Halide::Var x{"x"}, y{"y"}, c{"c"}, n{"n"};
    Halide::ImageParam source{Halide::Float(32), 4, "source"};
    Halide::Func copy{"copy"};
};

}  // namespace halconv
