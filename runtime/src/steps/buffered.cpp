#include "steps/buffered.hpp"

#include <algorithm>
#include <utility>

namespace halconv::runtime {

namespace {

class Buffered : public Step {
public:
    Buffered(std::vector<Copy> copies, StepPtr child) {
        for (Copy& copy : copies) {
            if (copy.tensor == Which::output) continue;
            Arena& arena = copy.tensor == Which::weight ? weights_ : others_;
            operands_.push_back({copy.tensor, arena.take(copy.bytes), copy.unless_aligned_to});
            const double price = adopt(std::move(copy.step)).milliseconds();
            if (copy.unless_aligned_to > 0) milliseconds_ -= price;
        }
        adopt(std::move(child));
        for (Copy& copy : copies) {
            if (copy.tensor != Which::output) continue;
            if (copy.bytes > 0) output_ = others_.take(copy.bytes);
            adopt(std::move(copy.step));
        }
    }

    void run(const Frame& frame) const override {
        const auto copy = [&](size_t child, Address source, Address target) {
            children_[child].step->run(
                {.tensors{source, 0, 0, target}, .stream = frame.stream, .extra = frame.extra});
        };
        const size_t main = operands_.size();
        Frame inner = frame_for(main, frame);
        for (size_t i = 0; i < main; ++i) {
            const auto [which, offset, unless_aligned_to] = operands_[i];
            if (unless_aligned_to > 0 && inner[which] % unless_aligned_to == 0) continue;
            const bool is_weight = which == Which::weight;
            const Address room = is_weight ? weights_at(frame, offset) : others_at(frame, offset);
            const Address source = std::exchange(inner[which], room);
            if (is_weight ? frame.does_weights : frame.does_others) copy(i, source, room);
        }
        if (output_) inner.tensors.output = others_at(frame, *output_);
        children_[main].step->run(inner);
        if (main + 1 < children_.size() && frame.does_others)
            copy(main + 1, inner.tensors.output, frame.tensors.output);
    }

    size_t alignment(Which which) const override {
        const bool is_copied = which == Which::output
                                   ? output_.has_value()
                                   : std::ranges::count(operands_, which, &Operand::which) > 0;
        return is_copied ? 0 : Step::alignment(which);
    }

private:
    struct Operand {
        Which which;
        size_t offset, unless_aligned_to;
    };

    std::string text() const override {
        const bool may_skip =
            std::ranges::count(operands_, 0U, &Operand::unless_aligned_to) < std::ssize(operands_);
        return may_skip ? "Buffered, leaving an aligned weight where it is" : "Buffered";
    }

    std::vector<Operand> operands_;
    std::optional<size_t> output_;
};

}  // namespace

StepPtr buffered(std::vector<Copy> copies, StepPtr child) {
    if (copies.empty()) return child;
    return std::make_unique<Buffered>(std::move(copies), std::move(child));
}

}  // namespace halconv::runtime
