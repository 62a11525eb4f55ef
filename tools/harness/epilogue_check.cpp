// The bits cannot be compared. Functions such as exp differ a little from one target to another,
// and a compiler may fuse or reorder the epilogue's own arithmetic. So each output has to lie in
// the range that the function takes over the sum's error, widened by a few roundings.
#include "epilogue_check.hpp"

#include <HalideRuntime.h>

#include <algorithm>
#include <cmath>
#include <sstream>

namespace halconv::harness {

namespace {

constexpr int steps_each_way = 4;

double evaluate(const halconv_epilogue& epilogue, double sum, double extra,
                const runtime::Extents& place) {
    double value = 0;
    halide_buffer_t result{.host = reinterpret_cast<uint8_t*>(&value),
                           .type = halide_type_of<double>()};
    std::array<int32_t, 4> at{};
    std::copy(place.rbegin(), place.rend(), at.begin());
    std::array<void*, 7> arguments{&sum, &extra, at.data(), &at[1], &at[2], &at[3], &result};
    epilogue.evaluate(arguments.data());
    return value;
}

double typical_sum(const References& references) {
    long double squares = 0;
    for (const auto& [index, reference] : references) {
        if (std::isfinite(reference.sum)) squares += std::pow<long double>(reference.sum, 2);
    }
    return static_cast<double>(std::sqrt(squares / std::max<size_t>(references.size(), 1)));
}

}  // namespace

std::string check_epilogue(const runtime::Shape& shape, const halconv_epilogue& epilogue,
                           const References& references, const Values& extra, const Values& output,
                           double tolerance) {
    const Range range = range_of(shape.element_type());
    const double slack = shape.type == HALCONV_FLOAT64 ? 1e-13 : 4e-6;
    const double typical = typical_sum(references);
    const runtime::Bounds bounds = shape.bounds();
    for (const auto& [index, reference] : references) {
        const runtime::Extents place = place_of(shape.output_extents(), index);
        const double sum = reference.sum, beside = extra.empty() ? 0 : extra[index];
        // One sum may be off by several times as much as the L2 norm allows on average.
        const double error = 8 * tolerance * (std::abs(sum) + typical);
        // The function may turn between two samples, as SiLU does at its minimum. It is taken to
        // overshoot them by no more than its largest step from one sample to the next.
        std::array<double, 2 * steps_each_way + 1> values{};
        double overshoot = 0;
        for (int i = 0; i < std::ssize(values); ++i) {
            const double off = error * (i - steps_each_way) / steps_each_way;
            values.at(i) = evaluate(epilogue, sum + off, beside, place);
            if (i > 0) overshoot = std::max(overshoot, std::abs(values.at(i) - values.at(i - 1)));
        }
        // Halide leaves open what most functions make of a NaN or an Inf.
        const auto is_ordinary = [&](double value) { return std::abs(value) < range.largest / 2; };
        if (!is_ordinary(sum) || !std::ranges::all_of(values, is_ordinary)) continue;
        const auto [least, most] = std::ranges::minmax(values);
        const double size = std::max(std::abs(least), std::abs(most));
        const double margin =
            overshoot + slack * (size + std::abs(sum) + std::abs(beside)) + range.smallest;
        const auto stored = [&](double value) {
            return rounded(shape.element_type(), std::clamp(value, bounds.low, bounds.high));
        };
        if (output[index] >= stored(least - margin) && output[index] <= stored(most + margin))
            continue;
        std::ostringstream out;
        out << "output[n=" << place[0] << ", o=" << place[1] << ", y=" << place[2]
            << ", x=" << place[3] << "] is " << output[index] << " but should be about "
            << stored(values[steps_each_way]) << ", which " << epilogue.name << " makes of the sum "
            << sum;
        return out.str();
    }
    return {};
}

}  // namespace halconv::harness
