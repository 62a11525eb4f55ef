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
// `prefetch_tiles` moves it like any other. `copy_in_bulk` then does the rest.
#include <stdexcept>

#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

/// Between the passes, a call that takes the load of a run's first element, and the run's bytes.
constexpr const char* run_call = "bulk_run";
constexpr int run_alignment = 16;
using names::counter_bytes;

[[noreturn]] void refuse_tile(const std::string& expected) {
    throw std::runtime_error("a tile that is copied in bulk must be " + expected);
}

/// By how much an index grows when `name` grows by 1. It is a constant only if the index is linear.
Expr slope(const Expr& index, const std::string& name) {
    if (!expr_uses_var(index, name)) return 0;
    if (index.as<Variable>() != nullptr) return 1;
    if (const auto* sum = index.as<Add>()) return slope(sum->a, name) + slope(sum->b, name);
    if (const auto* rest = index.as<Sub>()) return slope(rest->a, name) - slope(rest->b, name);
    const auto* product = index.as<Mul>();
    return product != nullptr && is_const(product->b) ? slope(product->a, name) * product->b
                                                      : index;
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
        std::vector<const For*> loops;  // The innermost comes first.
        const Stmt nest = without_lets(outermost);
        Stmt body = nest;
        for (const For* loop = nullptr; (loop = body.as<For>()) != nullptr; body = loop->body)
            loops.insert(loops.begin(), loop);
        const auto* store = body.as<Store>();
        const auto* load = store != nullptr ? store->value.as<Load>() : nullptr;
        if (load == nullptr || !load->type.is_scalar())
            refuse_tile("a plain copy, with no padding");
        if (load->param.defined())
            refuse_tile("read from the workspace, which is known to be aligned");

        bool is_one_run = true;
        int length = 1;
        std::map<std::string, Expr> first;
        for (const For* loop : loops) {
            for (const Expr& index : {load->index, store->index})
                is_one_run = is_one_run && is_const(simplify(slope(index, loop->name)), length);
            length *= static_cast<int>(as_const_int(loop->extent).value_or(0));
            first[loop->name] = loop->min;
        }
        const Expr source = substitute(first, load->index),
                   target = substitute(first, store->index);
        const int bytes = length * load->type.bytes(), lanes = run_alignment / load->type.bytes();
        const ModulusRemainder start_at = modulus_remainder(source, multiples_);
        if (length == 0 || length % lanes != 0 || start_at.modulus % lanes != 0 ||
            start_at.remainder % lanes != 0 || !is_one_run)
            refuse_tile("one run of whole 16-byte pieces, in global memory and in shared memory");
        const Expr start = Load::make(load->type, load->name, simplify(source), load->image,
                                      load->param, const_true(), {});
        return Store::make(store->name,
                           Call::make(load->type, run_call, {start, bytes}, Call::Extern),
                           simplify(target), store->param, const_true(), {});
    }

private:
    static Stmt without_lets(const Stmt& statement) {
        if (const auto* let = statement.as<LetStmt>())
            return without_lets(substitute(let->name, let->value, let->body));
        const auto* loop = statement.as<For>();
        if (loop == nullptr) return statement;
        return For::make(loop->name, loop->min, loop->extent, loop->for_type,
                         loop->partition_policy, loop->device_api, without_lets(loop->body));
    }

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
        const auto* run = store->value.as<Call>();
        if (run == nullptr || run->name != run_call) return store;
        if (!staged_.defined() || overlap_.ahead == 0)
            refuse_tile("prefetched in a loop over steps, with a depth of 2 or more");
        const auto* first = run->args[0].as<Load>();
        return call_statement(names::start_bulk_copy,
                              {store->index * first->type.bytes(), address_in(*first, first->index),
                               run->args[1], counter_of(staged_)});
    }

private:
    Expr counter_of(const Expr& step) const {
        return counters_ + cast<int>(cast<uint32_t>(step) % overlap_.depth) * counter_bytes;
    }

    // A counter tells its rounds apart only by whether they are odd or even. That is enough,
    // because a barrier keeps any thread from falling a whole round behind.
    Stmt visit_steps(const For* loop) {
        const ScopedValue<Expr> staged(staged_, Variable::make(Int(32), loop->name));
        const Stmt body = mutate(loop->body);
        if (body.same_as(loop->body)) return loop;

        Expr is_first_thread = const_true();
        for (const std::string& thread : threads_)
            is_first_thread = is_first_thread && Variable::make(Int(32), thread) == 0;
        const auto by_first_thread = [&](const char* name, const std::vector<Expr>& arguments) {
            return IfThenElse::make(is_first_thread, call_statement(name, arguments));
        };
        const Expr computed = staged_ - overlap_.ahead;
        const Expr round = cast<int>(cast<uint32_t>(computed) / overlap_.depth % 2);
        const Stmt wait = IfThenElse::make(
            computed >= 0, call_statement(names::wait_for_counter, {counter_of(computed), round}));
        // A round ends even if Halide has skipped its copy, so no thread can wait for ever.
        const Stmt close = by_first_thread(names::close_round, {counter_of(staged_)});
        return Block::make(
            {by_first_thread(names::make_counters, {counters_, overlap_.depth}),
             For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy,
                       loop->device_api, Block::make({wait, body, close})),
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
