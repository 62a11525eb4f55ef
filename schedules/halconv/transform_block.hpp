// Places the passes of a 2-D transform on a GPU.
#pragma once

#include "halconv/fft_passes.hpp"

namespace halconv {

/// A GPU block that takes `squares` squares through a 2-D transform. They are neighbours along the
/// transform's first batch axis. A thread transforms a strand at a time, and hands its results to
/// the next pass in shared memory.
class TransformBlock : Axes, FftAxes {
public:
    TransformBlock(int squares, int threads) : squares(squares), threads_(threads) {}

    /// The shared memory that the passes need, for squares of this many columns.
    int bytes(const Factoring& factoring, int columns) const;

    /// Computes all but the last pass at `level`, a loop that the whole block shares.
    void hand_over(const Conv2dFft& conv, const Conv2dFft::SquareTransform& transform,
                   const Halide::LoopLevel& level) const;

    struct Loops {
        Halide::VarOrRVar line, square, strand;
    };
    /// Deals a pass's strands to the threads, which loop over `round` if there are more of them.
    /// Consecutive threads take consecutive lines if `lines_first`, and else consecutive squares.
    void deal(Halide::Stage stage, const Loops& loops, int strands, bool lines_first) const;

    /// Makes the output a kernel of these blocks, which transform the product back and mend it.
    void finish(Conv2dFft& conv) const;

    const int squares;
    Halide::Var thread{"thread"}, round{"round"};
    Halide::RVar output_block{"output_block"};  ///< The innermost loop over the blocks of `finish`.

private:
    int threads_;
};

}  // namespace halconv
