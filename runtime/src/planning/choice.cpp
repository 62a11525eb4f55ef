#include "planning/choice.hpp"

#include <algorithm>
#include <cstdio>
#include <tuple>

#include "error.hpp"
#include "kernels/channels_last.hpp"
#include "kernels/squares.hpp"
#include "kernels/tensor_maps.hpp"
#include "planning/fix_up.hpp"
#include "planning/operations.hpp"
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

/// Those of this problem, on this device or on one of its name whose size was not recorded.
std::vector<const Measurement*> measurements_of(const Kernel& kernel, const std::string& key,
                                                bool channels_last, const DeviceInfo& device) {
    std::vector<const Measurement*> found;
    if (!kernel.measurements) return found;
    for (const Measurement& entry : *kernel.measurements) {
        if (entry.device != device.name && entry.device != device.key()) continue;
        try {
            Shape measured(parse_problem(entry.problem));
            if (measured.is_input_gradient()) measured = as_given_to(HALCONV_FORWARD, measured);
            // A kernel for NCHW gets the same dense copies from any layout.
            if (channels_last && kernel.traits.channels_last == 0) measured.channels_last = 1;
            if (timing_key(measured) == key) found.push_back(&entry);
        } catch (const Error& error) {
            invalid("the catalog has a bad measurement of ", kernel.name(), ": ", error.what());
        }
    }
    return found;
}

/// Notes which kernels won or lost a search on this problem, and gives the searches that were won.
/// A win on this very device replaces those that are known only by its name.
std::vector<halconv_contest> apply_measurements(std::vector<Verdict>& verdicts, const Shape& shape,
                                                const DeviceInfo& device) {
    const std::string key = timing_key(shape);
    std::vector<std::pair<Verdict*, const Measurement*>> wins;
    for (Verdict& verdict : verdicts) {
        if (!verdict.accepted() || !verdict.kernel.measurements) continue;
        verdict.lost = std::ranges::none_of(*verdict.kernel.measurements, &Measurement::won);
        for (const Measurement* entry :
             measurements_of(verdict.kernel, key, shape.channels_last != 0, device)) {
            verdict.lost = verdict.lost || !entry->won;
            if (entry->won) wins.emplace_back(&verdict, entry);
        }
    }
    const auto by_name = [&](const auto& win) { return win.second->device == device.name; };
    if (!std::ranges::all_of(wins, by_name)) std::erase_if(wins, by_name);
    std::vector<halconv_contest> contests;
    for (const auto& [verdict, entry] : wins) {
        verdict->measured_ms = entry->milliseconds;
        verdict->lost = false;
        contests.push_back(entry->contest);
    }
    return contests;
}

std::string type_refusal(const halconv_traits& traits, const Shape& shape, double rtol) {
    const auto working = static_cast<int32_t>(shape.working_type());
    // Tensors are widened only for a kernel that takes NCHW.
    const auto own = static_cast<int32_t>(listed_as(shape.element_type()));
    if (traits.type != own && (traits.channels_last != 0 || traits.type != working))
        return text("it takes ",
                    traits.type == HALCONV_FLOAT16 ? "16-bit" : type_names.at(traits.type),
                    " tensors");
    if (traits.numerics == HALCONV_TF32 && shape.type != HALCONV_FLOAT32)
        return "TF32 is for float32 tensors only";
    if (traits.numerics != HALCONV_ORDERED && rtol > 0 && shape.type != working)
        return "rounding to 16 bits would take its outputs beyond rtol";
    // The other methods keep their chains short, and so do subtotals.
    const bool too_narrow =
        method_of(traits).can_be_ordered && traits.split_terms == 0 && shape.long_sums != 0;
    if (traits.sum_type == working && too_narrow) return "so long a sum must be kept in float64";
    if (traits.sum_type != working && shape.long_sums == 0)
        return "it sums in float64, which is for the longest filters";
    return {};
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
    if (lost) return "when it was tuned, it did not beat the plan's choice";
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
    if (std::string why = type_refusal(traits, problem, rtol); !why.empty()) return why;
    if (problem.operation != HALCONV_FORWARD && !problem.has_arithmetic()) return {};
    const Shape given = as_given_to(traits, problem), shape = plain_shape(traits, given);
    const char* const phased = shape.in_channels > given.in_channels ? " in each phase" : "";
    const std::array<std::tuple<const char*, halconv_range, int64_t>, 8> sizes{{
        {"a filter width", traits.filter_width, shape.filter_width},
        {"a filter height", traits.filter_height, shape.filter_height},
        {"a horizontal stride", traits.stride_x, shape.stride_x},
        {"a vertical stride", traits.stride_y, shape.stride_y},
        {"a horizontal dilation", traits.dilation_x, shape.dilation_x},
        {"a vertical dilation", traits.dilation_y, shape.dilation_y},
        {"a number of input channels per group", traits.group_inputs,
         std::max<int64_t>(shape.group_inputs(), 1)},
        {"a number of output channels per group",
         {1, traits.most_group_outputs > 0 ? traits.most_group_outputs : INT32_MAX},
         std::max<int64_t>(shape.group_outputs(), 1)},
    }};
    for (const auto& [what, range, value] : sizes) {
        if (value >= range.min && value <= range.max) continue;
        const std::string upper = range.max == INT32_MAX ? " or more" : text(" to ", range.max);
        return text("it needs ", what, " of ", range.min, range.min == range.max ? "" : upper,
                    phased, ", not ", value);
    }
    if (traits.accepts_padding == 0 && shape.padded()) return "it takes no padding";
    if (groups_per_bundle(traits, shape) == 0)
        return text("it needs ",
                    traits.group_inputs.max > 1 && shape.groups > 1 ? "each group's" : "its",
                    " channels in whole vectors of ", traits.channel_lanes);
    if (const char* why = tensor_map_refusal(traits, shape)) return why;
    if (has_too_long_a_chain(traits, shape))
        return "its sums are too long for tensor cores, which round toward zero";
    const Method& method = method_of(traits);
    if (const char* why = method.refusal(shape)) return why;
    if (traits.numerics == HALCONV_TF32 && numerics != HALCONV_TF32)
        return "it rounds its operands to TF32, which only tf32 numerics allow";
    const bool fast = traits.numerics != HALCONV_ORDERED || !method.can_be_ordered;
    if (fast && numerics == HALCONV_ORDERED) return "its numerics are fast, not ordered";
    if (fast && rtol > 0) {
        if (!method.can_be_guarded || traits.uses_tensor_cores != 0 ||
            traits.transformed_columns > 0)
            return "it cannot tell which of its outputs are within rtol";
        if (std::isinf(floor_over_rtol(traits, given, rtol)))
            return "its rounding is too coarse for this rtol";
    }
    if (device.gpu && traits.uses_warpgroups != 0 && device.architecture != 90)
        return text("it needs sm_90, and the device is sm_", device.architecture);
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
    std::vector<Verdict> verdicts;
    for (const Kernel& kernel : kernels) {
        if (device.gpu ? !runs_on(kernel, device) : kernel.on_gpu()) continue;
        Verdict& verdict = verdicts.emplace_back(Verdict{kernel, {}, {}, {}});
        // A channels-last kernel has phases of its own for an input gradient, and one that rounds
        // to 16 bits takes only some gradients.
        const bool sees_gradient =
            kernel.traits.channels_last != 0 || kernel.traits.type == HALCONV_FLOAT16;
        const Shape& given = sees_gradient ? problem : shape;
        verdict.refusal = runs_on(kernel, device)
                              ? refusal(kernel.traits, given, device, numerics, rtol)
                              : "this CPU lacks its instruction set";
        if (!verdict.accepted()) continue;
        verdict.estimate = estimate(kernel.traits, given, device);
        if (rtol == 0 || !needs_fix_up(kernel.traits, rtol) || !shape.has_arithmetic()) continue;
        try {
            verdict.guard_ms = guard_milliseconds(kernel.traits, shape, device, rtol);
        } catch (const Error& error) {
            verdict.refusal = error.what();
        }
    }

    // No estimate overrules a search that the kernel could have entered. A search under rtol is
    // closed to most fast kernels, so it says nothing about them in a plan with none.
    const std::vector<halconv_contest> contests = apply_measurements(verdicts, shape, device);
    for (Verdict& verdict : verdicts) {
        const int32_t own = verdict.kernel.traits.numerics;
        const auto covers = [&](const halconv_contest& contest) {
            return own == HALCONV_ORDERED ||
                   (own <= contest.numerics && (contest.rtol > 0) == (rtol > 0));
        };
        // A search times kernels with their copies, but is not repeated for each layout.
        const bool saves_copies =
            verdict.kernel.traits.channels_last != 0 && shape.channels_last != 0;
        verdict.overruled =
            !verdict.measured_ms && !saves_copies && std::ranges::any_of(contests, covers);
    }
    std::ranges::stable_sort(verdicts, {}, [](const Verdict& each) {
        return std::tuple(!each.accepted(), each.lost, each.overruled, each.milliseconds());
    });
    return verdicts;
}

}  // namespace halconv::runtime
