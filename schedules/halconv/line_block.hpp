// Places the passes of a long 1-D transform on a GPU.
#pragma once

#include "halconv/fft_passes.hpp"

namespace halconv {

/// A GPU block that transforms a few lines. A line is a `radix` x `radix` matrix of complex
/// numbers. In each of two passes, a thread transforms one of its columns (a strand) in registers.
///
/// A warp should touch consecutive pixels. So neighbouring threads take the strands of one line if
/// the lines are rows of the image, and neighbouring lines if they are its columns.
class LineBlock : Axes, FftAxes {
public:
    LineBlock(int radix, int lines, bool of_columns = false)
        : radix_(radix), lines_(lines), of_columns_(of_columns) {}

    /// Gives each thread one strand. `own_line` is the loop over the block's lines.
    void deal(Halide::Stage stage, const Halide::Var& own_line) const;

    /// Computes a first pass into shared memory at `level`, a loop that the whole block shares.
    void share(const Pass& pass, const Halide::LoopLevel& level) const;

    /// Transforms each term's lines of the input, and adds their product with the filter's, at
    /// `level`. The last forward pass and the first inverse pass give a thread the same
    /// frequencies, so the product stays in its registers.
    void multiply(Conv2dFft& conv, const Halide::LoopLevel& level) const;

    /// Schedules all of an FFT along one axis. One launch stores the filters' spectra. In a second,
    /// each block takes one section of its lines from the input to the output.
    void convolve_sections(Conv2dFft& conv) const;

private:
    Halide::Func hold(Halide::Func func, const Halide::LoopLevel& level,
                      Halide::MemoryType memory) const;
    void store_filter_spectra(const Transform& transform) const;
    /// The innermost loop over threads.
    const Halide::Var& thread() const { return of_columns_ ? line : strand; }

    int radix_, lines_;
    bool of_columns_;
};

}  // namespace halconv
