// A copy under a mask, between tensors of any strides. Plans use it to mark the outputs that a
// caller wants, and to hand only those over.
#pragma once

#include "halconv/elements.hpp"

namespace halconv {

/// Where the mask is not 0, the output gets the source, or a NaN if it `marks`. Elsewhere it gets
/// zero, unless it `keeps` what it holds. The source may be the output itself.
struct MaskedCopy {
    explicit MaskedCopy(Halide::Type type) : source(type, 4, "source") {
        using namespace Halide;
        // Halide may join the test for `undef` with a loop's guard, and load before either.
        const Expr wanted = mask(x, y, min(c, mask.channels() - 1), n) != 0;
        const Expr bits = select(marks != 0, -1, bits_of(source(x, y, c, n)));
        // Halide stores nothing where the value is `undef`.
        output(x, y, c, n) =
            select(wanted || keeps == 0, reinterpret(type, select(wanted, bits, 0)), undef(type));

        // Halide assumes that the innermost stride is 1 unless told otherwise.
        for (OutputImageParam tensor : tensors()) {
            tensor.dim(0).set_stride(Expr());
            for (int axis = 0; axis < 4; ++axis) tensor.dim(axis).set_min(0);
        }
    }

    Halide::Var x{"x"}, y{"y"}, c{"c"}, n{"n"};
    Halide::ImageParam source, mask{Halide::UInt(8), 4, "mask"};
    Halide::Param<int> marks{"marks"}, keeps{"keeps"};
    Halide::Func output{"output"};

    std::vector<Halide::OutputImageParam> tensors() const {
        return {source, mask, output.output_buffer()};
    }
    std::vector<Halide::Argument> arguments() const { return {source, mask, marks, keeps}; }
};

}  // namespace halconv
