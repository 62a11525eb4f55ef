#include <cmath>

#include "statements.hpp"

namespace halconv::tests {
namespace {

class WithSaturatedPowers : public IRMutator {
public:
    using IRMutator::mutate;
    Stmt mutate(const Stmt& body) override { return saturate_powers(body); }
};

TEST(SaturatePowers, GivesTheCLibrarysValuesForExponentsOfAnySize) {
    std::array exponents{-4e33F, -2e9F, -200.0F, -1.0F, 0.0F, 3.0F, 80.0F, 200.0F, 2e9F, 4e33F};
    const Buffer<float> given(exponents.data(), static_cast<int>(exponents.size()));
    const Var i;
    Func powers;
    powers(i) = Tuple(exp(given(i)), pow(2.0F, given(i)), pow(0.5F, given(i)));
    powers.vectorize(i, 4, TailStrategy::GuardWithIf);
    WithSaturatedPowers pass;
    Pipeline pipeline(powers);
    pipeline.add_custom_lowering_pass(&pass, nullptr);
    Realization results = pipeline.realize({given.width()});
    for (int at = 0; at < given.width(); ++at) {
        const float exponent = given(at);
        const std::array exact{std::exp(exponent), std::pow(2.0F, exponent),
                               std::pow(0.5F, exponent)};
        for (size_t kind = 0; kind < exact.size(); ++kind) {
            const float result = Buffer<float>(results[kind])(at), wanted = exact.at(kind);
            EXPECT_TRUE(result == wanted || std::abs(result / wanted - 1) < 1e-4)
                << "function " << kind << " of " << exponent << " is " << result;
        }
    }
}

}  // namespace
}  // namespace halconv::tests
