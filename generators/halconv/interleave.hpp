// The gradient of the input is the forward sum over a flipped, transposed filter, so any forward
// kernel can compute it. halconv/convert.hpp flips the filter. With a stride there is a sum for
// each phase, and this file puts their results together. The runtime's problem/phases.hpp explains
// the phases, and works out the numbers.
#pragma once

#include "halconv/clamp.hpp"
#include "halconv/divide.hpp"
#include "halconv/operands.hpp"

namespace halconv {

/// Gathers each pixel of a strided input gradient from the plane of its phase, adds the bias, and
/// clamps.
struct Interleave {
    /// The numbers of one axis, which has two runs of phases. `name` starts their arguments' names.
    struct Axis {
        std::string name;
        Halide::Param<int> stride{name + "stride"}, dilation{name + "dilation"}, pad{name + "pad"},
            divisor{name + "divisor"}, period{name + "period"}, inverse{name + "inverse"},
            first_phases{name + "first_phases"}, first_length{name + "first_length"},
            first_origin{name + "first_origin"}, second_phases{name + "second_phases"},
            second_length{name + "second_length"}, second_origin{name + "second_origin"};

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

    explicit Interleave(Halide::Type type)
        : sums(type, 1, "sums"),
          bias(type, 1, "bias"),
          low(type, "clamp_low"),
          high(type, "clamp_high") {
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
        const Expr sum = select(wanted, sums(inside), constant(type, 0));
        const Expr adds_bias = has_bias != 0 && !(wanted && sums_have_bias != 0);
        output(x, y, c, n) = clamp_keeping_nan(select(adds_bias, sum + bias(c), sum), low, high);

        declare_dense(sums);
        // Halide assumes that the innermost stride is 1 unless told otherwise.
        bias.dim(0).set_stride(Expr());
        output.output_buffer().dim(0).set_stride(Expr());
    }

    Halide::ImageParam sums, bias;
    Halide::Param<int> has_bias{"has_bias"}, sums_have_bias{"sums_have_bias"};
    Halide::Param<int> channels{"channels"}, planes{"planes"};
    Halide::Param<> low, high;
    Axis down{"down_"}, across{"across_"};
    Halide::Var x{"x"}, y{"y"}, c{"c"}, n{"n"};
    Halide::Func column{"column"}, row{"row"}, output{"output"};

    std::vector<Halide::Argument> arguments() const {
        std::vector<Halide::Argument> all{sums,     bias,   has_bias, sums_have_bias,
                                          channels, planes, low,      high};
        for (const Axis& a : {down, across}) {
            all.insert(all.end(), {a.stride, a.dilation, a.pad, a.divisor, a.period, a.inverse,
                                   a.first_phases, a.first_length, a.first_origin, a.second_phases,
                                   a.second_length, a.second_origin});
        }
        return all;
    }
};

}  // namespace halconv
