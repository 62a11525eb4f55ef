#include "execution/call.hpp"

#include <HalideRuntime.h>

#include <algorithm>
#include <utility>

#include "planning/squares.hpp"

namespace halconv::runtime {

namespace {

/// A halide_buffer_t of floats. Host and device hold the same address: a kernel uses one of them.
class Buffer {
public:
    /// Dense, innermost axis first.
    Buffer(const float* data, std::initializer_list<int64_t> extents) : Buffer(data) {
        int64_t stride = 1;
        for (const int64_t extent : extents) {
            add_axis(extent, stride);
            stride *= extent;
        }
    }

    Buffer(const float* data, const Layout& layout) : Buffer(data) {
        for (int axis = 3; axis >= 0; --axis) add_axis(layout.extents[axis], layout.strides[axis]);
    }

    Buffer(const float* data, std::span<const int64_t> extents, std::span<const int64_t> strides)
        : Buffer(data) {
        for (size_t axis = 0; axis < extents.size(); ++axis)
            add_axis(extents[axis], extents[axis] > 1 ? strides[axis] : 0);
    }

    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() = default;

    void* argument() { return &buffer_; }

private:
    explicit Buffer(const float* data) {
        if (data == nullptr) data = placeholder();
        buffer_.host = reinterpret_cast<uint8_t*>(const_cast<float*>(data));
        buffer_.device = reinterpret_cast<uintptr_t>(data);
        buffer_.type = halide_type_of<float>();
        buffer_.dim = axes_.data();
    }

    void add_axis(int64_t extent, int64_t stride) {
        axes_[buffer_.dimensions++] = {0, static_cast<int32_t>(extent),
                                       static_cast<int32_t>(stride)};
    }

    halide_buffer_t buffer_{};
    std::array<halide_dimension_t, 7> axes_;
};

// Work is counted in floating-point operations. Waking a thread takes as long as about this many.
constexpr double work_per_thread = 3e6;
constexpr double work_per_element = 30;  // Of reading or writing one.

int threads_for(const Device& device, double work) {
    return static_cast<int>(std::min<double>(device.info.processors, 1 + work / work_per_thread));
}

int32_t narrow(int64_t size) { return static_cast<int32_t>(size); }

/// Runs a pipeline that needs no workspace, and whose work is moving this many elements.
void run_helper(const Device& device, const LoadedKernel& helper, std::span<void*> addresses,
                int64_t elements, void* stream) {
    const int threads = threads_for(device, work_per_element * static_cast<double>(elements));
    run_pipeline({device, helper.kernel, &helper.functions, {.others = true}, stream, threads},
                 addresses);
}

#define HALCONV_PHASE_MEMBER(field) int32_t field;
struct AxisArguments {
    HALCONV_PHASE_AXIS(HALCONV_PHASE_MEMBER)
};

AxisArguments arguments_of(const PhaseAxis& axis) {
    const auto& [first, second] = axis.runs;
    return {.stride = narrow(axis.stride),
            .dilation = narrow(axis.dilation),
            .pad = narrow(axis.pad),
            .divisor = narrow(axis.divisor),
            .period = narrow(axis.period),
            .inverse = narrow(axis.inverse),
            .first_phases = narrow(first.phases),
            .first_length = narrow(first.length),
            .first_origin = narrow(axis.pad - first.start * axis.stride),
            .second_phases = narrow(second.phases),
            .second_length = narrow(second.length),
            .second_origin = narrow(axis.pad - second.start * axis.stride)};
}

#define HALCONV_BUFFER_MEMBER(name) Buffer name;
struct Arguments {
    HALCONV_ARGUMENTS(HALCONV_BUFFER_MEMBER, HALCONV_MEMBER)
};

Scratch run_convolution(const Run& run, const Shape& s, const Tensors& tensors,
                        const FixUpArguments& fix_up) {
    const bool flat = run.kernel.traits.index_space != HALCONV_SPACE_WINDOWED;
    // halconv/weight_gradient.hpp says how its tensors take the places of the forward ones.
    const bool exchanged = s.is_weight_gradient();
    const int64_t width = exchanged ? s.filter_width : s.output_width;
    const int64_t height = exchanged ? s.filter_height * s.group_inputs() : s.output_height;
    Arguments values{
        .input{tensors.input, {s.width, s.height, s.group_inputs(), s.groups, s.batch}},
        .weight{tensors.weight,
                {exchanged ? s.output_width * s.output_height : s.terms(), s.group_outputs(),
                 exchanged ? s.groups * s.batch : s.groups}},
        // A kernel may load a bias that it does not use, and the weight is at least as long.
        .bias{s.has_bias != 0 ? tensors.bias : tensors.weight, {s.group_outputs(), s.groups}},
        .filter_height = narrow(s.filter_height),
        .filter_width = narrow(s.filter_width),
        .stride_y = narrow(s.stride_y),
        .stride_x = narrow(s.stride_x),
        .dilation_y = narrow(s.dilation_y),
        .dilation_x = narrow(s.dilation_x),
        .pad_top = narrow(s.pad_top),
        .pad_left = narrow(s.pad_left),
        .output_height = narrow(s.output_height),
        .output_width = narrow(s.output_width),
        .has_bias = s.has_bias,
        .zero = 0,
        .output{tensors.output,
                {flat ? width * height : width, flat ? 1 : height, s.group_outputs(), s.groups,
                 exchanged ? s.segments.count : s.batch}},
        .fix_up_blocks = fix_up.blocks,
        .survey{fix_up.survey, {HALCONV_SURVEY_SIZE}},
        .estimate{tensors.output,
                  {s.output_width, s.output_height, s.group_outputs(), s.groups, s.batch}},
        .square_size = fix_up.square_size,
        .square_rows = narrow(fix_up.square_rows),
        .floor_over_rtol = fix_up.floor_over_rtol,
        .segment_rows = narrow(s.segments.rows),
        .segment_columns = narrow(s.segments.columns),
        .clamp_low = s.bounds().low,
        .clamp_high = s.bounds().high,
        .square_columns = narrow(fix_up.square_columns),
        .reach_rows = narrow(fix_up.reach_rows),
        .reach_columns = narrow(fix_up.reach_columns)};

#define HALCONV_BUFFER_ADDRESS(name) values.name.argument(),
#define HALCONV_SCALAR_ADDRESS(type, name) &values.name,
    void* addresses[]{nullptr, HALCONV_ARGUMENTS(HALCONV_BUFFER_ADDRESS, HALCONV_SCALAR_ADDRESS)};
    return run_pipeline(run, addresses);
}

}  // namespace

LoadedKernel load_helper(const Device& device, halconv_role role, bool last) {
    const std::vector<Kernel> helpers = helpers_for(role, device.info.helpers);
    const Kernel& helper = helpers.at(last ? helpers.size() - 1 : 0);
    return {helper, device.load(*helper.descriptor)};
}

Scratch scratch_needed(const Device& device, const Kernel& kernel, const Shape& shape,
                       const FixUpArguments& fix_up) {
    return run_convolution({device, kernel}, shape, {}, fix_up);
}

void convolve(const Device& device, const LoadedKernel& loaded, const Shape& shape,
              const Tensors& tensors, const Stages& stages, void* stream,
              const FixUpArguments& fix_up) {
    const double work = shape.flops() + work_per_element * shape.elements();
    const bool fixes_up = fix_up.blocks > 0 || loaded.kernel.traits.role == HALCONV_ROLE_GUARD;
    run_convolution({device, loaded.kernel, &loaded.functions, stages, stream,
                     threads_for(device, work), fixes_up ? nullptr : &shape},
                    shape, tensors, fix_up);
}

void survey(const Device& device, const LoadedKernel& surveyor, const halconv_traits& fft,
            const Shape& shape, const float* output, float* verdict, void* stream) {
    Buffer in(output, {shape.output_width, shape.output_height, shape.out_channels * shape.batch});
    Buffer out(verdict, {HALCONV_SURVEY_SIZE});
    const Squares squares(fft, shape);
    int32_t step_x = narrow(squares.across.step), step_y = narrow(squares.down.step);
    void* addresses[]{nullptr, in.argument(), &step_x, &step_y, out.argument()};
    run_helper(device, surveyor, addresses, 0, stream);
}

void repack(const Device& device, const LoadedKernel& repacker, const float* source,
            const Layout& from, float* target, const Layout& to, void* stream, Repacking what,
            Bounds bounds) {
    // The kernel runs along its last axis. Scattered reads cost less than scattered writes, so for
    // a channels-last target that axis is the channels.
    const bool along_channels = to.strides[1] == 1 && to.extents[1] >= 8;
    const auto rows_join = [](const Layout& layout) {
        return layout.strides[2] == layout.extents[3] * layout.strides[3];
    };
    const bool one_row = device.info.gpu && rows_join(from) && rows_join(to);
    const auto turned = [&](Layout layout) {
        if (one_row) layout.extents[3] *= std::exchange(layout.extents[2], 1);
        if (along_channels) {
            std::swap(layout.extents[1], layout.extents[3]);
            std::swap(layout.strides[1], layout.strides[3]);
        }
        return layout;
    };
    // Each call takes as many images as its indices reach.
    const int64_t images = to.extents[0], most = std::min(most_images(from), most_images(to));
    for (int64_t first = 0; first < images; first += most) {
        const int64_t count = std::min(most, images - first);
        Buffer in(source + from.offset({first}), turned(from.first(count)));
        Buffer out(target + to.offset({first}), turned(to.first(count)));
        void* addresses[]{nullptr, in.argument(), &what, &bounds.low, &bounds.high, out.argument()};
        run_helper(device, repacker, addresses, element_count(to.extents) / images * count, stream);
    }
}

void extend(const Device& device, const LoadedKernel& extender, const float* source,
            const Layout& from, float* target, void* stream) {
    const Border& border = from.border;
    int32_t mode = border.mode, top = narrow(border.top), left = narrow(border.left);
    Layout image = from;
    image.extents[2] = border.height, image.extents[3] = border.width;
    Buffer in(source, image), out(target, from.packed());
    void* addresses[]{nullptr, in.argument(), &mode, &top, &left, out.argument()};
    run_helper(device, extender, addresses, element_count(from.extents), stream);
}

void fold(const Device& device, const LoadedKernel& folder, const float* source,
          const Layout& padded, float* target, const Layout& to, void* stream) {
    const Border& border = padded.border;
    int32_t mode = border.mode, top = narrow(border.top), left = narrow(border.left);
    int32_t width = narrow(border.width), height = narrow(border.height);
    Buffer in(source, padded), out(target, to);
    void* addresses[]{nullptr, in.argument(), &mode, &top, &left, &width, &height, out.argument()};
    run_helper(device, folder, addresses, element_count(padded.extents), stream);
}

void flip(const Device& device, const LoadedKernel& flipper, const PhasePart& part,
          const float* weight, float* flipped, void* stream) {
    const Shape& s = part.shape;
    Buffer in(weight + part.offset, part.extents, part.strides);
    Buffer out(flipped, {s.terms(), s.group_outputs(), s.groups});
    void* addresses[]{nullptr, in.argument(), out.argument()};
    run_helper(device, flipper, addresses, element_count(s.weight_extents()), stream);
}

void interleave(const Device& device, const LoadedKernel& interleaver, const Phases& phases,
                const Layout& bias, const Layout& output, const Tensors& tensors, Bounds bounds,
                void* stream) {
    const Extents& extents = output.extents;
    int32_t has_bias = tensors.bias != nullptr ? 1 : 0;
    int32_t channels = narrow(extents[1]), planes = narrow(extents[0] * extents[1]);
    Buffer sums(tensors.input, {extents[0] * phases.image_size});
    // The kernel may load a bias that it does not use.
    Buffer biases(has_bias != 0 ? tensors.bias : tensors.input, {&extents[1], 1},
                  std::array{has_bias * bias.strides[0]});
    Buffer out(tensors.output, output);
    AxisArguments down = arguments_of(phases.down), across = arguments_of(phases.across);
#define HALCONV_DOWN_ADDRESS(field) &down.field,
#define HALCONV_ACROSS_ADDRESS(field) &across.field,
    void* addresses[]{nullptr,
                      sums.argument(),
                      biases.argument(),
                      &has_bias,
                      &channels,
                      &planes,
                      &bounds.low,
                      &bounds.high,
                      HALCONV_PHASE_AXIS(HALCONV_DOWN_ADDRESS)
                          HALCONV_PHASE_AXIS(HALCONV_ACROSS_ADDRESS) out.argument()};
    run_helper(device, interleaver, addresses, element_count(extents), stream);
}

void split_phases(const Device& device, const LoadedKernel& splitter, const float* source,
                  const Extents& from, float* target, const Extents& to, const SplitAxis& down,
                  const SplitAxis& across, void* stream) {
    Buffer in(source, Layout("source", from)), out(target, Layout("target", to));
#define HALCONV_DOWN_VALUE(field) narrow(down.field),
#define HALCONV_ACROSS_VALUE(field) narrow(across.field),
    std::array values{HALCONV_SPLIT_AXIS(HALCONV_DOWN_VALUE)
                          HALCONV_SPLIT_AXIS(HALCONV_ACROSS_VALUE)};
    std::array<void*, values.size() + 3> addresses{nullptr, in.argument()};
    for (size_t i = 0; i < values.size(); ++i) addresses.at(i + 2) = &values.at(i);
    addresses.back() = out.argument();
    run_helper(device, splitter, addresses, element_count(to), stream);
}

void join_phases(const Device& device, const LoadedKernel& joiner, const Polyphase& phases,
                 const float* source, float* output, const Shape& shape, void* stream) {
    Buffer in(source, Layout("source", phases.shape.y_extents()));
    Buffer out(output, Layout("output", shape.y_extents()));
    int32_t rows = narrow(phases.down.output_phases), columns = narrow(phases.across.output_phases);
    void* addresses[]{nullptr, in.argument(), &rows, &columns, out.argument()};
    run_helper(device, joiner, addresses, element_count(shape.y_extents()), stream);
}

void add_segments(const Device& device, const LoadedKernel& adder, const Shape& shape,
                  const float* partial_sums, float* output, void* stream) {
    const int64_t weights = element_count(shape.w_extents());
    Buffer in(partial_sums, {weights, shape.segments.count}), out(output, {weights});
    float zero = 0;
    void* addresses[]{nullptr, in.argument(), &zero, out.argument()};
    run_helper(device, adder, addresses, weights * shape.segments.count, stream);
}

}  // namespace halconv::runtime
