// A step loop that stages its tiles and then uses them,
//
//     for step: { stage(step); barrier; compute(step); barrier }
//
// becomes one that copies a step ahead, into the other half of a double buffer:
//
//     for step from -1: { wait for the copies; barrier; start stage(step + 1); compute(step) }
//
// A deeper pipeline has a ring of more buffers, and copies further ahead. Each step's copies are
// then a group, and a step waits only for the oldest group. With a depth of 1 there is a single
// buffer, and a step waits for its own copies.
//
// If the bulk copy engine fetches every tile, a thread need not wait for any other's copies. The
// barrier then only frees a buffer, so the wait comes last: barrier; start staging; wait; compute.
//
// Tiles that are staged only once are kept once. Their copies are started, and the barrier after
// them waits for those.
#include <map>
#include <optional>
#include <stdexcept>
#include <utility>

#include "lanes.hpp"
#include "passes.hpp"
#include "types.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

Stmt barrier() {
    constexpr int shared_fence = 2;
    return Evaluate::make(
        Call::make(Int(32), Call::gpu_thread_barrier, {shared_fence}, Call::Intrinsic));
}

/// The bytes of the widest copy. Both of its addresses must be multiples of that, as every tile's
/// is.
constexpr int wide_bytes = 16;
constexpr int least_copy_bytes = 4;

/// Whether an index is the consecutive elements of one wide copy.
bool is_aligned_run(const Expr& index, const ModulusRemainder& alignment, int bytes) {
    const auto* run = index.as<Ramp>();
    return run != nullptr && run->lanes * bytes == wide_bytes && is_const_one(run->stride) &&
           alignment.modulus % run->lanes == 0 && alignment.remainder % run->lanes == 0;
}

/// Whether it is the padding's zero, in any type and number of lanes.
bool is_padding(const Expr& value) {
    if (const auto* lanes = value.as<Broadcast>()) return is_padding(lanes->value);
    if (is_const_zero(value)) return true;
    if (const auto* converted = value.as<Cast>()) return is_padding(converted->value);
    const auto* variable = value.as<Variable>();
    return variable != nullptr && variable->name == names::zero;
}

/// Where the tiles of one kernel go in its shared memory, in bytes.
struct Layout {
    std::string shared = "prefetched";   ///< The kernel's one shared allocation.
    int other_size = 0;                  ///< What Halide itself has put there.
    std::map<std::string, int> offsets;  ///< Within one buffer of the ring.
    int buffer = 0;                      ///< The size of one.
    /// That of all its contents, or else bytes. Either way, an index counts in the type of its
    /// access.
    std::optional<Type> type;

    bool has(const std::string& name) const { return offsets.contains(name); }
};

/// Takes the tiles' allocations out of a kernel, and the shared one, and records them.
class TakeAllocations : public IRMutator {
public:
    Layout layout;

protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override {
        return loop->for_type == ForType::GPUThread ? Stmt(loop) : IRMutator::visit(loop);
    }

    Stmt visit(const Allocate* allocation) override {
        const bool is_tile = allocation->memory_type == marker::prefetched;
        if (!is_tile && allocation->memory_type != MemoryType::GPUShared)
            return IRMutator::visit(allocation);
        const Type type = allocation->type;
        layout.type = layout.type.value_or(type) == type ? type : UInt(8);
        const int size = allocation->constant_allocation_size() * type.bytes();
        if (is_tile) {
            layout.offsets[allocation->name] = layout.buffer;
            layout.buffer += (size + wide_bytes - 1) / wide_bytes * wide_bytes;
        } else {
            layout.shared = allocation->name;
            layout.other_size = size;
        }
        return mutate(allocation->body);
    }

    Stmt visit(const Free* free) override {
        return layout.has(free->name) || free->name == layout.shared ? Evaluate::make(0)
                                                                     : Stmt(free);
    }
};

/// One of the two parts of a step's body, with its tiles moved to one buffer of the ring.
class Part : public IRMutator {
public:
    enum Kind { staging, computing, both };

    Part(Kind kind, const Layout& layout, Expr buffer, bool asynchronous)
        : kind_(kind), layout_(layout), buffer_(std::move(buffer)), asynchronous_(asynchronous) {}

protected:
    using IRMutator::visit;

    Expr visit(const Load* load) override {
        if ((kind_ != both && load->name == layout_.shared) ||
            ((in_tile_ || kind_ == staging) && layout_.has(load->name))) {
            throw std::runtime_error(
                "a prefetched tile must be copied from global memory, and every "
                "tile of its step must be prefetched");
        }
        if (!layout_.has(load->name)) return IRMutator::visit(load);
        const int bytes = element_bytes(load->type);
        return Load::make(load->type, layout_.shared, moved(load->name, load->index, bytes),
                          load->image, load->param, load->predicate, moved(load->alignment, bytes));
    }

    Stmt visit(const Store* store) override {
        if (kind_ != both && layout_.has(store->name) != (kind_ == staging))
            return Evaluate::make(0);
        uses_others_ = uses_others_ || store->name == layout_.shared;
        if (!layout_.has(store->name)) return IRMutator::visit(store);
        filled_.insert(store->name);
        const int bytes = element_bytes(store->value.type());
        const Expr index = moved(store->name, store->index, bytes);
        const ScopedValue<bool> inside(in_tile_, true);
        const Expr value = mutate(store->value);
        Stmt copies =
            asynchronous_ && is_const_one(store->predicate)
                ? start_copies(index, store->alignment, value, const_true(value.type().lanes()))
                : Stmt();
        if (copies.defined()) return copies;
        return Store::make(layout_.shared, value, index, store->param, store->predicate,
                           moved(store->alignment, bytes));
    }

    // An intermediate result is aligned, but a caller's tensor may start anywhere. So a tile that
    // is copied from one in 16 bytes needs a second form.
    Stmt visit(const ProducerConsumer* stage) override {
        if (!stage->is_producer || kind_ == computing) return IRMutator::visit(stage);
        const ScopedValue<Expr> outer(assumed_, const_true());
        Stmt wide = IRMutator::visit(stage);
        if (is_const_one(assumed_)) return wide;
        const ScopedValue<bool> unaligned(tensors_aligned_, false);
        return IfThenElse::make(assumed_, wide, IRMutator::visit(stage));
    }

    Stmt visit(const Evaluate* evaluate) override {
        if (Call::as_intrinsic(evaluate->value, {Call::gpu_thread_barrier}) == nullptr)
            return IRMutator::visit(evaluate);
        // No tile reads another, so only the barrier after the last one is needed.
        if (kind_ != both ||
            (!filled_.empty() && filled_.size() < layout_.offsets.size() && !uses_others_))
            return Evaluate::make(0);
        return asynchronous_ ? Block::make(call_statement(names::wait_for_copies, {}), evaluate)
                             : Stmt(evaluate);
    }

private:
    Expr moved(const std::string& tile, const Expr& index, int bytes) const {
        if (const auto* ramp = index.as<Ramp>())
            return Ramp::make(moved(tile, ramp->base, bytes), ramp->stride, ramp->lanes);
        // With the constant outermost, neighbouring accesses share an address register.
        const auto* sum = index.as<Add>();
        if (sum != nullptr && is_const(sum->b)) return moved(tile, sum->a, bytes) + sum->b;
        return index + buffer_ * (layout_.buffer / bytes) + layout_.offsets.at(tile) / bytes;
    }

    static ModulusRemainder moved(const ModulusRemainder& alignment, int bytes) {
        return alignment + ModulusRemainder(wide_bytes / bytes, 0);
    }

    /// Undefined unless the value is a load, or a choice between one and the padding's zero, and
    /// in pieces that cp.async can copy.
    Stmt start_copies(const Expr& index, const ModulusRemainder& alignment, const Expr& value,
                      const Expr& wanted) {
        if (const auto* let = value.as<Let>()) {
            const Stmt body = start_copies(index, alignment, let->body, wanted);
            return body.defined() ? LetStmt::make(let->name, let->value, body) : body;
        }
        if (const auto* choice = Call::as_intrinsic(value, {Call::if_then_else})) {
            if (choice->args.size() == 3 ? is_padding(choice->args[2]) : value.type().is_uint())
                return start_copies(index, alignment, choice->args[1], wanted && choice->args[0]);
        }
        const auto* load = value.as<Load>();
        if (load == nullptr || !is_const_one(load->predicate)) return {};

        const int bytes = element_bytes(load->type);
        const Expr all_wanted = simplify(wanted);
        if ((!load->param.defined() || tensors_aligned_) && all_wanted.as<Broadcast>() != nullptr &&
            is_aligned_run(index, alignment, bytes) &&
            is_aligned_run(load->index, load->alignment, bytes)) {
            if (load->param.defined() && load->param.host_alignment() < wide_bytes)
                assumed_ = assumed_ && address_in(*load, 0) % wide_bytes == 0;
            return call_statement(
                names::copy_async,
                {index.as<Ramp>()->base * bytes, address_in(*load, load->index.as<Ramp>()->base),
                 simplify(cast<int>(all_wanted.as<Broadcast>()->value)), wide_bytes});
        }
        if (bytes < least_copy_bytes) return {};
        std::vector<Stmt> copies;
        for (int lane = 0; lane < load->type.lanes(); ++lane) {
            const auto of_lane = [&](const Expr& e) {
                return e.type().is_scalar() ? e : extract_lane(e, lane);
            };
            // The lanes of a run share one address, which the instruction offsets for free.
            const auto* run = load->index.as<Ramp>();
            const bool consecutive = run != nullptr && is_const_one(run->stride);
            const Expr source = consecutive ? address_in(*load, run->base) + bytes * lane
                                            : address_in(*load, of_lane(load->index));
            copies.push_back(call_statement(
                names::copy_async,
                {of_lane(index) * bytes, source, cast<int>(of_lane(wanted)), bytes}));
        }
        return Block::make(copies);
    }

    Kind kind_;
    const Layout& layout_;
    Expr buffer_;
    bool asynchronous_;
    std::set<std::string> filled_;  ///< The tiles so far.
    bool uses_others_ = false;      ///< Whether other shared memory has been written so far.
    bool in_tile_ = false, tensors_aligned_ = true;
    Expr assumed_ = const_true();  ///< What this tile's copies need of the tensors' addresses.
};

class PipelineSteps : public IRMutator {
public:
    PipelineSteps(const Layout& layout, const Overlap& overlap, bool asynchronous)
        : layout_(layout), overlap_(overlap), asynchronous_(asynchronous) {}

    /// Undefined if no loop around the tiles has steps.
    Stmt apply(const Stmt& block) {
        Stmt result = mutate(block);
        if (!pipelined_) return {};
        if (fills_) refuse_placement();
        return result;
    }

protected:
    using IRMutator::visit;

    Stmt visit(const Store* store) override {
        used_other_memory_ = used_other_memory_ || store->name == layout_.shared;
        fills_ = fills_ || layout_.has(store->name);
        return store;
    }

    Expr visit(const Call* call) override {
        synchronises_ = synchronises_ || call->is_intrinsic(Call::gpu_thread_barrier);
        return call;
    }

    // The step loop is the innermost that both fills a tile and has a barrier.
    Stmt visit(const For* loop) override {
        const bool filled = std::exchange(fills_, false),
                   synchronised = std::exchange(synchronises_, false);
        Stmt result = IRMutator::visit(loop);
        if (fills_ && synchronises_ && loop->for_type != ForType::GPUThread) {
            if (loop->for_type != ForType::Serial || pipelined_) refuse_placement();
            if (used_other_memory_)
                throw std::runtime_error(
                    "other shared memory may be used only after the prefetched tiles");
            result = pipeline(loop);
            pipelined_ = true;
            fills_ = false;
        }
        fills_ = fills_ || filled;
        synchronises_ = synchronises_ || synchronised;
        return result;
    }

private:
    [[noreturn]] static void refuse_placement() {
        throw std::runtime_error(
            "prefetched tiles must all be computed at one serial loop of the sum");
    }

    Stmt pipeline(const For* loop) {
        const std::string name = loop->name + names::step_suffix;
        const Expr staged = Variable::make(Int(32), name);
        const auto [depth, ahead, computes_first, all_in_bulk] = overlap_;
        const auto part = [&, depth = depth](Part::Kind kind, const Expr& step, const Expr& turn) {
            const Expr buffer = depth == 2 ? turn & 1 : cast<int>(cast<uint32_t>(turn) % depth);
            Part extract(kind, layout_, buffer, asynchronous_);
            return LetStmt::make(loop->name, loop->min + step, extract.mutate(loop->body));
        };
        const Stmt compute = IfThenElse::make(
            staged > ahead - 1, part(Part::computing, staged - ahead, staged - ahead));
        Stmt stage = IfThenElse::make(staged < loop->extent, part(Part::staging, staged, staged));
        Stmt body;
        if (asynchronous_ && ahead == 0) {
            body = Block::make({barrier(), part(Part::staging, staged, staged),
                                call_statement(names::wait_for_copies, {}), barrier(), compute});
        } else if (asynchronous_ && all_in_bulk) {
            body = Block::make(
                {barrier(), stage, call_statement(names::wait_for_copies, {}), compute});
        } else if (asynchronous_) {
            if (ahead > 1) stage = Block::make(stage, call_statement(names::group_copies, {}));
            body = Block::make({ahead > 1 ? call_statement(names::wait_for_groups, {ahead - 1})
                                          : call_statement(names::wait_for_copies, {}),
                                barrier(), computes_first ? compute : stage,
                                computes_first ? stage : compute});
        } else {
            // PoCL gives wrong sums with a branch around the staging. So without cp.async, the last
            // step is staged again instead.
            body =
                Block::make({barrier(), part(Part::staging, min(staged, loop->extent - 1), staged),
                             barrier(), compute, barrier()});
        }
        return Block::make(For::make(name, 0, loop->extent + ahead, ForType::Serial,
                                     Partition::Never, loop->device_api, body),
                           barrier());
    }

    const Layout& layout_;
    Overlap overlap_;
    bool asynchronous_;
    bool fills_ = false, synchronises_ = false, pipelined_ = false, used_other_memory_ = false;
};

class PrefetchTiles : public IRMutator {
public:
    PrefetchTiles(const Overlap& overlap, bool asynchronous)
        : overlap_(overlap), asynchronous_(asynchronous) {}

protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override {
        return ends_with(loop->name, names::innermost_block_loop) ? rewrite_block(loop)
                                                                  : IRMutator::visit(loop);
    }

private:
    Stmt rewrite_block(const For* loop) {
        TakeAllocations allocations;
        Stmt body = allocations.mutate(loop->body);
        Layout& layout = allocations.layout;
        if (layout.offsets.empty()) return loop;

        Stmt steps = PipelineSteps(layout, overlap_, asynchronous_).apply(body);
        int bytes = std::max(layout.other_size, overlap_.depth * layout.buffer);
        if (!steps.defined()) {
            // The tiles stay in use beside the block's other shared memory, so they go after it.
            const int start = (layout.other_size + wide_bytes - 1) / wide_bytes * wide_bytes;
            for (auto& [name, offset] : layout.offsets) offset += start;
            steps = Part(Part::both, layout, 0, asynchronous_).mutate(body);
            bytes = start + layout.buffer;
        }
        const Type type = layout.type.value_or(UInt(8));
        body = Allocate::make(layout.shared, type, MemoryType::GPUShared, {bytes / type.bytes()},
                              const_true(), steps);
        return with_body(*loop, body);
    }

    Overlap overlap_;
    bool asynchronous_;
};

}  // namespace

Stmt prefetch_tiles(const Stmt& body, const Target& target, const Overlap& overlap) {
    return PrefetchTiles(overlap, target.has_feature(Target::CUDA)).mutate(body);
}

}  // namespace halconv::compiler
