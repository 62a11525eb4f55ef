#include "special_values.hpp"

#include <algorithm>
#include <cmath>

#include "problem/problem_string.hpp"
#include "sweep.hpp"
#include "workload.hpp"

namespace halconv::harness {

namespace {

struct Case {
    const char* name;
    void (*plant)(Operands&);
    bool ordered_only = false;
};

void scale(std::vector<float>& values, float factor) {
    for (float& value : values) value *= factor;
}

// The first weight meets the padding. The last input lies outside most windows, and a kernel that
// rounded its filter up with zero weights would spread it too far.
constexpr std::array cases{
    Case{"an infinite first weight", [](Operands& o) { o.weight.front() = INFINITY; }},
    Case{"an infinite last weight", [](Operands& o) { o.weight.back() = -INFINITY; }},
    Case{"a NaN as the last weight", [](Operands& o) { o.weight.back() = NAN; }},
    Case{"an infinite last input", [](Operands& o) { o.input.back() = INFINITY; }},
    Case{"a NaN as the last input", [](Operands& o) { o.input.back() = NAN; }},
    Case{"inputs whose sum overflows over a tile, but not over a window",
         [](Operands& o) {
             for (float& value : o.input) value = std::abs(value) * 3e37F;
             scale(o.weight, 1e-3F);
         }},
    Case{"denormal inputs", [](Operands& o) { scale(o.input, 1e-40F); }, true},
    Case{"inputs of negative zero",
         [](Operands& o) {
             std::ranges::fill(o.input, -0.0F);
             std::ranges::fill(o.weight, 1.0F);
         },
         true}};

}  // namespace

std::string check_special_values(const Testbed& testbed, const runtime::Kernel& kernel) {
    halconv_problem problem = small_padded(kernel.traits);
    problem.width += kernel.traits.transform_size;  // So that an FFT has a clean square too.
    const Shape shape(problem);
    const runtime::Plan plan = make_plan(testbed, shape, kernel);
    for (const Case& each : cases) {
        if (each.ordered_only && kernel.traits.numerics != HALCONV_ORDERED) continue;
        Operands operands = Operands::random(shape);
        each.plant(operands);
        const std::string fault = Workload(testbed, shape, std::move(operands)).check(plan);
        if (!fault.empty()) return "on " + to_string(shape) + " with " + each.name + ", " + fault;
    }
    return {};
}

}  // namespace halconv::harness
