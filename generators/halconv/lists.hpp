// Computes scattered outputs one by one, from lists. It has no scheduling in it.
#pragma once

#include "halconv/conv2d.hpp"

namespace halconv {

/// How the marked outputs are listed.
struct Listing {
    /// Whether a schedule may stage a region's input. That takes a stride and a dilation of 1, and
    /// a filter no wider than `widest_staged_filter`.
    bool staged = true;
    static constexpr int widest_staged_filter = 128;
    /// The input under a region's outputs and one band of the filter's rows then fits in this.
    /// Otherwise a region has up to `columns` outputs in a row, and the filter is one band.
    int columns = 256, rows = 88;
    int region_rows = 64;  ///< The most rows of outputs in a region: a multiple of 32.
    int band_taps = 1024;  ///< The most taps in a band,
    int tap_multiple = 1;  ///< when each of its rows is padded to a multiple of this.
    /// An output goes to the lane of its column modulo `lanes`, and each lane has this many slots.
    int lanes = 32, slots = 48;
    /// A region may use one slot of each lane for this many of its outputs. Beyond that it is
    /// dense.
    int outputs_per_slot = 140;
    int channels = 1;  ///< This many output channels of a region are computed together.
    /// A warp takes as long as its longest list. With this, each region tries several ways to deal
    /// its outputs to the lanes, and takes the most even. Under skew s, an output goes to the lane
    /// `column + 4 * s * row`, and the rows of the input are shifted likewise.
    bool skews = false;
    static constexpr int skew_count = 8, most_shift = 28;
    Types types;

    Accepts accepts() const;
};

/// Takes outputs of which some are *marked* as still to be computed, by being NaN or Inf, and
/// computes those where they lie. The marks come from a caller's mask, or from the guard.
///
/// 1. The image is cut into regions, and each region lists its marks in each channel.
/// 2. Those outputs are computed by the direct sum, in the order that `ordered` promises.
/// 3. A region with too many marks to list is *dense*, and is left as it is. A tiled kernel is
///    quicker there, and the plan runs one on the tiles that still hold a mark. If most regions
///    are dense, the tiles take them all, because a GPU lists a few regions no sooner than many.
///
/// Here `n` numbers the regions of all images. In `list` and after, x is a lane and y its slot.
struct Lists : Conv2d {
    Lists(const Listing& listing, Border border);

    const Listing listing;
    Halide::Var word{"word"}, band{"band"};

    Halide::RDom bits, words, lanes;
    Halide::Func marks{"marks"};  ///< (x, word, o, g, n): a bit for each of 32 rows of a column.

    // These exist if the listing skews. In `tally`, y is a row modulo 8. In `load`, y is a skew.
    Halide::RDom row_classes;
    Halide::Func tally{"tally"};  ///< (x, y, o, g, n): the marks of an unskewed lane, over `words`.
    Halide::Func load{"load"};    ///< (x, y, o, g, n): those of a skewed one, over `row_classes`.
    Halide::Func peak{"peak"};    ///< (y, o, g, n): the largest load, over `lanes`.
    Halide::Func skew{"skew"};    ///< (o / channels, g, n): the best.
    Halide::Func dealt{"dealt"};  ///< As `marks`, with each bit moved to its lane's column.

    Halide::Func count{"count"};      ///< (x, o, g, n): the marks of a lane, over `words`.
    Halide::Func longest{"longest"};  ///< (o, g, n): the largest count, over `lanes`.
    Halide::Func crowded{"crowded"};  ///< (o / 16, g, n): 1 if a list is too long, or else 0.
    Halide::Func used{"used"};      ///< (o, g, n): the slots to compute. 0 if the region is dense.
    Halide::Func search{"search"};  ///< (x, y, o, g, n): finds a slot's word, over `words`.
    Halide::Func list{"list"};      ///< (x, y, o, g, n): the output's column + 256 * its row.
    Halide::Func entry{"entry"};    ///< (x, y, o, g, n): {column, row}.

    Halide::Func settings{"settings"};  ///< (o, g, n): {used, skew}, for a thread to keep at hand.

    /// The inherited `r` has four axes: filter column, row within the band, band and input channel.
    Halide::Func window{"window"};  ///< (x, y, band, c, g, n): the input, from the region's corner.
    /// (x, y, band, c, o / channels, g, n): the window, with each row shifted by its skew.
    Halide::Func shifted{"shifted"};
    Halide::Func taps{"taps"};  ///< (k, o, band, c, g): the band's rows, one after another.

    /// The domains of the output's two updates: the axes of `result`, and those of `used`.
    Halide::RDom listed, dense;

private:
    /// One axis of the image, cut into equal pieces.
    struct Pieces {
        Halide::Expr size, count;
    };
    struct Corner {
        Halide::Expr left, top, image;
    };

    Corner corner_of(const Halide::Expr& region) const;
    void define_marks();
    void define_skews();
    Halide::Expr skew_of(const Halide::Expr& team) const;
    void define_lists();
    void define_listed_sums();
    void define_updated_output();
    Halide::Expr is_dense();

    Pieces regions_across_, regions_down_, bands_;
    Halide::Expr row_pitch_;  ///< Of `taps`.
};

}  // namespace halconv
