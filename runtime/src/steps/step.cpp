#include "steps/step.hpp"

#include <algorithm>

namespace halconv::runtime {

Scratch Step::scratch() const {
    return {weights_.size() + others_.size() + below_.workspace, weights_.size() + below_.prepared,
            others_.size() + below_.prepared_workspace};
}

halconv_numerics Step::numerics() const {
    int32_t loosest = HALCONV_ORDERED;
    for (const Call& call : calls_) {
        if (call.convolves) loosest = std::max(loosest, call.kernel().traits.numerics);
    }
    for (const Child& child : children_)
        loosest = std::max<int32_t>(loosest, child.step->numerics());
    return static_cast<halconv_numerics>(loosest);
}

size_t Step::alignment(Which which) const {
    size_t most = 0;
    for (const Call& call : calls_) {
        const halconv_traits& traits = call.kernel().traits;
        const bool in_vectors =
            traits.operation == HALCONV_WEIGHT_GRADIENT
                ? which != Which::output || traits.index_space == HALCONV_SPACE_IM2COL
                : which != Which::weight;
        if (!in_vectors) continue;
        most = std::max<size_t>(
            most, traits.channel_lanes * size_of(static_cast<ElementType>(traits.type)));
    }
    for (const Child& child : children_) most = std::max(most, child.step->alignment(which));
    return most;
}

int64_t Step::slices() const {
    int64_t most = 1;
    for (const Child& child : children_) most = std::max(most, child.step->slices());
    return most;
}

void Step::print(std::vector<StepLine>& lines, int depth) const {
    lines.push_back({depth, text(), milliseconds_});
    for (const Child& child : children_) child.step->print(lines, depth + 1);
}

void Step::load(LoadedKernels& loaded) {
    for (Call& call : calls_) call.load(loaded);
    for (const Child& child : children_) child.step->load(loaded);
}

const Step& Step::adopt(StepPtr child, int64_t times) {
    const Scratch its = child->scratch();
    milliseconds_ += static_cast<double>(times) * child->milliseconds();
    children_.push_back({std::move(child), below_.prepared});
    below_ = {std::max(below_.workspace, its.workspace), below_.prepared + times * its.prepared,
              std::max(below_.prepared_workspace, its.prepared_workspace)};
    return *children_.back().step;
}

Frame Step::frame_for(size_t child, Frame frame) const {
    frame.others_start += others_.size();
    frame.weights_end -= weights_.size() + (frame.prepared ? children_[child].prepared_offset : 0);
    return frame;
}

double copy_milliseconds(const DeviceInfo& device, const Tensor& source, const Tensor& target) {
    constexpr double launch_seconds = 5e-6, bandwidth_reached = 0.6;
    constexpr double cpu_cycles = 2;  // Of a core, for each element that it moves.
    // In doubles, because planning also prices tensors that are far too large to make.
    const auto elements = [](const Tensor& tensor) {
        const auto [a, b, c, d] = tensor.extents();
        return static_cast<double>(a * b) * static_cast<double>(c * d);
    };
    // A GPU writes sectors of 32 bytes, so it pays for the gaps between elements too.
    int64_t spacing = device.gpu ? 32 / size_of(target.type) : 1;
    for (const int64_t stride : target.layout.strides)
        spacing = std::min(spacing, std::max<int64_t>(std::abs(stride), 1));
    const double bytes = elements(source) * static_cast<double>(size_of(source.type)) +
                         elements(target) * static_cast<double>(spacing * size_of(target.type));
    const double cycles = device.gpu ? 0 : elements(target) * cpu_cycles / device.processors;
    return 1e3 * (launch_seconds + cycles / device.cycles_per_second +
                  bytes / (bandwidth_reached * device.bytes_per_second));
}

}  // namespace halconv::runtime
