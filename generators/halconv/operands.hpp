// The arguments of every convolution pipeline, and what a kernel may assume about them.
#pragma once

#include <Halide.h>

#include <limits>
#include <vector>

#include "halconv/elements.hpp"

namespace halconv {

/// The values of one problem size that a kernel accepts, both ends included.
struct Sizes {
    static constexpr int unbounded = std::numeric_limits<int>::max();

    int min = 1;
    int max = unbounded;

    static Sizes exactly(int value) { return {value, value}; }
    static Sizes up_to(int max) { return {1, max}; }
};

/// The problems that a kernel is compiled for; by default, all of them. Whatever is narrowed here
/// is known to the compiler, and the plan keeps other problems away from the kernel.
struct Accepts {
    Sizes filter_height, filter_width;
    Sizes stride_y, stride_x;
    Sizes dilation_y, dilation_x;
    Sizes group_inputs;  ///< Input channels per group: exactly 1 is a depthwise convolution.
    bool padding = true;
    Types types;
    /// Whether the kernel also takes padding that repeats the image's pixels, as long as that is
    /// narrower than the image. For any other kernel, a plan draws such a border in a copy.
    bool borders = false;

    /// Whether the kernel reads and writes channels-last images where they lie, and takes the
    /// weight with any strides. Otherwise all of its tensors are dense NCHW.
    bool channels_last = false;
    /// How many channels of a pixel it moves at once. The number of channels, and each image's
    /// address and other strides, are then multiples of that many elements.
    int channel_lanes = 1;
    int most_group_outputs = Sizes::unbounded;  ///< Output channels per group.
    /// Whether it moves the weight in such vectors too. The weight is then channels-last, with no
    /// gaps and an aligned address, and a plan copies one that is not.
    bool dense_weight = false;
    /// Whether an H100's bulk copy engine gathers both operands: see halconv/tensor_map.hpp. A
    /// plan then keeps away filters and padding that reach further than a tensor map can say.
    bool through_maps = false;
};

/// The caller's tensors, and the sizes of the problem. Halide lists the innermost axis
/// first, so the axes read backwards from NCHW. Groups have an axis of their own: deriving the
/// group from the channel by division would leave a staged tile with no constant bound.
class Operands {
public:
    explicit Operands(const Accepts& accepts);

    const Accepts accepts;
    const Types types = accepts.types;

    Halide::ImageParam input{types.element, 5, "input"};  ///< (x, y, channel, group, image)
    /// (tap, output channel, group); beside channels-last images (kx, ky, c, output channel,
    /// group).
    Halide::ImageParam weight{types.element, accepts.channels_last ? 5 : 3, "weight"};
    Halide::ImageParam bias{types.element, 2, "bias"};  ///< (output channel, group)

    /// Only the pass skip_finite_tiles reads it. See halconv/survey.hpp.
    Halide::ImageParam survey{Halide::Float(32), 1, "survey"};

    Halide::Expr segment_rows, segment_columns;  ///< For halconv/weight_gradient.hpp.

    // Each is a constant where `Accepts` fixes it, and a run-time value otherwise.
    Halide::Expr filter_height, filter_width;
    Halide::Expr stride_y, stride_x;
    Halide::Expr dilation_y, dilation_x;
    Halide::Expr pad_top, pad_left;
    Halide::Expr padding_mode;  ///< A halconv_padding_mode.
    Halide::Expr output_height, output_width;
    Halide::Expr group_inputs, group_outputs, groups, batch;
    Halide::Expr has_bias;
    Halide::Expr clamp_low, clamp_high;

    /// Zero, unknown to the compiler. Given a literal it would drop `0 * weight` and `0 + product`,
    /// and with them the NaN of an infinite weight over padding and the sign of a zero.
    Halide::Expr zero;

    /// Promises the layout of a buffer over (x, y, channel, group, image). `one_channel` says that
    /// a group has no more.
    void declare_images(Halide::OutputImageParam images, bool one_channel) const;

    /// The pipeline's inputs.
    const std::vector<Halide::Argument>& arguments() const { return arguments_; }

protected:
    /// The runtime finds each argument by its name: see kernels/convolution_arguments.cpp.
    Halide::Expr add_scalar(const char* name, Halide::Type type = Halide::Int(32));
    /// Adds an input with the layout that `declare_images` promises.
    Halide::ImageParam add_images(const char* name, bool one_channel);

private:
    std::vector<Halide::Argument> arguments_;
};

/// Promises that a buffer starts at the origin and has no gaps, and that its rows are whole aligned
/// vectors of `lanes`.
void declare_dense(Halide::OutputImageParam buffer, int lanes = 1);

}  // namespace halconv
