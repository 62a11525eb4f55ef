// The instructions that each placeholder of names.hpp stands for, and `expand_placeholders`, which
// puts them in place of the calls.
#include <algorithm>
#include <array>
#include <map>
#include <regex>
#include <sstream>
#include <vector>

#include "names.hpp"
#include "ptx.hpp"
#include "ptx_text.hpp"

namespace halconv::compiler {

namespace {

using ptx_text::count;
using ptx_text::find_once;
using ptx_text::surprise;

/// The first group of each match.
std::vector<std::string> captures(const std::string& text, const std::regex& pattern) {
    std::vector<std::string> found;
    for (std::sregex_iterator match(text.begin(), text.end(), pattern), end; match != end;
         ++match) {
        found.push_back((*match)[1]);
    }
    return found;
}

using Registers = std::vector<std::string>;  ///< Or constants.

constexpr size_t any_number = SIZE_MAX;

struct Placeholder {
    size_t arguments, results;
    std::string (*expand)(const Registers& arguments, const Registers& results);
};

template <int Bytes>
std::string predicated_load(const Registers& arguments, const Registers& results) {
    std::string code = "{ .reg .pred wanted; setp.ne.s32 wanted, " + arguments[1] + ", 0; ";
    const std::string held = Bytes > 4 ? "b64 " : "b32 ";
    const std::string otherwise = arguments.size() == 3 ? arguments[2] : "0";
    std::string address = arguments[0];
    if (arguments.size() == 4) {
        code += ".reg .b64 place; mad.wide.s32 place, " + arguments[2] + ", " + arguments[3] +
                ", " + address + "; ";
        address = "place";
    }
    for (const std::string& result : results)
        code += "mov." + held + result + ", " + otherwise + "; ";
    const std::string loaded = Bytes == 16 ? "v2.b64 {" + results.at(0) + ", " + results.at(1) + "}"
                                           : (Bytes == 2 ? "u16 " : held) + results[0];
    return code + "@wanted ld.global.nc." + loaded + ", [" + address + "]; }";
}

std::string asynchronous_copy(const Registers& arguments, const Registers& /*results*/) {
    const std::string copy =
        "cp.async.ca.shared.global [" + arguments[0] + "], [" + arguments[1] + "], " + arguments[3];
    if (arguments[2] == "1") return copy + ";";
    return "{ .reg .pred zero; setp.eq.s32 zero, " + arguments[2] + ", 0; " + copy + ", zero; }";
}

std::string wait_for_copies(const Registers& /*arguments*/, const Registers& /*results*/) {
    return "cp.async.wait_all;";
}

std::string group_copies(const Registers& /*arguments*/, const Registers& /*results*/) {
    return "cp.async.commit_group;";
}

std::string wait_for_groups(const Registers& arguments, const Registers& /*results*/) {
    return "cp.async.wait_group " + arguments[0] + ";";
}

/// The instructions, with the register `counter` set to the address of the one at that offset.
std::string with_counter(const std::string& offset, const std::string& instructions) {
    return "{ .reg .b32 counter; add.s32 counter, %shared_start, " + offset + "; " + instructions +
           " }";
}

/// Repeats an instruction for each of a run of counters, with `rest` after the counter's address.
std::string for_counters(const Registers& arguments, const std::string& instruction,
                         const std::string& rest) {
    std::string code;
    for (int i = 0; i < std::stoi(arguments[1]); ++i)
        code += instruction + " [counter+" + std::to_string(i * names::counter_bytes) + "]" + rest +
                "; ";
    return code;
}

// The copy engine must see the new counters, and it takes another path to memory than threads do.
std::string make_counters(const Registers& arguments, const Registers& /*results*/) {
    return with_counter(arguments[0], for_counters(arguments, "mbarrier.init.shared.b64", ", 1") +
                                          "fence.proxy.async.shared::cta;");
}

std::string drop_counters(const Registers& arguments, const Registers& /*results*/) {
    return with_counter(arguments[0], for_counters(arguments, "mbarrier.inval.shared.b64", ""));
}

std::string close_round(const Registers& arguments, const Registers& /*results*/) {
    return with_counter(arguments[0], "mbarrier.arrive.shared.b64 _, [counter];");
}

std::string wait_for_counter(const Registers& arguments, const Registers& /*results*/) {
    return with_counter(
        arguments[0],
        ".reg .pred full; again: mbarrier.try_wait.parity.shared.b64 full, [counter], " +
            arguments[1] + "; @!full bra again;");
}

/// `mode` ends the instruction's name. `source` and `more` are its operands around the counter.
std::string bulk_copy(const Registers& arguments, const std::string& mode,
                      const std::string& source, const std::string& more = "") {
    return with_counter(
        arguments[3], ".reg .b32 tile; add.s32 tile, %shared_start, " + arguments[0] +
                          "; mbarrier.expect_tx.shared.b64 [counter], " + arguments[2] +
                          "; cp.async.bulk" + mode +
                          ".shared::cluster.global.mbarrier::complete_tx::bytes [tile], " + source +
                          ", [counter]" + more + ";");
}

std::string start_bulk_copy(const Registers& arguments, const Registers& /*results*/) {
    return bulk_copy(arguments, "", "[" + arguments[1] + "], " + arguments[2]);
}

std::string start_mapped_copy(const Registers& arguments, const Registers& /*results*/) {
    std::string code = "{ .reg .b32 place<6>; .reg .b16 offset<2>; ";
    for (size_t i = 4; i < arguments.size(); ++i)
        code += "mov.b32 place" + std::to_string(i - 4) + ", " + arguments[i] + "; ";
    const std::string source = "[" + arguments[1] + ", {place0, place1, place2, place3}]";
    if (arguments.size() == 8) return code + bulk_copy(arguments, ".tensor.4d", source) + " }";
    return code + "cvt.u16.u32 offset0, place4; cvt.u16.u32 offset1, place5; " +
           bulk_copy(arguments, ".tensor.4d.im2col", source, ", {offset0, offset1}") + " }";
}

std::string prefetch(const Registers& arguments, const Registers& /*results*/) {
    return "prefetch.global.L2 [" + arguments[0] + "];";
}

std::string any_thread(const Registers& arguments, const Registers& results) {
    return "{ .reg .pred any; setp.ne.s32 any, " + arguments[0] +
           ", 0; barrier.red.or.pred any, 0, any; selp.s32 " + results[0] + ", 1, 0, any; }";
}

std::string to_tf32(const Registers& arguments, const Registers& results) {
    return "cvt.rna.tf32.f32 " + results[0] + ", " + arguments[0] + ";";
}

template <bool Bfloat>
std::string to_pair(const Registers& arguments, const Registers& results) {
    return (Bfloat ? "cvt.rn.bf16x2.f32 " : "cvt.rn.f16x2.f32 ") + results[0] + ", " +
           arguments[1] + ", " + arguments[0] + ";";
}

std::string from_float16(const Registers& arguments, const Registers& results) {
    return "{ .reg .b16 half<2>; .reg .b32 both; mov.b32 both, " + arguments[0] +
           "; mov.b32 {half0, half1}, both; cvt.f32.f16 " + results[0] + ", half" + arguments[1] +
           "; }";
}

constexpr const char* tile_registers = "\t.reg .b32 %tile<256>;\n";

std::string set_tile(const Registers& arguments, const Registers& /*results*/) {
    std::string moves;
    for (size_t i = 0; i < 4; ++i)
        moves += "mov.b32 %tile" + std::to_string(i) + ", " + arguments[i] + "; ";
    return moves;
}

std::string set_tile_word(const Registers& arguments, const Registers& /*results*/) {
    return "mov.b32 %tile" + arguments[0] + ", " + arguments[1] + ";";
}

std::string get_tile(const Registers& arguments, const Registers& results) {
    return "mov.b32 " + results[0] + ", %tile" + arguments[0] + ";";
}

using enum names::Factors;

/// The end of a tensor-core instruction's name, for each of names::Factors.
constexpr std::array terms_of{"k16", "k16", "k8"};
constexpr std::array types_of{".f32.f16.f16", ".f32.bf16.bf16", ".f32.tf32.tf32"};

template <names::Factors Type>
std::string multiply(const Registers& a, const Registers& /*results*/) {
    const std::string tile = "{%tile0, %tile1, %tile2, %tile3}";
    return std::string("mma.sync.aligned.m16n8") + terms_of[Type] + ".row.col" + types_of[Type] +
           ".f32 " + tile + ", {" + a[0] + ", " + a[1] + ", " + a[2] + ", " + a[3] + "}, {" + a[4] +
           ", " + a[5] + "}, " + tile + ";";
}

/// The columns are given by a descriptor. It has three fields, in units of 16 bytes: their address
/// from bit 0, the distance to the next four terms from bit 16, and to the next eight columns from
/// bit 32.
std::string multiply_in_group(const Registers& arguments, const Registers& /*results*/) {
    const int columns = std::stoi(arguments[0]);
    std::ostringstream code;
    code << "{ .reg .b32 start, low; .reg .b64 descriptor;\nadd.s32 start, %shared_start, "
         << arguments[1] << ";\nbfe.u32 start, start, 4, 14;\nwgmma.fence.sync.aligned;\n";
    for (size_t at = 2; at < arguments.size(); at += names::group_product_size) {
        const auto field = [&](int which) { return std::stoi(arguments.at(at + which)); };
        const bool bfloat = field(names::is_bfloat) != 0;
        code << "add.s32 low, start, "
             << field(names::column_offset) / 16 + (field(names::term_offset) / 16 << 16)
             << ";\nmov.b64 descriptor, {low, 8};\nwgmma.mma_async.sync.aligned.m64n" << columns
             << (bfloat ? "k16.f32.bf16.bf16" : "k8.f32.tf32.tf32");
        for (int i = 0; i < columns / 2; ++i)
            code << (i == 0 ? " {" : ", ") << "%tile" << field(names::first_word) + i;
        for (int i = 0; i < 4; ++i)
            code << (i == 0 ? "}, {" : ", ") << arguments.at(at + names::row_words + i);
        // Then whether to accumulate, the signs of both operands, and for bfloat16 no transposing.
        code << "}, descriptor, " << field(names::accumulates)
             << (bfloat ? ", 1, 1, 0;\n" : ", 1, 1;\n");
    }
    return code.str() + "wgmma.commit_group.sync.aligned; }";
}

/// Here both operands have such a descriptor. Its top two bits say that rows of 128 bytes are
/// swizzled.
std::string start_products(const Registers& arguments, const Registers& /*results*/) {
    const auto number = [&](size_t at) { return std::stoi(arguments.at(at)); };
    const auto field = [](int operand, int which) {
        return 2 + operand * names::shared_operand_size + which;
    };
    const int columns = number(1);
    std::ostringstream code;
    code << "{ .reg .b32 start<2>, low; .reg .b64 descriptor<2>;\n";
    for (const int i : {0, 1}) {
        code << "add.s32 start" << i << ", %shared_start, "
             << arguments[field(i, names::operand_start)] << ";\nbfe.u32 start" << i << ", start"
             << i << ", 4, 14;\n";
    }
    code << "wgmma.fence.sync.aligned;\n";
    for (size_t at = field(2, 0); at < arguments.size(); at += 3) {
        for (const int i : {0, 1}) {
            code << "add.s32 low, start" << i << ", "
                 << number(at + 1 + i) / 16 + (number(field(i, names::leading_offset)) / 16 << 16)
                 << ";\nmov.b64 descriptor" << i << ", {low, "
                 << number(field(i, names::stride_offset)) / 16 + (1 << 30) << "};\n";
        }
        code << "wgmma.mma_async.sync.aligned.m64n" << columns << terms_of.at(number(0))
             << types_of.at(number(0));
        for (int i = 0; i < columns / 2; ++i)
            code << (i == 0 ? " {" : ", ") << "%tile" << number(at) + i;
        code << "}, descriptor0, descriptor1, 1, 1, 1";
        if (number(0) != of_tf32) {
            for (const int i : {0, 1}) code << ", " << number(field(i, names::is_transposed));
        }
        code << ";\n";
    }
    return code.str() + "wgmma.commit_group.sync.aligned; }";
}

std::string wait_for_products(const Registers& arguments, const Registers& /*results*/) {
    return "wgmma.wait_group.sync.aligned " + arguments[0] + ";";
}

/// LLVM writes a call as a block that stores each argument, calls, and loads any result.
std::string expand_call(const std::string& call) {
    static const std::map<std::string, Placeholder> placeholders{
        {names::load_if, {3, 1, predicated_load<4>}},
        {names::load_double_if, {3, 1, predicated_load<8>}},
        {names::load_2_bytes_if, {2, 1, predicated_load<2>}},
        {names::load_4_bytes_if, {4, 1, predicated_load<4>}},
        {names::load_8_bytes_if, {4, 1, predicated_load<8>}},
        {names::load_16_bytes_if, {4, 2, predicated_load<16>}},
        {names::copy_async, {4, 0, asynchronous_copy}},
        {names::start_bulk_copy, {4, 0, start_bulk_copy}},
        {names::start_box_copy, {8, 0, start_mapped_copy}},
        {names::start_im2col_copy, {10, 0, start_mapped_copy}},
        {names::make_counters, {2, 0, make_counters}},
        {names::close_round, {1, 0, close_round}},
        {names::wait_for_counter, {2, 0, wait_for_counter}},
        {names::drop_counters, {2, 0, drop_counters}},
        {names::any_thread, {1, 1, any_thread}},
        {names::to_tf32, {1, 1, to_tf32}},
        {names::to_bfloat_pair, {2, 1, to_pair<true>}},
        {names::to_float16_pair, {2, 1, to_pair<false>}},
        {names::from_float16, {2, 1, from_float16}},
        {names::set_tile, {4, 0, set_tile}},
        {names::set_tile_word, {2, 0, set_tile_word}},
        {names::multiply_in_group, {any_number, 0, multiply_in_group}},
        {names::start_products, {any_number, 0, start_products}},
        {names::wait_for_products, {1, 0, wait_for_products}},
        {names::prefetch, {1, 0, prefetch}},
        {names::group_copies, {0, 0, group_copies}},
        {names::wait_for_groups, {1, 0, wait_for_groups}},
        {names::get_tile, {1, 1, get_tile}},
        {names::multiply_tf32, {6, 0, multiply<of_tf32>}},
        {names::multiply_bfloat, {6, 0, multiply<of_bfloat16>}},
        {names::multiply_float16, {6, 0, multiply<of_float16>}},
        {names::wait_for_copies, {0, 0, wait_for_copies}}};
    static const std::regex callee(std::string(R"(\b()") + names::placeholder_prefix + R"(\w+))");
    static const std::regex stored(R"(st\.param\.\w+\s+\[param(\d+)(?:\+0)?\], ([^;]+);)");
    static const std::regex loaded(R"(ld\.param\.[\w.]+\s+([^;]+), \[retval0)"), name(R"((%\w+))");

    const std::vector<std::string> called = captures(call, callee);
    if (called.empty()) return call;
    const auto known = placeholders.find(called.front());
    if (known == placeholders.end()) surprise(called.front() + " is no placeholder", call);
    const Placeholder& placeholder = known->second;

    Registers arguments(placeholder.arguments == any_number ? count(call, "st.param")
                                                            : placeholder.arguments),
        results;
    for (const std::string& list : captures(call, loaded))
        std::ranges::copy(captures(list, name), std::back_inserter(results));
    for (std::sregex_iterator match(call.begin(), call.end(), stored), end; match != end; ++match) {
        const size_t index = std::stoul((*match)[1]);
        if (index < arguments.size()) arguments[index] = (*match)[2];
    }
    if (count(call, "st.param") != arguments.size() || std::ranges::count(arguments, "") > 0) {
        surprise("expected " + std::to_string(arguments.size()) + " arguments", call);
    }
    if (results.size() < placeholder.results) surprise("expected a result", call);
    return placeholder.expand(arguments, results);
}

}  // namespace

std::string expand_placeholders(const std::string& ptx) {
    std::string expanded;
    size_t done = 0;
    for (size_t start = 0; (start = ptx.find("{ // callseq", done)) != std::string::npos;) {
        const size_t end = ptx.find('\n', ptx.find("} // callseq", start));
        if (end == std::string::npos) surprise("a call has no end");
        expanded += ptx.substr(done, start - done) + expand_call(ptx.substr(start, end - start));
        done = end;
    }
    expanded += ptx.substr(done);

    static const std::regex missed(std::string(R"(\bcall[.\s][^;]*?()") +
                                   names::placeholder_prefix + R"(\w+))");
    // The search is slow, and there is usually no call left to search from.
    const std::string calls = expanded.substr(std::min(expanded.find("call"), expanded.size()));
    if (const auto left = captures(calls, missed); !left.empty()) {
        surprise("a call to " + left.front() + " is not in the form that LLVM has used so far");
    }
    if (expanded.find("%tile") != std::string::npos) {
        for (size_t at = 0; (at = expanded.find("\n{\n", at)) != std::string::npos;)
            expanded.insert(at += 3, tile_registers);
    }
    // The copy that writes zeros came with PTX 7.5.
    const std::string old_version = ".version 7.0";
    return expanded.replace(find_once(expanded, old_version), old_version.size(), ".version 7.5");
}

}  // namespace halconv::compiler
