#include "steps/exchange_operands.hpp"

#include <algorithm>
#include <cmath>

#include "steps/convert.hpp"

namespace halconv::runtime {

namespace {

template <typename Float>
bool all_are_normal(Address start, int64_t count) {
    const auto* const values = reinterpret_cast<const Float*>(start);  // NOLINT(*-int-to-ptr)
    return std::all_of(values, values + count, [](Float each) { return std::isnormal(each); });
}

class ExchangeOperands : public Step {
public:
    ExchangeOperands(const Device& device, const Job& job, const Tensor& sums, StepPtr exchanged,
                     StepPtr as_stated)
        : sums_(sums) {
        Layout turned = sums.layout.with_axes_exchanged(0, 1);
        first_output_ = sums.offset({0, 0, turned.extents[2] - 1, turned.extents[3] - 1});
        turned = {turned.extents,
                  {turned.strides[0], turned.strides[1], -turned.strides[2], -turned.strides[3]}};

        // The children prepare no weights, since either may be the only one to run.
        room_ = align_up(std::max(exchanged->scratch().workspace, as_stated->scratch().workspace));
        others_.take(room_ + sums.bytes());
        children_.push_back({std::move(exchanged), 0});
        children_.push_back({convert(device, {sums.with(turned), job.output}), 0});
        milliseconds_ = children_[0].step->milliseconds() + children_[1].step->milliseconds();
        children_.push_back({std::move(as_stated), 0});
    }

    void run(const Frame& frame) const override {
        if (!frame.does_others) return;
        const Address start = others_at(frame, 0), sums = start + room_;
        const auto run_child = [&](size_t child, const PerTensor<Address>& tensors) {
            children_[child].step->run(
                {.tensors = tensors, .others_start = start, .weights_end = sums});
        };
        run_child(0, {frame.tensors.weight, frame.tensors.input, 0, sums});
        const auto are_normal =
            sums_.type == ElementType::float64 ? all_are_normal<double> : all_are_normal<float>;
        if (are_normal(sums, element_count(sums_.extents()))) {
            run_child(1, {sums + first_output_, 0, 0, frame.tensors.output});
        } else {
            run_child(2, frame.tensors);
        }
    }

private:
    std::string text() const override { return "ExchangeOperands, or else the last child"; }

    Tensor sums_;
    size_t room_ = 0;
    int64_t first_output_ = 0;  ///< In bytes, from the start of the sums.
};

}  // namespace

std::optional<Job> with_operands_exchanged(const Job& job) {
    const Shape& s = job.shape;
    Shape other = s;
    std::swap(other.batch, other.out_channels);
    std::swap(other.height, other.filter_height), std::swap(other.width, other.filter_width);
    other.pad_top = s.output_height - 1 - s.pad_top;
    other.pad_left = s.output_width - 1 - s.pad_left;
    other.pad_bottom = s.height + s.pad_top - s.filter_height;
    other.pad_right = s.width + s.pad_left - s.filter_width;
    const bool is_plain = s.groups * s.stride_y * s.stride_x == 1 &&
                          s.dilation_y * s.dilation_x == 1 && s.has_bias == 0 && s.has_clamp == 0 &&
                          !s.repeats_pixels();
    // A crop could hide a NaN among the weights.
    const bool crops =
        std::min({other.pad_top, other.pad_bottom, other.pad_left, other.pad_right}) < 0;
    if (!is_plain || crops || 2 * other.taps() > s.taps() ||
        std::max(job.input.layout.span(), element_count(job.output.extents())) > max_elements)
        return std::nullopt;
    Job exchanged = job.dense(other);
    exchanged.input = job.weight, exchanged.weight = job.input;
    return exchanged;
}

StepPtr exchange_operands(const Device& device, const Job& job, const Job& exchanged_job,
                          StepPtr exchanged, StepPtr as_stated) {
    return std::make_unique<ExchangeOperands>(device, job, exchanged_job.output,
                                              std::move(exchanged), std::move(as_stated));
}

}  // namespace halconv::runtime
