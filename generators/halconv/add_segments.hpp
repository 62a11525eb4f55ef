// The second pass of a weight gradient: it adds up the partial sums of the segments.
#pragma once

#include "halconv/operands.hpp"
#include "halconv_kernel.h"

namespace halconv {

/// One chain over a thousand segments would keep a GPU waiting. So each bundle of neighbouring
/// segments is added up from zero, and then the bundles are. `ordered` promises this order.
struct AddSegments {
    /// A bundle's members are taken a `batch` at a time. That must divide its size.
    explicit AddSegments(int batch) {
        using namespace Halide;
        const Expr segments = partial.dim(1).extent();
        members =
            RDom(0, batch, 0, (min(segments, HALCONV_BUNDLE_SIZE) - 1) / batch + 1, "members");
        bundles = RDom(0, (segments - 1) / HALCONV_BUNDLE_SIZE + 1, "bundles");

        // A zero changes none of these sums. Unlike a guard, it lets a batch of loads start at
        // once.
        const Expr segment = b * HALCONV_BUNDLE_SIZE + batch * members.y + members.x;
        const Expr value = partial(w, min(segment, segments - 1));
        bundle(w, b) = zero;
        bundle(w, b) = strict_float(bundle(w, b) + select(segment < segments, value, zero));
        total(w) = zero;
        total(w) = strict_float(total(w) + bundle(w, bundles));
        output(w) = total(w);
        declare_dense(partial);
        declare_dense(output.output_buffer());
    }

    Halide::ImageParam partial{Halide::Float(32), 2, "partial"};  ///< (weight, segment)
    Halide::Param<float> zero{std::string("zero")};               ///< As in Operands.
    Halide::Var w{"w"}, b{"b"};                                   ///< Weight and bundle.
    Halide::RDom members, bundles;
    Halide::Func bundle{"bundle"}, total{"total"}, output{"output"};

    std::vector<Halide::Argument> arguments() const { return {partial, zero}; }
};

}  // namespace halconv
