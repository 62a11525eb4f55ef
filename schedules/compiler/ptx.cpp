#include "ptx.hpp"

#include <algorithm>
#include <regex>
#include <stdexcept>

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

void set_launch_bounds(std::string& ptx, const std::string& entry, int threads, int blocks_per_sm) {
    const size_t body = ptx.find('{', ptx.find(".entry " + entry + "("));
    if (body == std::string::npos) throw std::runtime_error("the PTX has no entry " + entry);
    ptx.insert(body, ".maxntid " + std::to_string(threads) + "\n.minnctapersm " +
                         std::to_string(blocks_per_sm) + "\n");
}

Resources assemble(const std::string& ptxas, const std::filesystem::path& ptx, int architecture,
                   const std::filesystem::path& cubin) {
    const support::Outcome outcome = support::run_process(
        {ptxas, "-v", "-arch=sm_" + std::to_string(architecture), ptx, "-o", cubin});
    if (!outcome.succeeded()) throw std::runtime_error("ptxas failed: " + outcome.complaint());
    return {largest_match(outcome.errors, R"(Used (\d+) registers)"),
            largest_match(outcome.errors, R"((\d+) bytes stack frame)")};
}

}  // namespace halconv::compiler
