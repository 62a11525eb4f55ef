// Lowering passes that make up for what Halide 21 lacks. Each lives in a file of its own, to be
// deleted when a later Halide does the job.
#pragma once

#include <Halide.h>

#include <set>
#include <string>
#include <vector>

#include "../names.hpp"
#include "halconv/markers.hpp"
#include "halconv_kernel.h"

namespace halconv::compiler {

using Halide::Internal::Stmt;

/// Calls a placeholder for what it does, and not for a result.
inline Stmt call_statement(const char* name, const std::vector<Halide::Expr>& arguments) {
    using Halide::Internal::Call;
    return Halide::Internal::Evaluate::make(
        Call::make(Halide::Int(32), name, arguments, Call::Extern));
}

/// The same loop around another body.
inline Stmt with_body(const Halide::Internal::For& loop, const Stmt& body) {
    return Halide::Internal::For::make(loop.name, loop.min, loop.extent, loop.for_type,
                                       loop.partition_policy, loop.device_api, body);
}

/// Turns each `f[i] = f[i] + a * b` into an explicit fused multiply-add. Left to itself, LLVM
/// reassociates a sum that is wholly unrolled, and OpenCL does not fuse at all. Throws on a sum
/// of floats that is neither float32 nor float64.
Stmt fuse_multiply_adds(const Stmt& body, const Halide::Target& target);

/// Moves a test that a loop cannot change out of the loop, unrolled or not. Halide does so only if
/// the test reads no memory, so a reduction `where` some Func says so would test it for every term.
Stmt hoist_predicates(const Stmt& body);

/// Ends a loop where the guard around its body would start to fail. A reduction's extent cannot
/// depend on the output, so a `where` stands in for that, and LLVM keeps a guarded sum in memory.
/// For the CPU only.
Stmt shorten_loops(const Stmt& body);

/// Moves a test that `for_whole_block` has marked around a thread's outermost loop, staging and
/// all. Throws if it changes in that loop.
Stmt skip_idle_loops(const Stmt& body);

/// Shrinks each block-level `store_in(Register)` allocation to the elements that one thread owns.
///
/// To stage tiles inside the reduction loop, the sum must be computed at block level. Halide then
/// gives every thread a copy of the whole block's tile, which lands in local memory and runs over a
/// hundred times slower. Throws unless every stage splits the elements among threads in the same
/// way.
Stmt privatize_registers(const Stmt& body);

/// How the steps of a loop with prefetched tiles overlap.
struct Overlap {
    int depth = 2;  ///< The steps that shared memory has room for.
    int ahead = 1;  ///< By how many steps the staging leads the arithmetic.
    /// Whether a step's arithmetic comes before its staging. That suits products that a thread only
    /// has to start.
    bool computes_first = false;
    bool all_in_bulk = false;  ///< Whether the bulk copy engine fetches every tile.
};

/// Puts each block-level `store_in(marker::prefetched)` tile in shared memory several times over,
/// and fills one copy for a later step while this step reads another. On CUDA the copies are
/// placeholders for cp.async. Throws unless the tiles are all copied from global memory, in one
/// serial loop or in none.
Stmt prefetch_tiles(const Stmt& body, const Halide::Target& target, const Overlap& overlap = {});

/// Makes one store of each nest of loops that `marker::bulk_copy` names. Throws unless the nest
/// copies one aligned run of the workspace. For OpenCL, it only checks.
Stmt find_bulk_copies(const Stmt& body, const Halide::Target& target);

/// Does the same for each such nest that stages a MappedElement, and describes its tensor to the
/// runtime. For OpenCL, it has the nest load what the bulk copy engine would. Throws on any other
/// use of such an element.
Stmt map_tensors(const Stmt& body, const Halide::Target& target);

/// Turns those stores into placeholders for cp.async.bulk, and has each step wait for its own.
/// Throws unless `prefetch_tiles` has put them in a loop that stages ahead.
Stmt copy_in_bulk(const Stmt& body, const Overlap& overlap);

/// Shuffles the 16-byte pieces in each 128 bytes of the prefetched tiles, as wgmma expects them.
/// Halide can only pad a row. Throws on a vector that might lie in two pieces.
Stmt swizzle_tiles(const Stmt& body);

/// Writes the place that each of a step's copies reads as the sum of a part that changes with the
/// step and a part that does not. It costs registers, so a schedule asks for it: `holds_offsets`.
Stmt separate_offsets(const Stmt& body);

/// Gives the threads whose outputs all exist a second copy of their stores, with no guards.
/// Halide's loop partitioning cannot, because the loops over blocks are fused. For
/// `unguards_stores`.
Stmt unguard_stores(const Stmt& body);

/// Turns each loop that `use_tensor_cores` has marked into placeholders for mma.sync, or wgmma.
/// Halide knows nothing of threads that share their operands. Throws unless the loop is as the
/// directive says. For OpenCL, it only checks.
Stmt multiply_on_tensor_cores(const Stmt& body, const Halide::Target& target,
                              const halconv_traits& traits, const Overlap& overlap = {});

/// Lets a kernel fix up an FFT's output: when `fix_up_blocks` is above 0, it computes only the
/// tiles that hold a NaN or an Inf. Halide can skip a stage, but not for what is in the output
/// already. Throws unless blocks or tasks store the output at places that do not depend on any
/// data.
Stmt skip_finite_tiles(const Stmt& body, const Halide::Target& target);

/// Gives `widened` and `rounded_to` their instructions. On CUDA, float16 and bfloat16 take
/// different ones, so each launch is made twice, and the host picks one.
Stmt convert_halves(const Stmt& body, const Halide::Target& target);

/// Loads and stores each aligned vector of 16-bit elements as one integer. Halide would take it
/// apart. For CUDA only.
Stmt move_whole_vectors(const Stmt& body);

/// Turns the branch around a load of the padded input into a placeholder for a predicated
/// load. LLVM would move the address's arithmetic inside the branch, and repeat it for every load.
/// For CUDA only. It also defines the addresses that `address_in` has named.
Stmt predicate_loads(const Stmt& body);

/// Has each thread begin by asking for the elements of an epilogue's extra tensor that it will load
/// at its end. They then come from memory while it sums. For CUDA only.
Stmt prefetch_extra(const Stmt& body);

/// Gives an epilogue's float32 `exp` and division to the GPU's special function units. Halide would
/// evaluate a polynomial for the one, and round the other exactly. For CUDA only.
Stmt shorten_functions(const Stmt& body);

/// Makes an epilogue's float32 `exp` and `pow` overflow to Inf, however large the exponent is.
/// Halide's own give 0 from about 1.5e9 on. For CPUs only.
Stmt saturate_powers(const Stmt& body);

/// Makes each side of `clamp_keeping_nan` one instruction instead of two. CUDA has a minimum and a
/// maximum that keep a NaN, and Halide has no name for them. For CUDA only.
Stmt shorten_clamps(const Stmt& body);

/// The global address of element `index` of the buffer that `load` reads, for use in a kernel.
Halide::Expr address_in(const Halide::Internal::Load& load, const Halide::Expr& index);

/// Stops LLVM from moving work out of a thread's loop whose name ends in `marker::round`. Such a
/// loop runs a few times over a long unrolled body, and a hoisted address for each of its rows
/// would spill.
Stmt confine_to_rounds(const Stmt& body);

/// Turns a kernel's divisions by the problem's sizes into multiplications, by factors that the host
/// works out. A GPU has no divider, and each would cost every thread some thirty instructions.
Stmt invert_divisors(const Stmt& body);

/// Splits a launch whose grid is taller or deeper than CUDA's 65,535 blocks into several, and drops
/// the assertions inside kernels, which could only trap.
Stmt prepare_launches(const Stmt& body);

/// Ends each branch that holds a barrier with another. Without that, PoCL 3 lets all threads follow
/// the first one through the guards after the last barrier. For OpenCL only.
Stmt close_barrier_branches(const Stmt& body);

/// Stores a vector of padded inputs a lane at a time. Halide's OpenCL backend cannot write a vector
/// `if_then_else`. For OpenCL only.
Stmt unvectorize_branches(const Stmt& body);

/// Gives each float64 constant by its bits. Halide's OpenCL backend would round it to float32. For
/// OpenCL only.
Stmt spell_out_doubles(const Stmt& body);

/// Names the root stages that depend on no tensor but the weight, and their buffers. A caller may
/// have those computed once, as prepared weights.
std::set<std::string> find_weight_stages(const Stmt& body);

/// What a profile needs to know about a root stage.
struct Stage {
    std::set<std::string> funcs;    ///< All that it computes, apart from those that are inlined.
    std::set<std::string> buffers;  ///< All that it reads or writes.
};
using Stages = std::map<std::string, Stage>;
Stages find_stages(const Stmt& body);

/// A device function that the host code launches.
struct Entry {
    std::string name;              ///< As Halide named it.
    int threads = 0;               ///< Per block.
    int shared_bytes = 0;          ///< Per block.
    std::vector<int> tensor_maps;  ///< The numbers of the parameters that are tensor maps.
};

/// Rewrites a lowered module to call halconv_hooks.h instead of Halide's runtime, so that it uses
/// the caller's stream and workspace and nothing global. Fills `entries` in order of index.
Halide::Module replace_runtime(const Halide::Module& module,
                               const std::set<std::string>& weight_stages,
                               std::vector<Entry>& entries, const Stages& stages = {});

}  // namespace halconv::compiler
