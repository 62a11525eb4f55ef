#include "lower.hpp"

#include "settings.hpp"

namespace halconv::compiler {

using Halide::Target;

namespace {

/// Custom passes run last in lowering, just before GPU loops become kernels.
class CustomPasses : public Halide::Internal::IRMutator {
public:
    CustomPasses(const Target& target, const Traits& traits) : target_(target), traits_(traits) {}

    std::set<std::string> weight_stages;
    Stages stages;

    using IRMutator::mutate;
    Stmt mutate(const Stmt& body) override {
        weight_stages = find_weight_stages(body);
        stages = find_stages(body);
        return apply_passes(body, target_, traits_);
    }

private:
    Target target_;
    const Traits& traits_;
};

}  // namespace

Target halide_target(halconv_target target) {
    const std::string common = "-no_runtime-user_context-no_bounds_query";
    const std::string host =
        Halide::get_host_target().arch == Target::ARM ? "arm-64-linux" : "x86-64-linux";
    switch (target) {
        // PTX for sm_80 assembles for every later architecture too.
        case HALCONV_TARGET_CUDA:
            return Target(host + "-cuda-cuda_capability_80" + common);
        case HALCONV_TARGET_OPENCL:
            return Target(host + "-opencl-cl_doubles" + common);
        case HALCONV_TARGET_AVX512:
            return Target("x86-64-linux-sse41-avx-f16c-fma-avx2-avx512-avx512_skylake" + common);
        case HALCONV_TARGET_AVX2:
            return Target("x86-64-linux-sse41-avx-f16c-fma-avx2" + common);
        case HALCONV_TARGET_NEON:
            return Target("arm-64-linux" + common);
    }
    throw std::logic_error("unknown target");
}

Stmt apply_passes(const Stmt& body, const Target& target, const Traits& traits) {
    Stmt result = fuse_multiply_adds(hoist_predicates(skip_idle_loops(body)), target);
    if (target.has_gpu_feature()) result = prefetch_tiles(privatize_registers(result), target);
    if (traits.holds_offsets != 0) result = separate_offsets(result);
    if (traits.unguards_stores != 0) result = unguard_stores(result);
    result = multiply_on_tensor_cores(result, target, to_descriptor(traits));
    if (traits.fixes_up != 0) result = skip_finite_tiles(result, target);
    if (!target.has_gpu_feature()) return shorten_loops(result);
    // keep_order is for long sums, where a division costs nothing and its absence was measured
    // to cost 1%, through the registers that ptxas then chooses.
    result = prepare_launches(traits.keep_order ? result : invert_divisors(result));
    if (target.has_feature(Target::CUDA))
        result = shorten_clamps(confine_to_rounds(predicate_loads(result)));
    return target.has_feature(Target::OpenCL) ? close_barrier_branches(unvectorize_branches(result))
                                              : result;
}

Lowered lower(const Recipe::Program& program, const std::string& name, const Target& target,
              const Traits& traits) {
    CustomPasses passes(target, traits);
    Halide::Pipeline pipeline(program.output);
    pipeline.add_custom_lowering_pass(&passes, nullptr);
    const Halide::Module module = pipeline.compile_to_module(program.arguments, name, target,
                                                             Halide::LinkageType::ExternalPlusArgv);
    std::vector<Entry> entries;
    Halide::Module host = replace_runtime(module, passes.weight_stages, entries, passes.stages);
    order_arguments(host);
    return {module, host, entries};
}

}  // namespace halconv::compiler
