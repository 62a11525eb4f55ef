#include "planning/choice.hpp"

#include <algorithm>
#include <cstdio>
#include <tuple>

#include "error.hpp"
#include "planning/fix_up.hpp"
#include "planning/operations.hpp"
#include "planning/squares.hpp"
#include "problem/problem_string.hpp"

namespace halconv::runtime {

namespace {

bool runs_on(const Kernel& kernel, const DeviceInfo& device) {
    return std::ranges::find(device.targets, kernel.target()) != device.targets.end();
}

/// A bias and a clamp cost next to nothing, so a measurement serves with them or without.
std::string timing_key(Shape shape) {
    shape.has_bias = shape.has_clamp = 0;
    return to_string(shape);
}

std::optional<double> measured_ms(const Kernel& kernel, const std::string& key,
                                  const DeviceInfo& device) {
    for (const halconv_measurement* entry = kernel.descriptor->measurements;
         entry->problem != nullptr; ++entry) {
        if (device.name != entry->device) continue;
        try {
            Shape measured(parse_problem(entry->problem));
            if (measured.is_input_gradient()) measured = as_given_to(HALCONV_FORWARD, measured);
            if (timing_key(measured) == key) return entry->milliseconds;
        } catch (const Error& error) {
            invalid("the catalog has a bad measurement of ", kernel.name(), ": ", error.what());
        }
    }
    return std::nullopt;
}

std::string three_digits(double value) {
    std::array<char, 32> digits{};
    static_cast<void>(
        std::snprintf(digits.data(), digits.size(), value < 100 ? "%.3g" : "%.0f", value));
    return digits.data();
}

}  // namespace

std::string format_ms(double milliseconds) { return three_digits(milliseconds) + " ms"; }

std::string Verdict::grounds() const {
    const std::string guard =
        guard_ms > 0 ? ", plus about " + format_ms(guard_ms) + " more for rtol" : "";
    if (measured_ms)
        return "measured at " + format_ms(*measured_ms) +
               " on this device, which outranks estimates" + guard;
    return text("estimated at ", format_ms(estimate.milliseconds), " (tiles ",
                three_digits(100 * estimate.tile_use), "% full, ", three_digits(estimate.waves),
                " waves)", slices > 1 ? text(" in ", slices, " slices") : "", guard);
}

std::string refusal(const halconv_traits& traits, const Shape& problem, const DeviceInfo& device,
                    halconv_numerics numerics, double rtol) {
    if (const char* why = operation_refusal(traits, problem, rtol)) return why;
    if (problem.operation != HALCONV_FORWARD && !problem.has_arithmetic()) return {};
    const Shape given = as_given_to(traits.operation, problem), shape = plain_shape(traits, given);
    const char* const phased = shape.in_channels > given.in_channels ? " in each phase" : "";
    const std::array<std::tuple<const char*, halconv_range, int64_t>, 7> sizes{{
        {"a filter width", traits.filter_width, shape.filter_width},
        {"a filter height", traits.filter_height, shape.filter_height},
        {"a horizontal stride", traits.stride_x, shape.stride_x},
        {"a vertical stride", traits.stride_y, shape.stride_y},
        {"a horizontal dilation", traits.dilation_x, shape.dilation_x},
        {"a vertical dilation", traits.dilation_y, shape.dilation_y},
        {"a number of input channels per group", traits.group_inputs,
         std::max<int64_t>(shape.group_inputs(), 1)},
    }};
    for (const auto& [what, range, value] : sizes) {
        if (value >= range.min && value <= range.max) continue;
        const std::string upper = range.max == INT32_MAX ? " or more" : text(" to ", range.max);
        return text("it needs ", what, " of ", range.min, range.min == range.max ? "" : upper,
                    phased, ", not ", value);
    }
    if (traits.accepts_padding == 0 && shape.padded()) return "it takes no padding";
    const Method& method = method_of(traits);
    if (const char* why = method.refusal(shape)) return why;
    if (traits.numerics == HALCONV_TF32 && numerics != HALCONV_TF32)
        return "it rounds its operands to TF32, which only tf32 numerics allow";
    const bool fast = traits.numerics != HALCONV_ORDERED || !method.can_be_ordered;
    if (fast && numerics == HALCONV_ORDERED) return "its numerics are fast, not ordered";
    if (fast && rtol > 0) {
        if (!method.can_be_guarded || traits.uses_tensor_cores != 0)
            return "it cannot tell which of its outputs are within rtol";
        if (std::isinf(floor_over_rtol(traits, given, rtol)))
            return "its rounding is too coarse for this rtol";
    }
    if (device.gpu && traits.shared_bytes > device.shared_bytes_per_block) {
        return text("it needs ", traits.shared_bytes,
                    " bytes of shared memory, and the device has ", device.shared_bytes_per_block);
    }
    return {};
}

std::vector<Verdict> rank_kernels(const std::vector<Kernel>& kernels, const Shape& problem,
                                  const DeviceInfo& device, halconv_numerics numerics,
                                  double rtol) {
    const Shape shape =
        problem.is_input_gradient() ? as_given_to(HALCONV_FORWARD, problem) : problem;
    const std::string key = timing_key(shape);
    std::vector<Verdict> verdicts;
    for (const Kernel& kernel : kernels) {
        if (device.gpu ? !runs_on(kernel, device) : kernel.on_gpu()) continue;
        Verdict& verdict = verdicts.emplace_back(Verdict{kernel, {}, {}, {}});
        verdict.refusal = runs_on(kernel, device)
                              ? refusal(kernel.traits, shape, device, numerics, rtol)
                              : "this CPU lacks its instruction set";
        if (!verdict.accepted()) continue;
        verdict.estimate = estimate(kernel.traits, shape, device);
        verdict.measured_ms = measured_ms(kernel, key, device);
        if (rtol == 0 || !needs_fix_up(kernel.traits, rtol) || !shape.has_arithmetic()) continue;
        verdict.guard_ms = choose_guard(kernel.traits, shape, device, rtol).milliseconds;
    }

    // A measured kernel won a search among the ordered kernels at least, so no estimate for one of
    // those can overrule it. Fast kernels may not have been in that search.
    const bool any_measured = std::ranges::any_of(
        verdicts, [](const Verdict& verdict) { return verdict.measured_ms.has_value(); });
    std::ranges::stable_sort(verdicts, {}, [&](const Verdict& verdict) {
        const bool overruled = any_measured && !verdict.measured_ms &&
                               verdict.kernel.traits.numerics == HALCONV_ORDERED;
        return std::tuple(!verdict.accepted(), overruled, verdict.milliseconds());
    });
    return verdicts;
}

}  // namespace halconv::runtime
