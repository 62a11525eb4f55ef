#include "ptxas.hpp"

#include <algorithm>
#include <regex>
#include <stdexcept>

#include "files.hpp"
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

}  // namespace

Resources assemble(const std::string& ptxas, const std::filesystem::path& ptx, int architecture,
                   const std::filesystem::path& cubin, bool keep_order,
                   const std::vector<std::string>& uncounted) {
    const bool wgmma = support::read_file(ptx).find(".target sm_90a") != std::string::npos;
    const support::Outcome outcome = support::run_process(
        {ptxas, "-v", keep_order ? "-O1" : "-O3",
         "-arch=sm_" + std::to_string(architecture) + (wgmma ? "a" : ""), ptx, "-o", cubin});
    if (outcome.errors.find("Insufficient registers") != std::string::npos)
        throw std::runtime_error(
            "a thread has too few registers for its sums: lower blocks_per_sm, or make the tile "
            "smaller. " +
            outcome.complaint());
    if (!outcome.succeeded()) throw std::runtime_error("ptxas failed: " + outcome.complaint());
    std::string counted = outcome.errors;
    for (const std::string& entry : uncounted) {
        const size_t used = counted.find("Used", counted.find("entry function '" + entry + "'"));
        if (used != std::string::npos) counted.erase(used, counted.find('\n', used) - used);
    }
    return {largest_match(counted, R"(Used (\d+) registers)"),
            largest_match(outcome.errors, R"((\d+) bytes stack frame)")};
}

}  // namespace halconv::compiler
