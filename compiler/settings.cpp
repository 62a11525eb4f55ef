#include "settings.hpp"

#include <algorithm>
#include <charconv>

namespace halconv {

using compiler::IllegalParameters;

namespace {

// Parameters are plain members, initialised by calls that take no context. This is that context.
struct Settings {
    compiler::Values values;
    halconv_target target = HALCONV_TARGET_CUDA;
    std::vector<compiler::Declaration> declared;
};

Settings& settings() {
    static Settings current;
    return current;
}

int declare(std::string_view name, int default_value, std::vector<int> search,
            std::optional<Fit> fit, Sizes allowed) {
    allowed.min = std::min(allowed.min, default_value);
    for (const int listed : search) allowed.min = std::min(allowed.min, listed);

    const auto given = settings().values.find(name);
    const int value = given == settings().values.end() ? default_value : given->second;
    if (value < allowed.min || value > allowed.max) {
        throw IllegalParameters(std::string(name) + " is " + std::to_string(value) +
                                " but must be from " + std::to_string(allowed.min) + " to " +
                                std::to_string(allowed.max));
    }
    settings().declared.push_back({std::string(name), value, std::move(search), fit});
    return value;
}

/// A parameter's given value, whether it has been declared yet or not.
bool is_set(std::string_view name) {
    const auto given = settings().values.find(name);
    return given != settings().values.end() && given->second != 0;
}

constexpr Sizes integers{1, 1 << 20};
constexpr Sizes booleans{0, 1};

}  // namespace

int Recipe::parameter(std::string_view name, int default_value, std::initializer_list<int> search) {
    return declare(name, default_value, search, {}, integers);
}

bool Recipe::parameter(std::string_view name, bool default_value,
                       std::initializer_list<bool> search) {
    return declare(name, default_value, {search.begin(), search.end()}, {}, booleans) != 0;
}

int Recipe::parameter(std::string_view name, int default_value, std::initializer_list<int> search,
                      Divides divides) {
    return declare(name, default_value, search, divides.size, integers);
}

int Recipe::parameter(std::string_view name, int default_value, Fit fit) {
    return declare(name, default_value, {}, fit, integers);
}

bool Recipe::parameter(std::string_view name, bool default_value, Fit fit) {
    return declare(name, default_value, {}, fit, booleans) != 0;
}

FilterRange Recipe::filter_parameters(Sizes defaults) {
    return {{parameter("min_filter_width", defaults.min, Fit::filter_width),
             parameter("max_filter_width", defaults.max, Fit::filter_width)},
            {parameter("min_filter_height", defaults.min, Fit::filter_height),
             parameter("max_filter_height", defaults.max, Fit::filter_height)}};
}

Types Recipe::type_parameter() {
    return {Halide::Float(parameter("float64", false, Fit::float64) ? 64 : 32)};
}

Types Recipe::type_parameters_with_long_sums() {
    Types types = type_parameter();
    if (parameter("long_sums", false, Fit::long_sums)) types.sum = Halide::Float(64);
    return types;
}

Types Recipe::half_parameter(bool default_value) {
    return {parameter("half", default_value, Fit::half) ? Halide::UInt(16) : Halide::Float(32)};
}

int element_bytes() { return is_set("float64") ? 8 : 4; }

void Recipe::require(bool legal, std::string_view rule) {
    if (!legal) throw IllegalParameters(std::string(rule));
}

int CpuVectors::vector_lanes() {
    const int sum_bytes = is_set("long_sums") ? 8 : element_bytes();
    if (settings().target == HALCONV_TARGET_AVX512) return 64 / sum_bytes;
    return (settings().target == HALCONV_TARGET_AVX2 ? 32 : 16) / sum_bytes;
}

int CpuVectors::vector_registers() { return settings().target == HALCONV_TARGET_AVX2 ? 16 : 32; }

namespace compiler {

void parse_assignment(const std::string& text, Values& values) {
    const size_t equals = text.find('=');
    const std::string word = equals == std::string::npos ? "" : text.substr(equals + 1);
    int value = word == "true" ? 1 : 0;
    if (word != "true" && word != "false") {
        const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
        if (error != std::errc() || end != word.data() + word.size()) {
            throw IllegalParameters("'" + text + "' is not name=value with a whole number");
        }
    }
    values[text.substr(0, equals)] = value;
}

Instance instantiate(MakeRecipe make, const Values& values, halconv_target target) {
    settings() = {values, target, {}};
    Instance instance{make(), std::move(settings().declared)};
    for (const auto& given : values) {
        const auto is_given = [&](const Declaration& known) { return known.name == given.first; };
        if (std::any_of(instance.parameters.begin(), instance.parameters.end(), is_given)) continue;
        std::string names;
        for (const Declaration& known : instance.parameters) names += " " + known.name;
        throw IllegalParameters("there is no parameter '" + given.first + "'; there are:" + names);
    }
    return instance;
}

namespace {

void check_layout(const Traits& traits) {
    const Accepts& accepts = traits.accepts;
    const bool has_zeros = traits.index_space >= IndexSpace::banded;
    const bool is_window = traits.index_space == IndexSpace::windowed && accepts.channels_last &&
                           traits.operation == HALCONV_FORWARD;
    if (accepts.dense_weight && !is_window &&
        (traits.index_space != IndexSpace::im2col || traits.operation == HALCONV_WEIGHT_GRADIENT))
        throw IllegalParameters(
            "dense_weight is for the im2col space or a channels-last forward sum in the windowed "
            "space, and not for a weight gradient");
    if (!accepts.channels_last) {
        if (has_zeros || accepts.channel_lanes != 1)
            throw IllegalParameters(
                "channel_lanes and this index space need accepts.channels_last");
        const bool is_plain = traits.index_space == IndexSpace::windowed &&
                              traits.operation == HALCONV_FORWARD &&
                              traits.method != HALCONV_METHOD_SEPARABLE;
        if (accepts.types.element.is_float() || is_plain) return;
        throw IllegalParameters(
            "16-bit NCHW tensors are for a forward convolution in the windowed index space");
    }
    if (traits.method != HALCONV_METHOD_DIRECT ||
        (!has_zeros && traits.index_space != IndexSpace::windowed))
        throw IllegalParameters("a channels-last kernel is a direct sum, in no flat index space");
    const int bytes = accepts.channel_lanes * accepts.types.element.bytes();
    if (bytes < 1 || bytes > 16 || (bytes & (bytes - 1)) != 0)
        throw IllegalParameters("channel_lanes must be a power of two, and fit in 16 bytes");
}

void check_pipeline(const Traits& traits) {
    if (traits.depth < 1 || traits.depth > 8)
        throw IllegalParameters("a tile's depth must be from 1 to 8");
    if (traits.waits_late && traits.depth < 3)
        throw IllegalParameters("waits_late needs a depth of 3 or more");
    if (traits.overlaps_products && traits.depth < 2)
        throw IllegalParameters("overlaps_products needs a depth of 2 or more");
    if (!traits.copies_in_bulk) return;
    if (!traits.uses_warpgroups) throw IllegalParameters("a bulk copy needs uses_warpgroups");
    if (traits.swizzles && !traits.accepts.through_maps)
        throw IllegalParameters(
            "only a tensor map can swizzle a bulk copy: call accept_tensor_maps");
}

void check_tensor_maps(const Traits& traits) {
    const Accepts& accepts = traits.accepts;
    const int bytes = accepts.types.element.bytes();
    const auto need = [](bool holds, const char* what) {
        if (!holds) throw IllegalParameters(std::string("a kernel with tensor maps needs ") + what);
    };
    need(traits.index_space == IndexSpace::im2col, "the im2col index space");
    need(accepts.channel_lanes * bytes == 16, "accepts.channel_lanes to fill 16 bytes");
    need(!traits.copies_in_bulk || traits.swizzles, "its tiles to be swizzled");
    if (traits.operation != HALCONV_WEIGHT_GRADIENT) {
        need(accepts.dense_weight, "accepts.dense_weight");
        need(traits.channel_multiple * bytes == marker::swizzled_row_bytes,
             "traits.channel_multiple to fill a tile's row of 128 bytes");
    }
    if (std::max(accepts.stride_x.max, accepts.stride_y.max) > 8)
        throw IllegalParameters("a tensor map takes strides of up to 8: call accept_tensor_maps");
    if (bytes > 2 && traits.numerics != Numerics::tf32)
        throw IllegalParameters(
            "a tensor map rounds float32 elements, so the numerics must be tf32");
}

}  // namespace

Traits checked_traits(const Recipe& recipe) {
    Traits traits = recipe.defaults();
    recipe.describe(traits);
    if (traits.method == HALCONV_METHOD_DIRECT && traits.split_terms > 0) {
        traits.method = HALCONV_METHOD_SPLIT;
    }
    if (traits.tile.size() < 1 || traits.step.size() < 1 || traits.threads < 1 ||
        traits.blocks_per_sm < 1) {
        throw IllegalParameters("the tile, step, threads and blocks_per_sm must be at least 1");
    }
    const Accepts& accepts = traits.accepts;
    for (const Sizes sizes :
         {accepts.filter_height, accepts.filter_width, accepts.stride_y, accepts.stride_x,
          accepts.dilation_y, accepts.dilation_x, accepts.group_inputs}) {
        if (sizes.min >= 1 && sizes.min <= sizes.max) continue;
        throw IllegalParameters("the kernel would accept sizes from " + std::to_string(sizes.min) +
                                " to " + std::to_string(sizes.max) +
                                ": a range must start at 1 or more, and not be empty");
    }
    if (traits.role == HALCONV_ROLE_CONVOLUTION) check_layout(traits);
    if (linked_epilogue() != nullptr && dynamic_cast<const DirectSchedule*>(&recipe) == nullptr)
        throw IllegalParameters("an epilogue needs a schedule of the direct forward sum");
    if (const int size = traits.factoring.size; size != 0) {
        const int part = traits.factoring.filter_part, radix = traits.factoring.radix;
        const auto is_power = [](int value) { return value >= 4 && (value & (value - 1)) == 0; };
        const int longest_transform = traits.factoring.has_one_axis() ? size / 2 : size;
        if (!is_power(size) || !is_power(radix) || radix * radix < longest_transform) {
            throw IllegalParameters(
                "a square's size and the radix must be powers of two, 4 or more, and the size no "
                "more than the radix squared, or twice that along one axis");
        }
        if (!traits.needs_fix_up)
            throw IllegalParameters("a transform spreads a NaN, so needs_fix_up must stay 1");
        if (traits.factoring.rows_only + (traits.factoring.columns_only > 0) +
                traits.factoring.shares_columns >
            1)
            throw IllegalParameters(
                "rows_only, columns_only and shares_columns exclude each other");
        if (part < 1 || part > size)
            throw IllegalParameters("a filter's part must be from 1 to the square's size");
    }
    check_pipeline(traits);
    if (accepts.through_maps) check_tensor_maps(traits);
    if (traits.threads > 1024) {
        throw IllegalParameters("a block has at most 1024 threads, and this one has " +
                                std::to_string(traits.threads));
    }
    if (round_up(traits.threads, 32) * traits.blocks_per_sm > 2048) {
        throw IllegalParameters("a multiprocessor holds at most 2048 threads: lower blocks_per_sm");
    }
    return traits;
}

static_assert(static_cast<int>(Numerics::tf32) == HALCONV_TF32 &&
              static_cast<int>(IndexSpace::folded) == HALCONV_SPACE_FOLDED &&
              static_cast<int>(IndexSpace::bundled) == HALCONV_SPACE_BUNDLED &&
              static_cast<int>(IndexSpace::im2col) == HALCONV_SPACE_IM2COL &&
              static_cast<int>(IndexSpace::clipped) == HALCONV_SPACE_CLIPPED &&
              static_cast<int>(Numerics::fast) == HALCONV_FAST &&
              static_cast<int>(IndexSpace::flat) == HALCONV_SPACE_FLAT &&
              static_cast<int>(IndexSpace::flat_batch) == HALCONV_SPACE_FLAT_BATCH);

halconv_traits to_descriptor(const Traits& traits) {
    const Traits& t = traits;
    const auto range = [](Sizes sizes) { return halconv_range{sizes.min, sizes.max}; };
    const auto type = [](Halide::Type of) {
        return of.bits() == 64   ? HALCONV_FLOAT64
               : of.bits() == 32 ? HALCONV_FLOAT32
                                 : HALCONV_FLOAT16;
    };
    const auto cost = [](double cycles) { return static_cast<float>(cycles); };
    return {
        halconv_promise{.role = t.role,
                        .operation = t.operation,
                        .numerics = static_cast<int32_t>(t.numerics),
                        .clamps = t.clamps,
                        .needs_fix_up = t.needs_fix_up,
                        .fixes_up = t.fixes_up,
                        .sum_type = type(t.accepts.types.sum),
                        .converts_to = t.converts_to},
        halconv_acceptance{.filter_height = range(t.accepts.filter_height),
                           .filter_width = range(t.accepts.filter_width),
                           .stride_y = range(t.accepts.stride_y),
                           .stride_x = range(t.accepts.stride_x),
                           .dilation_y = range(t.accepts.dilation_y),
                           .dilation_x = range(t.accepts.dilation_x),
                           .group_inputs = range(t.accepts.group_inputs),
                           .accepts_padding = t.accepts.padding,
                           .least_segments = t.least_segments,
                           .type = type(t.accepts.types.element),
                           .channels_last = t.accepts.channels_last,
                           .channel_lanes = t.accepts.channels_last ? t.accepts.channel_lanes : 0,
                           .most_group_outputs = t.accepts.most_group_outputs < Sizes::unbounded
                                                     ? t.accepts.most_group_outputs
                                                     : 0,
                           .dense_weight = t.accepts.dense_weight,
                           .draws_borders = t.accepts.borders,
                           .through_maps = t.accepts.through_maps},
        halconv_structure{.method = t.method,
                          .index_space = static_cast<int32_t>(t.index_space),
                          .tile_width = t.tile.width,
                          .tile_height = t.tile.height,
                          .tile_channels = t.tile.channels,
                          .tiles_groups = t.tiles_groups,
                          .step_columns = t.step.columns,
                          .step_rows = t.step.rows,
                          .step_channels = t.step.channels,
                          .split_terms = t.split_terms,
                          .channel_multiple = t.channel_multiple,
                          .prefetches = t.prefetches,
                          .packs_operands = t.packs_operands,
                          .stages_regions = t.stages_regions,
                          .transform_size = t.factoring.size,
                          .filter_part = t.factoring.filter_part,
                          .transforms_rows_only = t.factoring.rows_only,
                          .fuses_transforms = t.fuses_transforms,
                          .splits_transforms = t.splits_transforms,
                          .vector_lanes = t.vector_lanes,
                          .loads_per_fma = t.loads_per_fma,
                          .store_spacing = t.store_spacing,
                          .fetches_per_step = t.fetches_per_step,
                          .indexed_fetches = t.indexed_fetches,
                          .tiles_per_block = t.tiles_per_block,
                          .transformed_columns = t.factoring.columns_only},
        halconv_resources{.threads = t.threads,
                          .blocks_per_sm = t.blocks_per_sm,
                          .shared_bytes = t.shared_bytes,
                          .window_registers = t.window_registers,
                          .uses_tensor_cores = t.uses_tensor_cores,
                          .uses_warpgroups = t.uses_warpgroups},
        halconv_costs{.cycles_per_fma = cost(t.cycles_per_fma),
                      .cycles_per_row = cost(t.cycles_per_row),
                      .cycles_per_step = cost(t.cycles_per_step),
                      .cycles_per_output = cost(t.cycles_per_output),
                      .cycles_per_transform = cost(t.cycles_per_transform)}};
}

}  // namespace compiler
}  // namespace halconv
