#include "generator.hpp"

#include <algorithm>
#include <iomanip>
#include <map>
#include <regex>
#include <sstream>

#include "error.hpp"
#include "files.hpp"
#include "planning/operations.hpp"
#include "process.hpp"

namespace halconv::tune {

namespace fs = std::filesystem;
using runtime::invalid;
using runtime::text;
using support::run_process;

namespace {

std::string trimmed(const std::string& message) {
    return message.substr(0, message.find_last_not_of(" \n") + 1);
}

fs::path find_schedule(const std::string& schedule, const Toolchain& tools) {
    if (fs::is_regular_file(schedule)) return fs::canonical(schedule);
    std::string known;
    for (const bool gpu : {true, false}) {
        for (const fs::path file : builtin_schedules(tools, gpu)) {
            const std::string name = (gpu ? "cuda/" : "cpu/") + file.stem().string();
            if (schedule == name || schedule == file.stem()) return fs::canonical(file);
            known += " " + name;
        }
    }
    invalid("'", schedule, "' is neither a file nor one of the schedules:", known);
}

/// A line that a generator printed: "legal" and the traits, or "illegal" and the reason.
Description parse_description(const std::string& line) {
    std::istringstream words(line);
    std::string verdict;
    words >> verdict;
    if (verdict != "legal")
        return {{}, "illegal", line.substr(std::min(line.size(), verdict.size() + 1))};
    halconv_traits traits{};
    for_each_trait(traits, [&](const char*, auto& field) { words >> field; });
    return {traits, "", ""};
}

}  // namespace

std::string hash_of(std::string_view bytes) {
    uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, which is the same everywhere, unlike std::hash.
    for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
    std::ostringstream digits;
    digits << std::hex << std::setw(16) << std::setfill('0') << hash;
    return digits.str();
}

std::vector<std::string> builtin_schedules(const Toolchain& tools, bool gpu) {
    std::vector<std::string> files;
    std::error_code missing;
    for (const auto& entry :
         fs::directory_iterator(tools.schedules / (gpu ? "cuda" : "cpu"), missing)) {
        if (entry.path().extension() == ".cpp") files.push_back(entry.path());
    }
    std::ranges::sort(files);
    return files;
}

Generator::Generator(const std::string& schedule, Toolchain tools, const fs::path& scratch)
    : file(find_schedule(schedule, tools)),
      builtin(file.parent_path().parent_path() == fs::weakly_canonical(tools.schedules)),
      source_hash(hash_of(support::read_file(file))),
      tools_(std::move(tools)),
      directory_(scratch / hash_of(file.string())) {
    fs::create_directories(directory_);
    compile_executable();
    read_parameters();
    name = (gpu ? "cuda/" : "cpu/") + file.stem().string();
}

void Generator::compile_executable() {
    const fs::path executable = directory_ / "generator";
    std::vector<std::string> command{
        tools_.compiler, "-std=c++20",         "-O0", "-s", file, "-o", executable,
        "-isystem",      tools_.halide_include};
    for (const fs::path& directory : tools_.includes) command.push_back("-I" + directory.string());
    command.insert(command.end(), tools_.libraries.begin(), tools_.libraries.end());
    command.insert(command.end(), {tools_.halide_library, "-pthread",
                                   "-Wl,-rpath," + tools_.halide_library.parent_path().string()});
    const support::Outcome outcome = run_process(command);
    if (!outcome.succeeded()) {
        const bool no_main = std::regex_search(outcome.errors, std::regex("undefined .* .main\\b"));
        invalid(file.string(), " does not compile:\n",
                no_main ? "it must end with HALCONV_SCHEDULE(its class)" : trimmed(outcome.errors));
    }
    generator_hash = hash_of(support::read_file(executable));
}

void Generator::read_parameters() {
    const support::Outcome outcome = run_process({directory_ / "generator", "parameters"});
    if (!outcome.succeeded())
        invalid(file.string(), " fails with its defaults: ", outcome.complaint());
    std::istringstream lines(outcome.output);
    std::string line;
    std::getline(lines, line);
    gpu = line.starts_with("cuda ");
    operation = std::stoi(line.substr(line.find(' ')));
    while (std::getline(lines, line)) {
        std::istringstream words(line);
        Parameter& parameter = parameters.emplace_back();
        words >> parameter.name >> parameter.default_value >> parameter.fit;
        if (parameter.fit == "-") parameter.fit.clear();
        for (int value = 0; words >> value;) parameter.search.push_back(value);
    }
}

Values Generator::fitted_values(const runtime::Shape* problem) const {
    std::map<std::string, int64_t> sizes;
    if (problem != nullptr) {
        const runtime::Shape shape = runtime::as_given_to(operation, *problem);
        sizes = {{"filter_height", shape.filter_height},
                 {"filter_width", shape.filter_width},
                 {"stride_y", shape.stride_y},
                 {"stride_x", shape.stride_x},
                 {"dilation_y", shape.dilation_y},
                 {"dilation_x", shape.dilation_x},
                 {"padding", shape.padded()}};
    }
    Values values;
    for (const Parameter& parameter : parameters) {
        const auto size = sizes.find(parameter.fit);
        values.push_back(size != sizes.end() ? static_cast<int>(size->second)
                                             : parameter.default_value);
    }
    return values;
}

std::string Generator::assignments(const Values& values) const {
    std::string words;
    for (size_t i = 0; i < values.size(); ++i) {
        words += text(i > 0 ? " " : "", parameters[i].name, "=", values[i]);
    }
    return words;
}

std::vector<Description> Generator::describe(const std::vector<Values>& candidates,
                                             const Architecture& architecture) const {
    std::vector<std::string> command{directory_ / "generator", "describe"};
    if (!gpu) command.insert(command.end(), {"--isa", architecture.name});

    // A schedule that crashes on some values loses those alone: the generator starts again after.
    std::vector<Description> descriptions;
    while (descriptions.size() < candidates.size()) {
        std::string input;
        for (size_t i = descriptions.size(); i < candidates.size(); ++i) {
            input += assignments(candidates[i]) + '\n';
        }
        const support::Outcome outcome = run_process(command, input);
        std::istringstream lines(outcome.output);
        for (std::string line; std::getline(lines, line);) {
            if (line.starts_with("legal ") || line.starts_with("illegal ")) {
                descriptions.push_back(parse_description(line));
            }
        }
        if (descriptions.size() < candidates.size()) {
            descriptions.push_back({{}, "illegal", outcome.complaint()});
        }
    }
    return descriptions;
}

Description Generator::build(const BuildRequest& request, const Architecture& architecture) const {
    const support::TemporaryDirectory work;
    std::vector<std::string> command{
        directory_ / "generator", "compile", "--name", request.name, "--directory", work.path()};
    if (!gpu) {
        command.insert(command.end(), {"--isa", architecture.name});
    } else if (request.opencl) {
        command.emplace_back("--opencl");
    } else {
        command.insert(command.end(),
                       {"--ptxas", tools_.ptxas, "--architecture", architecture.name.substr(3),
                        "--allow-spill", request.allow_spills ? "1000000000" : "0"});
    }
    std::istringstream words(assignments(request.values));
    for (std::string word; words >> word;) command.push_back(word);

    const support::Outcome compiled = run_process(command, "", std::chrono::minutes(3));
    if (!compiled.succeeded()) {
        const std::map<int, std::string> causes{{2, "illegal"}, {3, "spills"}};
        const auto cause = causes.find(compiled.exit_code);
        return {{}, cause != causes.end() ? cause->second : "compile_error", compiled.complaint()};
    }

    const std::string stem = work.path() / request.name;
    command = {tools_.compiler, "-shared",   "-fPIC", "-s",
               stem + ".cpp",   stem + ".o", "-o",    stem + ".so"};
    for (const fs::path& directory : tools_.includes) command.push_back("-I" + directory.string());
    const support::Outcome linked = run_process(command);
    if (!linked.succeeded()) return {{}, "compile_error", linked.complaint()};
    support::write_file(request.library, support::read_file(stem + ".so"));
    if (!request.listings.empty()) {
        for (const char* suffix : {".stmt", ".ptx"}) {
            if (!fs::exists(stem + suffix)) continue;
            support::write_file(request.listings / (request.name + suffix),
                                support::read_file(stem + suffix));
        }
    }
    return parse_description(compiled.output.substr(compiled.output.rfind("legal ")));
}

}  // namespace halconv::tune
