#include "planning/fix_up.hpp"

#include "error.hpp"
#include "kernels/squares.hpp"
#include "planning/choice.hpp"

namespace halconv::runtime {

namespace {

constexpr double launches =
    30e-6;  // The seconds that a GPU takes to start all that the lists need.

double lists_milliseconds(const halconv_traits& lists, const Shape& s, const DeviceInfo& device,
                          double share) {
    const auto bytes =
        static_cast<double>(size_of(s.working_type()) * (4 * element_count(s.input_extents()) +
                                                         element_count(s.weight_extents()) +
                                                         2 * element_count(s.output_extents())));
    const double reading = bytes / (0.6 * device.bytes_per_second);
    if (lists.stages_regions == 0) {
        const double cycles = lists.cycles_per_fma * share * s.flops() / 2;
        return 1e3 * (3 * reading + cycles / device.processors / device.cycles_per_second +
                      (device.gpu ? launches : 0));
    }
    // A block takes a region of a few channels. A channel uses as many slots as the longest of its
    // 32 lists, which is some two deviations above their mean.
    const double pitch = tiles(s.filter_width, lists.step_columns) * lists.step_columns;
    const double bands = std::ceil(static_cast<double>(s.filter_height) /
                                   std::floor(lists.step_columns * lists.step_rows / pitch));
    const int64_t rows = std::min(
        lists.tile_height + 1 - static_cast<int>(static_cast<double>(s.filter_height) / bands),
        lists.tile_height / 32 * 32);
    const double regions =
        tiles(s.output_width, lists.tile_width + 1 - static_cast<int64_t>(pitch)) *
        tiles(s.output_height, std::max<int64_t>(rows, 32));
    const double mean =
        share * static_cast<double>(s.output_width * s.output_height) / regions / 32;
    const auto channels =
        static_cast<double>(std::min<int64_t>(lists.tile_channels, s.group_outputs()));
    const double slots = channels * (mean + 2 * std::sqrt(mean) + 0.5);
    // For each tap, a slot takes a cycle of shared memory, and so does each warp's weight. A warp
    // alone waits several for its loads and branches.
    const double warps = lists.threads / 32.0,
                 busy = std::min(slots, warps * channels / lists.tile_channels);
    const double per_tap =
        soft_max(slots + warps, (slots / busy + 1) * (6 + 80.0 / lists.step_columns));
    const double block =
        static_cast<double>(s.group_inputs()) *
        (per_tap * pitch * static_cast<double>(s.filter_height) + bands * lists.cycles_per_step);
    const double blocks = regions * tiles(s.group_outputs(), lists.tile_channels) *
                          static_cast<double>(s.batch * s.groups);
    return 1e3 * (launches + reading +
                  std::ceil(blocks / device.processors) * block / device.cycles_per_second);
}

/// With one bad pixel, the wait is for a single block, so small tiles are best. With bad pixels
/// everywhere, the kernel must still take less than twice the time of the best `ordered` one.
Kernel choose_tiles(const halconv_traits& fft, const Shape& shape, const DeviceInfo& device) {
    std::vector<Verdict> verdicts =
        rank_kernels(with_fallbacks(device), shape, device, HALCONV_ORDERED);
    std::erase_if(verdicts,
                  [&](const Verdict& each) { return each.kernel.traits.type != fft.type; });
    if (verdicts.empty()) unsupported("this build has no kernel that can fix its outputs up");
    const double affordable = (device.gpu ? 1.45 : 1) * verdicts.front().milliseconds();
    std::erase_if(verdicts, [](const Verdict& each) {
        return !each.accepted() || each.kernel.traits.fixes_up == 0;
    });
    if (verdicts.empty()) unsupported("this build has no kernel that can fix its outputs up");

    Shape one_tile = shape;
    one_tile.batch = one_tile.groups = one_tile.out_channels = 1;
    one_tile.in_channels = shape.group_inputs();
    one_tile.output_height = one_tile.output_width = 1;
    one_tile.height = one_tile.width = 1;
    return std::ranges::min(verdicts, {},
                            [&](const Verdict& each) {
                                return std::pair(
                                    std::max(each.milliseconds(), affordable),
                                    estimate(each.kernel.traits, one_tile, device).milliseconds);
                            })
        .kernel;
}

/// On noise, the product of the norms is a typical output times the root of the square's area. Real
/// images have far fewer outputs near zero.
double doubtful_share(const halconv_traits& fft, const Shape& shape, double rtol) {
    return 0.8 * std::sqrt(Squares(fft, shape).pixels()) * floor_over_rtol(fft, shape, rtol);
}

/// The one with the most lanes that a row of the FFT's squares can fill.
Kernel choose_guard(const halconv_traits& fft, const Shape& shape, const DeviceInfo& device) {
    const std::vector<Kernel> guards =
        helpers_for(HALCONV_ROLE_GUARD, shape.working_type(), device);
    if (guards.empty()) lacks_helper(HALCONV_ROLE_GUARD);
    return std::ranges::max(guards, {}, [&](const Kernel& each) {
        const int lanes = each.traits.tile_width;
        return lanes <= fft.transform_size ? lanes : -lanes;
    });
}

}  // namespace

bool needs_fix_up(const halconv_traits& traits, double rtol) {
    return traits.needs_fix_up != 0 || (rtol > 0 && method_of(traits).can_be_guarded);
}

ListsChoice choose_lists(const Shape& shape, const DeviceInfo& device, double share) {
    std::vector<ListsChoice> choices;
    for (const Kernel& lists : helpers_for(HALCONV_ROLE_LISTS, shape.working_type(), device)) {
        if (!refusal(lists.traits, shape, device, HALCONV_FAST).empty()) continue;
        // Real data has fewer marks than the guess, so beyond a point it counts for little. It must
        // still grow, because a smaller square is then the better bet.
        const double usual = lists.traits.stages_regions != 0 ? 0.03 : 0.004;
        const double listed =
            share <= usual ? share : usual * (1 + std::log(std::min(share, 10.0) / usual) / 8);
        choices.push_back(
            {lists, lists_milliseconds(lists.traits, shape, device, listed) / shape.flops()});
    }
    if (choices.empty()) lacks_helper(HALCONV_ROLE_LISTS);
    // The kernel that stages nothing takes any problem, and is the last resort. One for more
    // channels than there are would leave warps idle.
    return std::ranges::min(choices, {}, [&](const ListsChoice& each) {
        const halconv_traits& traits = each.kernel.traits;
        return std::tuple(traits.stages_regions == 0, traits.tile_channels > shape.group_outputs(),
                          each.milliseconds_per_flop);
    });
}

double guard_milliseconds(const halconv_traits& fft, const Shape& shape, const DeviceInfo& device,
                          double rtol) {
    return choose_lists(shape, device, doubtful_share(fft, shape, rtol)).milliseconds_per_flop *
           shape.flops();
}

FixUpKernels choose_fix_up(const halconv_traits& fft, const Shape& shape, const DeviceInfo& device,
                           double rtol) {
    if (rtol == 0) return {choose_tiles(fft, shape, device)};
    return {choose_tiles(fft, shape, device),
            choose_lists(shape, device, doubtful_share(fft, shape, rtol)),
            choose_guard(fft, shape, device)};
}

// In roundings of the FFT's type. docs/numerics.md gives the margin that was measured.
double floor_over_rtol(const halconv_traits& fft, const Shape& shape, double rtol) {
    const auto terms = static_cast<double>(Squares(fft, shape).terms());
    // The transforms cost a few. Each term of the product's sum is rounded to the size of the total
    // so far, and the totals can be far larger than the result if the channels cancel.
    const double transforms = fft.transform_size > 128 ? 16 : 8;
    const double rounding = fft.type == HALCONV_FLOAT64 ? 0x1p-53 : 0x1p-24;
    const double floor = rounding * (transforms + terms / 5);
    // If they do not, the sum may drift in proportion to itself. Adding the bias rounds once more.
    const double left = rtol - rounding * (4 + terms / 3) * (1 + rtol);
    return left > rtol / 2 ? floor * (1 + rtol) / left : INFINITY;
}

}  // namespace halconv::runtime
