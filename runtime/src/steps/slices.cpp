#include "steps/slices.hpp"

#include <algorithm>

#include "error.hpp"

namespace halconv::runtime {

void Slices::add(StepPtr child, int64_t count, const PerTensor<int64_t>& first,
                 const PerTensor<int64_t>& step, const std::optional<MaskOffsets>& in_mask) {
    const size_t prepared = child->scratch().prepared;
    const size_t start = sharing_ == Weights::shared ? 0 : below_.prepared;
    const size_t prepared_step = sharing_ == Weights::per_slice ? prepared : 0;
    adopt(std::move(child), count);
    children_.back().prepared_offset = start;
    below_.prepared = start + prepared + (count - 1) * prepared_step;
    // An epilogue's extra tensor has the output's offsets.
    const MaskOffsets extra = in_mask.value_or(MaskOffsets{first.output, step.output});
    offsets_.push_back({count, first, step, extra.first, extra.step, prepared_step});
}

int64_t Slices::slices() const {
    int64_t total = 0;
    for (size_t i = 0; i < children_.size(); ++i)
        total += offsets_[i].count * children_[i].step->slices();
    return total;
}

void Slices::run(const Frame& frame) const {
    for (size_t i = 0; i < children_.size(); ++i) {
        const auto& [count, first, step, extra_first, extra_step, prepared_step] = offsets_[i];
        for (int64_t n = 0; n < count; ++n) {
            Frame slice = frame_for(i, frame);
            const bool weights_are_done =
                (sharing_ == Weights::shared && (i > 0 || n > 0)) ||
                (sharing_ == Weights::per_child && n > 0 && frame.prepared);
            if (weights_are_done && !frame.does_others) break;
            if (weights_are_done) slice.does_weights = false;
            if (frame.prepared) slice.weights_end -= n * prepared_step;
            for (const Which which : all_tensors)
                slice.tensors[which] += first[which] + n * step[which];
            slice.extra += extra_first + n * extra_step;
            children_[i].step->run(slice);
        }
    }
}

void Slices::print(std::vector<StepLine>& lines, int depth) const {
    lines.push_back({depth, text(), milliseconds_});
    if (children_.empty()) return;
    const auto commonest = std::ranges::max_element(offsets_, {}, &Offsets::count);
    children_[commonest - offsets_.begin()].step->print(lines, depth + 1);
}

std::string Slices::text() const {
    constexpr std::array names{"group", "output channel", "input channel", "image", "row"};
    int64_t count = 0;
    for (const Offsets& each : offsets_) count += each.count;
    return runtime::text("Slices: ", count, " of ", size_, " ",
                         names.at(static_cast<size_t>(axis_)), size_ > 1 ? "s" : "");
}

}  // namespace halconv::runtime
