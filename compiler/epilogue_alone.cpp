#include "epilogue_alone.hpp"

#include "passes/passes.hpp"

namespace halconv::compiler {

void append_epilogue(Halide::Module& host, const Epilogue& epilogue, Halide::Type type,
                     const std::string& name) {
    using namespace Halide;
    const Param<double> sum("given_sum"), extra("given_extra");
    const Param<int> x("given_x"), y("given_y"), channel("given_channel"), image("given_image");
    Func value("value");
    value() = cast<double>(epilogue({cast(type, sum), cast(type, extra), x, y, channel, image}));
    const Target plain(host.target().os, host.target().arch, host.target().bits,
                       {Target::NoRuntime, Target::NoAsserts, Target::NoBoundsQuery});
    const Module module = Pipeline(value).compile_to_module(
        {sum, extra, x, y, channel, image}, name, plain, LinkageType::ExternalPlusArgv);
    for (Internal::LoweredFunc function : module.functions()) {
        function.body = saturate_powers(function.body);
        host.append(function);
    }
    host.set_any_strict_float(host.any_strict_float() || module.any_strict_float());
}

}  // namespace halconv::compiler
