// Where a tensor's elements lie in memory.
#pragma once

#include "problem/shape.hpp"

namespace halconv::runtime {

/// Addresses from `first` up to but not including `last`.
struct Region {
    uintptr_t first = 0, last = 0;

    bool overlaps(const Region& other) const { return first < other.last && other.first < last; }
};

struct Layout {
    /// Checks the caller's description. `name` is for messages.
    Layout(const char* name, const Extents& extents, const halconv_layout& given = {});

    const char* name;
    Extents extents;
    Extents strides{};  ///< In elements. An axis of extent 1 has its dense stride.
    size_t alignment = alignof(float);
    bool dense = true;
    Border border;  ///< If set, the extents are those of the padded image, and it is not dense.

    /// The same strides over smaller extents.
    Layout part(const Extents& smaller) const;
    Layout first(int64_t count) const { return part({count, extents[1], extents[2], extents[3]}); }
    Layout with(const Border& given) const;
    /// The same extents with no gaps.
    Layout packed() const { return {name, extents}; }
    /// In elements.
    int64_t offset(const Extents& position) const;
    /// How many elements lie between the lowest and the highest, inclusive.
    int64_t span() const;
    Region region(const float* origin) const;
    /// True unless each axis steps over all of the finer ones.
    bool may_overlap_itself() const;
    size_t dense_bytes() const { return element_count(extents) * sizeof(float); }
};

/// As many of a tensor's images as 32-bit indices reach. It must not be empty.
int64_t most_images(const Layout& layout);

/// The caller's tensors.
struct Layouts {
    explicit Layouts(const Shape& shape);

    /// Throws unless 32-bit indices reach all of the weight, and of one image of each other tensor.
    void check_spans(const Shape& shape) const;

    Layout input, weight, bias, output;
};

/// True if two tensors take turns in memory and never meet, as two slices of one tensor's channels
/// do.
bool interleave(const Layout& a, const float* a_origin, const Layout& b, const float* b_origin);

}  // namespace halconv::runtime
