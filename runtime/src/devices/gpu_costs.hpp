// The constants of the cost model for direct sums on a GPU, planning/direct_cost.cpp.
#pragma once

namespace halconv::runtime {

/// Fitted to the times of about 180 kernels on 130 problems, on an H100. `halconv model fit` gives
/// those for another GPU.
struct GpuCosts {
    double barrier_wait = 120;       ///< Cycles for a step's barrier.
    double prefetched_wait = 0.33;   ///< Cycles waited per cycle of staging, if it runs ahead,
    double fetched_wait = 1.4;       ///< and if it does not.
    double load_wait = 245;          ///< Cycles for a step's operands, where nothing is staged.
    double block_wait = 385;         ///< Cycles to start a block and drain its stores.
    double block_issue = 225;        ///< Cycles of a warp, to find its place.
    double lone_warp_stalls = 0.24;  ///< The share of its time that a warp waits for its loads.
    double uneven_warps = 1.03;      ///< For a block that does not fill all four schedulers.
    double bandwidth_reached = 0.61;
    double cache_bandwidth = 1.15;  ///< Of the L2 cache, over that of memory.
    double launch_seconds = 4.4e-6;
};

}  // namespace halconv::runtime
