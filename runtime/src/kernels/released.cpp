#include "kernels/released.hpp"

#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "error.hpp"

namespace halconv::runtime {

namespace {

/// The descriptor of versions 1 to 3. Up to `pipeline`, it is like the current one.
struct OldKernel {
    struct Measurement {
        const char *problem, *device;
        double milliseconds;
    };

    uint32_t version;
    int32_t target;
    const char *name, *schedule, *parameters;
    int (*pipeline)(void**);
    const char* const* entries;
    const halconv_code* code;
    const Measurement* measurements;
    size_t traits_size;
    const char* traits;
    const char* const* former_names;  ///< From version 2.
    const halconv_contest* contests;  ///< From version 3.
};

/// Their traits, each a word of four bytes, in order. An earlier version has only the first ones.
constexpr std::string_view old_traits =
    " numerics index_space filter_height.min filter_height.max filter_width.min filter_width.max "
    "stride_y.min stride_y.max stride_x.min stride_x.max dilation_y.min dilation_y.max "
    "dilation_x.min dilation_x.max group_inputs.min group_inputs.max accepts_padding tile_width "
    "tile_height tile_channels step_columns step_rows step_channels split_terms prefetches "
    "threads blocks_per_sm shared_bytes registers spill_bytes cycles_per_fma cycles_per_row "
    "cycles_per_step cycles_per_output transform_size filter_part fuses_transforms "
    "cycles_per_transform tiles_groups operation method window_registers role needs_fix_up "
    "fixes_up early_entries holds_offsets unguards_stores packs_operands channel_multiple "
    "uses_tensor_cores clamps splits_transforms uses_warpgroups transforms_rows_only ";

// clang-format off
/// Their arguments, likewise.
constexpr int buffer = HALCONV_ARGUMENT_BUFFER, whole = HALCONV_ARGUMENT_INT32, real = HALCONV_ARGUMENT_FLOAT;
constexpr halconv_argument old_arguments[]{
    {"input", buffer}, {"weight", buffer}, {"bias", buffer}, {"filter_height", whole},
    {"filter_width", whole}, {"stride_y", whole}, {"stride_x", whole}, {"dilation_y", whole},
    {"dilation_x", whole}, {"pad_top", whole}, {"pad_left", whole}, {"output_height", whole},
    {"output_width", whole}, {"has_bias", whole}, {"zero", real}, {"output", buffer},
    {"fix_up_blocks", whole}, {"survey", buffer}, {"estimate", buffer}, {"square_size", whole},
    {"square_rows", whole}, {"floor_over_rtol", real}, {"segment_rows", whole},
    {"segment_columns", whole}, {"clamp_low", real}, {"clamp_high", real},
    {"square_columns", whole}, {"reach_rows", whole}, {"reach_columns", whole}, {}};
// clang-format on

struct Translation {
    explicit Translation(const OldKernel& old) {
        for_each_trait(traits, [&](const char* name, auto& field) {
            const std::string_view before =
                old_traits.substr(0, old_traits.find(text(" ", name, " ")));
            const size_t offset = 4 * std::ranges::count(before, ' ');
            if (offset < old.traits_size) memcpy(&field, old.traits + offset, sizeof field);
        });
        traits = with_method(traits);
        traits.early_entries = 0;  // Such an entry could load before it had waited.
        for (size_t i = 0; old.measurements[i].problem != nullptr; ++i) {
            const auto& [problem, device, milliseconds] = old.measurements[i];
            measurements.push_back(
                {problem, device, milliseconds,
                 old.version >= 3 ? old.contests[i] : halconv_contest{traits.numerics, 0}});
        }
        measurements.emplace_back();
        static constexpr const char* no_names = nullptr;
        kernel = {HALCONV_KERNEL_VERSION,
                  old.target,
                  old.name,
                  old.schedule,
                  old.parameters,
                  old.pipeline,
                  old_arguments,
                  old.entries,
                  old.code,
                  old.version >= 2 ? old.former_names : &no_names,
                  measurements.data(),
                  traits.topics()};
    }

    halconv_traits traits{};
    std::vector<halconv_measurement> measurements;
    halconv_kernel kernel{};
};

bool is_from_a_later_release(const halconv_kernel& kernel) {
    const halconv_topics &its = kernel.traits, own = halconv_traits().topics();
#define HALCONV_IS_LONGER(topic, TRAITS) its.topic##_size > own.topic##_size ||
    return kernel.version > HALCONV_KERNEL_VERSION ||
           HALCONV_TOPICS(HALCONV_IS_LONGER) !is_known(traits_of(kernel));
}

}  // namespace

const halconv_kernel& in_current_version(const halconv_kernel& kernel) {
    if (kernel.version >= HALCONV_KERNEL_VERSION) {
        if (is_from_a_later_release(kernel))
            unsupported("the kernel ", kernel.name, " was compiled by a later release of halconv");
        return kernel;  // NOLINT(bugprone-return-const-ref-from-parameter): descriptors are static.
    }
    static std::mutex mutex;
    static auto* const translations =
        new std::map<const void*, Translation>;  // Threads may outlive main.
    const std::lock_guard lock(mutex);
    return translations->try_emplace(&kernel, reinterpret_cast<const OldKernel&>(kernel))
        .first->second.kernel;
}

bool is_known(const halconv_traits& traits) {
    return traits.operation >= HALCONV_FORWARD && traits.operation <= HALCONV_WEIGHT_GRADIENT &&
           traits.method >= HALCONV_METHOD_DIRECT && traits.method <= HALCONV_METHOD_SEPARABLE;
}

halconv_traits with_method(halconv_traits traits) {
    if (traits.method != 0) return traits;
    traits.method = traits.split_terms > 0 ? HALCONV_METHOD_SPLIT : HALCONV_METHOD_DIRECT;
    if (traits.transform_size > 0) traits.method = HALCONV_METHOD_FFT;
    if (traits.cycles_per_row > 0) traits.window_registers = 24;
    return traits;
}

}  // namespace halconv::runtime
