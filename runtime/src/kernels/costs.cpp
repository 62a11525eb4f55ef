#include "kernels/costs.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/squares.hpp"

namespace halconv::runtime {

namespace {

struct FittedKernel {
    std::string_view name;
    std::array<double, fitted_traits.size()> costs;
};

// NOLINTBEGIN(*-avoid-c-arrays): the table decides their sizes.
#define KERNEL(name, ...) {#name, {__VA_ARGS__}},
#define FAMILY(...)
constexpr FittedKernel fitted_kernels[] = {
#include "schedules/costs.inc"
};
#undef KERNEL
#undef FAMILY

#define KERNEL(...)
#define FAMILY(name, ...) {Family::name, {__VA_ARGS__}},
constexpr std::pair<Family, Formula> fitted_families[] = {
#include "schedules/costs.inc"
};
#undef KERNEL
#undef FAMILY
// NOLINTEND(*-avoid-c-arrays)

}  // namespace

void apply_fitted_costs(std::string_view name, halconv_traits& traits) {
    const auto* const row = std::ranges::find(fitted_kernels, name, &FittedKernel::name);
    if (row == std::end(fitted_kernels)) return;
    for (size_t i = 0; i < fitted_traits.size(); ++i)
        traits.*fitted_traits.at(i) = static_cast<float>(row->costs.at(i));
}

Family family_of(const halconv_traits& traits) {
    using enum Family;
    const bool on_cpu = traits.vector_lanes > 0;
    if (traits.method == HALCONV_METHOD_FFT) {
        if (traits.splits_transforms != 0) return on_cpu ? cpu_fft_lines : fft_lines;
        if (traits.fuses_transforms != 0) return on_cpu ? cpu_fft_fused : fft_fused;
        return on_cpu ? cpu_fft : fft;
    }
    if (on_cpu) return cpu;
    if (traits.index_space == HALCONV_SPACE_BANDED || traits.index_space == HALCONV_SPACE_CLIPPED)
        return band;
    if (traits.through_maps != 0) return bulk_pipeline;
    if (traits.index_space == HALCONV_SPACE_IM2COL)
        return traits.uses_warpgroups != 0 && traits.type == HALCONV_FLOAT16 ? pipeline
                                                                             : warp_pipeline;
    if (traits.channels_last != 0 && traits.uses_tensor_cores != 0) return bundle;
    if (traits.channels_last != 0) return traits.shared_bytes > 0 ? lane_window : lanes;
    const bool rounds = traits.numerics == HALCONV_TF32;
    if (traits.uses_warpgroups != 0) return rounds ? warpgroup_tf32 : warpgroup;
    if (traits.uses_tensor_cores != 0) return rounds ? tensor_tf32 : tensor;
    if (traits.shared_bytes == 0) return unstaged;
    return traits.index_space == HALCONV_SPACE_WINDOWED ? window : product;
}

halconv_traits with_formula(halconv_traits traits, const Formula& formula) {
    const auto fill_in = [](float& cost, double value) {
        if (cost < 0) cost = static_cast<float>(value);
    };
    const double lanes = std::max(traits.vector_lanes, 1);
    const halconv_range widths = traits.filter_width;
    // A window has room for the widest filter, and tests the taps that the narrowest lacks.
    const bool has_guards = traits.window_registers > 0 && widths.max <= traits.step_columns;
    const double guarded_taps = has_guards ? widths.max - widths.min : 0;
    const double guarded = guarded_taps / widths.max;
    // Dividing an index by a filter's width costs twice as much where that is not a constant.
    const double addressing = traits.indexed_fetches * (widths.min < widths.max ? 2 : 1) +
                              guarded * traits.fetches_per_step;
    // A CPU core needs eight independent sums to stay busy. A GPU has other warps for that.
    const double sums = traits.tile_width * traits.tile_height * traits.tile_channels / lanes;
    const double idling = family_of(traits) == Family::cpu ? std::max(1.0, 8 / sums) : 1;

    constexpr double undescribed = 16;  // As slow as a loop that loads both operands from memory.
    const double loading = traits.loads_per_fma * (formula.load + guarded * formula.guard);
    fill_in(traits.cycles_per_fma,
            traits.loads_per_fma > 0 ? (idling * formula.fma + loading) / lanes : undescribed);
    fill_in(traits.cycles_per_row, guarded_taps * formula.row);
    const double fetching = traits.fetches_per_step * formula.fetch + addressing * formula.address;
    fill_in(traits.cycles_per_step, fetching > 0 ? formula.step + fetching : 0);
    fill_in(traits.cycles_per_output,
            formula.output + std::clamp(traits.store_spacing - 1, 0, 7) * formula.scatter);
    const double points = std::max(square_height(traits) * square_width(traits), 1);
    fill_in(traits.cycles_per_transform,
            points * std::log2(points) *
                (formula.butterfly + (traits.vector_lanes > 0 ? formula.shuffle / lanes : 0)));
    return traits;
}

halconv_traits with_formula(const halconv_traits& traits) {
    if (std::ranges::all_of(fitted_traits, [&](auto cost) { return traits.*cost >= 0; }))
        return traits;
    const auto* const row =
        std::ranges::find(fitted_families, family_of(traits), &std::pair<Family, Formula>::first);
    return with_formula(traits, row != std::end(fitted_families) ? row->second : Formula());
}

}  // namespace halconv::runtime
