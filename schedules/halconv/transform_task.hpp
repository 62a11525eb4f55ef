// Places the passes of a 2-D transform on a CPU.
#pragma once

#include "halconv/fft_passes.hpp"

namespace halconv {

/// A CPU task that computes the 2-D FFT of one square of the image, or of one filter. Each lane of
/// a vector takes a different row or column, so the butterflies need no shuffles.
class TransformTask : Axes, FftAxes {
public:
    explicit TransformTask(int lanes) : lanes_(lanes) {}

    /// Leaves `line` as the loop over vectors, with a strand's elements unrolled inside it.
    void order_by_vectors(Halide::Stage stage) const;
    /// The same for a Func shaped like a pass's result, which also gets its bounds and layout.
    Halide::Func by_vectors(Halide::Func func, const Pass& pass) const;

    /// Computes the squares, and all but the last pass of their forward transform, at `level`.
    void start(Halide::Func squares, const Conv2dFft::SquareTransform& transform,
               const Halide::LoopLevel& level) const;

    /// Makes the output a loop of tasks, which compute the inverse FFT.
    void finish(Conv2dFft& conv) const;

    Halide::RVar output_task{"output_task"};

private:
    void keep(const Pass& pass, const Halide::LoopLevel& level) const;
    /// Transposes a square between its two transforms, since the lines of one cross the other's.
    void turn(const Conv2dFft::SquareTransform& transform, const Halide::LoopLevel& level) const;

    int lanes_;
};

}  // namespace halconv
