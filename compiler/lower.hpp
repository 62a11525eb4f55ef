// Halide's own lowering, followed by halconv's passes.
#pragma once

#include "halconv/schedule.hpp"
#include "passes/passes.hpp"

namespace halconv::compiler {

Halide::Target halide_target(halconv_target target);

/// The passes that run before GPU loops become kernels.
Stmt apply_passes(const Stmt& body, const Halide::Target& target, const Traits& traits);

struct Lowered {
    Halide::Module module;  ///< As Halide gave it, with the device code.
    Halide::Module host;    ///< The host code, calling halconv's hooks.
    std::vector<Entry> entries;
};

/// `name` becomes the pipeline's symbol.
Lowered lower(const Recipe::Program& program, const std::string& name, const Halide::Target& target,
              const Traits& traits = {});

}  // namespace halconv::compiler
