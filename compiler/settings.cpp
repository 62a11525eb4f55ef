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

void Recipe::require(bool legal, std::string_view rule) {
    if (!legal) throw IllegalParameters(std::string(rule));
}

int CpuVectors::vector_lanes() {
    if (settings().target == HALCONV_TARGET_AVX512) return 16;
    return settings().target == HALCONV_TARGET_AVX2 ? 8 : 4;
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
    if (const int size = traits.factoring.size; size != 0) {
        const int part = traits.factoring.filter_part, radix = traits.factoring.radix;
        const auto is_power = [](int value) { return value >= 4 && (value & (value - 1)) == 0; };
        const int longest_transform = traits.factoring.rows_only ? size / 2 : size;
        if (!is_power(size) || !is_power(radix) || radix * radix < longest_transform) {
            throw IllegalParameters(
                "a square's size and the radix must be powers of two, 4 or more, and the size no "
                "more than the radix squared, or twice that with rows_only");
        }
        if (traits.factoring.rows_only && traits.factoring.shares_columns)
            throw IllegalParameters("with rows_only no column is transformed, so none is shared");
        if (part < 1 || part > size)
            throw IllegalParameters("a filter's part must be from 1 to the square's size");
    }
    if (traits.threads > 1024) {
        throw IllegalParameters("a block has at most 1024 threads, and this one has " +
                                std::to_string(traits.threads));
    }
    if (round_up(traits.threads, 32) * traits.blocks_per_sm > 2048) {
        throw IllegalParameters("a multiprocessor holds at most 2048 threads: lower blocks_per_sm");
    }
    return traits;
}

halconv_traits to_descriptor(const Traits& traits) {
    static_assert(static_cast<int>(Numerics::tf32) == HALCONV_TF32 &&
                  static_cast<int>(IndexSpace::folded) == HALCONV_SPACE_FOLDED &&
                  static_cast<int>(Numerics::fast) == HALCONV_FAST &&
                  static_cast<int>(IndexSpace::flat) == HALCONV_SPACE_FLAT &&
                  static_cast<int>(IndexSpace::flat_batch) == HALCONV_SPACE_FLAT_BATCH);
    halconv_traits stored{};
#define HALCONV_COPY(type, name) stored.name = traits.name;
#define HALCONV_STORE(type, name, value) stored.name = static_cast<type>(value);
#define HALCONV_STORE_RANGE(name) stored.name = {traits.accepts.name.min, traits.accepts.name.max};
    HALCONV_TRAITS(HALCONV_COPY, HALCONV_STORE, HALCONV_STORE_RANGE)
    return upgraded(stored);  // For a Recipe with defaults of its own.
}

}  // namespace compiler
}  // namespace halconv
