#include "steps/convert.hpp"

#include <algorithm>

#include "error.hpp"
#include "problem/problem_string.hpp"
#include "steps/slices.hpp"

namespace halconv::runtime {

namespace {

/// The kernel's source. Its x and its channels have three digits each, of which only a flip needs
/// more than one: (x, x, x, y, channel, channel, channel, image).
struct Digits {
    std::array<int64_t, 8> extents, strides;
    int64_t offset = 0;  ///< In bytes, of its first element.

    /// Joins the digits that count on from each other in memory. If that leaves one for x and one
    /// for the channels, the kernel needs no divisions.
    void simplify() {
        for (const int lowest : {0, 4}) {
            for (int digit = lowest + 1; digit < lowest + 3; ++digit) {
                if (extents[lowest] == 1) strides[lowest] = strides[digit];
                if (extents[digit] > 1 && strides[digit] != strides[lowest] * extents[lowest])
                    break;
                extents[lowest] *= std::exchange(extents[digit], 1);
            }
        }
    }
};

Kernel kernel_for(const Conversion& what, const DeviceInfo& device) {
    std::vector<Kernel> kernels =
        helpers_for(HALCONV_ROLE_CONVERT, listed_as(what.source.type), device);
    std::erase_if(kernels, [&](const Kernel& each) {
        return each.traits.converts_to != static_cast<int32_t>(listed_as(what.target.type));
    });
    if (kernels.empty()) lacks_helper(HALCONV_ROLE_CONVERT);
    return kernels.front();
}

class Convert : public Step {
public:
    Convert(const Device& device, const Conversion& what, const Digits& source,
            const Layout& target, std::string line)
        : offset_(source.offset), line_(std::move(line)) {
        const bool has_digits =
            source.extents[1] * source.extents[2] * source.extents[5] * source.extents[6] > 1;
        calls_.push_back({device,
                          kernel_for(what, device.info),
                          {{"source", Buffer(what.source.type, source.extents, source.strides)},
                           {"output", Buffer(what.target.with(target))},
                           {"is_bfloat", what.source.type == ElementType::bfloat16 ||
                                             what.target.type == ElementType::bfloat16},
                           {"has_digits", has_digits && !what.border},
                           {"mode", what.border.mode},
                           {"top", what.border.top},
                           {"left", what.border.left},
                           {"effect", static_cast<int>(what.effect)},
                           {"clamp_low", what.bounds.low},
                           {"clamp_high", what.bounds.high}},
                          {static_cast<double>(element_count(target.extents))}});
        milliseconds_ = copy_milliseconds(device.info, what.source, what.target);
    }

    void run(const Frame& frame) const override {
        calls_.front()({frame.tensors.input + offset_, frame.tensors.output}, frame.stream);
    }

private:
    std::string text() const override { return line_; }

    int64_t offset_;
    std::string line_;
};

std::string line_for(const Conversion& what) {
    const char* const name = what.target.name;
    if (what.source.type != what.target.type)
        return text("Convert the ", name, " to ",
                    type_names.at(static_cast<size_t>(what.target.type)));
    if (what.border) return text("Convert the ", name, ", drawing its border");
    if (what.effect == HALCONV_EFFECT_CLAMP) return text("Convert the ", name, ", clamping it");
    if (what.effect != HALCONV_EFFECT_NONE) return "Convert sums of no terms";
    return text("Convert the ", name,
                what.target.layout.is_dense() ? " to dense" : " to its strides");
}

StepPtr convert_at_once(const Device& device, const Conversion& what) {
    Layout from = what.source.layout, to = what.target.layout;
    const auto exchange_axes = [&](int a, int b) {
        from = from.with_axes_exchanged(a, b), to = to.with_axes_exchanged(a, b);
    };
    const bool may_turn = !device.info.gpu || (from.strides[1] != 1 && to.strides[1] != 1);
    if (device.info.gpu && !what.border && from.rows_join() && to.rows_join()) {
        for (Layout* layout : {&from, &to})
            layout->extents[3] *= std::exchange(layout->extents[2], 1);
    }
    // The kernel runs along its last axis. Scattered reads cost less than scattered writes, so for
    // a channels-last target that axis is the channels.
    if (!what.border && to.strides[1] == 1 && to.extents[1] >= (device.info.gpu ? 4 : 8)) {
        exchange_axes(1, 3);
        if (device.info.gpu && from.strides[0] == 1 && from.extents[0] > 1) {
            exchange_axes(0, 1);  // A transposed weight.
        } else if (device.info.gpu && (from.strides[1] != 1 || from.extents[3] < 16)) {
            // Threads lie along the last two axes, and each takes several elements along axis 1.
            exchange_axes(1, 2), exchange_axes(0, 1);
            if (to.extents[1] == 1 && to.extents[2] % 8 == 0) {  // A lone image goes in eighths.
                for (Layout* layout : {&from, &to}) {
                    layout->extents[1] = 8, layout->extents[2] /= 8;
                    layout->strides[1] = layout->extents[2] * layout->strides[2];
                }
            }
        }
    }
    // The kernel transposes in tiles if the source runs along its channels. So where one tensor
    // runs along the rows and the other down the columns, those two axes take these roles.
    if (may_turn && !what.border && std::min(to.extents[2], to.extents[3]) >= 16) {
        if (to.strides[2] == 1) exchange_axes(2, 3);
        if (from.strides[2] == 1 && to.strides[3] == 1) exchange_axes(1, 2);
    }
    const auto [images, channels, rows, columns] = from.extents;
    const auto [image, channel, row, column] = from.strides;
    const Digits source{{columns, 1, 1, rows, channels, 1, 1, images},
                        {column, 0, 0, row, channel, 0, 0, image}};
    return std::make_unique<Convert>(device, what, source, to, line_for(what));
}

}  // namespace

StepPtr convert(const Device& device, const Conversion& conversion) {
    const auto& [source, target, border, effect, bounds] = conversion;
    const int64_t images = target.extents()[0];
    const int64_t most = std::min(source.layout.most_images(), target.layout.most_images());
    if (images == most) return convert_at_once(device, conversion);

    auto slices = std::make_unique<Slices>(Axis::images, most, Slices::Weights::shared);
    const auto add = [&](int64_t start, int64_t size, int64_t count) {
        if (size == 0) return;
        const Conversion part{source.with(source.layout.first(size)),
                              target.with(target.layout.first(size)), border, effect, bounds};
        slices->add(convert_at_once(device, part), count,
                    {source.offset({start}), 0, 0, target.offset({start})},
                    {source.offset({size}), 0, 0, target.offset({size})});
    };
    add(0, most, images / most);
    add(images / most * most, images % most, 1);
    return slices;
}

// The strides do all the work. They step backwards over a phase's taps, and the two kinds of
// channel have changed places.
StepPtr flip_taps(const Device& device, const Tensor& weight, const Phases& phases,
                  const PhasePart& part) {
    const auto& [s, rows, columns] = part;
    const auto [output, input, row, column] = weight.layout.strides;
    const int64_t outputs = s.group_inputs(),
                  inputs = weight.extents()[1];  // Of the caller's groups.
    const int64_t down = phases.down.period, across = phases.across.period;
    Digits source{
        {columns.taps, rows.taps, outputs, 1, columns.phases, rows.phases, inputs, s.groups},
        {columns.taps > 1 ? -across * column : 0, rows.taps > 1 ? -down * row : 0, output, 0,
         column, row, input, s.groups > 1 ? outputs * output : 0},
        weight.offset({0, 0, rows.first + (rows.taps - 1) * down,
                       columns.first + (columns.taps - 1) * across})};
    if (!device.info.gpu) source.simplify();  // A GPU's route for flips is tiled for all of them.
    const Tensor flipped =
        weight.dense({s.groups, s.group_outputs(), 1, s.terms()}).as(s.working_type());
    return std::make_unique<Convert>(device, Conversion{flipped.as(weight.type), flipped}, source,
                                     flipped.layout, "Convert the weight, flipping it");
}

StepPtr gather_groups(const Device& device, const Job& job) {
    const Shape& s = job.shape;
    const auto [output, input, row, column] = job.weight.layout.strides;
    const Digits source{
        {s.group_inputs(), s.filter_width, s.filter_height, 1, s.group_outputs(), s.groups, 1, 1},
        {input, column, row, 0, output, job.group_stride(), 0, 0}};
    const Tensor gathered = job.weight.dense({1, s.out_channels, 1, s.terms()});
    return std::make_unique<Convert>(device, Conversion{gathered, gathered}, source,
                                     gathered.layout, "Convert the weight, transposing each group");
}

// An output channel has three digits: its place in its group, that group's in its bundle, and the
// bundle.
StepPtr take_diagonals(const Device& device, const Tensor& bundled, const Tensor& weight,
                       int64_t group_outputs) {
    const auto [outputs, inputs, rows, columns] = weight.extents();
    const auto [output, input, row, column] = bundled.layout.strides;
    const int64_t members = bundled.extents()[1] / inputs, each = members * group_outputs;
    const Digits source{
        {columns, 1, 1, rows, group_outputs, members, outputs / each, inputs},
        {column, 0, 0, row, output, group_outputs * output + inputs * input, each * output, input}};
    return std::make_unique<Convert>(device, Conversion{bundled, weight}, source,
                                     weight.layout.with_axes_exchanged(0, 1),
                                     "Convert the output, taking its diagonals");
}

}  // namespace halconv::runtime
