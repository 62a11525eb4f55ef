//     for step: { wait for the copies; barrier; ...; if (thread == 0) for i: tile[i] = packed[i] }
//
// becomes
//
//     if (thread == 0) make a counter for each buffer of the ring
//     for step: { wait until this step's counter has seen all its bytes; wait for the copies;
//                 barrier; ...; if (thread == 0) start one bulk copy, which counts its bytes }
//
// An H100's bulk copy engine moves a whole run of memory on one thread's request. That takes fewer
// instructions and registers than cp.async. The counters are what PTX calls mbarriers.
//
// This takes two passes. `find_bulk_copies` makes one store of each marked nest of loops, so that
// `prefetch_tiles` moves it like any other. The value of that store is the copy's placeholder,
// without its target and its counter. `map_tensors` leaves such stores too. `copy_in_bulk` then
// does the rest.
#include <stdexcept>

#include "nest.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

constexpr int run_alignment = 16;
using names::counter_bytes;

[[noreturn]] void refuse_tile(const std::string& expected) {
    throw std::runtime_error("a tile that is copied in bulk must be " + expected);
}

class FindBulkCopies : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const LetStmt* let) override {
        const ScopedBinding<ModulusRemainder> known(multiples_, let->name,
                                                    let->value.type() == Int(32)
                                                        ? modulus_remainder(let->value, multiples_)
                                                        : ModulusRemainder());
        return IRMutator::visit(let);
    }

    Stmt visit(const For* outermost) override {
        if (outermost->name.find(marker::bulk_copy) == std::string::npos)
            return IRMutator::visit(outermost);
        const Nest nest(outermost);
        const Store* const store = nest.store;
        const auto* load = store != nullptr ? store->value.as<Load>() : nullptr;
        if (load == nullptr || !load->type.is_scalar())
            refuse_tile("a plain copy, with no padding");
        if (load->param.defined())
            refuse_tile("read from the workspace, which is known to be aligned");

        const int length = nest.size();
        const Expr source = nest.at_start(load->index), target = nest.at_start(store->index);
        const int bytes = length * load->type.bytes(), lanes = run_alignment / load->type.bytes();
        const ModulusRemainder start_at = modulus_remainder(source, multiples_);
        if (!nest.is_run(load->index) || !nest.is_run(store->index) || length % lanes != 0 ||
            start_at.modulus % lanes != 0 || start_at.remainder % lanes != 0)
            refuse_tile("one run of whole 16-byte pieces, in global memory and in shared memory");
        const Expr copy = Call::make(load->type, names::start_bulk_copy,
                                     {address_in(*load, simplify(source)), bytes}, Call::Extern);
        return Store::make(store->name, copy, simplify(target), store->param, const_true(), {});
    }

private:
    Scope<ModulusRemainder> multiples_;  ///< What is known of each name around the nest.
};

class CopyInBulk : public IRMutator {
public:
    explicit CopyInBulk(const Overlap& overlap) : overlap_(overlap) {}

protected:
    using IRMutator::visit;

    // The counters go after all else in the block's one shared allocation.
    Stmt visit(const Allocate* allocation) override {
        if (allocation->memory_type != MemoryType::GPUShared) return IRMutator::visit(allocation);
        const int element = allocation->type.bytes();
        const int bytes = allocation->constant_allocation_size() * element;
        counters_ = (bytes + counter_bytes - 1) / counter_bytes * counter_bytes;
        const Stmt body = mutate(allocation->body);
        if (body.same_as(allocation->body)) return allocation;
        return Allocate::make(allocation->name, allocation->type, allocation->memory_type,
                              {(counters_ + overlap_.depth * counter_bytes) / element},
                              const_true(), body);
    }

    Stmt visit(const For* loop) override {
        if (loop->for_type == ForType::GPUThread) threads_.push_back(loop->name);
        if (ends_with(loop->name, names::step_suffix)) return visit_steps(loop);
        Stmt result = IRMutator::visit(loop);
        if (loop->for_type == ForType::GPUThread) threads_.pop_back();
        return result;
    }

    Stmt visit(const Store* store) override {
        const auto* copy = store->value.as<Call>();
        if (copy == nullptr || !names::starts_bulk_copy(copy->name)) return store;
        if (!staged_.defined() || overlap_.ahead == 0)
            refuse_tile("prefetched in a loop over steps, with a depth of 2 or more");
        std::vector<Expr> arguments = copy->args;
        arguments.insert(arguments.begin() + 2, counter_of(staged_));
        arguments.insert(arguments.begin(), store->index * copy->type.bytes());
        return call_statement(copy->name.c_str(), arguments);
    }

    // Where the threads copy nothing, `prefetch_tiles` has put its wait just before the arithmetic.
    Stmt visit(const Evaluate* statement) override {
        const auto* call = statement->value.as<Call>();
        const bool waits = call != nullptr && call->name == names::wait_for_copies;
        return waits && overlap_.all_in_bulk ? wait_for_step() : statement;
    }

private:
    Expr counter_of(const Expr& step) const {
        return counters_ + cast<int>(cast<uint32_t>(step) % overlap_.depth) * counter_bytes;
    }

    // A counter tells its rounds apart only by whether they are odd or even. That is enough,
    // because a barrier keeps any thread from falling a whole round behind.
    Stmt wait_for_step() const {
        const Expr computed = staged_ - overlap_.ahead;
        const Expr round = cast<int>(cast<uint32_t>(computed) / overlap_.depth % 2);
        return IfThenElse::make(
            computed >= 0, call_statement(names::wait_for_counter, {counter_of(computed), round}));
    }

    Stmt visit_steps(const For* loop) {
        const ScopedValue<Expr> staged(staged_, Variable::make(Int(32), loop->name));
        Stmt body = mutate(loop->body);
        if (body.same_as(loop->body)) return loop;

        Expr is_first_thread = const_true();
        for (const std::string& thread : threads_)
            is_first_thread = is_first_thread && Variable::make(Int(32), thread) == 0;
        const auto by_first_thread = [&](const char* name, const std::vector<Expr>& arguments) {
            return IfThenElse::make(is_first_thread, call_statement(name, arguments));
        };
        if (!overlap_.all_in_bulk) body = Block::make(wait_for_step(), body);
        // A round ends even if Halide has skipped its copy, so no thread can wait for ever.
        const Stmt close = by_first_thread(names::close_round, {counter_of(staged_)});
        return Block::make({by_first_thread(names::make_counters, {counters_, overlap_.depth}),
                            with_body(*loop, Block::make(body, close)),
                            by_first_thread(names::drop_counters, {counters_, overlap_.depth})});
    }

    Overlap overlap_;
    int counters_ = 0;  ///< Where they start in shared memory, in bytes.
    Expr staged_;       ///< The step that is being staged, inside the loop over steps.
    std::vector<std::string> threads_;
};

}  // namespace

Stmt find_bulk_copies(const Stmt& body, const Target& target) {
    const Stmt marked = FindBulkCopies().mutate(body);
    if (marked.same_as(body)) refuse_tile("staged by SharedTile::stage, with `in_bulk`");
    return target.has_feature(Target::CUDA) ? marked : body;
}

Stmt copy_in_bulk(const Stmt& body, const Overlap& overlap) {
    return CopyInBulk(overlap).mutate(body);
}

}  // namespace halconv::compiler
