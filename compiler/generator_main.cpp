// The command line of a schedule's generator executable. CMake and `halconv tune` drive it.
//
//   parameters   Prints "cuda" or "cpu", its halconv_operation and any epilogue's name. Then a line
//                per parameter: name, default, fit or "-", and the values to search. If it has both
//                a fit and values, the fit is the size that it divides.
//   describe     Reads a line of name=value words per candidate. Prints a line for each: "legal"
//                and its traits in the order of for_each_trait, or "illegal" and the reason.
//   compile      Writes a kernel's files and prints its traits likewise. Takes name=value words,
//                --quiet, --fix-up, --borders, --name, --former-name, --directory, --ptxas,
//                --architecture, --allow-spill, --listings, --measured PROBLEM DEVICE MS NUMERICS
//                RTOL, and --inspect ARGUMENT VALUE for each integer argument of a problem to
//                inspect it on.
//
// Each takes --isa avx512|avx2|neon, for CPU schedules, and --opencl, for CUDA ones. The exit
// status is 2 for illegal parameters, 3 for a kernel that spills and 1 for any other failure.
#include <array>
#include <iostream>
#include <sstream>

#include "compile.hpp"

namespace halconv {

using namespace compiler;

namespace {

struct Command {
    std::string verb;
    Values values;
    Request request;
    halconv_target isa = HALCONV_TARGET_AVX2;
    bool opencl = false;
    bool quiet = false;
};

halconv_target parse_isa(const std::string& name) {
    if (name == "avx512") return HALCONV_TARGET_AVX512;
    if (name == "avx2") return HALCONV_TARGET_AVX2;
    if (name == "neon") return HALCONV_TARGET_NEON;
    throw std::runtime_error("the instruction set '" + name + "' is not avx512, avx2 or neon");
}

halconv_numerics parse_numerics(const std::string& name) {
    if (name == "ordered") return HALCONV_ORDERED;
    if (name == "fast") return HALCONV_FAST;
    if (name == "tf32") return HALCONV_TF32;
    throw std::runtime_error("the numerics '" + name + "' are not ordered, fast or tf32");
}

Command parse_command(const std::vector<std::string>& words) {
    size_t position = 1;
    const auto next = [&] {
        if (position >= words.size()) throw std::runtime_error("an argument is missing");
        return words[position++];
    };
    Command command;
    Request& request = command.request;
    command.verb = next();
    while (position < words.size()) {
        const std::string word = next();
        if (word == "--name") {
            request.name = next();
        } else if (word == "--former-name") {
            request.former_names.push_back(next());
        } else if (word == "--directory") {
            request.directory = next();
        } else if (word == "--ptxas") {
            request.ptxas = next();
        } else if (word == "--architecture") {
            request.architectures.push_back(std::stoi(next()));
        } else if (word == "--allow-spill") {
            request.allowed_spill_bytes = std::stoi(next());
        } else if (word == "--measured") {
            request.measurements.push_back(
                {next(), next(), std::stod(next()), {parse_numerics(next()), std::stod(next())}});
        } else if (word == "--inspect") {
            int64_t& value = request.inspected[next()];
            value = std::stoll(next());
        } else if (word == "--listings") {
            request.listings = true;
        } else if (word == "--isa") {
            command.isa = parse_isa(next());
        } else if (word == "--fix-up") {
            request.fixes_up = true;
        } else if (word == "--borders") {
            request.draws_borders = true;
        } else if (word == "--opencl") {
            command.opencl = true;
        } else if (word == "--quiet") {
            command.quiet = true;
        } else {
            parse_assignment(word, command.values);
        }
    }
    return command;
}

void print_traits(const halconv_traits& traits) {
    std::cout << "legal";
    for_each_trait(traits, [](const char*, auto value) { std::cout << ' ' << value; });
    std::cout << '\n';
}

void print_parameters(const Instance& instance) {
    constexpr std::array fit_names{
        "filter_height", "filter_width",  "stride_y",      "stride_x",
        "dilation_y",    "dilation_x",    "padding",       "float64",
        "long_sums",     "half",          "batch",         "groups",
        "group_inputs",  "group_outputs", "output_height", "output_width"};
    std::cout << (instance.recipe->runs_on_gpu() ? "cuda " : "cpu ")
              << instance.recipe->defaults().operation << ' '
              << (linked_epilogue() != nullptr ? linked_epilogue()->name : "") << '\n';
    for (const Declaration& parameter : instance.parameters) {
        std::cout << parameter.name << ' ' << parameter.value << ' '
                  << (parameter.fit ? fit_names.at(static_cast<size_t>(*parameter.fit)) : "-");
        for (const int value : parameter.search) std::cout << ' ' << value;
        std::cout << '\n';
    }
}

void describe_candidates(MakeRecipe make, halconv_target isa) {
    for (std::string line; std::getline(std::cin, line);) {
        try {
            Values values;
            std::istringstream words(line);
            for (std::string word; words >> word;) parse_assignment(word, values);
            print_traits(to_descriptor(checked_traits(*instantiate(make, values, isa).recipe)));
        } catch (const IllegalParameters& refusal) {
            std::cout << "illegal " << refusal.what() << '\n';
        }
        std::cout << std::flush;  // So that a crash shows which line caused it.
    }
}

void run(Command command, const std::filesystem::path& file, MakeRecipe make) {
    const Instance instance = instantiate(make, command.values, command.isa);
    if (command.verb == "parameters") {
        print_parameters(instance);
    } else if (command.verb == "describe") {
        describe_candidates(make, command.isa);
    } else if (command.verb == "compile") {
        const bool gpu = instance.recipe->runs_on_gpu();
        const halconv_target gpu_target =
            command.opencl ? HALCONV_TARGET_OPENCL : HALCONV_TARGET_CUDA;
        command.request.target = gpu ? gpu_target : command.isa;
        command.request.schedule = (gpu ? "cuda/" : "cpu/") + file.stem().string();
        const halconv_traits traits = compile(instance, command.request);
        if (!command.quiet) print_traits(traits);
    } else {
        throw std::runtime_error("'" + command.verb + "' is not parameters, describe or compile");
    }
}

}  // namespace

int generator_main(int argc, char** argv, const char* file, MakeRecipe make) {
    std::ios::sync_with_stdio(false);
    std::cin.tie(nullptr);
    const auto fail = [&](int status, const char* message) {
        std::cerr << std::filesystem::path(file).filename().string() << ": " << message << '\n';
        return status;
    };
    try {
        run(parse_command({argv, argv + argc}), file, make);
        return 0;
    } catch (const IllegalParameters& error) {
        return fail(2, error.what());
    } catch (const Spills& error) {
        return fail(3, error.what());
    } catch (const Halide::Error& error) {
        return fail(1, error.what());
    } catch (const std::exception& error) {
        return fail(1, error.what());
    }
}

}  // namespace halconv
