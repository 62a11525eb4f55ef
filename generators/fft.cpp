#include "halconv/fft.hpp"

#include <cmath>
#include <numbers>

namespace halconv {

using namespace Halide;

namespace {

/// exp(sign * pi j * `position` / `count`), chosen from constants.
Complex twiddle(const Expr& position, int count, int sign) {
    std::vector<Expr> cosines, sines;
    for (int i = 0; i < count; ++i) {
        const double angle = sign * std::numbers::pi * i / count;
        // A quarter turn's cosine must be exactly 0 for its multiplications to go.
        cosines.emplace_back(2 * i == count ? 0.0F : static_cast<float>(std::cos(angle)));
        sines.emplace_back(static_cast<float>(std::sin(angle)));
    }
    return {mux(position, cosines), mux(position, sines)};
}

}  // namespace

// After the stage for span m, element f + m * r is frequency f of the length-m transform of the
// samples r, r + length / m, r + 2 * length / m and so on. Each stage merges pairs of those.
Transform::Transform(const std::string& name, int length, Direction direction,
                     std::vector<Var> batch, const std::function<Complex(const Expr&)>& source)
    : length(length), batch(std::move(batch)) {
    std::vector<Var> axes = this->batch;
    axes.insert(axes.begin(), index);
    const auto add_stage = [&](const Complex& value) {
        stages.emplace_back(name + "_stage" + std::to_string(stages.size()))(axes) = value.tuple();
    };

    add_stage(source(index));
    for (int half = 1; half < length; half *= 2) {
        const Expr frequency = index % half;
        const Expr first = frequency + index / (2 * half) * half;
        const Complex even = (*this)(first), odd = (*this)(first + length / 2);
        const Complex w = twiddle(frequency, half, direction == forward ? -1 : 1);
        const Complex turned{odd.re * w.re - odd.im * w.im, odd.re * w.im + odd.im * w.re};
        const Expr lower = index % (2 * half) < half;
        add_stage({select(lower, even.re + turned.re, even.re - turned.re),
                   select(lower, even.im + turned.im, even.im - turned.im)});
    }
}

Complex Transform::operator()(const Expr& frequency) const {
    std::vector<Expr> position(batch.begin(), batch.end());
    position.insert(position.begin(), frequency);
    return stages.back()(position);
}

}  // namespace halconv
