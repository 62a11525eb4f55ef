#include "compile.hpp"

#include <algorithm>
#include <iomanip>
#include <regex>
#include <span>
#include <sstream>

#include "epilogue_alone.hpp"
#include "files.hpp"
#include "inspection/inspect.hpp"
#include "lower.hpp"
#include "ptx.hpp"
#include "ptxas.hpp"

namespace halconv::compiler {

using Halide::Target;
using support::Descriptor;
namespace fs = std::filesystem;

namespace {

bool is_device_source(const Halide::Buffer<>& buffer) {
    return Halide::Internal::ends_with(buffer.name(), "_gpu_source_kernels");
}

std::string device_source(const Halide::Module& module) {
    for (const Halide::Buffer<>& buffer : module.buffers()) {
        if (is_device_source(buffer)) {
            const auto* text = static_cast<const char*>(buffer.data());
            return {text, strnlen(text, buffer.size_in_bytes())};
        }
    }
    throw std::logic_error("the module has no device code");
}

/// For Halide's HTML, whose listing of PTX fails on a placeholder's declaration.
Halide::Module without_device_source(const Halide::Module& module) {
    Halide::Module bare(module.name(), module.target());
    for (const auto& function : module.functions()) bare.append(function);
    for (const Halide::Buffer<>& buffer : module.buffers()) {
        Halide::Buffer<uint8_t> empty(std::vector{1}, buffer.name());
        empty(0) = 0;
        bare.append(is_device_source(buffer) ? Halide::Buffer<>(empty) : buffer);
    }
    bare.set_conceptual_code_stmt(module.get_conceptual_stmt());
    return bare;
}

/// Those that follow the halconv_call, which Halide knows as the user's context.
void declare_arguments(const Halide::Internal::LoweredFunc& pipeline, Descriptor& descriptor) {
    for (const Halide::Argument& argument : std::span(pipeline.args).subspan(1)) {
        halconv_argument_kind kind = HALCONV_ARGUMENT_BUFFER;
        if (argument.is_scalar()) {
            if (argument.type != Halide::Int(32) &&
                !(argument.type.is_float() && argument.type.bits() >= 32))
                throw std::logic_error("the argument " + argument.name +
                                       " is no int32, float or double");
            kind = argument.type.is_float() ? HALCONV_ARGUMENT_FLOAT : HALCONV_ARGUMENT_INT32;
            if (argument.type.bits() == 64) kind = HALCONV_ARGUMENT_DOUBLE;
        }
        descriptor.arguments.emplace_back(argument.is_output() ? "output" : argument.name, kind);
    }
}

/// Numbers the files, so that they list in the order of the passes.
Watcher save_statements(const fs::path& directory) {
    fs::create_directories(directory);
    return [directory, number = 0](const std::string& pass, const Stmt& statement) mutable {
        std::ostringstream name, text;
        name << std::setw(2) << std::setfill('0') << number++ << '_' << pass << ".stmt";
        text << statement;
        support::write_file(directory / name.str(), text.str());
    };
}

void save_inspection(const Stmt& statement, const Traits& traits, const Request& request) {
    const Inspection found = inspect(statement, request.inspected, traits);
    std::string lines;
    for (const std::string& finding : found.findings) lines += finding + '\n';
    support::write_file(request.directory / (request.name + ".findings"), lines);
    support::write_file(request.directory / (request.name + ".svg"), found.drawing);
}

/// Does with the statement after each pass what the request asks for.
Watcher watcher_for(const Request& request, const Traits& traits) {
    const Watcher save = request.listings
                             ? save_statements(request.directory / (request.name + ".passes"))
                             : Watcher();
    return [&, save](const std::string& pass, const Stmt& statement) {
        if (save) save(pass, statement);
        if (pass == (traits.swizzles ? "swizzle_tiles" : "multiply_on_tensor_cores") &&
            request.target == HALCONV_TARGET_CUDA && !request.inspected.empty())
            save_inspection(statement, traits, request);
    };
}

int blocks_per_sm(const Entry& entry, const Traits& traits) {
    for (const auto& [func, blocks] : traits.blocks_per_sm_of) {
        if (std::regex_search(
                entry.name, std::regex(std::string("^") + names::entry_prefix + func + "_s[0-9]")))
            return blocks;
    }
    return traits.blocks_per_sm;
}

bool fixes_up(const Entry& entry) { return entry.name.find(names::fix_up) != std::string::npos; }

/// Names the entries after the kernel, for profilers, and records the last and largest block.
std::string name_entries(std::string source, const std::vector<Entry>& entries,
                         const Traits& described, Descriptor& descriptor) {
    halconv_traits& traits = descriptor.traits;
    traits.threads = traits.shared_bytes = traits.early_entries = 0;
    for (const Entry& entry : entries) {
        if (entry.threads > 1024) {
            throw IllegalParameters("a block has at most 1024 threads, and this one has " +
                                    std::to_string(entry.threads));
        }
        const std::string name = descriptor.name + "_" + std::to_string(descriptor.entries.size());
        // Starting early saves a microsecond or so, which matters in a chain of short launches.
        const bool chained = traits.method == HALCONV_METHOD_FFT ||
                             traits.role != HALCONV_ROLE_CONVOLUTION ||
                             traits.index_space == HALCONV_SPACE_FOLDED ||
                             traits.channels_last != 0 || fixes_up(entry);
        if (chained && descriptor.entries.size() < 31)
            traits.early_entries |= 1 << descriptor.entries.size();
        descriptor.entries.push_back(name);
        rename_entry(source, entry.name, name);
        if (std::pair(entry.shared_bytes, entry.threads) >
            std::pair(traits.shared_bytes, traits.threads)) {
            traits.shared_bytes = entry.shared_bytes;
            traits.threads = entry.threads;
        }
        if (descriptor.target == HALCONV_TARGET_CUDA) {
            set_launch_bounds(source, name, entry.threads, blocks_per_sm(entry, described));
            for (const int number : entry.tensor_maps)
                pass_tensor_map(source, entry.name + "_param_" + std::to_string(number));
        }
    }
    if (traits.tile_width * traits.tile_height * traits.tile_channels == 1) {
        // The schedule did not describe its tile. Take it for one output per thread.
        traits.tile_width = std::min(traits.threads, 32);
        traits.tile_height = traits.threads / traits.tile_width;
    }
    return source;
}

void add_cubins(const Request& request, const std::vector<Entry>& entries, bool keep_order,
                Descriptor& descriptor) {
    // The cost model is about the ordinary launches, and not about those that fix up.
    std::vector<std::string> fix_ups;
    for (size_t i = 0; i < entries.size(); ++i) {
        if (fixes_up(entries[i])) fix_ups.push_back(descriptor.entries[i]);
    }
    const bool warpgroups = descriptor.traits.uses_warpgroups != 0;
    const std::vector<int> architectures = warpgroups ? std::vector{90} : request.architectures;
    for (const int architecture : architectures) {
        const fs::path cubin =
            request.directory / (request.name + ".sm_" + std::to_string(architecture) + ".cubin");
        std::string code = descriptor.code[0];
        if (architecture >= 90 && !warpgroups) retarget_to_sm_90(code);
        for (size_t i = 0; architecture >= 90 && i < descriptor.entries.size(); ++i) {
            if (starts_early(descriptor.traits, i))
                wait_for_last_launch(code, descriptor.entries[i]);
        }
        const fs::path ptx = fs::path(cubin).replace_extension("ptx");
        support::write_file(ptx, code);
        const Resources used =
            assemble(request.ptxas, ptx, architecture, cubin, keep_order, fix_ups);
        fs::remove(ptx);
        descriptor.code[architecture] = support::read_file(cubin);
        if (architecture != architectures.front()) continue;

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
    Traits traits = checked_traits(*instance.recipe);
    if (request.fixes_up) traits.fixes_up = true;
    const Epilogue* const epilogue = linked_epilogue();
    if (traits.fixes_up && (traits.numerics != Numerics::ordered || epilogue != nullptr)) {
        throw IllegalParameters(
            "only a kernel with ordered numerics and no epilogue can fix another's outputs up");
    }
    if (request.draws_borders) traits.accepts.borders = true;
    if (traits.accepts.borders &&
        (traits.index_space != IndexSpace::windowed || traits.operation != HALCONV_FORWARD ||
         !traits.accepts.padding)) {
        throw IllegalParameters(
            "only a forward kernel that takes padding, in the windowed index space, can draw "
            "borders");
    }
    Descriptor descriptor;
    const bool opencl = request.target == HALCONV_TARGET_OPENCL;
    descriptor.symbol = (opencl ? "halconv_opencl_" : "halconv_kernel_") + request.name;
    descriptor.name = request.name;
    descriptor.former_names = request.former_names;
    descriptor.schedule = request.schedule;
    descriptor.target = request.target;
    descriptor.traits = to_descriptor(traits);
    descriptor.measurements = request.measurements;
    for (const Declaration& parameter : instance.parameters) {
        // A float32 kernel keeps the parameters by which stored records and caches know it.
        const bool is_type = parameter.fit == Fit::float64 || parameter.fit == Fit::long_sums ||
                             (parameter.fit == Fit::half && !traits.accepts.channels_last);
        if (is_type && parameter.value == 0) continue;
        if (!descriptor.parameters.empty()) descriptor.parameters += ' ';
        descriptor.parameters += parameter.name + "=" + std::to_string(parameter.value);
    }

    fs::create_directories(request.directory);
    const auto file = [&](const char* suffix) {
        return request.directory / (request.name + suffix);
    };
    const Target target = halide_target(request.target);
    auto [module, host, entries] =
        lower(instance.recipe->program(traits), descriptor.symbol + "_pipeline", target, traits,
              watcher_for(request, traits));
    declare_arguments(host.get_function_by_name(descriptor.symbol + "_pipeline"), descriptor);
    std::ostringstream statement;
    statement << module.get_conceptual_stmt();
    support::write_file(file(".stmt"), statement.str());

    if (target.has_gpu_feature()) {
        const char* const sign = opencl ? marker::tensor_terms : names::get_tile;
        descriptor.traits.uses_tensor_cores =
            statement.str().find(sign) != std::string::npos ? 1 : 0;
        descriptor.code[0] = name_entries(device_source(module), entries, traits, descriptor);
        if (!opencl)
            descriptor.code[0] = rebase_shared_memory(expand_placeholders(descriptor.code[0]));
        if (!opencl && traits.bypasses_l1) bypass_l1(descriptor.code[0]);
        if (!opencl && traits.uses_warpgroups) retarget_to_sm_90a(descriptor.code[0]);
        support::write_file(file(opencl ? ".cl" : ".ptx"), descriptor.code[0]);
        if (!opencl) add_cubins(request, entries, traits.keep_order, descriptor);
    }
    if (epilogue != nullptr) {
        descriptor.epilogue = {epilogue->name, epilogue->reads_extra(),
                               epilogue->reads_coordinates()};
        append_epilogue(host, *epilogue, traits.accepts.types.sum, descriptor.symbol + "_epilogue");
    }
    host.compile({{Halide::OutputFileType::object, file(".o")}});
    if (request.listings) {
        without_device_source(module).compile(
            {{Halide::OutputFileType::conceptual_stmt_html, file(".stmt.html")}});
        if (!target.has_gpu_feature())
            host.compile({{Halide::OutputFileType::assembly, file(".s")}});
    }
    support::write_file(file(".cpp"), descriptor_source(descriptor));
    return descriptor.traits;
}

}  // namespace halconv::compiler
