// A step loop that stages its tiles and then uses them,
//
//     for step: { stage(step); barrier; compute(step); barrier }
//
// becomes one that copies a step ahead, into the other half of a double buffer:
//
//     for step from -1: { wait for the copies; barrier; start stage(step + 1); compute(step) }
#include <map>
#include <stdexcept>
#include <utility>

#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

Stmt barrier() {
    constexpr int shared_fence = 2;
    return Evaluate::make(
        Call::make(Int(32), Call::gpu_thread_barrier, {shared_fence}, Call::Intrinsic));
}

Stmt extern_call(const char* name, const std::vector<Expr>& arguments) {
    return Evaluate::make(Call::make(Int(32), name, arguments, Call::Extern));
}

/// Whether an index is four consecutive floats from a multiple of four.
bool is_aligned_run(const Expr& index, const ModulusRemainder& alignment) {
    const auto* run = index.as<Ramp>();
    return run != nullptr && run->lanes == 4 && is_const_one(run->stride) &&
           alignment.modulus % 4 == 0 && alignment.remainder % 4 == 0;
}

/// Where the tiles of one kernel go in its shared memory, in floats.
struct Layout {
    std::string shared = "prefetched";   ///< The kernel's one shared allocation.
    int other_size = 0;                  ///< What Halide itself has put there.
    std::map<std::string, int> offsets;  ///< Within one half.
    int half = 0;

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
        const int size = allocation->constant_allocation_size();
        if (allocation->memory_type == MemoryType::GPUShared) {
            layout.shared = allocation->name;
            layout.other_size = size;
        } else if (allocation->memory_type == marker::prefetched) {
            layout.offsets[allocation->name] = layout.half;
            layout.half += (size + 3) / 4 * 4;
        } else {
            return IRMutator::visit(allocation);
        }
        return mutate(allocation->body);
    }

    Stmt visit(const Free* free) override {
        return layout.has(free->name) || free->name == layout.shared ? Evaluate::make(0)
                                                                     : Stmt(free);
    }
};

/// One of the two parts of a step's body, with its tiles moved to `base` in shared memory.
class Part : public IRMutator {
public:
    enum Kind { staging, computing };

    Part(Kind kind, const Layout& layout, Expr base, bool asynchronous)
        : kind_(kind), layout_(layout), base_(std::move(base)), asynchronous_(asynchronous) {}

protected:
    using IRMutator::visit;

    Expr visit(const Load* load) override {
        if (load->name == layout_.shared || (kind_ == staging && layout_.has(load->name))) {
            throw std::runtime_error(
                "a prefetched tile must be copied from global memory, and every "
                "tile of its step must be prefetched");
        }
        if (!layout_.has(load->name)) return IRMutator::visit(load);
        return Load::make(load->type, layout_.shared, moved(load->name, load->index), load->image,
                          load->param, load->predicate, moved(load->alignment));
    }

    Stmt visit(const Store* store) override {
        if (layout_.has(store->name) != (kind_ == staging)) return Evaluate::make(0);
        if (kind_ == computing) return IRMutator::visit(store);
        const Expr index = moved(store->name, store->index);
        const Expr value = mutate(store->value);
        Stmt copies =
            asynchronous_ && is_const_one(store->predicate)
                ? start_copies(index, store->alignment, value, const_true(value.type().lanes()))
                : Stmt();
        if (copies.defined()) return copies;
        return Store::make(layout_.shared, value, index, store->param, store->predicate,
                           moved(store->alignment));
    }

    // An intermediate result is aligned, but a caller's tensor may start anywhere. So a tile that
    // is copied from one in 16 bytes needs a second form.
    Stmt visit(const ProducerConsumer* stage) override {
        if (!stage->is_producer || kind_ != staging) return IRMutator::visit(stage);
        const ScopedValue<Expr> outer(assumed_, const_true());
        Stmt wide = IRMutator::visit(stage);
        if (is_const_one(assumed_)) return wide;
        const ScopedValue<bool> unaligned(tensors_aligned_, false);
        return IfThenElse::make(assumed_, wide, IRMutator::visit(stage));
    }

    Stmt visit(const Evaluate* evaluate) override {
        return Call::as_intrinsic(evaluate->value, {Call::gpu_thread_barrier}) != nullptr
                   ? Evaluate::make(0)
                   : Stmt(evaluate);
    }

private:
    Expr moved(const std::string& tile, const Expr& index) const {
        if (const auto* ramp = index.as<Ramp>())
            return Ramp::make(moved(tile, ramp->base), ramp->stride, ramp->lanes);
        // With the constant outermost, neighbouring accesses share an address register.
        const auto* sum = index.as<Add>();
        if (sum != nullptr && is_const(sum->b)) return moved(tile, sum->a) + sum->b;
        return index + base_ + layout_.offsets.at(tile);
    }

    static ModulusRemainder moved(const ModulusRemainder& alignment) {
        return alignment + ModulusRemainder(4, 0);
    }

    /// Undefined unless the value is a load, or a choice between one and the padding's zero.
    Stmt start_copies(const Expr& index, const ModulusRemainder& alignment, const Expr& value,
                      const Expr& wanted) {
        const auto is_zero = [](const Expr& e) {
            const auto* variable =
                (e.as<Broadcast>() != nullptr ? e.as<Broadcast>()->value : e).as<Variable>();
            return variable != nullptr && variable->name == names::zero;
        };
        if (const auto* let = value.as<Let>()) {
            const Stmt body = start_copies(index, alignment, let->body, wanted);
            return body.defined() ? LetStmt::make(let->name, let->value, body) : body;
        }
        if (const auto* choice = Call::as_intrinsic(value, {Call::if_then_else})) {
            if (choice->args.size() == 3 && is_zero(choice->args[2]))
                return start_copies(index, alignment, choice->args[1], wanted && choice->args[0]);
        }
        const auto* load = value.as<Load>();
        if (load == nullptr || !is_const_one(load->predicate)) return {};

        const Expr all_wanted = simplify(wanted);
        if ((!load->param.defined() || tensors_aligned_) && all_wanted.as<Broadcast>() != nullptr &&
            is_aligned_run(index, alignment) && is_aligned_run(load->index, load->alignment)) {
            if (load->param.defined()) assumed_ = assumed_ && address_in(load->name, 0) % 16 == 0;
            return extern_call(
                names::copy_async,
                {index.as<Ramp>()->base * 4, address_in(load->name, load->index.as<Ramp>()->base),
                 simplify(cast<int>(all_wanted.as<Broadcast>()->value)), 16});
        }
        std::vector<Stmt> copies;
        for (int lane = 0; lane < load->type.lanes(); ++lane) {
            const auto of_lane = [&](const Expr& e) {
                return e.type().is_scalar() ? e : extract_lane(e, lane);
            };
            // The lanes of a run share one address, which the instruction offsets for free.
            const auto* run = load->index.as<Ramp>();
            const bool consecutive = run != nullptr && is_const_one(run->stride);
            const Expr source = consecutive ? address_in(load->name, run->base) + 4 * lane
                                            : address_in(load->name, of_lane(load->index));
            copies.push_back(extern_call(
                names::copy_async, {of_lane(index) * 4, source, cast<int>(of_lane(wanted)), 4}));
        }
        return Block::make(copies);
    }

    Kind kind_;
    const Layout& layout_;
    Expr base_;
    bool asynchronous_;
    bool tensors_aligned_ = true;
    Expr assumed_ = const_true();  ///< What this tile's copies need of the tensors' addresses.
};

class PipelineSteps : public IRMutator {
public:
    PipelineSteps(const Layout& layout, bool asynchronous)
        : layout_(layout), asynchronous_(asynchronous) {}

    Stmt apply(const Stmt& block) {
        Stmt result = mutate(block);
        if (!pipelined_ || fills_) refuse_placement();
        return result;
    }

protected:
    using IRMutator::visit;

    Stmt visit(const Store* store) override {
        if (store->name == layout_.shared && !pipelined_) {
            throw std::runtime_error(
                "other shared memory may be used only after the prefetched tiles");
        }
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
        if (fills_ && synchronises_) {
            if (loop->for_type != ForType::Serial || pipelined_) refuse_placement();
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
        const Expr ahead = Variable::make(Int(32), name);
        const auto part = [&](Part::Kind kind, const Expr& step) {
            Part extract(kind, layout_, (step & 1) * layout_.half, asynchronous_);
            return LetStmt::make(loop->name, loop->min + step, extract.mutate(loop->body));
        };
        const Stmt compute = IfThenElse::make(ahead > 0, part(Part::computing, ahead - 1));
        // PoCL gives wrong sums with a branch around the staging. So without cp.async, the last
        // step is staged twice instead.
        const Stmt body =
            asynchronous_
                ? Block::make({extern_call(names::wait_for_copies, {}), barrier(),
                               IfThenElse::make(ahead < loop->extent, part(Part::staging, ahead)),
                               compute})
                : Block::make({barrier(), part(Part::staging, min(ahead, loop->extent - 1)),
                               barrier(), compute, barrier()});
        return Block::make(For::make(name, 0, loop->extent + 1, ForType::Serial, Partition::Never,
                                     loop->device_api, body),
                           barrier());
    }

    const Layout& layout_;
    bool asynchronous_;
    bool fills_ = false, synchronises_ = false, pipelined_ = false;
};

class PrefetchTiles : public IRMutator {
public:
    explicit PrefetchTiles(bool asynchronous) : asynchronous_(asynchronous) {}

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
        const Layout& layout = allocations.layout;
        if (layout.offsets.empty()) return loop;

        PipelineSteps steps(layout, asynchronous_);
        body = Allocate::make(layout.shared, Float(32), MemoryType::GPUShared,
                              {std::max(layout.other_size, 2 * layout.half)}, const_true(),
                              steps.apply(body));
        return For::make(loop->name, loop->min, loop->extent, loop->for_type,
                         loop->partition_policy, loop->device_api, body);
    }

    bool asynchronous_;
};

}  // namespace

Stmt prefetch_tiles(const Stmt& body, const Target& target) {
    return PrefetchTiles(target.has_feature(Target::CUDA)).mutate(body);
}

}  // namespace halconv::compiler
