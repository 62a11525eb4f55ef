#include "ptx.hpp"

#include <algorithm>
#include <array>
#include <regex>
#include <stdexcept>

#include "passes.hpp"
#include "process.hpp"

namespace halconv::compiler {

namespace {

int largest_match(const std::string& log, const char* pattern) {
    const std::regex expression(pattern);
    int largest = -1;
    for (std::sregex_iterator match(log.begin(), log.end(), expression), end; match != end;
         ++match) {
        largest = std::max(largest, std::stoi((*match)[1]));
    }
    if (largest < 0) throw std::runtime_error("cannot read the report of ptxas:\n" + log);
    return largest;
}

/// The instructions for one call sequence, or the sequence itself if it calls something else.
std::string expand_call(const std::string& call) {
    if (call.find(wait_for_copies) != std::string::npos) return "cp.async.wait_all;";
    const bool loads = call.find(load_if) != std::string::npos;
    if (!loads && call.find(copy_async) == std::string::npos) return call;

    static const std::regex argument(R"(st\.param\.b\d+\s+\[param(\d)[^\]]*\], ([^;]+);)");
    std::array<std::string, 4> arguments;
    for (std::sregex_iterator match(call.begin(), call.end(), argument), end; match != end;
         ++match) {
        arguments.at(std::stoi((*match)[1])) = (*match)[2];
    }
    if (loads) {
        static const std::regex returned(R"(ld\.param\.\w+\s+([^,]+), \[retval0)");
        std::smatch result;
        if (!std::regex_search(call, result, returned)) return "";
        const std::string value = result[1];
        return "{ .reg .pred wanted; setp.ne.s32 wanted, " + arguments[1] + ", 0; mov.b32 " +
               value + ", " + arguments[2] + "; @wanted ld.global.nc.b32 " + value + ", [" +
               arguments[0] + "]; }";
    }
    // Only a copy of 16 bytes can bypass the L1 cache.
    const std::string copy = std::string("cp.async.") + (arguments[3] == "16" ? "cg" : "ca") +
                             ".shared.global [" + arguments[0] + "], [" + arguments[1] + "], " +
                             arguments[3];
    if (arguments[2] == "1") return copy + ";";
    return "{ .reg .pred zero; setp.eq.s32 zero, " + arguments[2] + ", 0; " + copy + ", zero; }";
}

}  // namespace

std::string expand_calls(const std::string& ptx) {
    std::string expanded;
    size_t done = 0;
    for (size_t start = 0; (start = ptx.find("{ // callseq", done)) != std::string::npos;) {
        const size_t end = ptx.find('\n', ptx.find("} // callseq", start));
        expanded += ptx.substr(done, start - done) + expand_call(ptx.substr(start, end - start));
        done = end;
    }
    expanded += ptx.substr(done);
    // The form that writes zeros came with PTX 7.5.
    const std::string old_version = ".version 7.0";
    return expanded.replace(expanded.find(old_version), old_version.size(), ".version 7.5");
}

void set_launch_bounds(std::string& ptx, const std::string& entry, int threads, int blocks_per_sm) {
    const size_t body = ptx.find('{', ptx.find(".entry " + entry + "("));
    if (body == std::string::npos) throw std::runtime_error("the PTX has no entry " + entry);
    ptx.insert(body, ".maxntid " + std::to_string(threads) + "\n.minnctapersm " +
                         std::to_string(blocks_per_sm) + "\n");
}

Resources assemble(const std::string& ptxas, const std::filesystem::path& ptx, int architecture,
                   const std::filesystem::path& cubin, bool keep_order) {
    const support::Outcome outcome =
        support::run_process({ptxas, "-v", keep_order ? "-O1" : "-O3",
                              "-arch=sm_" + std::to_string(architecture), ptx, "-o", cubin});
    if (!outcome.succeeded()) throw std::runtime_error("ptxas failed: " + outcome.complaint());
    return {largest_match(outcome.errors, R"(Used (\d+) registers)"),
            largest_match(outcome.errors, R"((\d+) bytes stack frame)")};
}

}  // namespace halconv::compiler
