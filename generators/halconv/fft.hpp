// A discrete Fourier transform of a fixed power-of-two length, as a chain of radix-2 stages.
#pragma once

#include <Halide.h>

#include <functional>

namespace halconv {

struct Complex {
    Complex(Halide::Expr re, Halide::Expr im) : re(std::move(re)), im(std::move(im)) {}
    Complex(const Halide::FuncRef& pair) : re(pair[0]), im(pair[1]) {}

    Halide::Tuple tuple() const { return {re, im}; }

    Halide::Expr re, im;
};

/// result(f) is the sum over i of source(i) * exp(-2 pi j f i / length), or with +2 pi j for the
/// inverse. Neither direction is scaled.
///
/// The twiddles are constants once a schedule unrolls `index`. So are a source's known zeros, and
/// the compiler then drops the work on them, and on any result that is not used.
struct Transform {
    enum Direction { forward, inverse };

    Transform() = default;
    /// `batch` lists the other axes, which `source` may use.
    Transform(const std::string& name, int length, Direction direction,
              std::vector<Halide::Var> batch,
              const std::function<Complex(const Halide::Expr&)>& source);

    /// The result at one frequency, for the current values of the batch axes.
    Complex operator()(const Halide::Expr& frequency) const;

    int length = 0;
    Halide::Var index{"index"};
    std::vector<Halide::Var> batch;
    std::vector<Halide::Func> stages;  ///< Each over (index, batch...). The first is the source.
};

}  // namespace halconv
