#include "execution/call.hpp"

#include <HalideRuntime.h>

#include <algorithm>

#include "planning/cost_model.hpp"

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
    std::array<halide_dimension_t, 5> axes_;
};

// Work is counted in floating-point operations. Waking a thread takes as long as about this many.
constexpr double work_per_thread = 3e6;
constexpr double work_per_element = 30;  // Of reading or writing one.

int threads_for(const Device& device, double work) {
    return static_cast<int>(std::min<double>(device.info.processors, 1 + work / work_per_thread));
}

#define HALCONV_BUFFER_MEMBER(name) Buffer name;
struct Arguments {
    HALCONV_ARGUMENTS(HALCONV_BUFFER_MEMBER, HALCONV_MEMBER)
};

Scratch run_convolution(const Run& run, const Shape& s, const Tensors& tensors,
                        const FixUpArguments& fix_up) {
    const auto narrow = [](int64_t size) { return static_cast<int32_t>(size); };
    const bool flat = run.kernel.traits.index_space != HALCONV_SPACE_WINDOWED;
    Arguments values{
        .input{tensors.input, {s.width, s.height, s.group_inputs(), s.groups, s.batch}},
        .weight{tensors.weight, {s.terms(), s.group_outputs(), s.groups}},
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
                {flat ? s.output_width * s.output_height : s.output_width,
                 flat ? 1 : s.output_height, s.group_outputs(), s.groups, s.batch}},
        .fix_up_blocks = fix_up.blocks,
        .survey{fix_up.survey, {HALCONV_SURVEY_SIZE}},
        .estimate{tensors.output,
                  {s.output_width, s.output_height, s.group_outputs(), s.groups, s.batch}},
        .square_size = fix_up.square_size,
        .filter_part = fix_up.filter_part,
        .floor_over_rtol = fix_up.floor_over_rtol};

#define HALCONV_BUFFER_ADDRESS(name) values.name.argument(),
#define HALCONV_SCALAR_ADDRESS(type, name) &values.name,
    void* addresses[]{nullptr, HALCONV_ARGUMENTS(HALCONV_BUFFER_ADDRESS, HALCONV_SCALAR_ADDRESS)};
    return run_pipeline(run, addresses);
}

}  // namespace

Scratch scratch_needed(const Device& device, const Kernel& kernel, const Shape& shape,
                       const FixUpArguments& fix_up) {
    return run_convolution({device, kernel}, shape, {}, fix_up);
}

void convolve(const Device& device, const LoadedKernel& loaded, const Shape& shape,
              const Tensors& tensors, const Stages& stages, void* stream,
              const FixUpArguments& fix_up) {
    const int64_t elements = element_count(shape.input_extents()) +
                             element_count(shape.weight_extents()) +
                             element_count(shape.output_extents());
    const double work = shape.flops() + work_per_element * static_cast<double>(elements);
    run_convolution(
        {device, loaded.kernel, &loaded.functions, stages, stream, threads_for(device, work)},
        shape, tensors, fix_up);
}

void survey(const Device& device, const LoadedKernel& surveyor, const halconv_traits& fft,
            const Shape& shape, const float* output, float* verdict, void* stream) {
    Buffer in(output, {shape.output_width, shape.output_height, shape.out_channels * shape.batch});
    Buffer out(verdict, {HALCONV_SURVEY_SIZE});
    auto step_x = static_cast<int32_t>(outputs_per_square(fft, shape.filter_width));
    auto step_y = static_cast<int32_t>(outputs_per_square(fft, shape.filter_height));
    void* addresses[]{nullptr, in.argument(), &step_x, &step_y, out.argument()};
    run_pipeline({device, surveyor.kernel, &surveyor.functions, {.others = true}, stream},
                 addresses);
}

void repack(const Device& device, const LoadedKernel& repacker, const float* source,
            const Layout& from, float* target, const Layout& to, void* stream, Repacking what) {
    Buffer in(source, from), out(target, to);
    const double work = work_per_element * static_cast<double>(element_count(to.extents));
    void* addresses[]{nullptr, in.argument(), &what, out.argument()};
    run_pipeline({device,
                  repacker.kernel,
                  &repacker.functions,
                  {.others = true},
                  stream,
                  threads_for(device, work)},
                 addresses);
}

}  // namespace halconv::runtime
