#include "hard_data.hpp"

#include <cmath>
#include <numbers>
#include <random>

namespace halconv::tests {

harness::Operands hard_operands(const runtime::Shape& s, int input_kind, int weight_kind,
                                uint64_t seed) {
    harness::Operands operands = harness::Operands::random(s, seed);
    std::mt19937_64 bits(seed);
    const auto pick = [&](int64_t count) { return static_cast<int64_t>(bits() % count); };
    const auto power_of_ten = [&](int least, int most) {
        return std::pow(10.0F, least + pick(most - least + 1));
    };
    // A frequency that falls on one bin of any transform.
    const double across = 2 * std::numbers::pi * pick(16) / 32,
                 down = 2 * std::numbers::pi * pick(16) / 32;
    const auto wave = [&](int64_t x, int64_t y) {
        return static_cast<float>(std::cos(across * x + down * y));
    };
    const float level = 1 + static_cast<float>(pick(1000)) / 999, faint = power_of_ten(-7, -1);

    for (int64_t i = 0; i < std::ssize(operands.input); ++i) {
        const int64_t x = i % s.width, y = i / s.width % s.height;
        float& value = operands.input[i];
        const bool rare = pick(2000) == 0;
        const std::array<float, kinds_of_input> kinds{
            value,
            level + faint * value,
            wave(x, y) + faint * value,
            rare ? 1 / faint : 1,  // Stars.
            rare ? level : 0,
            rare ? 1e20F : value,                                       // A fill value.
            x < s.width / 2 && y < s.height / 2 ? 0 : std::abs(value),  // A hole.
            value * std::pow(10.0F, 30.0F * x / s.width - 15),
            value * 1e-41F,
            rare ? (value > 0 ? NAN : -INFINITY) : value,
            y == s.height / 2 ? level : faint * value,              // A bright row.
            static_cast<float>(std::cos(0.05 * (x * x + y * y)))};  // A chirp.
        value = kinds.at(input_kind);
    }

    const bool cancels = pick(2) == 0;
    for (int64_t i = 0; i < std::ssize(operands.weight); ++i) {
        const int64_t x = i % s.filter_width, y = i / s.filter_width % s.filter_height;
        const int64_t channel = i / s.filter_width / s.filter_height % s.group_inputs();
        const double distance = std::hypot(x - s.filter_width / 2, y - s.filter_height / 2);
        float& value = operands.weight[i];
        const std::array<float, kinds_of_weight> kinds{
            value,
            level,
            wave(x, y),
            distance == 0 ? level : 0,
            static_cast<float>(std::exp(-distance * distance / 8)),
            static_cast<float>(std::cos(0.05 * (x * x + y * y)))};
        value =
            kinds.at(weight_kind) * (cancels && 2 * channel >= s.group_inputs() ? faint - 1 : 1);
    }

    for (std::vector<float>* values : {&operands.input, &operands.weight, &operands.bias}) {
        const float scale = pick(3) == 0 ? power_of_ten(-22, 12) : 1;
        for (float& value : *values) value *= scale;
    }
    return operands;
}

}  // namespace halconv::tests
