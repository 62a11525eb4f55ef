// An H100's bulk copy engine can gather a tile from a caller's tensor by itself. It needs a
// description of the tensor, which CUDA calls a tensor map, and the coordinates of the tile's first
// element. An algorithm attaches both to an operand, and the pass `map_tensors` reads them.
#pragma once

#include <Halide.h>

#include <algorithm>
#include <array>

namespace halconv {

/// A tile is a number of rows of 128 bytes, which run along the tensor's first axis. What lies
/// outside the tensor is zero. The fields are as in halconv_tensor_map.
struct TensorMap {
    std::array<Halide::Expr, 4> extents;
    std::array<Halide::Expr, 3> strides;  ///< Of all axes but the first, in elements.

    /// With a step of 0, a tile's rows follow each other along the third axis. Otherwise the map is
    /// in "im2col mode", and the rows walk over a grid of pixels: along the second axis, then the
    /// third, then the fourth. These give the grid along the second and the third.
    std::array<Halide::Expr, 2> first{0, 0}, count{0, 0}, step{0, 0};

    bool is_im2col() const { return !Halide::Internal::is_const_zero(step[0]); }
};

/// One element of an operand, with the way to it through a tensor map.
struct MappedElement {
    static constexpr const char* call_name = "halconv_mapped_element";

    Halide::Expr value;  ///< A load from the tensor, or zero.
    TensorMap map;
    std::array<Halide::Expr, 4> place;
    /// In im2col mode, `place` is on the grid, and the element is this many pixels further on.
    std::array<Halide::Expr, 2> offset{0, 0};

    /// Stands for `value`.
    Halide::Expr call() const {
        std::vector<Halide::Expr> arguments;
        for_each_field(*this, [&](const Halide::Expr& field) { arguments.push_back(field); });
        return Halide::Internal::Call::make(value.type(), call_name, arguments,
                                            Halide::Internal::Call::PureExtern);
    }

    static MappedElement from(const Halide::Internal::Call& call) {
        MappedElement element;
        size_t next = 0;
        for_each_field(element, [&](Halide::Expr& field) { field = call.args.at(next++); });
        return element;
    }

private:
    template <typename Element, typename Visitor>
    static void for_each_field(Element& element, Visitor visit) {
        visit(element.value);
        const auto all_of = [&](auto&... arrays) { (std::ranges::for_each(arrays, visit), ...); };
        auto& map = element.map;
        all_of(map.extents, map.strides, map.first, map.count, map.step, element.place,
               element.offset);
    }
};

}  // namespace halconv
