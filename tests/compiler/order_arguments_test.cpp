#include "statements.hpp"

namespace halconv::tests {
namespace {

/// The last name is the output's.
std::string ordered(const std::vector<std::string>& given) {
    std::vector<Argument> arguments;
    arguments.reserve(given.size());
    for (const std::string& name : given) {
        const auto kind = &name == &given.back() ? Argument::OutputBuffer : Argument::InputBuffer;
        arguments.emplace_back(name, kind, Float(32), 1, ArgumentEstimates());
    }
    Module module("pipeline", cuda());
    module.append(LoweredFunc("pipeline", arguments, Evaluate::make(0), LinkageType::External));
    order_arguments(module);
    std::string list;
    for (const Argument& argument : module.functions().front().args) list += argument.name + " ";
    return list;
}

TEST(OrderArguments, FollowsTheContract) {
    EXPECT_EQ(ordered({"call", "zero", "weight", "input", "result"}),
              "call input weight zero result ");
}

TEST(OrderArguments, LeavesAPipelineThatIsNoConvolution) {
    EXPECT_EQ(ordered({"call", "source", "copy"}), "call source copy ");
}

}  // namespace
}  // namespace halconv::tests
