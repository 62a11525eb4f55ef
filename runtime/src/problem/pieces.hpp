// A part of a problem's output as a problem of its own.
#pragma once

#include <vector>

#include "problem/job.hpp"

namespace halconv::runtime {

/// The axes along which a problem can be cut. Channels count within a group, and can be cut only
/// if there is one group.
enum class Axis { groups, output_channels, input_channels, images, rows };

int64_t length_of(const Shape& shape, Axis axis);

/// In bytes: to the first slice's part of the mask, and from one slice's to the next.
struct MaskOffsets {
    int64_t first = 0, step = 0;
};

/// Neighbouring slices that are the same problem, and differ only in where their tensors start.
struct Pieces {
    Job job;
    int64_t count = 1;
    PerTensor<int64_t> first{},
        step{};  ///< In bytes: to the first slice, and from one to the next.
    std::optional<MaskOffsets> in_mask;
};

/// All slices of `size` along an axis. Those that are alike come together, so most cuts give one
/// entry, and another for the remainder. A band of rows that meets the padding has its own.
std::vector<Pieces> cut(const Job& job, Axis axis, int64_t size);

/// The same number of slices, all taken to be as large as any is. This is for pricing a cut, and
/// its offsets are not set.
Pieces cut_roughly(const Job& job, Axis axis, int64_t size);

}  // namespace halconv::runtime
