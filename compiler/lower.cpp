#include "lower.hpp"

#include "halconv/epilogue.hpp"
#include "settings.hpp"

namespace halconv::compiler {

using Halide::Target;

namespace {

/// Custom passes run last in lowering, just before GPU loops become kernels.
class CustomPasses : public Halide::Internal::IRMutator {
public:
    CustomPasses(const Target& target, const Traits& traits, Watcher watcher)
        : target_(target), traits_(traits), watcher_(std::move(watcher)) {}

    std::set<std::string> weight_stages;
    Stages stages;

    using IRMutator::mutate;
    Stmt mutate(const Stmt& body) override {
        weight_stages = find_weight_stages(body);
        stages = find_stages(body);
        return apply_passes(body, target_, traits_, watcher_);
    }

private:
    Target target_;
    const Traits& traits_;
    Watcher watcher_;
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

namespace {

struct Row {
    const char* name;
    bool wanted;
    std::function<Stmt(const Stmt&)> pass;
};

std::vector<Row> passes_in_order(const Target& target, const Traits& traits) {
    const bool gpu = target.has_gpu_feature();
    const bool cuda = target.has_feature(Target::CUDA), opencl = target.has_feature(Target::OpenCL);
    const bool halves =
        traits.role == HALCONV_ROLE_CONVOLUTION && !traits.accepts.types.element.is_float();
    const bool mapped = traits.accepts.through_maps;
    const bool fused = linked_epilogue() != nullptr;
    const auto with = [](auto pass, const auto&... more) {
        return [pass, more...](const Stmt& statement) { return pass(statement, more...); };
    };
    const Overlap overlap{traits.depth, traits.depth - (traits.waits_late ? 2 : 1),
                          traits.overlaps_products, mapped};
    const auto on_tensor_cores =
        with(multiply_on_tensor_cores, target, to_descriptor(traits), overlap);
    // Above each row is the reason for its place.
    return {
        // First, so that hoist_predicates does not leave a block's test half way out.
        {"skip_idle_loops", true, skip_idle_loops},
        // The passes that follow then find bare multiply-adds in the innermost loops.
        {"hoist_predicates", true, hoist_predicates},
        // Tensor cores take fused multiply-adds as the sign of a sum.
        {"fuse_multiply_adds", true, with(fuse_multiply_adds, target)},
        // It needs the loops over threads as Halide made them, before prefetching copies them.
        {"privatize_registers", gpu, privatize_registers},
        // While a tile's indices are still plain.
        {"find_bulk_copies", traits.copies_in_bulk && !mapped, with(find_bulk_copies, target)},
        // Likewise.
        {"map_tensors", mapped, with(map_tensors, target)},
        // The next four passes work on the loop, the copies and the shared memory that it leaves.
        {"prefetch_tiles", gpu, with(prefetch_tiles, target, overlap)},
        // It needs each tile's final place in shared memory.
        {"copy_in_bulk", traits.copies_in_bulk && cuda, with(copy_in_bulk, overlap)},
        // It rewrites the addresses of the copies that prefetch_tiles has just made.
        {"separate_offsets", traits.holds_offsets, separate_offsets},
        // Before the fix-up's launch is added, whose test reads what these stores write.
        {"unguard_stores", traits.unguards_stores, unguard_stores},
        // It needs each sum's own register, and each tile's final place in shared memory.
        {"multiply_on_tensor_cores", true, on_tensor_cores},
        // After the tensor cores have read the tiles' layout off their plain indices.
        {"swizzle_tiles", traits.swizzles, swizzle_tiles},
        // It copies a whole launch, so all that restructures a tile comes before it.
        {"skip_finite_tiles", traits.fixes_up, with(skip_finite_tiles, target)},
        // It takes the guards that hoist_predicates could not move.
        {"shorten_loops", !gpu, shorten_loops},
        // After the last pass that adds a division. keep_order is for long sums, where a division
        // costs nothing and the registers that replace it cost 1%.
        {"invert_divisors", gpu && !traits.keep_order, invert_divisors},
        // While those loads are still plain. Tensor cores leave no registers for their addresses.
        {"prefetch_extra", cuda && fused && !traits.uses_tensor_cores, prefetch_extra},
        // After the tensor cores have found their operands. It doubles the code, so it comes late.
        {"convert_halves", halves, with(convert_halves, target)},
        // Before predicate_loads, which defines the addresses that it names.
        {"move_whole_vectors", halves && cuda, move_whole_vectors},
        // After the last pass that adds a launch.
        {"prepare_launches", gpu, prepare_launches},
        // It takes the padded loads that did not become copies, and defines every address named so
        // far.
        {"predicate_loads", cuda, predicate_loads},
        // Late, because it hides constants from any pass that simplifies.
        {"confine_to_rounds", cuda, confine_to_rounds},
        // Late, because Halide cannot reason about the LLVM intrinsics that it calls.
        {"shorten_clamps", cuda, shorten_clamps},
        // Late, for the same reason.
        {"shorten_functions", cuda && fused, shorten_functions},
        // Its place does not matter, since no other pass looks at these functions on a CPU.
        {"saturate_powers", !gpu && fused, saturate_powers},
        // After prefetch_tiles, which leaves these loads as they are for OpenCL.
        {"unvectorize_branches", opencl, unvectorize_branches},
        // Late, because it hides constants too.
        {"spell_out_doubles", opencl, spell_out_doubles},
        // Last, when every barrier and every branch is in place.
        {"close_barrier_branches", opencl, close_barrier_branches}};
}

}  // namespace

Stmt apply_passes(const Stmt& body, const Target& target, const Traits& traits,
                  const Watcher& watcher) {
    Stmt result = body;
    if (watcher) watcher("halide", result);
    for (const Row& row : passes_in_order(target, traits)) {
        if (!row.wanted) continue;
        result = row.pass(result);
        if (watcher) watcher(row.name, result);
    }
    return result;
}

Lowered lower(const Recipe::Program& program, const std::string& name, const Target& target,
              const Traits& traits, const Watcher& watcher) {
    CustomPasses passes(target, traits, watcher);
    Halide::Pipeline pipeline(program.output);
    pipeline.add_custom_lowering_pass(&passes, nullptr);
    const Halide::Module module = pipeline.compile_to_module(program.arguments, name, target,
                                                             Halide::LinkageType::ExternalPlusArgv);
    std::vector<Entry> entries;
    const Halide::Module host =
        replace_runtime(module, passes.weight_stages, entries, passes.stages);
    return {module, host, entries};
}

}  // namespace halconv::compiler
