#include "halconv/autoschedule.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "../../compiler/lower.hpp"

namespace halconv {

using namespace Halide;
using namespace Halide::Internal;

namespace {

/// The plugins lie beside libHalide.
void load_autoscheduler(std::string name) {
    std::ranges::transform(name, name.begin(), [](char letter) { return std::tolower(letter); });
    Dl_info halide{};
    dladdr(reinterpret_cast<void*>(&get_host_target), &halide);
    load_plugin(std::filesystem::path(halide.dli_fname)
                    .replace_filename("libautoschedule_" + name + ".so"));
}

std::map<std::string, Function> funcs_of(const Func& output) {
    return find_transitive_calls(output.function());
}

/// An autoscheduler takes its estimates for lower bounds, and shifts a last tile inwards or rounds
/// it up. A kernel must work at any size, so its tails are guarded instead.
void guard_tails(Function func) {
    std::vector<Definition*> stages{&func.definition()};
    for (size_t i = 0; i < func.updates().size(); ++i)
        stages.push_back(&func.update(static_cast<int>(i)));
    for (Definition* stage : stages) {
        for (Split& split : stage->schedule().splits()) {
            if (split.split_type == Split::SplitVar) split.tail = TailStrategy::GuardWithIf;
        }
    }
}

struct EstimateScalars : IRGraphVisitor {
    std::map<std::string, int> known;

    using IRGraphVisitor::visit;
    void visit(const Variable* variable) override {
        Parameter scalar = variable->param;
        if (scalar.defined() && !scalar.is_buffer())
            scalar.set_estimate(make_const(scalar.type(), known[scalar.name()]));
    }
};

}  // namespace

void Autoscheduled::describe(Traits& traits) const {
    traits.numerics = Numerics::fast;
    traits.accepts = {.filter_height = Sizes::exactly(filter_height),
                      .filter_width = Sizes::exactly(filter_width),
                      .stride_y = Sizes::exactly(stride_y),
                      .stride_x = Sizes::exactly(stride_x),
                      .dilation_y = Sizes::exactly(dilation_y),
                      .dilation_x = Sizes::exactly(dilation_x),
                      .padding = padding};
}

void Autoscheduled::give_estimates(Conv2d& conv) const {
    const auto box = [](std::initializer_list<int> extents) {
        Region region;
        for (const int extent : extents) region.emplace_back(0, extent);
        return region;
    };
    const int width = (output_width - 1) * stride_x + (filter_width - 1) * dilation_x + 1;
    const int height = (output_height - 1) * stride_y + (filter_height - 1) * dilation_y + 1;
    conv.input.set_estimates(box({width, height, group_inputs, groups, batch}));
    conv.weight.set_estimates(
        box({filter_width * filter_height * group_inputs, group_outputs, groups}));
    conv.bias.set_estimates(box({group_outputs, groups}));
    conv.output.set_estimates(box({output_width, output_height, group_outputs, groups, batch}));

    EstimateScalars scalars;  // The others are taken for 0.
    scalars.known = {{"output_width", output_width},
                     {"output_height", output_height},
                     {"has_bias", 1},
                     {"clamp_high", 1}};
    for (const auto& [name, func] : funcs_of(conv.output)) func.accept(&scalars);
}

void Autoscheduled::schedule(Conv2d& conv) const {
    const int lanes = runs_on_gpu() ? 0 : CpuVectors::vector_lanes();
    const halconv_target isa = lanes == 16  ? HALCONV_TARGET_AVX512
                               : lanes == 8 ? HALCONV_TARGET_AVX2
                                            : HALCONV_TARGET_NEON;
    AutoschedulerParams settings = autoscheduler();
    settings.extra["parallelism"] = std::to_string(parallelism);

    // `patch` only renames pixels, and its seven axes would multiply the tilings to search.
    conv.patch.function().lock_loop_levels();
    inline_function(conv.sum.function(), conv.patch.function());
    give_estimates(conv);
    load_autoscheduler(settings.name);
    Pipeline(conv.output)
        .apply_autoscheduler(compiler::halide_target(runs_on_gpu() ? HALCONV_TARGET_CUDA : isa),
                             settings);
    for (const auto& [name, func] : funcs_of(conv.output)) guard_tails(func);
}

}  // namespace halconv
