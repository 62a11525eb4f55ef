#include "ptx.hpp"

#include <algorithm>
#include <regex>
#include <sstream>

#include "delay_stores.hpp"
#include "ptx_text.hpp"

namespace halconv::compiler {

namespace {

using ptx_text::count;
using ptx_text::find_once;
using ptx_text::surprise;

void replace_all(std::string& text, const std::string& from, const std::string& to) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
        text.replace(at, from.size(), to);
}

constexpr const char* shared_symbol = "halconv_shared";

/// One line, with the start of shared memory added to its address there.
std::string rebased(const std::string& line) {
    // A copy's first address is the one in shared memory.
    static const std::regex access(
        R"(^(.*?)((?:@\S+ )?(?:ld|st|atom|red|cp)\.[\w.]*shared[^\[;]*)\[(%rd?\d+|\d+)(\+-?\d+)?\]([^;]*;)(.*)$)");
    std::smatch parts;
    if (count(line, ".shared") != 1 || !std::regex_match(line, parts, access)) {
        surprise("this use of shared memory is not a plain access", line);
    }
    const std::string base = parts[3];
    // Shared addresses have 32 bits, though LLVM may keep one in a wider register.
    const std::string narrow = base.starts_with("%rd") ? "cvt.u32.u64 at, " : "mov.u32 at, ";
    return parts.str(1) + "{ .reg .b32 at; " + narrow + base + "; add.s32 at, at, %shared_start; " +
           parts.str(2) + "[at" + parts.str(4) + "]" + parts.str(5) + " }" + parts.str(6);
}

}  // namespace

void rename_entry(std::string& source, const std::string& from, const std::string& to) {
    source.replace(find_once(source, " " + from + "(") + 1, from.size(), to);
}

void set_launch_bounds(std::string& ptx, const std::string& entry, int threads, int blocks_per_sm) {
    const size_t body = ptx.find('{', find_once(ptx, ".entry " + entry + "("));
    if (body == std::string::npos) surprise("the entry " + entry + " has no body");
    ptx.insert(body, ".maxntid " + std::to_string(threads) + "\n.minnctapersm " +
                         std::to_string(blocks_per_sm) + "\n");
}

void pass_tensor_map(std::string& ptx, const std::string& parameter) {
    const std::regex declaration(R"(\.param \.[ub]64 )" + parameter + R"(\b)");
    const std::regex load(R"(ld\.param\.[ub]64\s+(%\w+), \[)" + parameter + R"(\];)");
    if (!std::regex_search(ptx, declaration) || !std::regex_search(ptx, load))
        surprise(parameter + " is not declared and loaded as a number of 64 bits");
    ptx = std::regex_replace(ptx, declaration, ".param .align 64 .b8 " + parameter + "[128]");
    ptx = std::regex_replace(ptx, load, "mov.b64 $1, " + parameter + "; cvta.param.u64 $1, $1;");
}

void wait_for_last_launch(std::string& ptx, const std::string& entry) {
    const size_t brace = ptx.find("\n{\n", find_once(ptx, ".entry " + entry + "("));
    if (brace == std::string::npos) surprise("the entry " + entry + " has no body");
    const size_t start = brace + 3, end = std::min(ptx.find(".entry ", start), ptx.size());
    std::string body = delay_stores(ptx.substr(start, end - start));

    // The wait orders only the accesses that PTX's memory model covers. A non-coherent load (.nc)
    // promises that its memory never changes while the kernel runs, so ptxas may move it above the
    // wait, where the last launch is still writing.
    replace_all(body, "ld.global.nc.", "ld.global.");
    for (const std::string read : {".nc.", "ldu.", "tex.", "tld4.", "suld."}) {
        if (count(body, read) > 0)
            surprise("'" + read + "' in " + entry + " might read memory before the wait ends");
    }
    ptx.replace(start, end - start, "\tgriddepcontrol.wait;\n" + body);
}

void bypass_l1(std::string& ptx) {
    const std::string copy = "cp.async.ca";
    for (size_t at = 0; (at = ptx.find(copy, at)) != std::string::npos; ++at) {
        if (count(ptx.substr(at, ptx.find(';', at) - at), "], 16") > 0)
            ptx.replace(at, copy.size(), "cp.async.cg");
    }
}

void retarget_to_sm_90(std::string& ptx) {
    replace_all(ptx, "cvt.rna.tf32", "cvt.rn.tf32");
    const std::string header = ".version 7.5\n.target sm_80";
    ptx.replace(find_once(ptx, header), header.size(), ".version 7.8\n.target sm_90");
}

void retarget_to_sm_90a(std::string& ptx) {
    retarget_to_sm_90(ptx);
    const std::string header = ".version 7.8\n.target sm_90";
    ptx.replace(find_once(ptx, header), header.size(), ".version 8.0\n.target sm_90a");
    // A barrier orders what threads do to shared memory, but not what the tensor cores read there.
    const std::string copied = "cp.async.wait_", fence = " fence.proxy.async.shared::cta;";
    // Operands that came in bulk need no fence.
    if (count(ptx, "cp.async.bulk") > 0) return;
    if (count(ptx, copied) == 0) surprise("a warpgroup's columns must be a prefetched tile");
    for (size_t at = 0; (at = ptx.find(copied, at)) != std::string::npos;)
        ptx.insert(at = ptx.find(';', at) + 1, fence);
}

std::string rebase_shared_memory(const std::string& ptx) {
    if (ptx.find(".shared") == std::string::npos) return ptx;
    std::string result;
    std::istringstream lines(ptx);
    bool in_entry = false;
    for (std::string line; std::getline(lines, line);) {
        const bool accesses = line.substr(0, line.find("//")).find(".shared") != std::string::npos;
        const bool is_rebased = line.find("%shared_start") != std::string::npos;
        result += (accesses && !is_rebased ? rebased(line) : line) + '\n';
        if (line.find(".entry ") != std::string::npos) in_entry = true;
        if (in_entry && line == "{") {
            result += std::string("\t.reg .b32 %shared_start;\n\tmov.u32 %shared_start, ") +
                      shared_symbol + ";\n";
            in_entry = false;
        }
    }
    if (count(result, shared_symbol + std::string(";")) != count(ptx, ".entry ")) {
        surprise("an entry's body does not start with a line of its own");
    }
    const std::string header_end = ".address_size 64\n";
    // A tensor core undoes a swizzle by the address itself, and the pattern is 1,024 bytes long.
    const char* const alignment = count(ptx, "descriptor0") > 0 ? "1024" : "16";
    return result.insert(
        find_once(result, header_end) + header_end.size(),
        std::string(".extern .shared .align ") + alignment + " .b8 " + shared_symbol + "[];\n");
}

}  // namespace halconv::compiler
