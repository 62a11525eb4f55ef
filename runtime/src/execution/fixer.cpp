#include "execution/fixer.hpp"

#include "planning/squares.hpp"

namespace halconv::runtime {

namespace {

constexpr size_t survey_bytes = align_up(HALCONV_SURVEY_SIZE * sizeof(float));
static_assert(survey_bytes == workspace_alignment, "the survey must not overwrite the phases");

}  // namespace

Fixer::Fixer(const Device& device, const Kernel& fft, const FixUp& kernels, double rtol)
    : device_(device),
      fft_(fft.traits),
      survey_{kernels.survey},
      tiles_{kernels.tiles},
      rtol_(rtol) {
    if (kernels.guard) guard_ = LoadedKernel{*kernels.guard};
}

void Fixer::load() {
    for (LoadedKernel* each : {&survey_, &tiles_, guard_ ? &*guard_ : nullptr}) {
        if (each != nullptr) each->functions = device_.get().load(*each->kernel.descriptor);
    }
}

FixUpArguments Fixer::arguments(const Shape& shape) const {
    // As many blocks as the GPU runs at once are soonest done if all is well. With rtol, it often
    // is not, and more blocks share the work more evenly.
    const int wave =
        device_.get().info.processors * std::max(tiles_.kernel.traits.blocks_per_sm, 2);
    if (rtol_ == 0) return {.blocks = wave};
    const Squares squares(fft_, shape);
    const auto within = [](int64_t reach, int64_t end) {
        return std::clamp<int64_t>(end, 1, reach);
    };
    return {.blocks = 16 * wave,
            .square_size = fft_.transform_size,
            .square_rows = std::min(squares.down.outputs, shape.output_height),
            .square_columns = std::min(squares.across.outputs, shape.output_width),
            .reach_rows = within(squares.down.reach, shape.pad_top + shape.height),
            .reach_columns = within(squares.across.reach, shape.pad_left + shape.width),
            .floor_over_rtol = static_cast<float>(floor_over_rtol(fft_, shape, rtol_))};
}

size_t Fixer::scratch_size(const Shape& shape) const {
    const auto size = [&](const LoadedKernel& loaded) {
        const Scratch scratch = scratch_needed(device_, loaded.kernel, shape, arguments(shape));
        return scratch.weights + scratch.others;
    };
    return survey_bytes + std::max(guard_ ? size(*guard_) : 0, size(tiles_));
}

void Fixer::run(const Shape& shape, const Tensors& tensors, const float* phases, char* scratch,
                size_t size, void* stream) const {
    auto* const verdict = reinterpret_cast<float*>(scratch);
    FixUpArguments given = arguments(shape);
    given.survey = verdict;
    const Stages stages{.of_weights = true,
                        .others = true,
                        .others_room = scratch + survey_bytes,
                        .room = {.others = size - survey_bytes},
                        .one_room = true};
    if (guard_) {  // It marks the first output of each plane in which it leaves any work.
        convolve(device_, *guard_, shape, tensors, stages, stream, given);
        survey(device_, survey_, fft_, shape, tensors.output, verdict, stream);
    } else {
        survey(device_, survey_, fft_, plain_shape(fft_, shape), phases, verdict, stream);
    }
    // A GPU's kernel reads the verdict itself, because the host must not wait for it.
    const auto spoiled = [](float value) { return std::isinf(value); };
    if (!device_.get().info.gpu && std::none_of(verdict, verdict + HALCONV_SURVEY_SIZE, spoiled))
        return;
    convolve(device_, tiles_, shape, tensors, stages, stream, given);
}

}  // namespace halconv::runtime
