// Places the passes of a 2-D transform on a GPU.
#pragma once

#include "halconv/fft_passes.hpp"

namespace halconv {

/// A GPU block that computes the 2-D FFTs of a few squares of the image, or of a few filters.
///
/// A 2-D FFT is a sequence of passes, each made of many short 1-D FFTs (strands) that are
/// independent. A thread does one short FFT in its registers, and leaves the results in shared
/// memory for the threads of the next pass. The block's squares are neighbours along the first
/// batch axis.
class TransformBlock : Axes, FftAxes {
public:
    TransformBlock(int squares, int threads) : squares(squares), threads_(threads) {}

    /// The shared memory that the passes need, for squares of this many columns.
    int bytes(const Factoring& factoring, int columns) const;

    /// Computes all but the last pass into shared memory at `level`, a loop that the whole block
    /// shares. The last pass belongs to whatever consumes the transform.
    void hand_over(const Conv2dFft& conv, const Conv2dFft::SquareTransform& transform,
                   const Halide::LoopLevel& level) const;

    struct Loops {
        Halide::VarOrRVar line, square, strand;
    };
    /// Distributes a pass's strands among the threads, which loop over `round` if there are more of
    /// them. Consecutive threads take consecutive lines if `lines_first`, and else consecutive
    /// squares.
    void deal(Halide::Stage stage, const Loops& loops, int strands, bool lines_first) const;

    /// Makes the output a kernel of these blocks, which compute the inverse FFT.
    void finish(Conv2dFft& conv) const;

    const int squares;
    Halide::Var thread{"thread"}, round{marker::round};
    Halide::RVar output_block{"output_block"};  ///< The innermost loop over the blocks of `finish`.

private:
    int threads_;
};

}  // namespace halconv
