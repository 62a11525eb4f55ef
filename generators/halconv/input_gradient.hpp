// The gradient of the input is the forward sum over a flipped, transposed filter, so any forward
// kernel computes it. These are the two re-indexings around that sum. The runtime's
// problem/phases.hpp explains the phases, and works out the numbers.
#pragma once

#include "halconv/clamp.hpp"
#include "halconv/divide.hpp"
#include "halconv/operands.hpp"
#include "halconv_kernel.h"

namespace halconv {

/// Copies the taps of some phases into the dense weight of a forward convolution.
///
/// The source is a view of the caller's weight over (tap column, tap row, output channel, phase
/// column, phase row, input channel, group). Its strides do all the work: they step backwards over
/// a phase's taps, and the two kinds of channel have changed places.
struct Flip {
    Flip() {
        using namespace Halide;
        const auto split = [&](const Expr& index, int axis) {
            const auto [rows, column] = divide(index, source.dim(axis).extent());
            const auto [rest, row] = divide(rows, source.dim(axis + 1).extent());
            return Tuple(column, row, rest);
        };
        term_parts(term) = split(term, 0);
        const Tuple t(term_parts(term)), c = split(channel, 3);
        std::vector<Expr> place{t[0], t[1], t[2], c[0], c[1], c[2], g};
        for (int axis = 0; axis < 6; ++axis)
            place[axis] = unsafe_promise_clamped(place[axis], 0, source.dim(axis).extent() - 1);
        flipped(term, channel, g) = source(place);

        source.dim(0).set_stride(Halide::Expr());
        for (int axis = 0; axis < 7; ++axis) source.dim(axis).set_min(0);
        declare_dense(flipped.output_buffer());
    }

    Halide::ImageParam source{Halide::Float(32), 7, "source"};
    /// Of the forward convolution: the source's first three axes, its next three, and its last.
    Halide::Var term{"term"}, channel{"channel"}, g{"g"};
    Halide::Func term_parts{"term_parts"}, flipped{"flipped"};

    std::vector<Halide::Argument> arguments() const { return {source}; }
};

/// Gathers each pixel of a strided input gradient from the plane of its phase, adds the bias, and
/// clamps.
struct Interleave {
    /// The numbers of one axis, as HALCONV_PHASE_AXIS lists them.
    struct Axis {
        explicit Axis(const std::string& name) : name(name) {}

        std::string name;
#define HALCONV_PHASE_PARAMETER(field) Halide::Param<int> field{name + "_" #field};
        HALCONV_PHASE_AXIS(HALCONV_PHASE_PARAMETER)

        /// {whether any tap reaches the position, the room that the runs before its own take, that
        /// run's phases, their length, its phase in the run, its place in the phase}.
        Halide::Tuple locate(const Halide::Expr& position) const {
            using namespace Halide;
            const auto [multiple, between] = divide(position + pad, divisor);
            const Expr product =
                cast<uint32_t>(divide(multiple, period).second) * cast<uint32_t>(inverse);
            const Expr phase = divide(product, period).second;
            const Expr second = phase >= first_phases;
            const Expr origin = select(second, second_origin, first_origin);
            return {between == 0 && phase < first_phases + second_phases,
                    select(second, first_phases * first_length, 0),
                    select(second, second_phases, first_phases),
                    select(second, second_length, first_length),
                    phase - select(second, first_phases, 0),
                    divide(position + origin - phase * dilation, stride).first};
        }
        Halide::Expr room() const {
            return first_phases * first_length + second_phases * second_length;
        }
    };

    Interleave() {
        using namespace Halide;
        enum Field { reached, before, phases, length, phase, place };
        column(x) = across.locate(x);
        row(y) = down.locate(y);
        const FuncRef h = column(x), v = row(y);
        // The outputs of the convolutions lie one after another, each as (x, y, phase column, phase
        // row, plane).
        const Expr start = planes * (v[before] * across.room() + v[phases] * v[length] * h[before]);
        const Expr phase_plane = ((n * channels + c) * v[phases] + v[phase]) * h[phases] + h[phase];
        const Expr index = start + (phase_plane * v[length] + v[place]) * h[length] + h[place];
        const Expr wanted = h[reached] && v[reached];
        const Expr inside = unsafe_promise_clamped(select(wanted, index, 0), 0, sums.width() - 1);
        const Expr sum = select(wanted, sums(inside), 0.0F);
        output(x, y, c, n) =
            clamp_keeping_nan(select(has_bias != 0, sum + bias(c), sum), low, high);

        declare_dense(sums);
        // Halide assumes that the innermost stride is 1 unless told otherwise.
        bias.dim(0).set_stride(Expr());
        output.output_buffer().dim(0).set_stride(Expr());
    }

    Halide::ImageParam sums{Halide::Float(32), 1, "sums"}, bias{Halide::Float(32), 1, "bias"};
    Halide::Param<int> has_bias{"has_bias"}, channels{"channels"}, planes{"planes"};
    Halide::Param<float> low{std::string("clamp_low")}, high{std::string("clamp_high")};
    Axis down{"down"}, across{"across"};
    Halide::Var x{"x"}, y{"y"}, c{"c"}, n{"n"};
    Halide::Func column{"column"}, row{"row"}, output{"output"};

    std::vector<Halide::Argument> arguments() const {
        std::vector<Halide::Argument> all{sums, bias, has_bias, channels, planes, low, high};
#define HALCONV_LIST_PHASE_PARAMETER(field) all.push_back(axis->field);
        for (const Axis* axis : {&down, &across}) {
            HALCONV_PHASE_AXIS(HALCONV_LIST_PHASE_PARAMETER)
        }
        return all;
    }
};

}  // namespace halconv
