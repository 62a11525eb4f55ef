#include "compile.hpp"

#include <algorithm>
#include <regex>
#include <sstream>

#include "files.hpp"
#include "passes.hpp"
#include "ptx.hpp"

namespace halconv::compiler {

using Halide::Target;
namespace fs = std::filesystem;

namespace {

Target halide_target(halconv_target target) {
    const std::string common = "-no_runtime-user_context-no_bounds_query";
    const std::string host =
        Halide::get_host_target().arch == Target::ARM ? "arm-64-linux" : "x86-64-linux";
    switch (target) {
        // PTX for sm_80 assembles for every later architecture too.
        case HALCONV_TARGET_CUDA:
            return Target(host + "-cuda-cuda_capability_80" + common);
        case HALCONV_TARGET_OPENCL:
            return Target(host + "-opencl" + common);
        case HALCONV_TARGET_AVX512:
            return Target("x86-64-linux-sse41-avx-f16c-fma-avx2-avx512-avx512_skylake" + common);
        case HALCONV_TARGET_AVX2:
            return Target("x86-64-linux-sse41-avx-f16c-fma-avx2" + common);
        case HALCONV_TARGET_NEON:
            return Target("arm-64-linux" + common);
    }
    throw std::logic_error("unknown target");
}

/// Custom passes run last in lowering, just before GPU loops become kernels.
class CustomPasses : public Halide::Internal::IRMutator {
public:
    CustomPasses(const Target& target, bool keep_order)
        : target_(target), keep_order_(keep_order) {}

    std::set<std::string> weight_stages;

    using IRMutator::mutate;
    Stmt mutate(const Stmt& body) override {
        weight_stages = find_weight_stages(body);
        Stmt result = fuse_multiply_adds(hoist_predicates(body), target_);
        if (!target_.has_gpu_feature()) return result;
        result = prefetch_tiles(privatize_registers(result), target_);
        // keep_order is for long sums, where a division costs nothing and its absence was measured
        // to cost 1%, through the registers that ptxas then chooses.
        result = prepare_launches(keep_order_ ? result : invert_divisors(result));
        if (target_.has_feature(Target::CUDA)) result = confine_to_rounds(predicate_loads(result));
        return target_.has_feature(Target::OpenCL) ? close_barrier_branches(result) : result;
    }

private:
    Target target_;
    bool keep_order_;
};

Halide::Module lower(const Recipe::Program& program, const std::string& name, const Target& target,
                     CustomPasses& passes) {
    Halide::Pipeline pipeline(program.output);
    pipeline.add_custom_lowering_pass(&passes, nullptr);
    return pipeline.compile_to_module(program.arguments, name, target,
                                      Halide::LinkageType::ExternalPlusArgv);
}

std::string device_source(const Halide::Module& module) {
    for (const Halide::Buffer<>& buffer : module.buffers()) {
        if (Halide::Internal::ends_with(buffer.name(), "_gpu_source_kernels")) {
            const auto* text = static_cast<const char*>(buffer.data());
            return {text, strnlen(text, buffer.size_in_bytes())};
        }
    }
    throw std::logic_error("the module has no device code");
}

int blocks_per_sm(const Entry& entry, const Traits& traits) {
    for (const auto& [func, blocks] : traits.blocks_per_sm_of) {
        if (std::regex_search(entry.name, std::regex("^_kernel_" + func + "_s[0-9]")))
            return blocks;
    }
    return traits.blocks_per_sm;
}

/// Names the entries after the kernel, for profilers, and records the last and largest block.
std::string name_entries(std::string source, const std::vector<Entry>& entries,
                         const Traits& described, Descriptor& descriptor) {
    halconv_traits& traits = descriptor.traits;
    traits.threads = traits.shared_bytes = 0;
    for (const Entry& entry : entries) {
        if (entry.threads > 1024) {
            throw IllegalParameters("a block has at most 1024 threads, and this one has " +
                                    std::to_string(entry.threads));
        }
        const std::string name = descriptor.name + "_" + std::to_string(descriptor.entries.size());
        descriptor.entries.push_back(name);
        source = Halide::Internal::replace_all(source, entry.name + "(", name + "(");
        if (std::pair(entry.shared_bytes, entry.threads) >
            std::pair(traits.shared_bytes, traits.threads)) {
            traits.shared_bytes = entry.shared_bytes;
            traits.threads = entry.threads;
        }
        if (descriptor.target == HALCONV_TARGET_CUDA) {
            set_launch_bounds(source, name, entry.threads, blocks_per_sm(entry, described));
        }
    }
    if (traits.tile_width * traits.tile_height * traits.tile_channels == 1) {
        // The schedule did not describe its tile. Take it for one output per thread.
        traits.tile_width = std::min(traits.threads, 32);
        traits.tile_height = traits.threads / traits.tile_width;
    }
    return source;
}

void add_cubins(const fs::path& ptx, const Request& request, bool keep_order,
                Descriptor& descriptor) {
    for (const int architecture : request.architectures) {
        const fs::path cubin =
            request.directory / (request.name + ".sm_" + std::to_string(architecture) + ".cubin");
        const Resources used = assemble(request.ptxas, ptx, architecture, cubin, keep_order);
        descriptor.code[architecture] = support::read_file(cubin);
        if (architecture != request.architectures.front()) continue;

        descriptor.traits.registers = used.registers;
        descriptor.traits.spill_bytes = used.spill_bytes;
        if (used.spill_bytes > request.allowed_spill_bytes) {
            throw Spills("each thread has a stack frame of " + std::to_string(used.spill_bytes) +
                         " bytes beside its " + std::to_string(used.registers) +
                         " registers on sm_" + std::to_string(architecture) + ", and " +
                         std::to_string(request.allowed_spill_bytes) +
                         " are allowed: shrink the thread's tile, unroll the loops that index it, "
                         "use fewer threads, or raise allow_spill");
        }
    }
}

}  // namespace

halconv_traits compile(const Instance& instance, const Request& request) {
    const Traits traits = checked_traits(*instance.recipe);
    Descriptor descriptor;
    const bool opencl = request.target == HALCONV_TARGET_OPENCL;
    descriptor.symbol = (opencl ? "halconv_opencl_" : "halconv_kernel_") + request.name;
    descriptor.name = request.name;
    descriptor.schedule = request.schedule;
    descriptor.target = request.target;
    descriptor.traits = to_descriptor(traits);
    descriptor.measurements = request.measurements;
    for (const Declaration& parameter : instance.parameters) {
        if (!descriptor.parameters.empty()) descriptor.parameters += ' ';
        descriptor.parameters += parameter.name + "=" + std::to_string(parameter.value);
    }

    fs::create_directories(request.directory);
    const auto file = [&](const char* suffix) {
        return request.directory / (request.name + suffix);
    };
    const Target target = halide_target(request.target);
    CustomPasses passes(target, traits.keep_order);
    const Halide::Module module =
        lower(instance.recipe->program(traits), descriptor.symbol + "_pipeline", target, passes);
    std::ostringstream statement;
    statement << module.get_conceptual_stmt();
    support::write_file(file(".stmt"), statement.str());

    std::vector<Entry> entries;
    const Halide::Module host = replace_runtime(module, passes.weight_stages, entries);
    if (target.has_gpu_feature()) {
        descriptor.code[0] = name_entries(device_source(module), entries, traits, descriptor);
        if (!opencl) descriptor.code[0] = expand_calls(descriptor.code[0]);
        support::write_file(file(opencl ? ".cl" : ".ptx"), descriptor.code[0]);
        if (!opencl) add_cubins(file(".ptx"), request, traits.keep_order, descriptor);
    }
    host.compile({{Halide::OutputFileType::object, file(".o")}});
    support::write_file(file(".cpp"), descriptor_source(descriptor));
    return descriptor.traits;
}

}  // namespace halconv::compiler
