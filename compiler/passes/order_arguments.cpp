//     pipeline(call, input, ..., zero, newer, output)
//
// becomes
//
//     pipeline(call, input, ..., zero, output, newer)
#include <algorithm>

#include "halconv_kernel.h"
#include "passes.hpp"

namespace halconv::compiler {

void order_arguments(Halide::Module& module) {
#define HALCONV_BUFFER_NAME(name) #name,
#define HALCONV_SCALAR_NAME(type, name) #name,
    const std::vector<std::string> order{
        HALCONV_ARGUMENTS(HALCONV_BUFFER_NAME, HALCONV_SCALAR_NAME)};
    const auto place = [&](const Halide::Argument& argument) {
        return std::ranges::find(order, argument.is_output() ? "output" : argument.name);
    };
    for (Halide::Internal::LoweredFunc& function : module.functions()) {
        if (function.linkage == Halide::LinkageType::Internal) continue;
        // The call comes first. Other pipelines than convolutions keep Halide's order.
        const std::ranges::subrange arguments(function.args.begin() + 1, function.args.end());
        if (std::ranges::count(arguments, order.end(), place) > 0) continue;
        std::ranges::stable_sort(arguments, {}, place);
    }
}

}  // namespace halconv::compiler
