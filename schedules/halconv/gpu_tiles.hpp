// What several CUDA schedules do alike: split a tile of outputs among a block's threads, keep its
// sums in registers, and copy operands to shared memory. examples/tutorial/4_raw.cpp does the same
// in raw directives, and docs/glossary.md defines the words.
#pragma once

#include "halconv/schedule.hpp"

namespace halconv {

/// A tile in shared memory, which all threads of a block fill together.
struct SharedTile {
    /// The axes along which the tile is longer than 1, innermost in memory first.
    std::vector<Extent> axes;
    /// The distance between rows, if longer than the first axis: padding against bank conflicts.
    int pitch = 0;
    /// The elements that a thread moves at once: 4 floats make a 128-bit vector.
    int lanes = 1;
    /// Consecutive threads fetch along this axis (an index into `axes`): choose the one along which
    /// the tensor is contiguous.
    size_t fetch_along = 0;
    /// Keeps two copies, and fetches the next step's while this step's is in use, without passing
    /// through registers. All tiles of a step must agree on it, and one loop must count the steps.
    /// If there is only one step, the tile is kept once, and still passes through no register.
    bool prefetch = false;
    size_t lanes_along = 0;  ///< The axis of the lanes.
    int element_size = 0;    ///< In bytes, if the elements are not the kernel's floats.

    // The compiler learns of the rest through `describe`. All tiles of a step must agree on the
    // first two.

    /// How many copies of a prefetched tile are kept. With more than two, several steps are on
    /// their way at once, so a copy has longer to arrive.
    int depth = 2;
    /// Shuffles the 16-byte pieces of each row, so that a column of them has no bank conflicts. It
    /// is for a prefetched tile with rows of 128 bytes, and takes the place of a `pitch`.
    bool swizzled = false;

    /// Has an H100's bulk copy engine fetch this prefetched tile, so that the threads need not. The
    /// tile must be one run of a Func that is computed at root, in the same order and with no
    /// pitch.
    bool in_bulk = false;

    /// Adds this tile to the traits, whose `threads` must be set.
    void describe(Traits& traits) const;
    int bytes() const;
    /// How many stores each of `threads` makes.
    int passes(int threads) const;

    /// Computes `source` at `level` as this tile. Each thread has up to `in_flight` fetches under
    /// way at once: more hide more latency, and cost registers.
    void stage(Halide::Func source, const Halide::LoopLevel& level, int threads,
               int in_flight = 8) const;
    /// Only the loops of that, for a specialisation that fetches in another way. Call it first.
    void fetch(Halide::Stage copy, int threads, int in_flight) const;
};

/// How a block's threads share one axis of its tile.
struct ThreadShare {
    Halide::Var axis;          ///< The loop to split into these two:
    Halide::Var threads, own;  ///< one over threads, and one over a thread's own elements.
    /// How many neighbouring elements a thread owns. Or, if `interleaved`, how many threads take
    /// turns along the axis, which makes a warp's accesses consecutive.
    int factor = 1;
    bool interleaved = false;
};

/// Gives each thread of a block a small tile of a stage's values, along two or more axes. The loops
/// over its own elements are unrolled and innermost. Those over threads are fused into `thread`,
/// with consecutive threads along `shares[fastest]`. Any sum of products can be tiled so: a direct
/// one, or the FFT's.
Halide::Stage distribute_to_threads(Halide::Stage stage, std::vector<ThreadShare> shares,
                                    const Halide::Var& thread, size_t fastest = 0);

/// The same for two interleaved axes, each with an even number of threads, which it deals out in
/// squares of four. A 128-bit load from shared memory takes half as long if each thread shares its
/// address with another of its four, and this way that holds for the operands of both axes.
Halide::Stage distribute_in_squares(Halide::Stage stage, const ThreadShare& first,
                                    const ThreadShare& second, const Halide::Var& thread);

struct TilingOptions {
    /// Consecutive threads lie along y instead of x.
    bool rows_first = false;
    /// Threads exchange their sums through shared memory, so that a warp stores consecutive
    /// addresses. It pays where sums are short and a thread owns several pixels of a row.
    bool coalesce_stores = false;
    /// The third axis of the tiles runs over groups (g) instead of output channels (o).
    bool across_groups = false;
};

/// Cuts the (x, y, o) axes into one tile per block, and each of those into one tile per thread.
class BlockTiling : Axes {
public:
    /// `threads` counts the threads along each axis.
    BlockTiling(Tile per_thread, Tile threads, TilingOptions options = {});

    Tile thread_tile() const { return per_thread_; }
    Tile block_tile() const { return per_thread_ * threads_; }
    int thread_count() const { return threads_.size(); }

    /// Fills in the traits that follow from the tiling. `staged_bytes` is the shared memory that
    /// the schedule's own staged tiles take.
    void describe(Traits& traits, int staged_bytes = 0) const;

    /// Launches a Func over (x, y, o, g, n) as a grid of blocks, with guards at the edges.
    void launch(Halide::Func output) const;

    /// The same for a flat index space, in another order: `group` tiles of pixels meet every tile
    /// of channels before the next group starts.
    void launch_in_groups(Halide::Func output, int group) const;

    /// Computes `sum` once per block of `output`, in the registers of the threads that own it. Its
    /// update is left to order: {own_o, own_x, own_y} are unrolled loops over a thread's outputs,
    /// and any reduction loop placed outside `thread` is shared by the block.
    void accumulate(Halide::Func sum, const Halide::Func& output) const;

    Halide::Var block{"block"};  ///< The innermost loop over blocks.
    Halide::Var thread{"thread"};
    Halide::Var own_x{"own_x"}, own_y{"own_y"}, own_o{"own_o"};

private:
    SharedTile output_tile() const;
    /// Leaves x, y and o as the loops over blocks.
    void tile_output(Halide::Func output) const;
    void distribute(Halide::Stage stage, const Halide::Var& tile_x, const Halide::Var& tile_y,
                    const Halide::Var& tile_o) const;

    Tile per_thread_, threads_;
    TilingOptions options_;
    Halide::Var depth_;  ///< o or g.
};

/// The inputs that a thread keeps in registers while a chunk of a filter row's taps passes over its
/// run of pixels, and the room that all of a block's windows need in a shared tile.
struct SlidingWindow {
    struct Row {
        int taps = 1;    ///< Of the widest filter.
        int chunks = 1;  ///< More make the window shorter, and reuse it less.
        int stride = 1, dilation = 1;
    };

    /// Only a window that is `staged` in shared memory is aligned for wide loads.
    SlidingWindow(const BlockTiling& tiling, const Row& row, bool staged = true);

    int taps;                                    ///< Per chunk.
    int lanes;                                   ///< Floats per load.
    int size;                                    ///< In floats.
    int input_width, input_pitch, filter_width;  ///< Of the staged tiles.
    bool has_empty_chunk;
};

/// Copies a run of `source` along its axis `extent.axis` into one thread's registers at `level`, in
/// loads of `lanes` floats. 128-bit loads need 4 lanes and a start that is a multiple of 4.
Halide::Func load_to_registers(Halide::Func source, const Halide::LoopLevel& level,
                               const Extent& extent, int lanes);

/// One thread per element of a stage over (x, y, o, g, n), in blocks of `width` x `height` pixels.
/// The loops are named "block", "thread_x" and "thread_y".
void thread_per_output(Halide::Stage stage, int width, int height);

}  // namespace halconv
