// Scattered outputs on a GPU. Making the lists is quick, and nearly all the time goes into the
// sums.
//
//   for each region and few output channels:                   one block each
//     for each input channel and band of filter rows:
//       stage the region's input and the band's weights        all threads together
//       for filter row, chunk of taps:                         each thread, for its own slots
//         load the chunk's weights into registers
//         for slot in use, tap: sum += input * weight          unrolled
//
// Scattered outputs share no inputs, so each multiply-add needs a load from shared memory, and that
// limits it to a quarter of the peak. Shared memory has 32 banks, and serves a warp in one cycle
// only if its threads read from different ones. That is why the lists give each lane the outputs of
// its own columns modulo 32. A warp takes as long as its longest list, and large regions even those
// out. So does choosing the best of eight skews for each region.
//
// Strides, dilations and very wide filters would not fit in shared memory. For those nothing is
// staged, and the loads go through the L1 cache.
#include <numeric>

#include "halconv/gpu_tiles.hpp"
#include "halconv/lists.hpp"

namespace {

using namespace Halide;
using namespace halconv;

class CudaLists : public Recipe, Axes {
    const Types types = type_parameters_with_long_sums();
    const int columns = parameter("columns", 256), rows = parameter("rows", 88);
    const int band_taps = parameter("band_taps", 1024);
    const int channels = parameter("channels", 4);
    const int warps_per_channel = parameter("warps_per_channel", 4);
    const int slots_per_thread = parameter("slots_per_thread", 12);
    const int taps_per_chunk = parameter("taps_per_chunk", 8);
    const int blocks_per_sm = parameter("blocks_per_sm", 1);
    const bool staged = parameter("staged", true);
    const bool prefetch = parameter("prefetch", true);
    // With a depth of 1, a step waits for its own copies. In return its region is twice as large.
    const int depth = parameter("depth", 2);
    const bool skews = parameter("skews", false);

    const Listing listing{.staged = staged,
                          .columns = columns,
                          .rows = rows,
                          .region_rows = rows / 32 * 32,
                          .band_taps = band_taps,
                          .tap_multiple = taps_per_chunk,
                          .slots = warps_per_channel * slots_per_thread,
                          .outputs_per_slot = staged ? 140 : 2048,
                          .channels = channels,
                          .skews = skews,
                          .types = types};
    const int threads = 32 * warps_per_channel * channels;
    const Var block{"block"}, thread{"thread"}, inner{"inner"};
    static constexpr TailStrategy guarded = TailStrategy::GuardWithIf;

    bool runs_on_gpu() const override { return true; }

    void describe(Traits& traits) const override {
        require(columns % 32 == 0 && columns > Listing::widest_staged_filter && columns <= 256,
                "columns must be a multiple of 32, from 160 to 256");
        require(!skews || (staged && prefetch), "only a prefetched window can be skewed");
        traits.role = HALCONV_ROLE_LISTS;
        traits.accepts = listing.accepts();
        traits.step = {taps_per_chunk, band_taps / taps_per_chunk, 1};
        traits.prefetches = prefetch;
        traits.depth = depth;
        traits.tile = {columns, rows, channels};
        traits.threads = threads;
        traits.blocks_per_sm_of = {{"result", blocks_per_sm}};
        traits.stages_regions = staged;
        if (staged) traits.cycles_per_step = !prefetch ? 6000 : depth == 1 ? 4000 : 800;
        if (!staged) traits.cycles_per_fma = 0.5;  // Of a multiprocessor, for one thread's.
    }

    Program program(const Traits& /*traits*/) const override {
        Lists lists(listing, Border::branched);
        make_lists(lists);
        sum_listed(lists);
        scatter(lists);
        return {lists.output, lists.arguments()};
    }

    /// Launches a Func over (x, ..., o, g, n), with a block for each channel of each region.
    Func per_region(Func func) const {
        return func.compute_root().reorder(o, n, g).fuse(o, n, block).gpu_blocks(block, g);
    }

    void thread_per_region(Func func) const {
        func.compute_root()
            .reorder(o, n, g)
            .fuse(o, n, block)
            .gpu_tile(block, thread, 64, guarded)
            .gpu_blocks(g);
    }

    void choose_skews(Lists& lists) const {
        per_region(lists.tally.in()).gpu_threads(x, y);
        lists.tally.update().unroll(lists.words.x);
        Func peaks = per_region(lists.peak.in()).gpu_threads(y);
        lists.load.in().compute_at(peaks, block).gpu_threads(x, y);
        lists.load.update().unroll(lists.row_classes);
        lists.peak.update().unroll(lists.lanes);
        thread_per_region(lists.skew);
        per_region(lists.dealt)
            .split(x, x, thread, 64, guarded)
            .reorder(x, thread, lists.word)
            .gpu_threads(thread, lists.word);
    }

    void make_lists(Lists& lists) const {
        per_region(lists.marks.in())
            .split(x, x, thread, 64, guarded)
            .reorder(x, thread, lists.word)
            .gpu_threads(thread, lists.word);
        lists.marks.update().unroll(lists.bits);
        if (skews) choose_skews(lists);
        per_region(lists.count.in()).gpu_threads(x);
        lists.count.update().unroll(lists.words.x);
        for (const Func& func : {lists.longest.in(), lists.crowded, lists.used})
            thread_per_region(func);
        lists.longest.update().unroll(lists.lanes);
        per_region(lists.list)
            .split(y, y, inner, warps_per_channel)
            .reorder(y, x, inner)
            .gpu_threads(x, inner);
        lists.search.update().unroll(lists.words.x);
    }

    // A channel's warps take its slots in turn, so that all have about as many in use.
    void sum_listed(Lists& lists) const {
        const Var own_x("own_x"), own_o("own_o"), slot("slot"), lane("lane"), warp("warp"),
            member("member");
        const RVar chunk("chunk"), tap("tap"), step("step");
        const auto distribute = [&](Stage stage, const Var& channel) {
            return distribute_to_threads(stage,
                                         {{x, lane, own_x, 32, true},
                                          {y, warp, slot, warps_per_channel, true},
                                          {channel, member, own_o, channels, true}},
                                         thread)
                .never_partition_all();
        };
        distribute(per_region(lists.result.split(o, o, inner, channels, TailStrategy::RoundUp)),
                   inner);
        for (Func func : {lists.entry, lists.sum}) {
            bound_to(func.compute_at(lists.result, block).store_in(MemoryType::Register),
                     {{x, 32}, {y, listing.slots}, {o, channels}});
            distribute(func, o);
        }
        const RDom& r = lists.r;
        distribute(lists.sum.update(), o)
            .split(r.x, chunk, tap, taps_per_chunk, guarded)
            .reorder(tap, own_x, own_o, slot, chunk, r.y, thread, r.z, r.w)
            .fuse(r.z, r.w, step)
            .unroll(tap)
            .partition(chunk, Partition::Auto);
        lists.settings.compute_at(lists.sum, thread).store_in(MemoryType::Register);
        if (!staged) return;
        if (prefetch) {
            prefetch_packed(lists, {lists.sum, step});
        } else {
            SharedTile{.axes = {{x, columns}, {y, rows}}}.stage(lists.window, {lists.sum, step},
                                                                threads, 11);
            SharedTile{.axes = {{k, listing.band_taps}, {o, channels}}}.stage(
                lists.taps, {lists.sum, step}, threads);
        }
        load_to_registers(prefetch ? lists.taps.in() : lists.taps, {lists.sum, chunk},
                          {k, taps_per_chunk}, 4);
    }

    // Many blocks stage the same window. Copying it to the workspace first, padded and aligned,
    // lets each fetch 16 bytes at a time with no tests. They fetch only the part that the region
    // reads.
    void prefetch_packed(Lists& lists, const LoopLevel& level) const {
        const Var lane("lane"), across("across"), down("down");
        lists.window.compute_root()
            .split(x, x, across, 128, guarded)
            .split(y, y, down, 8, guarded)
            .reorder(down, x, across, y, lists.band, c, n, g)
            .unroll(down)
            .fuse(y, lists.band, inner)
            .fuse(c, n, block)
            .reorder(block, inner)
            .gpu_blocks(block, inner, g)
            .gpu_threads(across);
        lists.taps.compute_root()
            .split(k, k, across, 64, guarded)
            .split(o, o, down, channels, guarded)
            .reorder(k, across, down, o, lists.band, c, g)
            .fuse(lists.band, c, block)
            .gpu_blocks(block, o, g)
            .gpu_threads(across, down);

        const auto stage = [&](Func source, Func tile, const Extent& first, const Extent& second) {
            const int abreast = first.size % 256 == 0 ? 64 : std::gcd(first.size / 4, threads);
            source.align_bounds(first.axis, 4).never_partition_all();
            tile.compute_at(level).store_in(marker::prefetched).never_partition_all();
            for (const Var& axis : tile.args()) {
                if (!axis.same_as(first.axis) && !axis.same_as(second.axis))
                    tile.bound_extent(axis, 1);
            }
            tile.align_bounds(first.axis, 4)
                .bound_storage(first.axis, first.size)
                .bound_storage(second.axis, second.size)
                .split(first.axis, first.axis, lane, 4, TailStrategy::RoundUp)
                .tile(first.axis, second.axis, across, down, abreast, threads / abreast, guarded)
                .reorder(lane, second.axis, first.axis, across, down)
                .vectorize(lane)
                .fuse(across, down, thread)
                .gpu_threads(thread);
        };
        stage(lists.window, skews ? lists.shifted : lists.window.in(),
              {x, skews ? round_up(columns + Listing::most_shift, 32) : columns}, {y, rows});
        stage(lists.taps, lists.taps.in(), {k, listing.band_taps}, {o, channels});
    }

    void scatter(Lists& lists) const {
        const RVar each("each"), lane("lane"), warp("warp");
        const RDom& listed = lists.listed;
        lists.output.update(0)
            .split(listed[1], listed[1], warp, warps_per_channel)
            .reorder(listed[1], listed[0], warp, listed[2], listed[4], listed[3])
            .fuse(listed[2], listed[4], each)
            .gpu_blocks(each, listed[3])
            .gpu_threads(listed[0], warp);
        lists.output.update(1)
            .gpu_tile(lists.dense.z, each, lane, 32, guarded)
            .reorder(lane, each, lists.dense.x, lists.dense.y)
            .gpu_blocks(lists.dense.x, lists.dense.y);
    }
};

}  // namespace

HALCONV_SCHEDULE(CudaLists)
