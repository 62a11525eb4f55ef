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
    void (*plant)(Operands&, const Range&);
    halconv_numerics loosest = HALCONV_TF32;  ///< The numerics that must still get it right.
};

void scale(Values& values, double factor) {
    for (double& value : values) value *= factor;
}

// The first weight meets the padding. The last input lies outside most windows, and a kernel that
// rounded its filter up with zero weights would spread it too far.
constexpr std::array cases{
    Case{"an infinite first weight",
         [](Operands& o, const Range&) { o.weight.front() = INFINITY; }},
    Case{"an infinite last weight", [](Operands& o, const Range&) { o.weight.back() = -INFINITY; }},
    Case{"a NaN as the last weight", [](Operands& o, const Range&) { o.weight.back() = NAN; }},
    Case{"an infinite last input", [](Operands& o, const Range&) { o.input.back() = INFINITY; }},
    Case{"a NaN as the last input", [](Operands& o, const Range&) { o.input.back() = NAN; }},
    Case{"inputs whose sum overflows over a tile, but not over a window",
         [](Operands& o, const Range& r) {
             for (double& value : o.input) value = std::abs(value) * (r.largest / 11);
             scale(o.weight, 1e-3);
         }},
    // Splitting a float into two shorter ones can overflow, or lose the low part.
    Case{"the largest float as an input",
         [](Operands& o, const Range& r) {
             o.input.front() = o.input.back() = r.largest;
             scale(o.weight, 1e-3);
         },
         HALCONV_FAST},
    Case{"tiny inputs and huge weights",
         [](Operands& o, const Range& r) {
             scale(o.input, r.smallest * 8), scale(o.weight, r.largest / 3e8);
         },
         HALCONV_FAST},
    Case{"huge inputs and tiny weights",
         [](Operands& o, const Range& r) {
             scale(o.input, r.largest / 3e8), scale(o.weight, r.smallest * 8);
         },
         HALCONV_FAST},
    Case{"denormal inputs", [](Operands& o, const Range& r) { scale(o.input, r.smallest / 100); },
         HALCONV_ORDERED},
    Case{"inputs of negative zero",
         [](Operands& o, const Range&) {
             std::ranges::fill(o.input, -0.0F);
             std::ranges::fill(o.weight, 1.0F);
         },
         HALCONV_ORDERED}};

}  // namespace

std::string check_special_values(const Testbed& testbed, const runtime::Kernel& kernel) {
    halconv_problem problem = small_padded(kernel.traits);
    problem.width += kernel.traits.transform_size;  // So that an FFT has a clean square too.
    halconv_problem clamped = problem;
    clamped.has_clamp = problem.operation != HALCONV_WEIGHT_GRADIENT ? 1 : 0;
    clamped.clamp_low = 0, clamped.clamp_high = 6;
    for (const Shape& shape : {Shape(problem), Shape(clamped)}) {
        const runtime::Plan plan = make_plan(testbed, shape, kernel);
        for (const Case& each : cases) {
            if (kernel.traits.numerics > each.loosest) continue;
            Operands operands = Operands::random(shape);
            each.plant(operands, range_of(shape.element_type()));
            const std::string fault = Workload(testbed, shape, std::move(operands)).check(plan);
            if (!fault.empty())
                return "on " + to_string(shape) + " with " + each.name + ", " + fault;
        }
    }
    return {};
}

}  // namespace halconv::harness
