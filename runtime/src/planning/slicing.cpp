#include "planning/slicing.hpp"

#include <algorithm>

#include "error.hpp"
#include "kernels/channels_last.hpp"
#include "planning/methods.hpp"
#include "problem/border.hpp"
#include "steps/buffered.hpp"
#include "steps/convert.hpp"
#include "steps/slices.hpp"

namespace halconv::runtime {

namespace {

/// The size of a slice along each of four axes, the outermost first.
using Box = std::array<int64_t, 4>;

class Slicer {
public:
    Slicer(const Job& job, const Device& device, const halconv_traits& traits,
           const PlanSlice& plan_slice)
        : job_(job), device_(device), traits_(traits), plan_slice_(plan_slice) {
        // A weight gradient's sums run over all images and rows, so those are never cut.
        if (job.shape.is_weight_gradient()) axes_[2] = Axis::input_channels;
    }

    /// As much of the job as 32-bit indices can reach.
    Box largest() const {
        Box size{};
        for (size_t i = 0; i < size.size(); ++i) size.at(i) = length_of(job_.shape, axes_.at(i));
        if (axes_[2] == Axis::images)
            size[2] = std::min(job_.input.layout.most_images(), job_.output.layout.most_images());
        if (job_.mask) size[2] = std::min(size[2], job_.mask->layout.most_images());
        return size;
    }

    /// The sizes that have one axis halved. Bands of rows stay whole tiles for as long as they can.
    std::vector<Box> halvings(const Box& size, int64_t tile_rows) const {
        std::vector<Box> smaller;
        for (const size_t i : {2, 0, 1, 3}) {
            const Axis axis = axes_.at(i);
            const bool channels = axis == Axis::output_channels || axis == Axis::input_channels;
            if (size.at(i) == 1 || (channels && size[0] > 1)) continue;
            if (axis == Axis::rows && job_.shape.is_weight_gradient()) continue;
            if (job_.shape.is_input_gradient() && (channels || axis == Axis::rows)) continue;
            int64_t unit = axis == Axis::rows && size.at(i) > tile_rows ? tile_rows : 1;
            if (channels) unit = filled_up(traits_, 1);  // Each slice must start at a whole vector.
            if (size.at(i) <= unit) continue;
            smaller.emplace_back(size).at(i) = divide_up(size.at(i), 2 * unit) * unit;
        }
        return smaller;
    }

    /// Of one slice's tensors.
    double elements(const Box& size) const {
        Job slice = job_;
        for (size_t i = 0; i < size.size(); ++i) {
            if (size.at(i) < length_of(slice.shape, axes_.at(i)))
                slice = cut_roughly(slice, axes_.at(i), size.at(i)).job;
        }
        return slice.shape.elements();
    }

    /// A `rough` tree takes all slices to be the largest. It is quick to make and can be priced,
    /// but must not be run.
    StepPtr tree(const Box& size, bool rough) const { return tree(job_, size, rough, 0); }

private:
    StepPtr tree(const Job& job, const Box& size, bool rough, size_t level) const {
        if (level == size.size()) return plan_slice_(job);
        const Axis axis = axes_.at(level);
        // A weight gradient's second operand is as large as its first, so it is copied in slices
        // too.
        if (const Tensor copy = as_taken_by(traits_, job, job.shape).weight;
            axis == Axis::input_channels && !job.weight.is_like(copy)) {
            Job inner = job;
            inner.weight = copy;
            StepPtr child = tree(inner, size, rough, level);
            std::vector<Copy> copies;
            copies.push_back(
                {Which::weight, copy.bytes(), convert(device_, {job.weight, inner.weight})});
            return buffered(std::move(copies), std::move(child));
        }
        const int64_t length = size.at(level);
        if (length >= length_of(job.shape, axis)) return tree(job, size, rough, level + 1);

        const bool cuts_weight = axis == Axis::groups || axis == Axis::output_channels;
        auto slices = std::make_unique<Slices>(
            axis, length, cuts_weight ? Slices::Weights::per_slice : Slices::Weights::shared);
        for (const Pieces& pieces :
             rough ? std::vector{cut_roughly(job, axis, length)} : cut(job, axis, length))
            slices->add(tree(pieces.job, size, rough, level + 1), pieces.count, pieces.first,
                        pieces.step, pieces.in_mask);
        return slices;
    }

    const Job& job_;
    const Device& device_;
    const halconv_traits& traits_;
    const PlanSlice& plan_slice_;
    std::array<Axis, 4> axes_{Axis::groups, Axis::output_channels, Axis::images, Axis::rows};
};

/// What slices of one size would take. Those that the kernel cannot run take endless memory.
struct Attempt {
    static constexpr double endless = 1e18;

    Box size;
    double bytes = endless, milliseconds = 0;
};

// Each round halves the axis that frees the most memory for the time that it adds.
Attempt search(const Slicer& slicer, double limit, int64_t tile_rows) {
    std::string failure;
    const auto attempt = [&](const Box& size) -> Attempt {
        try {
            const StepPtr tree = slicer.tree(size, /*rough=*/true);
            return {size, static_cast<double>(with_slack(tree->scratch().workspace)),
                    tree->milliseconds()};
        } catch (const Error& error) {  // Most often, an intermediate result outgrows its indices.
            failure = error.what();
            return {size};
        }
    };
    Attempt current = attempt(slicer.largest()), smallest = current;
    while (current.bytes > limit || current.bytes == Attempt::endless) {
        std::vector<Attempt> options;
        for (const Box& size : slicer.halvings(current.size, tile_rows))
            options.push_back(attempt(size));
        if (options.empty()) break;
        const auto rate = [&](const Attempt& option) {
            const double added = option.milliseconds - current.milliseconds;
            return (current.bytes - option.bytes) / std::max(added, 0.01 * current.milliseconds);
        };
        const auto elements = [&](const Attempt& option) { return slicer.elements(option.size); };
        const Attempt best = std::ranges::max(options, {}, [&](const Attempt& option) {
            return option.bytes < current.bytes ? rate(option) : 0;
        });
        // Until a slice fits its indices, any axis may be the one that is too long.
        current = best.bytes < Attempt::endless ? best : std::ranges::min(options, {}, elements);
        if (current.bytes < smallest.bytes) smallest = current;
    }
    if (smallest.bytes == Attempt::endless) unsupported(failure);
    return smallest;
}

}  // namespace

StepPtr slice_to_fit(const Job& job, const Planning& planning, const halconv_traits& traits,
                     const PlanSlice& plan_slice) {
    const size_t limit = planning.options.workspace_limit;
    const auto check_fits = [&](size_t bytes) {
        if (limit != 0 && bytes > limit)
            unsupported("it needs a workspace of ", bytes, " bytes, and the limit is ", limit);
    };
    const Slicer slicer(job, planning.device, traits, plan_slice);
    const int64_t tile_rows = method_of(traits).tile_rows(traits, over_padded_image(job.shape));
    const size_t room =
        limit != 0 ? limit - std::min(planning.held, limit) : default_workspace_limit;
    const Attempt found = search(slicer, static_cast<double>(room), tile_rows);
    check_fits(planning.held + static_cast<size_t>(found.bytes));
    StepPtr tree = slicer.tree(found.size, /*rough=*/false);
    check_fits(with_slack(planning.held + tree->scratch().workspace));
    return tree;
}

}  // namespace halconv::runtime
