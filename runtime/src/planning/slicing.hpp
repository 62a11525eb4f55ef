// Cuts a problem into slices that one run of a kernel can take.
#pragma once

#include <functional>

#include "devices/device.hpp"
#include "planning/registry.hpp"
#include "planning/workspace.hpp"
#include "problem/layout.hpp"

namespace halconv::runtime {

/// Gives the scratch memory that a kernel takes for a problem, or throws if it cannot run it.
using DryRun = std::function<Scratch(const Kernel&, const Shape&)>;

/// What is being planned.
struct Job {
    Shape shape;
    Layouts layouts;
    const DeviceInfo& device;
    const DryRun& dry_run;
};

/// A place in the output, or the size of a box of it.
struct Box {
    /// A weight gradient's sums run over all images. There, this counts input channels within a
    /// group, and `rows` is never cut.
    int64_t images = 0;
    int64_t groups = 0;
    int64_t outputs = 0;  ///< Channels within a group. A box with only some of them has one group.
    int64_t rows = 0;
};

/// The size of the whole output.
Box whole_box(const Shape& shape);

/// A box of the output as a problem of its own.
struct Slice {
    /// `size` is cut short at the output's edges.
    Slice(const Shape& whole, const Layouts& layouts, const Box& start, Box size);

    Shape shape;
    Layout input, weight, output;
    /// In elements, from the start of the caller's tensors.
    int64_t input_offset = 0, weight_offset = 0, output_offset = 0;
    int64_t first_channel = 0;  ///< Of the output.
};

/// How large the slices are, and the bytes of each piece of the workspace.
struct Slicing {
    Box size;
    size_t input = 0, weight = 0, bias = 0, output = 0;  ///< Dense copies of other layouts.
    Scratch scratch;
    size_t partial_sums = 0;  ///< Of a weight gradient's segments.

    /// With prepared weights, there is no need of room for them.
    size_t workspace_size(bool prepared = false) const;
    int64_t channel_slices(const Shape& shape) const;
    int64_t slices(const Shape& shape) const;
    /// The estimate for one slice, times their number, plus the copying.
    double milliseconds(const Kernel& kernel, const Shape& shape, const DeviceInfo& device) const;
};

/// The cheapest slices that it finds within `limit` bytes, or else those that need the fewest.
/// Throws if the kernel can run no slice at all.
Slicing slice_within(size_t limit, const Kernel& kernel, const Job& job);

}  // namespace halconv::runtime
