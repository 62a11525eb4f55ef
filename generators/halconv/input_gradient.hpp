// The gradient of the input, for channels-last tensors, as one sum of its own.
#pragma once

#include "halconv/conv2d.hpp"

namespace halconv {

/// A pixel's gradient is the sum, over the taps that met that pixel, of the tap's weight times the
/// gradient of the output that it went into. Any forward kernel can compute that, but it needs a
/// launch for each phase of a stride, and may need a transposed copy of the weight. A kernel of
/// this algorithm needs neither.
///
/// With a stride of 2, the pixels in the even columns of the padded image meet only the even taps,
/// and those in the odd columns the odd taps. So the pixels fall into phases, and a phase is named
/// by its first tap. Along one axis, pixel i of the phase f is at `stride * i + f` in the padded
/// image. Its term j is the tap `f + stride * j`, times the gradient of output `i - j`.
///
/// The names of the forward sum are kept. `input` is the output gradient, `output` is the input
/// gradient, and `output_width` and `output_height` are the size of that. So c counts the layer's
/// output channels, and o its input channels. The stride, dilation and padding are the layer's.
///
/// There are two index spaces:
///
///   - `windowed` is for a depthwise layer with a stride that is fixed when compiling. In `sum` and
///     `result`, (x, y) is a pixel within its phase, and o counts the phases.
///   - `im2col` is for a dense layer. x runs over a phase's pixels in all images, and n counts the
///     phases. The terms are (c, k), where each step k takes a run of channels at one tap.
struct InputGradient : Conv2d {
    /// In the im2col space, a step has `step_channels` terms.
    InputGradient(const Accepts& accepts, IndexSpace space, int step_channels);

private:
    void define_windowed();
    void define_im2col(int step_channels);
};

}  // namespace halconv
