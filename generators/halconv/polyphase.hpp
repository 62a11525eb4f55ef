// The two re-indexings that turn strides and dilations into a convolution with neither. The
// runtime's problem/polyphase.hpp explains them, and works out the numbers.
#pragma once

#include "halconv/divide.hpp"
#include "halconv/operands.hpp"
#include "halconv_kernel.h"

namespace halconv {

/// Deals the pixels of dense images out to phases, each with every `spacing`-th pixel. Some phases
/// become more channels, and some more images. Outside the image there are zeros.
struct SplitPhases {
    /// The numbers of one axis, as HALCONV_SPLIT_AXIS lists them.
    struct Axis {
        explicit Axis(const std::string& name) : name(name) {}

        std::string name;
#define HALCONV_SPLIT_PARAMETER(field) Halide::Param<int> field{name + "_" #field};
        HALCONV_SPLIT_AXIS(HALCONV_SPLIT_PARAMETER)

        Halide::Expr pixel(const Halide::Expr& place, const Halide::Expr& channel_phase,
                           const Halide::Expr& image_phase) const {
            return spacing * place + channel_step * channel_phase + image_step * image_phase - pad;
        }
    };

    SplitPhases() {
        using namespace Halide;
        const auto [channel_rows, channel_column] = divide(c, across.channel_phases);
        const auto [channel, channel_row] = divide(channel_rows, down.channel_phases);
        const auto [image_rows, image_column] = divide(n, across.image_phases);
        const auto [image, image_row] = divide(image_rows, down.image_phases);
        const Expr column = across.pixel(x, channel_column, image_column);
        const Expr row = down.pixel(y, channel_row, image_row);
        const auto within = [&](const Expr& index, int axis) {
            return clamp(index, 0, source.dim(axis).extent() - 1);
        };
        const Expr pixel =
            source(within(column, 0), within(row, 1), within(channel, 2), within(image, 3));
        loaded(x, y, c, n) =
            select(column == within(column, 0) && row == within(row, 1), pixel, 0.0F);
        output(x, y, c, n) = loaded(x, y, c, n);
        declare_dense(source);
        declare_dense(output.output_buffer());
    }

    Halide::ImageParam source{Halide::Float(32), 4, "source"};
    Axis down{"down"}, across{"across"};
    Halide::Var x{"x"}, y{"y"}, c{"c"}, n{"n"};
    Halide::Func loaded{"loaded"}, output{"output"};

    std::vector<Halide::Argument> arguments() const {
        std::vector<Halide::Argument> all{source};
#define HALCONV_LIST_SPLIT_PARAMETER(field) all.push_back(axis->field);
        for (const Axis* axis : {&down, &across}) {
            HALCONV_SPLIT_AXIS(HALCONV_LIST_SPLIT_PARAMETER)
        }
        return all;
    }
};

/// Puts the phases that are images back together.
struct JoinPhases {
    JoinPhases() {
        using namespace Halide;
        const auto [column, column_phase] = divide(x, columns);
        const auto [row, row_phase] = divide(y, rows);
        const auto within = [&](const Expr& index, int axis) {
            return clamp(index, 0, source.dim(axis).extent() - 1);
        };
        loaded(x, y, c, n) = source(within(column, 0), within(row, 1), c,
                                    within((n * rows + row_phase) * columns + column_phase, 3));
        output(x, y, c, n) = loaded(x, y, c, n);
        declare_dense(source);
        declare_dense(output.output_buffer());
    }

    Halide::ImageParam source{Halide::Float(32), 4, "source"};
    Halide::Param<int> rows{"rows"}, columns{"columns"};  ///< How many phases there are of each.
    Halide::Var x{"x"}, y{"y"}, c{"c"}, n{"n"};
    Halide::Func loaded{"loaded"}, output{"output"};

    std::vector<Halide::Argument> arguments() const { return {source, rows, columns}; }
};

}  // namespace halconv
