#include "statements.hpp"

namespace halconv::tests {
namespace {

TEST(FindStages, ARootStageHoldsTheFuncsAndBuffersInsideIt) {
    const Stmt sum = ProducerConsumer::make_produce("sum", store("sum", 0, load("packed", 0)));
    const Stages stages = find_stages(Block::make(
        ProducerConsumer::make_produce("packed", store("packed", 0, load(names::weight, 0))),
        ProducerConsumer::make_produce("output",
                                       Block::make(sum, store("output", 0, load("sum", 0))))));
    using Names = std::set<std::string>;
    ASSERT_EQ(stages.size(), 2U);
    EXPECT_EQ(stages.at("packed").buffers, (Names{"packed", names::weight}));
    EXPECT_EQ(stages.at("output").funcs, (Names{"output", "sum"}));
    EXPECT_EQ(stages.at("output").buffers, (Names{"output", "packed", "sum"}));
}

}  // namespace
}  // namespace halconv::tests
