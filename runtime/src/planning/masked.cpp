// A problem with a mask can go two ways, and the plan must choose without seeing the mask:
//
// - Compute every output with any kernel, and keep those that are wanted.
// - Mark the wanted outputs, and compute only those, from lists or by tiles. The time then follows
//   the mask. But the lists have a cost of their own, and only some kernels can skip tiles.
#include <algorithm>

#include "error.hpp"
#include "planning/decision.hpp"
#include "planning/fix_up.hpp"
#include "problem/border.hpp"

namespace halconv::runtime {

Decision decide_masked(const Job& job, const Planning& planning) {
    // Compared with computing every output: what a full mask may cost, and a nearly empty one.
    constexpr double most_when_full = 1.15, most_when_empty = 0.6;
    Decision whole = decide(job, planning);
    PlanOptions options = planning.options;
    options.lists_wanted = true;
    std::erase_if(options.kernels, [](const Kernel& each) {
        return each.traits.fixes_up == 0 || each.traits.type == HALCONV_FLOAT16;  // As the lists.
    });
    try {
        Decision listed = decide(job, {planning.device, options, planning.held});
        const Shape shape = over_padded_image(job.shape);
        const double when_empty =
            choose_lists(shape, planning.device.info, 0).milliseconds_per_flop * shape.flops();
        const double price = whole.tree->milliseconds();
        if (!options.kernel.empty() || (listed.tree->milliseconds() <= most_when_full * price &&
                                        when_empty <= most_when_empty * price))
            return listed;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): no such kernel can run it.
    }
    return whole;
}

}  // namespace halconv::runtime
