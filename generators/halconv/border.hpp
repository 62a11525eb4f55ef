// Padding that repeats the image's own pixels, and its gradient. Some kernels draw such a border as
// they load, and halconv/convert.hpp draws it for the others. The runtime's problem/border.hpp says
// how a plan uses them.
#pragma once

#include "halconv.h"
#include "halconv/divide.hpp"
#include "halconv/operands.hpp"

namespace halconv {

/// One axis of an image of `size` pixels, which starts at the position `before` of the padded one.
///
///     size 3, before 4     0 1 2 3 | 4 5 6 | 7 8 9      positions
///     reflect              0 1 2 1 | 0 1 2 | 1 0 1      their pixels
///     symmetric            2 2 1 0 | 0 1 2 | 2 1 0
///     circular             2 0 1 2 | 0 1 2 | 0 1 2
///     replicate            0 0 0 0 | 0 1 2 | 2 2 2
struct BorderAxis {
    Halide::Expr mode, size, before;

    /// The pixel at a position that is not negative.
    Halide::Expr pixel_at(const Halide::Expr& position) const {
        using namespace Halide;
        // The second term is the same for every position, and keeps the sum from being negative.
        const Expr phase = divide(position + (-before) % period(), period()).second;
        const Expr repeated = select(phase < size, phase, mirrored(phase));
        return clamp(select(replicates(), position - before, repeated), 0, size - 1);
    }

    /// The same in a few instructions, for a position that is less than `size` away from the image.
    /// There are three candidates: the position itself, and its images from beyond each end. The
    /// wrong ones are negative or too large, so the right one is the least when read as unsigned.
    Halide::Expr nearby_pixel_at(const Halide::Expr& position) const {
        using namespace Halide;
        const Expr own = position - before;
        const Expr wraps = mode == HALCONV_PAD_CIRCULAR, stays = mode == HALCONV_PAD_REPLICATE;
        const Expr slope = select(wraps, 1, stays, 0, -1);
        const Expr first = select(wraps, size, mode == HALCONV_PAD_REFLECT, 0, -1);
        const Expr last = select(wraps, 0, mode == HALCONV_PAD_REFLECT, size - 2, size - 1);
        const auto bits = [](const Expr& index) { return cast<uint32_t>(index); };
        return cast<int>(min(bits(max(own, select(stays, 0, -size))), bits(first + slope * own),
                             bits(last + slope * (own - size))));
    }

    /// That for any position, though a distant one gets just some pixel. `likely` marks the usual
    /// case, to which Halide gives a loop of its own on a CPU.
    Halide::Expr likely_own_pixel_at(const Halide::Expr& position) const {
        const Halide::Expr own = position - before, other = within(nearby_pixel_at(position), size);
        return promise_below(select(own < 0 || own >= size, other, Halide::likely(own)), size);
    }

    /// The positions below `extent` that hold a pixel, as {first, gap, step, count}. They come in
    /// pairs: first and first + gap, then the same a step further on, and so forth.
    Halide::Tuple copies_of(const Halide::Expr& pixel, const Halide::Expr& extent) const {
        using namespace Halide;
        const Expr upright = divide(pixel + before, period()).second;
        const Expr flipped = divide(mirrored(pixel) + before, period()).second;
        const Expr alone = mode == HALCONV_PAD_CIRCULAR || upright == flipped;
        const Expr first = select(replicates(), select(pixel == 0, 0, pixel + before), alone,
                                  upright, min(upright, flipped));
        const Expr last = select(replicates() && pixel < size - 1, pixel + before, extent - 1);
        const Expr gap =
            select(replicates(), 1, alone, period(), max(upright - flipped, flipped - upright));
        const auto [periods, rest] = divide(last - first, period());
        const Expr count = select(replicates(), last - first + 1, alone, periods + 1,
                                  2 * periods + select(rest >= gap, 2, 1));
        return {first, gap, select(replicates() || alone, 2 * gap, period()), count};
    }

private:
    Halide::Expr replicates() const { return mode == HALCONV_PAD_REPLICATE || size == 1; }
    Halide::Expr period() const {
        return max(select(mode == HALCONV_PAD_CIRCULAR, size, mode == HALCONV_PAD_REFLECT,
                          2 * size - 2, 2 * size),
                   1);
    }
    Halide::Expr mirrored(const Halide::Expr& phase) const {
        return period() - select(mode == HALCONV_PAD_SYMMETRIC, 1, 0) - phase;
    }
};

/// Adds up the gradients of each pixel's copies: from zero, along each row and then down. Most
/// pixels have no copy but themselves, so only a frame of the image takes those loops.
struct Fold {
    explicit Fold(Halide::Type type) : source(type, 4, "source") {
        using namespace Halide;
        column(x) = BorderAxis{mode, width, left}.copies_of(x, source.width());
        row(y) = BorderAxis{mode, height, top}.copies_of(y, source.height());
        loaded(x, y, c, n) = source(clamp(likely(x + left), 0, source.width() - 1),
                                    clamp(y + top, 0, source.height() - 1), c, n);
        output(x, y, c, n) = strict_float(constant(type, 0) + loaded(x, y, c, n));

        const OutputImageParam image = output.output_buffer();
        const Ends rows(image.height(), top, source.height());
        edge_rows = RDom(0, rows.count, "edge_rows");
        output(x, rows.pixel(edge_rows), c, n) = total(x, rows.pixel(y))(x, edge_rows, c, n);
        const Ends columns(image.width(), left, source.width());
        edge_columns = RDom(0, columns.count, "edge_columns");
        output(columns.pixel(edge_columns), y, c, n) =
            total(columns.pixel(x), y)(edge_columns, y, c, n);

        declare_dense(source);
        for (int axis = 0; axis < 4; ++axis) output.output_buffer().dim(axis).set_min(0);
        output.output_buffer().dim(0).set_stride(Expr());
    }

    Halide::Var x{"x"}, y{"y"}, c{"c"}, n{"n"};
    Halide::ImageParam source;  ///< The padded image's gradient.
    Halide::Param<int> mode{"mode"}, top{"top"}, left{"left"};
    Halide::Func column{"column"}, row{"row"}, loaded{"loaded"}, output{"output"};
    Halide::Param<int> width{"width"}, height{"height"};  ///< Of the output.
    Halide::RDom edge_rows, edge_columns;                 ///< Of its two updates.

    std::vector<Halide::Argument> arguments() const {
        return {source, mode, top, left, width, height};
    }

private:
    /// The pixels near both ends of an axis, which the padding may repeat.
    struct Ends {
        Ends(const Halide::Expr& size, const Halide::Expr& before, const Halide::Expr& padded)
            : size(size),
              reach(min(max(before, padded - size - before) + 1, size)),
              count(reach + min(reach, size - reach)) {}

        Halide::Expr pixel(const Halide::Expr& i) const {
            return clamp(select(i < reach, i, i + size - count), 0, size - 1);
        }

        Halide::Expr size, reach, count;
    };

    /// The sum for the pixel (across, down), which are written in terms of x and y.
    Halide::Func total(const Halide::Expr& across, const Halide::Expr& down) const {
        using namespace Halide;
        enum Field { first, gap, step, count };
        const auto position = [](const FuncRef& copies, const Expr& copy, const Expr& extent) {
            const Expr at = copies[first] + copy / 2 * copies[step] + copy % 2 * copies[gap];
            return unsafe_promise_clamped(at, 0, extent - 1);
        };
        // Halide turns these conditions into the bounds of the two loops.
        RDom copy(0, source.width(), 0, source.height(), "copy");
        copy.where(copy.x < column(across)[count] && copy.y < row(down)[count]);
        const Expr gradient = source(position(column(across), copy.x, source.width()),
                                     position(row(down), copy.y, source.height()), c, n);
        Func sum("total");
        sum(x, y, c, n) = constant(source.type(), 0);
        sum(x, y, c, n) = strict_float(sum(x, y, c, n) + gradient);
        return sum;
    }
};

}  // namespace halconv
