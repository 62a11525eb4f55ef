// What a plan knows about a tensor before it has the address: the element type and the layout.
// This is the only file that knows the size of an element.
#pragma once

#include <cstddef>

#include "problem/layout.hpp"

namespace halconv::runtime {

/// An address on the plan's device. It is a number, because the host may not be able to follow it.
using Address = uintptr_t;

/// The addresses from `first` up to but not including `last`.
struct Region {
    Address first = 0, last = 0;

    bool overlaps(const Region& other) const { return first < other.last && other.first < last; }
};

constexpr int64_t size_of(ElementType type) {
    if (type == ElementType::byte) return 1;
    return type == ElementType::float64 ? 8 : type == ElementType::float32 ? 4 : 2;
}

/// One kernel serves both kinds of 16-bit float, and is listed under float16.
constexpr ElementType listed_as(ElementType type) {
    return type == ElementType::bfloat16 ? ElementType::float16 : type;
}

struct Tensor {
    const char* name;  ///< For messages.
    ElementType type;
    Layout layout;
    /// For a part of a larger tensor: it starts a multiple of this many elements into that one.
    int64_t offset_step = 0;

    const Extents& extents() const { return layout.extents; }
    /// The size of its elements, without any gaps between them.
    size_t bytes() const { return element_count(extents()) * size_of(type); }
    /// In bytes, from the first element.
    int64_t offset(const Extents& position) const {
        return layout.offset(position) * size_of(type);
    }
    Region region(Address origin) const {
        const Address first = origin + layout.lowest() * size_of(type);
        return {first, first + layout.span() * size_of(type)};
    }

    Tensor with(const Layout& other) const { return {name, type, other}; }
    Tensor as(ElementType other) const { return {name, other, layout}; }
    /// A tensor of the same type with no gaps.
    Tensor dense(const Extents& sizes) const { return with(Layout(sizes)); }
    /// Whether the two differ in nothing that a copy would change.
    bool is_like(const Tensor& other) const {
        return type == other.type && extents()[1] == other.extents()[1] &&
               (other.layout.is_dense() ? layout.is_dense()
                                        : layout.strides == other.layout.strides);
    }
    Tensor dense() const { return dense(extents()); }
};

/// The four tensors of a run, as halconv_run names them. An epilogue's extra tensor is laid out as
/// the output is, so it needs no description of its own, and only a run's Frame has it. A mask
/// takes its place there.
enum class Which { input, weight, bias, output, extra };
inline constexpr const char* extra_name = "extra tensor";
inline constexpr std::array all_tensors{Which::input, Which::weight, Which::bias, Which::output};

/// One value for each of those tensors.
template <typename T>
struct PerTensor {
    T input, weight, bias, output;

    T& operator[](Which which) { return this->*member(which); }
    const T& operator[](Which which) const { return this->*member(which); }

private:
    static T PerTensor::* member(Which which) {
        return std::array{&PerTensor::input, &PerTensor::weight, &PerTensor::bias,
                          &PerTensor::output}
            .at(static_cast<size_t>(which));
    }
};

}  // namespace halconv::runtime
