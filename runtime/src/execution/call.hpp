// Turns tensors and sizes into the arguments of a kernel's pipeline.
#pragma once

#include "execution/hooks.hpp"
#include "problem/phases.hpp"
#include "problem/polyphase.hpp"

namespace halconv::runtime {

struct Tensors {
    const float* input = nullptr;
    const float* weight = nullptr;
    const float* bias = nullptr;
    float* output = nullptr;
};

/// A kernel that is ready to run on a device.
struct LoadedKernel {
    Kernel kernel;
    std::vector<DeviceFunction> functions;
};

/// Loads the device's first helper with this role, or its `last`. The device must be in scope.
LoadedKernel load_helper(const Device& device, halconv_role role, bool last = false);

/// The arguments that only a guard, or a kernel that fixes up, reads.
struct FixUpArguments {
    int32_t blocks = 0;
    const float* survey = nullptr;
    int32_t square_size = 0;
    int64_t square_rows = 0, square_columns = 0, reach_rows = 0, reach_columns = 0;
    float floor_over_rtol = 0;
};

/// Found by a dry run.
Scratch scratch_needed(const Device& device, const Kernel& kernel, const Shape& shape,
                       const FixUpArguments& fix_up = {});

/// Convolves dense tensors. Those that the stages do not use may be null. The output of a weight
/// gradient has the partial sums of one segment after another.
void convolve(const Device& device, const LoadedKernel& loaded, const Shape& shape,
              const Tensors& tensors, const Stages& stages, void* stream,
              const FixUpArguments& fix_up = {});

/// Fills the HALCONV_SURVEY_SIZE floats of `verdict` from the first output of each of an FFT's
/// squares. The shape is the one that its kernel was given, if the squares are to be found.
void survey(const Device& device, const LoadedKernel& surveyor, const halconv_traits& fft,
            const Shape& shape, const float* output, float* verdict, void* stream);

/// What `repack` writes, as halconv/repack.hpp numbers it.
enum class Repacking : int32_t { copy, add_to_zero, zero, clamp };

/// Copies between two layouts of the same extents.
void repack(const Device& device, const LoadedKernel& repacker, const float* source,
            const Layout& from, float* target, const Layout& to, void* stream,
            Repacking what = Repacking::copy, Bounds bounds = {});

/// Makes a dense copy of a tensor whose layout has a border.
void extend(const Device& device, const LoadedKernel& extender, const float* source,
            const Layout& from, float* target, void* stream);

/// Writes the images of `to` from the dense gradient of the `padded` ones.
void fold(const Device& device, const LoadedKernel& folder, const float* source,
          const Layout& padded, float* target, const Layout& to, void* stream);

/// Makes the dense weight of one of an input gradient's convolutions.
void flip(const Device& device, const LoadedKernel& flipper, const PhasePart& part,
          const float* weight, float* flipped, void* stream);

/// Writes the images of `output` from the outputs of their convolutions, in `tensors.input`.
void interleave(const Device& device, const LoadedKernel& interleaver, const Phases& phases,
                const Layout& bias, const Layout& output, const Tensors& tensors, Bounds bounds,
                void* stream);

#define HALCONV_SPLIT_MEMBER(field) int64_t field = 0;
struct SplitAxis {
    HALCONV_SPLIT_AXIS(HALCONV_SPLIT_MEMBER)
};

/// Deals a dense tensor's pixels or taps out to phases.
void split_phases(const Device& device, const LoadedKernel& splitter, const float* source,
                  const Extents& from, float* target, const Extents& to, const SplitAxis& down,
                  const SplitAxis& across, void* stream);

/// Writes a problem's dense output from that of its phases.
void join_phases(const Device& device, const LoadedKernel& joiner, const Polyphase& phases,
                 const float* source, float* output, const Shape& shape, void* stream);

/// Adds up a weight gradient's partial sums.
void add_segments(const Device& device, const LoadedKernel& adder, const Shape& shape,
                  const float* partial_sums, float* output, void* stream);

}  // namespace halconv::runtime
