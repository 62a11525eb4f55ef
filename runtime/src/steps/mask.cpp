#include "steps/mask.hpp"

#include <algorithm>
#include <utility>

#include "error.hpp"
#include "kernels/registry.hpp"

namespace halconv::runtime {

namespace {

class Mask : public Step {
public:
    Mask(const Device& device, Masking masking, const Tensor& mask, const Tensor& source,
         const Tensor& target)
        : masking_(masking) {
        if (element_count(target.extents()) > max_elements)
            unsupported("a slice would have more than ", max_elements, " elements");
        // The kernel runs along its first axis, and has the images last.
        std::array<size_t, 4> order{3, 2, 1, 0};
        std::stable_sort(order.begin(), order.end() - 1, [&](size_t a, size_t b) {
            const auto rank = [&](size_t axis) {
                return std::pair(target.extents().at(axis) == 1,
                                 std::abs(target.layout.strides.at(axis)));
            };
            return rank(a) < rank(b);
        });
        // On a GPU, axes that count on from the first in all three tensors make one long row.
        size_t joined = 1;
        const auto counts_on = [&](const Tensor* tensor) {
            const auto& [extents, strides] = tensor->layout;
            const size_t last = order.at(joined - 1);
            return strides.at(order.at(joined)) == strides.at(last) * extents.at(last);
        };
        while (device.info.gpu && joined < 3 &&
               std::ranges::all_of(std::array{&mask, &source, &target}, counts_on))
            ++joined;
        const auto buffer = [&](const Tensor& tensor) {
            Extents extents{}, strides{};
            for (size_t i = 0; i < order.size(); ++i) {
                extents.at(i) = tensor.extents().at(order.at(i));
                strides.at(i) = tensor.layout.strides.at(order.at(i));
            }
            for (size_t i = 1; i < joined; ++i) extents[0] *= std::exchange(extents.at(i), 1);
            return Buffer(tensor.type, extents, strides);
        };
        calls_.push_back({device,
                          helper_for(HALCONV_ROLE_MASK, listed_as(target.type), device.info),
                          {{"source", buffer(source)},
                           {"mask", buffer(mask)},
                           {"output", buffer(target)},
                           {"marks", masking == Masking::mark},
                           {"keeps", masking == Masking::copy}},
                          {static_cast<double>(element_count(target.extents()))}});
        milliseconds_ = copy_milliseconds(device.info, source, target);
    }

    void run(const Frame& frame) const override {
        if (!frame.does_others) return;
        const auto& [input, weight, bias, output] = frame.tensors;
        calls_.front()({masking_ == Masking::copy ? input : output, frame.extra, output},
                       frame.stream);
    }

private:
    std::string text() const override {
        constexpr std::array lines{"Mask the output, marking what is wanted",
                                   "Mask the output, clearing what is not wanted",
                                   "Mask the output, copying what is wanted"};
        return lines.at(static_cast<size_t>(masking_));
    }

    Masking masking_;
};

}  // namespace

StepPtr apply_mask(const Device& device, Masking masking, const Tensor& mask, const Tensor& source,
                   const Tensor& target) {
    return std::make_unique<Mask>(device, masking, mask, source, target);
}

}  // namespace halconv::runtime
