// What the schedules of the im2col space share: a matrix product on tensor cores, whose
// operands pass through a pipeline of staged tiles.
#pragma once

#include "halconv/tensor_cores.hpp"
#include "halconv/thread_layout.hpp"

namespace halconv {

/// One side of a block's tile of a matrix product.
struct ProductSide {
    Halide::Var axis;
    int per_warp, warps;

    Extent extent() const { return {axis, per_warp * warps}; }
};

/// Deals a block's tile out as the tensor cores hold their sums. Each four warps take 64 rows at a
/// time, and a thread has pairs of neighbouring columns. `pair` says how it goes through a pair.
ThreadLayout in_fragments(const ProductSide& rows, const ProductSide& columns,
                          ThreadLayout::Use pair = ThreadLayout::Use::own);

/// Fills in the index space, the tile, the step and the threads. `along_x` is the product's side
/// of pixels, or of weights in a weight gradient.
void describe_product(Traits& traits, const ProductSide& along_x, const ProductSide& channels,
                      int terms_per_step);

/// For a kernel whose tiles are `swizzled` and fetched `in_bulk`. Has the algorithm describe its
/// operands to the bulk copy engine, and narrows the sizes to those that a tensor map can hold.
void accept_tensor_maps(Accepts& accepts);

/// Stages `source` as `tile`, and has `sum` read it there. A swizzled tile's rows must be 128 bytes
/// long, so a wider one is kept as several panels of that width.
void stage_operand(const Halide::Func& sum, const Halide::Func& source, SharedTile tile,
                   const Halide::LoopLevel& level, int threads);

/// Has each thread leave its results in shared memory, from where other threads can store them in
/// whole vectors along `columns`.
void hand_over(Halide::Func result, const Halide::Func& output, const ProductSide& rows,
               const ProductSide& columns);

/// Launches a block for each tile of `conv.places`. It hands its results over, and its threads
/// store them 16 bytes at a time.
void store_in_vectors(Conv2d& conv, const ProductSide& pixels, const ProductSide& channels);

}  // namespace halconv
