#include "statements.hpp"

namespace halconv::tests {
namespace {

Stmt stage(const std::string& name, const Expr& value, const std::string& part = "") {
    return ProducerConsumer::make_produce(name, store(name + part, 0, value));
}

TEST(FindWeightStages, FollowsTheWeightThroughStagesUntilAnotherTensorJoins) {
    const Stmt pipeline = Block::make({stage("packed", load(names::weight, 0)),
                                       stage("spectrum", load("packed", 0), ".0"),
                                       stage("padded", load(names::input, 0)),
                                       stage("product", load("spectrum.0", 0) * load("padded", 0)),
                                       stage("output", load("product", 0))});
    EXPECT_EQ(find_weight_stages(pipeline),
              (std::set<std::string>{"packed", "spectrum", "spectrum.0"}));
}

}  // namespace
}  // namespace halconv::tests
