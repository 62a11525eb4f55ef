#include "kernels/convolution_arguments.hpp"

#include "error.hpp"
#include "kernels/channels_last.hpp"
#include "kernels/tensor_maps.hpp"

namespace halconv::runtime {

namespace {

using Axes = std::array<int64_t, 5>;

// halconv/input_gradient.hpp and halconv/weight_gradient.hpp say how their tensors take the places
// of the forward ones.

PerTensor<Buffer> dense_buffers(const halconv_traits& traits, const Job& job) {
    const Shape& s = job.shape;
    const bool flat = traits.index_space != HALCONV_SPACE_WINDOWED,
               gradient = s.is_weight_gradient();
    const int64_t width = gradient ? s.filter_width : s.output_width;
    const int64_t height = gradient ? s.filter_height * s.group_inputs() : s.output_height;
    const int64_t outputs = s.group_outputs();
    return {Buffer(job.input.type, {s.width, s.height, s.group_inputs(), s.groups, s.batch}),
            Buffer(job.weight.type, {gradient ? s.output_width * s.output_height : s.terms(),
                                     outputs, gradient ? s.groups * s.batch : s.groups}),
            Buffer(job.bias.type, {outputs, s.groups}),
            Buffer(job.output.type, {flat ? width * height : width, flat ? 1 : height, outputs,
                                     s.groups, gradient ? s.segments.count : s.batch})};
}

PerTensor<Buffer> channels_last_buffers(const halconv_traits& traits, const Job& job) {
    const Shape& s = job.shape;
    const int64_t members = groups_per_bundle(traits, s);
    if (members == 0) unsupported("a slice's channels would not be whole vectors");
    if (const char* why = tensor_map_refusal(traits, s)) unsupported(why);  // Of a slice.
    const int64_t bundles = s.groups / members;
    const auto images = [&](const Tensor& tensor) {
        const auto [count, channels, rows, columns] = tensor.extents();
        // Any stride will do for an axis of extent 1, and 0 is a whole number of vectors.
        const auto stride = [&](int axis) {
            return tensor.extents()[axis] > 1 ? tensor.layout.strides[axis] : 0;
        };
        return Buffer(tensor.type, Axes{columns, rows, channels / bundles, bundles, count},
                      Axes{stride(3), stride(2), 1, channels / bundles, stride(0)});
    };
    const Buffer bias(job.input.type, {s.bias_extents()[0] / bundles, bundles});
    if (s.is_weight_gradient() && traits.index_space == HALCONV_SPACE_IM2COL) {
        const Buffer sums(job.output.type, {job.output.extents()[1] * s.taps(), 1,
                                            s.group_outputs(), s.groups, s.segments.count});
        return {images(job.input), images(job.weight), bias, sums};
    }
    if (s.is_weight_gradient()) {
        const auto [outputs, inputs, rows, columns] = job.output.extents();
        const Layout sums =
            Layout::channels_last({s.segments.count, outputs, rows * inputs, columns});
        return {images(job.input), images(job.weight), bias, images(job.output.with(sums))};
    }
    auto [output, input, row, column] = job.weight.layout.strides;
    if (s.filter_width == 1) column = 0;
    if (s.filter_height == 1) row = 0;
    if (s.is_input_gradient()) {
        const Buffer transposed(
            job.weight.type,
            Axes{s.filter_width, s.filter_height, s.group_outputs(), s.group_inputs(), s.groups},
            Axes{column, row, output, input, job.group_stride()});
        return {images(job.input), transposed, bias, images(job.output)};
    }
    const Buffer weight(
        job.weight.type,
        Axes{s.filter_width, s.filter_height, job.weight.extents()[1], s.group_outputs(), s.groups},
        Axes{column, row, input, output, job.group_stride()});
    return {images(job.input), weight, bias, images(job.output)};
}

}  // namespace

std::vector<Argument> convolution_arguments(const halconv_traits& traits, const Job& job,
                                            const FixUpArguments& fix_up) {
    for (const Which which : all_tensors) {
        if (element_count(job[which].extents()) > max_elements)
            unsupported("a slice would have more than ", max_elements, " elements");
    }
    const Shape& s = job.shape;
    const auto [input, weight, bias, output] =
        (traits.channels_last != 0 ? channels_last_buffers : dense_buffers)(traits, job);
    return {{"input", input},
            {"weight", weight},
            {"bias", bias},
            {"output", output},
            {"survey", Buffer(ElementType::float32, {HALCONV_SURVEY_SIZE})},
            {"estimate", Buffer(job.output.type, {s.output_width, s.output_height,
                                                  s.group_outputs(), s.groups, s.batch})},
            {"extra", output},
            {"filter_height", s.filter_height},
            {"filter_width", s.filter_width},
            {"stride_y", s.stride_y},
            {"stride_x", s.stride_x},
            {"dilation_y", s.dilation_y},
            {"dilation_x", s.dilation_x},
            {"pad_top", s.pad_top},
            {"pad_left", s.pad_left},
            {"padding_mode", s.padding_mode},
            {"output_height", s.is_input_gradient() ? s.height : s.output_height},
            {"output_width", s.is_input_gradient() ? s.width : s.output_width},
            {"has_bias", s.has_bias},
            {"is_bfloat", s.type == HALCONV_BFLOAT16},
            {"clamp_low", s.bounds().low},
            {"clamp_high", s.bounds().high},
            {"zero", 0.0F},
            {"segment_rows", s.segments.rows},
            {"segment_columns", s.segments.columns},
            {"fix_up_blocks", fix_up.blocks},
            {"square_size", fix_up.square_size},
            {"square_rows", fix_up.square_rows},
            {"square_columns", fix_up.square_columns},
            {"reach_rows", fix_up.reach_rows},
            {"reach_columns", fix_up.reach_columns},
            {"floor_over_rtol", fix_up.floor_over_rtol}};
}

Call convolution_call(const Device& device, const Kernel& kernel, const Job& job,
                      const FixUpArguments& fix_up) {
    return {device,
            kernel,
            convolution_arguments(kernel.traits, job, fix_up),
            {job.shape.elements(), job.shape.flops()}};
}

}  // namespace halconv::runtime
