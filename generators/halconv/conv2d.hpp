// The one definition of conv2d. It says what is computed; schedules say where and in what order.
#pragma once

#include "halconv/divide.hpp"
#include "halconv/epilogue.hpp"
#include "halconv/operands.hpp"
#include "halconv/tensor_map.hpp"

namespace halconv {

/// How outputs and the terms of their sums are numbered. The arithmetic is the same in each.
enum class IndexSpace {
    /// Pixels are (x, y) and terms are (kx, ky, c): neighbouring pixels visibly share inputs.
    windowed,
    /// x runs over all pixels of an image, y is 0, and terms are one axis k: a matrix product.
    flat,
    /// As `flat`, but up to `result` x runs over the pixels of all images, and n is 0.
    flat_batch,
    /// Pixels as in `flat_batch`, and terms are (k, c), where k counts one channel's taps. The
    /// output is an update over `places`, which writes each pixel straight to its image.
    folded,
    /// As `windowed`, for tensor cores in a depthwise layer. Eight neighbouring pixels share their
    /// terms: r.x runs over the columns under all eight, so a filter row is a banded matrix.
    banded,
    /// As `windowed`, for tensor cores in small groups. g counts bundles of groups, and c and o run
    /// over all of a bundle's channels, so a tap is a block-diagonal matrix.
    bundled,
    /// For dense layers on channels-last tensors. x runs over the pixels of all images, and k over
    /// a filter's weights with the channels fastest. The output is an update over `places`.
    im2col,
    /// As `banded`, for a large filter on a small image. A whole tile of pixels shares its terms:
    /// (r.x, r.y) runs over the part of the image under that tile, and leaves the padding out.
    clipped,
};

/// The pixels that share their terms in the banded space: a tensor core's instruction has 8
/// columns.
constexpr int band_pixels = 8;

/// Three spellings of the same zero padding. None loads outside the image.
enum class Border {
    branched,  ///< A test for each pixel.
    masked,    ///< One that stays a single load when it is vectorised.
    /// One for which Halide can give a row's inside a loop of its own, with plain loads. Some CPUs
    /// wait for each masked load that misses the cache.
    partitioned,
};

/// The axes of the Funcs below. Halide matches Vars by name, so schedules inherit their own copies.
struct Axes {
    Halide::Var x{"x"}, y{"y"};      ///< Pixel.
    Halide::Var o{"o"}, c{"c"};      ///< Output and input channel, within the group.
    Halide::Var g{"g"}, n{"n"};      ///< Group and image.
    Halide::Var kx{"kx"}, ky{"ky"};  ///< Filter column and row.
    Halide::Var k{"k"};              ///< (kx, ky, c) as one axis, in the flat spaces.
};

/// Every stage is a named Func for a schedule to place. Unscheduled stages are inlined.
///
/// The operands are defined beyond the tensors' far edges, where they repeat the edge, so a
/// schedule may round its tiles up and compute values that it never stores.
struct Conv2d : Operands, Axes {
    using ScheduleAxes = Axes;

    /// If `multiple` is above 0, terms of zero bring the input channels to a multiple of it. In the
    /// banded space they do that for the filter's rows, and in the im2col space for all terms. An
    /// epilogue comes before the clamp. `tile_columns` by `multiple` is the clipped space's tile.
    Conv2d(const Accepts& accepts, IndexSpace space, Border border, int multiple = 0,
           const Epilogue* epilogue = nullptr, int tile_columns = 1);

    /// The terms of one output's sum: (r.x, r.y, r.z) over (kx, ky, c), r.x alone over k,
    /// or in the folded space (r.x, r.y) over (k, c). With `accepts.through_maps` they are
    /// (r.x, r.y) over (c, k), where c counts within a run of channels, and k counts all taps'
    /// runs.
    Halide::RDom r;

    /// If the output is scattered by an update, its domain. In the folded space that is (x, o, g).
    /// In the im2col space it is (lane, vector of channels, x, g), and an input gradient adds n.
    Halide::RDom places;

    // Below, `term` stands for (kx, ky, c), k, (k, c) or (c, k).
    Halide::Func padded{"padded"};  ///< (x, y, c, g, n): the input with its padding.
    Halide::Func tap{"tap"};        ///< (k): where a flat term reads, as {dx, dy, c}.
    Halide::Func patch{"patch"};    ///< (x, y, term, g, n): the input value under a term.
    /// (kx, ky, c, o, g): the weights in their tensor's type. Only channels-last kernels have it.
    Halide::Func weights{"weights"};
    Halide::Func filter{"filter"};  ///< (term, o, g): the weight of a term.
    Halide::Func sum{"sum"};        ///< (x, y, o, g, n): patch times filter, summed over r.
    Halide::Func result{"result"};  ///< (x, y, o, g, n): the sum plus the bias, clamped.
    Halide::Func output{"output"};  ///< (x, y, o, g, n): the result, in the caller's memory.

    /// The clipped space adds the padding's terms apart from the others, through these small Funcs.
    /// Each runs over some rows or columns, and then g.
    std::vector<Halide::Func> padding_terms;

    /// A load where `wanted` holds, and zero elsewhere.
    Halide::Expr or_zero(const Halide::Expr& wanted, const Halide::Expr& load,
                         Border border = Border::branched) const;

protected:
    /// Defines `padded`, and the windowed `r` and `filter`, for a pipeline with pixels of its own.
    Conv2d(const Accepts& accepts, Border border);
    /// Defines nothing, for a pipeline with terms of its own.
    explicit Conv2d(const Accepts& accepts) : Operands(accepts) {}

    /// The axes of `sum` and `result`. `patch` has those of them that follow `o`, too.
    std::vector<Halide::Var> site{x, y, o, g, n};

    /// Beyond the last channel, it repeats that one unless it `zeroes_channels`.
    void define_padded(bool padding, Border border, bool zeroes_channels = false);
    void define_sum(const Halide::Expr& start, const std::vector<Halide::Expr>& term);
    /// Defines `padded` for channels-last images. Beyond the last group it has zeros.
    void define_padded_channels_last();
    Halide::Expr plus_bias(const Halide::Expr& total) const;
    void define_result(const Halide::Expr& whole_sum);
    void define_output(const Halide::Expr& value);

    // For the im2col space. A number past the last pixel or weight gives one that does not exist.
    struct Pixel {
        Halide::Expr column, row, image;
        Halide::Expr any_image;  ///< As `image`, but with no promise that it is in the batch.
        Halide::Expr exists;
    };
    struct Tap {
        Halide::Expr column, row, channel, exists;
    };
    Pixel pixel_at(const Halide::Expr& number) const;
    Tap tap_at(const Halide::Expr& number) const;
    /// It is zero in the padding, and where it is not `wanted`.
    Halide::Expr input_under(const Pixel& pixel, const Tap& term, const Halide::Expr& wanted) const;

    /// A map of channels-last `images`, over a grid of the output's size.
    TensorMap map_of(const Halide::ImageParam& images, std::array<Halide::Expr, 2> first,
                     std::array<Halide::Expr, 2> step) const;
    /// `input_under`, through a tensor map. That gives zeros beyond the last image and channel.
    Halide::Expr mapped_input(const Pixel& pixel, const Tap& term) const;

    /// Promises that no two points of an update's domain write to the same place. Halide cannot
    /// prove that of a scatter, and would refuse to reorder its loops or run them in parallel.
    static void allow_any_order(const Halide::Func& func, int update);

private:
    Halide::Expr padded_with_zeros(const Halide::Expr& channel, const Halide::Expr& wanted,
                                   Border border) const;
    /// Chooses at run time between `zeros` and padding that repeats pixels, if the kernel has both.
    Halide::Expr padded_in_any_mode(const Halide::Expr& zeros,
                                    const std::vector<Halide::Expr>& plane,
                                    const Halide::Expr& wanted, Border border) const;
    void define_windowed_filter(int channel_multiple = 0);
    void define_flat_operands(bool whole_batch);
    void define_folded(Border border, int channel_multiple);
    void define_channels_last(IndexSpace space, int multiple, int tile_columns);
    void define_windowed_weights(int channel_multiple);
    void define_banded(int row_multiple);
    void define_clipped(int columns, int rows);
    Halide::Expr sum_over_padding(bool across);
    /// Defines `weights` as a depthwise filter with zeros all around it.
    void define_surrounded_weights();
    Halide::Expr is_in_filter(const Halide::Expr& column, const Halide::Expr& row) const;
    void define_bundled();
    void define_im2col(int term_multiple);
    void define_im2col_operands(int term_multiple);
    void define_mapped_operands(int run);
    /// Only the terms that are `real` read the input. The others are zero times zero.
    void define_masked_sum(const Halide::Expr& real, const Halide::Expr& column,
                           const Halide::Expr& tap_column);
    Halide::Expr weight_at(const Halide::Expr& term) const;
    /// What the output holds at `place`, given the `result` there.
    Halide::Expr stored(const Halide::Expr& value, const std::vector<Halide::Expr>& place);
    /// Applies any epilogue and the clamp, and rounds.
    Halide::Expr finished(const Halide::Expr& total, const std::vector<Halide::Expr>& place);
    Halide::Expr through_epilogue(const Halide::Expr& total, std::vector<Halide::Expr> place);
    /// In `output`, an epilogue's loads follow the stores, whatever the schedule. But `result` has
    /// to be rounded already if the elements have 16 bits, because most schedules stage it as that.
    bool finishes_in_output() const {
        return epilogue_ != nullptr && (types.element.is_float() || space_ == IndexSpace::im2col);
    }

    IndexSpace space_ = IndexSpace::windowed;
    const Epilogue* epilogue_ = nullptr;
    bool zeroes_overhang_ = false;
};

}  // namespace halconv
