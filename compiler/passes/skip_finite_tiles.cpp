//     for each tile: { compute; output[i] = ...; output[j] = ... }
//
// becomes
//
//     for each tile: if (output[i] or output[j] is not finite) { compute; output[i] = ... }
//
// The test is the tile's own code, less all but the stores to the output, which become loads. A GPU
// gets this as a second launch, so that the ordinary one keeps its code. Its few blocks take the
// tiles in turn: most of the time there is nothing to do, and they should be gone at once.
#include <stdexcept>

#include "accesses.hpp"
#include "halconv/elements.hpp"
#include "halconv/half.hpp"
#include "passes.hpp"
#include "types.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

constexpr const char* exponent = "largest_exponent";

Expr load(Type type, const char* buffer, int index) {
    return Load::make(type, buffer, index, Buffer<>(), Parameter(), const_true(), {});
}

Stmt set_exponent(const Expr& value) {
    return Store::make(exponent, value, 0, Parameter(), const_true(), {});
}

Expr most_blocks() { return Variable::make(Int(32), names::fix_up_blocks); }

/// Turns a tile's code into code that finds the largest exponent among its outputs.
class Scan : public IRMutator {
public:
    /// Without branches, a GPU has all of a thread's loads under way at once.
    explicit Scan(bool branches = true) : branches_(branches) {}

    bool found_output = false;

protected:
    using IRMutator::visit;

    Stmt visit(const Store* store) override {
        if (!store->param.defined()) return Evaluate::make(0);
        found_output = true;
        const Type type = store->value.type();
        if (!type.is_float() && type.element_of() != UInt(16))
            refuse_type("fix up an output", type);
        const Expr stored =
            Load::make(type, store->name, select(wanted_, store->index, 0), Buffer<>(),
                       store->param, store->predicate, ModulusRemainder());
        Expr bits = select(store->predicate && wanted_, exponent_of(widened(stored)), 0);
        if (type.is_vector()) bits = VectorReduce::make(VectorReduce::Max, bits, 1);
        return set_exponent(max(load(Int(32), exponent, 0), bits));
    }

    Stmt visit(const IfThenElse* branch) override {
        if (branches_ || branch->else_case.defined()) return IRMutator::visit(branch);
        const ScopedValue<Expr> inside(wanted_, wanted_ && branch->condition);
        return mutate(branch->then_case);
    }

    Stmt visit(const For* loop) override {
        return For::make(loop->name, loop->min, loop->extent, ForType::Serial, Partition::Never,
                         DeviceAPI::None, mutate(loop->body));
    }
    Stmt visit(const Allocate* allocation) override { return mutate(allocation->body); }
    Stmt visit(const ProducerConsumer* stage) override { return mutate(stage->body); }
    Stmt visit(const Evaluate* /*unused*/) override { return Evaluate::make(0); }
    Stmt visit(const AssertStmt* /*unused*/) override { return Evaluate::make(0); }
    Stmt visit(const Free* /*unused*/) override { return Evaluate::make(0); }

private:
    bool branches_;
    Expr wanted_ = const_true();
};

bool stores_output(const Stmt& code) {
    Scan scan;
    scan.mutate(code);
    return scan.found_output;
}

Stmt scan_of(const Stmt& tile, bool branches = true) {
    Stmt scan = simplify(Scan(branches).mutate(tile));
    if (Accesses(scan).loaded.size() != 2) {  // The output and the exponent.
        throw std::runtime_error(
            "a kernel that fixes up must store its outputs at places that depend on no data");
    }
    return scan;
}

Expr is_spoiled() { return load(Int(32), exponent, 0) == exponent_bits; }

Stmt with_exponent(const std::vector<Stmt>& steps) {
    return Allocate::make(exponent, Int(32), MemoryType::Register, {1}, const_true(),
                          Block::make({set_exponent(0), Block::make(steps), Free::make(exponent)}));
}

/// Rewrites one launch's loops as the work on tile number `tile`, and counts the tiles.
class OneTile : public IRMutator {
public:
    OneTile(Expr tile, bool cuda) : tile_(std::move(tile)), cuda_(cuda) {}

    Expr tiles = 1;

protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override {
        if (loop->for_type == ForType::GPUBlock) {
            const Stmt body = mutate(loop->body);
            const Expr index =
                cast<int>(tile_ / cast<uint32_t>(tiles) % cast<uint32_t>(loop->extent));
            tiles *= loop->extent;
            return LetStmt::make(loop->name, loop->min + index, body);
        }
        if (loop->for_type != ForType::GPUThread) return IRMutator::visit(loop);
        if (!block_.defined()) block_ = loop;
        const auto* inner = loop->body.as<For>();
        const bool innermost = inner == nullptr || inner->for_type != ForType::GPUThread;
        return with_body(*loop, innermost ? guarded(loop->body) : mutate(loop->body));
    }

private:
    // OpenCL has no vote across a block, so there every thread looks at the whole tile.
    Stmt guarded(const Stmt& thread) const {
        if (cuda_) {
            const Expr any =
                Call::make(Int(32), names::any_thread, {cast<int>(is_spoiled())}, Call::Extern);
            return with_exponent(
                {scan_of(thread, /*branches=*/false), IfThenElse::make(any != 0, thread)});
        }
        constexpr int all_fences = 3;
        const Stmt barrier = Evaluate::make(
            Call::make(Int(32), Call::gpu_thread_barrier, {all_fences}, Call::Intrinsic));
        return with_exponent({scan_of(block_), barrier, IfThenElse::make(is_spoiled(), thread)});
    }

    Expr tile_;
    bool cuda_;
    Stmt block_;
};

class SkipFiniteTiles : public IRMutator {
public:
    explicit SkipFiniteTiles(bool cuda) : cuda_(cuda) {}

    bool found_tiles = false;

protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override {
        if (!loop->is_parallel() || !stores_output(loop)) return IRMutator::visit(loop);
        found_tiles = true;
        if (loop->for_type == ForType::GPUBlock) {
            return IfThenElse::make(most_blocks() == 0, loop, second_launch(loop));
        }
        const Expr off = most_blocks() == 0;
        return with_body(*loop, with_exponent({IfThenElse::make(!off, scan_of(loop->body)),
                                               IfThenElse::make(off || is_spoiled(), loop->body)}));
    }

private:
    Stmt second_launch(const For* launch) const {
        const std::string name = std::string(names::fix_up) + "." + names::innermost_block_loop;
        const Expr block = Variable::make(Int(32), name), turn = Variable::make(Int(32), "turn");
        const Expr blocks = most_blocks();
        OneTile one(cast<uint32_t>(block + turn * blocks), cuda_);
        const Stmt tile = one.mutate(Stmt(launch));

        Expr surveyed = 0;
        for (int i = 0; i < HALCONV_SURVEY_SIZE; ++i)
            surveyed = max(surveyed, reinterpret<int>(load(Float(32), names::survey, i)));
        const Expr turns =
            select(surveyed == exponent_bits, (one.tiles - 1 - block) / blocks + 1, 0);
        return For::make(
            name, 0, min(one.tiles, blocks), ForType::GPUBlock, Partition::Never,
            launch->device_api,
            For::make("turn", 0, turns, ForType::Serial, Partition::Never, DeviceAPI::None, tile));
    }

    bool cuda_;
};

}  // namespace

Stmt skip_finite_tiles(const Stmt& body, const Target& target) {
    SkipFiniteTiles pass(target.has_feature(Target::CUDA));
    Stmt result = pass.mutate(body);
    if (!pass.found_tiles)
        throw std::runtime_error(
            "a kernel that fixes up must store its output from blocks or parallel tasks");
    return result;
}

}  // namespace halconv::compiler
