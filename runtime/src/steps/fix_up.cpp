#include "steps/fix_up.hpp"

#include <algorithm>

#include "error.hpp"
#include "kernels/squares.hpp"
#include "steps/mask.hpp"

namespace halconv::runtime {

namespace {

using Verdicts = std::array<float, HALCONV_SURVEY_SIZE>;

FixUpArguments guard_arguments(const Shape& shape, const halconv_traits& fft,
                               double floor_over_rtol) {
    const Squares squares(fft, shape);
    const auto within = [](int64_t reach, int64_t end) {
        return std::clamp<int64_t>(end, 1, reach);
    };
    return {.square_size = fft.transform_size,
            .square_rows = std::min(squares.down.outputs, shape.output_height),
            .square_columns = std::min(squares.across.outputs, shape.output_width),
            .reach_rows = within(squares.down.reach, shape.pad_top + shape.height),
            .reach_columns = within(squares.across.reach, shape.pad_left + shape.width),
            .floor_over_rtol = static_cast<float>(floor_over_rtol)};
}

}  // namespace

FixUp::FixUp(const Device& device, const Job& job, const halconv_traits& fft,
             const FixUpKernels& kernels, double floor_over_rtol, StepPtr child,
             std::optional<size_t> phased_output)
    : on_gpu_(device.info.gpu) {
    const Shape& shape = job.shape;
    adopt(std::move(child));
    if (!kernels.lists) {
        // A NaN spoils a whole square. To find the FFT's own squares, the survey looks at the
        // phases.
        surveyed_ = phased_output;
        const Shape plain = plain_shape(fft, shape);
        const Squares squares(fft, plain);
        // The columns of a strip are transformed apart, so a NaN spoils only its own.
        const int64_t step_x = fft.transformed_columns > 0 ? 1 : squares.across.step;
        add_calls(device, job, kernels, {plain, squares.down.step, step_x}, {});
        return;
    }
    if (job.mask) adopt(apply_mask(device, Masking::clear, *job.mask, job.output, job.output));
    milliseconds_ += kernels.lists->milliseconds_per_flop * shape.flops();
    add_calls(device, job, kernels, {shape, shape.output_height, shape.output_width},
              guard_arguments(shape, fft, floor_over_rtol));
}

FixUp::FixUp(const Device& device, const Job& job, const FixUpKernels& kernels,
             double tiles_milliseconds)
    : on_gpu_(device.info.gpu) {
    const Shape& shape = job.shape;
    if (job.mask) adopt(apply_mask(device, Masking::mark, *job.mask, job.output, job.output));
    milliseconds_ += tiles_milliseconds;
    add_calls(device, job, kernels, {shape, shape.output_height, shape.output_width}, {});
}

void FixUp::add_calls(const Device& device, const Job& job, const FixUpKernels& kernels,
                      const Survey& sample, FixUpArguments arguments) {
    const Shape& s = sample.surveyed;
    const ElementType type = job.output.type;
    others_.take(sizeof(Verdicts));
    calls_.push_back(
        {device,
         helper_for(HALCONV_ROLE_SURVEY, listed_as(type), device.info),
         {{"source", Buffer(type, {s.output_width, s.output_height, s.out_channels * s.batch})},
          {"output", Buffer(ElementType::float32, {HALCONV_SURVEY_SIZE})},
          {"step_x", sample.step_x},
          {"step_y", sample.step_y},
          {"is_bfloat", type == ElementType::bfloat16}},
         {}});

    // As many blocks as the GPU runs at once are soonest done if all is well. After lists, it often
    // is not, and more blocks share the work more evenly.
    const int wave = device.info.processors * std::max(kernels.tiles.traits.blocks_per_sm, 2);
    arguments.blocks = kernels.lists ? 16 * wave : wave;
    calls_.push_back(convolution_call(device, kernels.tiles, job, arguments));
    if (kernels.lists)
        calls_.push_back(convolution_call(device, kernels.lists->kernel, job, arguments));
    if (kernels.guard) calls_.push_back(convolution_call(device, *kernels.guard, job, arguments));

    // These kernels take over the FFT's memory, but for the weights, which later slices may share.
    for (size_t call = tiles; call < calls_.size(); ++call) {
        const auto [weights, others] = calls_[call].intermediates();
        weights_bytes_.at(call) = weights;
        below_.workspace = std::max(below_.workspace, below_.prepared + weights + others);
        below_.prepared_workspace = std::max(below_.prepared_workspace, weights + others);
    }
}

void FixUp::run(const Frame& frame) const {
    const Frame inner = frame_for(0, frame);
    children_.front().step->run(inner);
    if (!frame.does_others) return;

    const Address verdicts = others_at(frame, 0), room = inner.others_start;
    const auto run_call = [&](size_t call) {
        if (call >= calls_.size()) return;
        convolve(calls_[call], frame.tensors, frame.stream,
                 {true, true, room, room + weights_bytes_.at(call)}, verdicts);
    };
    run_call(guard);
    // Outputs that the caller does not want lose their marks.
    if (children_.size() > 1) children_.back().step->run(inner);
    run_call(lists);
    calls_[survey]({surveyed_ ? room + *surveyed_ : frame.tensors.output, verdicts}, frame.stream);
    // A GPU's kernel reads the verdicts itself, because the host must not wait for them.
    if (on_gpu_ ||
        std::ranges::count(*reinterpret_cast<const Verdicts*>(verdicts),  // NOLINT(*-to-ptr)
                           INFINITY) > 0)
        run_call(tiles);
}

std::string FixUp::text() const {
    std::string names;
    for (size_t call = calls_.size() - 1; call > tiles; --call)
        names += runtime::text(calls_[call].kernel().name(), call > lists ? ", " : " and ");
    return runtime::text("FixUp by ", names, calls_[tiles].kernel().name());
}

}  // namespace halconv::runtime
