#include "halconv/thread_layout.hpp"

#include <algorithm>
#include <map>

namespace halconv {

using namespace Halide;

int ThreadLayout::extent(const Var& axis) const {
    int length = 1;
    for (const Digit& digit : digits_) length *= digit.axis.same_as(axis) ? digit.size : 1;
    return length;
}

int ThreadLayout::thread_count() const {
    int count = 1;
    for (const Digit& digit : digits_) count *= digit.use == Use::thread ? digit.size : 1;
    return count;
}

std::vector<Extent> ThreadLayout::box() const {
    std::vector<Extent> axes;
    for (const Var& axis : {o, g, x, y, n}) {
        if (extent(axis) > 1) axes.push_back({axis, extent(axis)});
    }
    // A vector's lanes must be neighbours. CUDA code that gathered them from strided registers,
    // behind branches, has given wrong sums.
    std::ranges::stable_partition(axes, [&](const Extent& each) {
        return digits_.front().use == Use::vector && each.axis.same_as(digits_.front().axis);
    });
    return axes;
}

void ThreadLayout::describe(Traits& traits) const {
    traits.tile = {extent(x), extent(y), extent(o) * extent(g)};
    traits.tiles_groups = true;
    traits.tiles_per_block = extent(n);
    traits.threads = thread_count();
}

void ThreadLayout::deal(Stage stage, bool guarded, const std::vector<VarOrRVar>& terms,
                        const std::vector<VarOrRVar>& steps) const {
    std::vector<VarOrRVar> order;
    std::vector<Var> threads;
    std::map<std::string, Var> within_tile;  // By axis: the loop that has the digits still to come.
    for (const auto& [axis, size, use] : digits_) {
        if (size == 1) continue;
        const Var digit(axis.name() + "_digit" + std::to_string(order.size() + threads.size()));
        // A tensor has whole vectors, so those are split off first, and need no guard.
        if (use == Use::vector) {
            stage.split(axis, axis, digit, size, TailStrategy::RoundUp).vectorize(digit);
            order.insert(order.begin(), digit);
            continue;
        }
        const auto [rest, is_first] = within_tile.try_emplace(axis.name(), "tile_" + axis.name());
        if (is_first) {
            int length = 1;
            for (const Digit& each : digits_)
                length *= each.axis.same_as(axis) && each.use != Use::vector ? each.size : 1;
            stage.split(axis, axis, rest->second, length,
                        guarded ? TailStrategy::GuardWithIf : TailStrategy::RoundUp);
        }
        stage.split(rest->second, rest->second, digit, size, TailStrategy::GuardWithIf);  // Exact.
        if (use == Use::thread) {
            threads.push_back(digit);
        } else {
            order.emplace_back(digit);
            stage.unroll(digit);
        }
    }
    for (const auto& [name, rest] : within_tile) order.emplace_back(rest);  // Of one step each.
    order.insert(order.end(), terms.begin(), terms.end());
    order.insert(order.end(), threads.begin(), threads.end());
    order.insert(order.end(), steps.begin(), steps.end());
    order.insert(order.end(), {o, g, x, y, n});
    stage.reorder(order);
    for (size_t i = 1; i < threads.size(); ++i) stage.fuse(threads[0], threads[i], threads[0]);
    stage.rename(threads.at(0), thread).gpu_threads(thread).never_partition_all();
}

void ThreadLayout::launch(Func output) const {
    const Var pixels("pixels");
    deal(output, /*guarded=*/true);
    output.fuse(o, g, block).fuse(x, y, pixels).gpu_blocks(block, pixels, n);
}

void ThreadLayout::compute(Func func, const Func& output) const {
    bound_to(func.compute_at(output, block), box());
    deal(func, /*guarded=*/false);
}

void ThreadLayout::accumulate(Func sum, const Func& output, const std::vector<VarOrRVar>& terms,
                              const std::vector<VarOrRVar>& steps) const {
    compute(sum.store_in(MemoryType::Register), output);
    deal(sum.update(), /*guarded=*/false, terms, steps);
}

}  // namespace halconv
