// What the schedules of Conv2dFft do alike: place the passes of a 2-D transform.
#pragma once

#include "halconv/schedule.hpp"

namespace halconv {

/// Computes a pass's stages in registers at `level`, for one strand of `lanes` neighbouring lines.
void transform_in_registers(const Pass& pass, const Halide::LoopLevel& level, int lanes = 1);

/// Computes the tables of twiddles, if the transforms have any, ahead of everything else.
void tabulate_twiddles(const Conv2dFft& conv, bool on_gpu);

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

/// A CPU task that takes one square through a 2-D transform, a vector of lines at a time.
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

    /// Makes the output a loop of tasks, which transform the product back and mend it.
    void finish(Conv2dFft& conv) const;

    Halide::RVar output_task{"output_task"};

private:
    void keep(const Pass& pass, const Halide::LoopLevel& level) const;

    int lanes_;
};

}  // namespace halconv
