#include "trace.hpp"

#include <algorithm>
#include <deque>

#include "../names.hpp"
#include "evaluator.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

constexpr int widest_access = 16;  // Bytes.
constexpr int buffer_shift = 40;   // A global address is its buffer's number, and then its offset.

/// What a loop's body does, as far as that decides how much of the loop to follow.
struct Contents : IRVisitor {
    explicit Contents(const Stmt& body) { body.accept(this); }

    std::set<std::string> stored;
    std::map<std::string, int> thread_loops;  ///< With their extents.
    bool synchronises = false, copies = false, groups_copies = false;

    using IRVisitor::visit;
    void visit(const Store* store) override { stored.insert(store->name); }
    void visit(const Call* call) override {
        synchronises = synchronises || call->is_intrinsic(Call::gpu_thread_barrier);
        copies = copies || call->name == names::copy_async;
        groups_copies = groups_copies || call->name == names::group_copies ||
                        call->name == names::wait_for_products ||
                        call->name == names::wait_for_counter;
    }
    void visit(const Allocate* allocation) override {
        allocation->body.accept(this);
        stored.erase(allocation->name);
    }
    void visit(const For* loop) override {
        if (loop->for_type == ForType::GPUThread || loop->for_type == ForType::GPULane)
            thread_loops[loop->name] = static_cast<int>(as_const_int(loop->extent).value_or(1));
        loop->body.accept(this);
    }
};

/// Asynchronous accesses that have been started, and not yet waited for. Any of them may happen at
/// any time until then, so each counts again after every barrier.
class UnderWay {
public:
    void start(Access access) {
        access.times = 0;
        groups_.back().push_back(std::move(access));
    }
    void end_group() { groups_.emplace_back(); }
    void wait_for_all_but(size_t latest) {
        while (groups_.size() > latest + 1) groups_.pop_front();
    }
    void clear() { groups_ = {{}}; }

    /// For when every thread has waited for all groups but the open one.
    void arrive(int interval, const Tracer& tracer) {
        for (; groups_.size() > 1; groups_.pop_front()) {
            for (Access& access : groups_.front()) {
                access.has_arrived = true;
                tracer.access(access);
            }
        }
        report(interval, tracer);
    }

    void report(int interval, const Tracer& tracer) {
        for (std::vector<Access>& group : groups_) {
            for (Access& access : group) {
                access.interval = interval;
                tracer.access(access);
            }
        }
    }

private:
    std::deque<std::vector<Access>> groups_{{}};  ///< The last one is still open.
};

class BlockFollower final : Evaluator, IRVisitor {
public:
    BlockFollower(const ArgumentValues& arguments, const Tracer& tracer)
        : arguments_(arguments), tracer_(tracer) {
        for (const auto& [name, value] : arguments) {
            names.push(name, Numbers::same(value));
            if (name.ends_with(".extent.0")) give_address(name.substr(0, name.find('.')));
        }
    }

    void run(const Stmt& statement) { statement.accept(this); }

private:
    enum class Space { global, shared, local };

    using IRVisitor::visit;

    void give_address(const std::string& buffer) {
        names.push(buffer + names::address_suffix,
                   Numbers::same(std::ssize(buffers_) << buffer_shift));
        buffers_.push_back(buffer);
    }

    Space space_of(const std::string& buffer) const {
        const Space* space = spaces_.find(buffer);
        return space != nullptr ? *space : Space::global;
    }

    void visit(const AssertStmt* /*assertion*/) override {}
    void visit(const Evaluate* statement) override { evaluate(statement->value); }

    void visit(const LetStmt* let) override {
        if (arguments_.contains(let->name)) return run(let->body);
        const ScopedBinding<Numbers> binding(names, let->name, evaluate(let->value));
        run(let->body);
    }

    void visit(const ProducerConsumer* stage) override {
        const ScopedValue<std::string> func(func_, stage->is_producer ? stage->name : func_);
        run(stage->body);
    }

    void visit(const Allocate* allocation) override {
        const bool shared = allocation->memory_type == MemoryType::GPUShared;
        const ScopedValue<std::string> name(shared_, shared ? allocation->name : shared_);
        const ScopedBinding<Space> space(spaces_, allocation->name,
                                         shared       ? Space::shared
                                         : in_kernel_ ? Space::local
                                                      : Space::global);
        if (!in_kernel_) give_address(allocation->name);
        run(allocation->body);
    }

    void visit(const IfThenElse* branch) override {
        const Numbers test = evaluate(branch->condition);
        if (test.is_unknown()) ++interval_;  // What is passed over may hold a barrier.
        run_in(where(test, true), branch->then_case);
        if (branch->else_case.defined()) run_in(where(test, false), branch->else_case);
    }

    void run_in(const Numbers& threads, const Stmt& statement) {
        if (std::ranges::count(threads.all, 1) == 0) return;
        const ScopedValue<Numbers> branch(active, threads);
        run(statement);
    }

    void visit(const For* loop) override {
        const bool over_threads =
            loop->for_type == ForType::GPUThread || loop->for_type == ForType::GPULane;
        if (over_threads) return run(loop->body);
        if (in_kernel_ && loop->for_type != ForType::GPUBlock) return run_loop(*loop);
        const ScopedBinding<Numbers> binding(names, loop->name, evaluate(loop->min));
        if (loop->for_type == ForType::GPUBlock && !in_kernel_) return launch(loop->body);
        run(loop->body);
    }

    void launch(const Stmt& body) {
        const std::map<std::string, int> loops = Contents(body).thread_loops;  // x comes first.
        threads_ = 1;
        for (const auto& [name, extent] : loops) threads_ *= extent;
        int step = 1;
        for (const auto& [name, extent] : loops) {
            names.push(name, Numbers::of(threads_, 1, [&, size = extent](int thread, int) {
                           return thread / step % size;
                       }));
            step *= extent;
        }
        const ScopedValue<bool> inside(in_kernel_, true);
        ++interval_, iterations_left_ = most_iterations;
        copies_.clear(), products_.clear(), bulk_copies_.clear();
        tracer_.launch(func_, threads_);
        run(body);
    }

    void run_loop(const For& loop) {
        const Expr count = Variable::make(Int(32), "iteration");
        const auto iterate = [&](int64_t iteration, int64_t stands_for) {
            const ScopedBinding<Numbers> counter(names, "iteration", Numbers::same(iteration));
            const ScopedBinding<Numbers> index(names, loop.name, evaluate(loop.min + count));
            const ScopedValue<double> times(times_, times_ * static_cast<double>(stands_for));
            --iterations_left_;
            run_in(where(evaluate(count < loop.extent), true), loop.body);
        };
        // A loop that stages a tile or stores outputs is followed to its end.
        const Contents& contents = contents_.try_emplace(&loop, loop.body).first->second;
        const auto is_seen = [&](const std::string& buffer) {
            return space_of(buffer) != Space::local;
        };
        const bool moves_data = !contents.synchronises &&
                                (contents.copies || std::ranges::any_of(contents.stored, is_seen));
        const int64_t extent = std::ranges::max(evaluate(loop.extent).all);
        // A deep pipeline takes several steps to fill, and as many again to go round its ring.
        const int64_t lead = contents.groups_copies ? 16 : 1;
        if (extent <= lead + 2 || (moves_data && extent <= iterations_left_)) {
            for (int64_t iteration = 0; iteration < extent; ++iteration) iterate(iteration, 1);
            return;
        }
        for (int64_t iteration = 0; iteration < lead; ++iteration) iterate(iteration, 1);
        iterate(lead, extent - lead - 1);
        if (contents.synchronises) ++interval_;
        copies_.clear(), products_.clear(), bulk_copies_.clear();
        iterate(extent - 1, 1);
    }

    /// Of one lane, in the active threads where `predicate` holds.
    Numbers offsets(const Numbers& index, const Numbers& predicate, int lane,
                    int element_size) const {
        return Numbers::of(threads_, 1, [&](int thread, int) {
            const int64_t place = index.at(thread, lane);
            const bool takes_part = active.at(thread) != 0 && predicate.at(thread, lane) == 1;
            return takes_part && place != Numbers::unknown ? place * element_size
                                                           : Numbers::unknown;
        });
    }

    /// Reports the instructions of a load or a store. Aligned neighbouring lanes share one.
    template <typename Node>
    void report(const Node& op, Type type, const Numbers& index, bool writes) {
        const Numbers predicate = evaluate(op.predicate);
        const Ramp* const ramp = op.index.template as<Ramp>();
        int lanes =
            ramp != nullptr && is_const_one(ramp->stride) ? widest_access / type.bytes() : 1;
        while (type.lanes() % lanes != 0 || op.alignment.modulus % lanes != 0 ||
               op.alignment.remainder % lanes != 0)
            lanes /= 2;
        const bool shared = space_of(op.name) == Space::shared;
        for (int lane = 0; lane < type.lanes(); lane += lanes) {
            Access access{{op.name, offsets(index, predicate, lane, type.bytes())},
                          lanes * type.bytes(),
                          shared,
                          writes,
                          func_,
                          {},
                          times_,
                          interval_};
            if (writes && loaded_.size() == 1) {
                const auto& [buffer, places] = loaded_.front();
                access.source = {buffer, offsets(places, predicate, lane, type.bytes())};
            }
            tracer_.access(access);
        }
    }

    /// Integers that threads store are kept, because some schedules look their addresses up in
    /// tables.
    int64_t& integer_at(const std::string& buffer, int thread, int64_t index) {
        const int owner = space_of(buffer) == Space::local ? thread : -1;
        return integers_[buffer].try_emplace({owner, index}, Numbers::unknown).first->second;
    }

    Numbers load(const Load& op) override {
        const Numbers index = evaluate(op.index);
        const Space space = space_of(op.name);
        if (in_kernel_ && space != Space::local) report(op, op.type, index, /*writes=*/false);
        if (space == Space::global) loaded_.emplace_back(op.name, index);
        if (op.type.element_of() != Int(32) || !integers_.contains(op.name)) return {};
        return Numbers::of(threads_, op.type.lanes(), [&](int thread, int lane) {
            return integer_at(op.name, thread, index.at(thread, lane));
        });
    }

    void visit(const Store* store) override {
        loaded_.clear();
        const Type type = store->value.type();
        const Numbers value = evaluate(store->value), index = evaluate(store->index);
        if (in_kernel_ && space_of(store->name) != Space::local)
            report(*store, type, index, /*writes=*/true);
        if (type.element_of() != Int(32)) return;
        for (int thread = 0; thread < threads_; ++thread) {
            for (int lane = 0; lane < type.lanes() && active.at(thread) != 0; ++lane)
                integer_at(store->name, thread, index.at(thread, lane)) = value.at(thread, lane);
        }
    }

    void call(const Call& op, const std::vector<Numbers>& arguments) override {
        if (op.is_intrinsic(Call::gpu_thread_barrier) || op.name == names::any_thread) {
            ++interval_;
            copies_.report(interval_, tracer_), products_.report(interval_, tracer_);
            for (auto& [counter, copies] : bulk_copies_) copies.report(interval_, tracer_);
        } else if (names::starts_bulk_copy(op.name)) {
            start_bulk_copy(arguments);
        } else if (op.name == names::wait_for_counter) {
            bulk_copies_[arguments[0].at(0)].arrive(interval_, tracer_);
        } else if (op.name == names::close_round) {
            bulk_copies_[arguments[0].at(0)].end_group();
        } else if (op.name == names::copy_async) {
            start_copy(arguments);
        } else if (op.name == names::group_copies) {
            copies_.end_group();
        } else if (op.name == names::wait_for_groups) {
            copies_.wait_for_all_but(arguments[0].at(0));
        } else if (op.name == names::wait_for_copies) {
            copies_.clear();
        } else if (op.name == names::start_products) {
            start_products({arguments[2], arguments[2 + names::shared_operand_size]});
        } else if (op.name == names::multiply_in_group) {
            start_products({arguments[1]});
        } else if (op.name == names::wait_for_products) {
            products_.wait_for_all_but(arguments[0].at(0));
        }
    }

    /// The first bytes of each operand stand for all of it.
    void start_products(const std::vector<Numbers>& starts) {
        for (const Numbers& start : starts) {
            const Places first{shared_, offsets(start, Numbers::same(1), 0, 1)};
            const Access read{first, widest_access, true, false, func_, {}, 0, interval_};
            tracer_.access(read);
            products_.start(read);
        }
        products_.end_group();
    }

    /// It has no banks or sectors to count.
    void start_bulk_copy(const std::vector<Numbers>& arguments) {
        const Places target{shared_, offsets(arguments[0], Numbers::same(1), 0, 1)};
        const auto size = static_cast<int>(arguments[2].at(0));
        const Access write{target, size, true, true, func_, {}, 0, interval_};
        tracer_.access(write);
        bulk_copies_[arguments[3].at(0)].start(write);
    }

    void start_copy(const std::vector<Numbers>& arguments) {
        const int size = static_cast<int>(arguments[3].at(0));
        Places source{"", offsets(arguments[1], arguments[2], 0, 1)};
        for (int64_t& address : source.bytes.all) {
            if (address == Numbers::unknown) continue;
            source.buffer = buffers_.at(address >> buffer_shift);
            address &= (int64_t{1} << buffer_shift) - 1;
        }
        if (!source.buffer.empty())
            tracer_.access({source, size, false, false, func_, {}, times_, interval_});
        const Places target{shared_, offsets(arguments[0], Numbers::same(1), 0, 1)};
        const Access write{target, size, true, true, func_, source, times_, interval_};
        tracer_.access(write);
        copies_.start(write);
    }

    static constexpr int most_iterations = 2000;  ///< In one launch. Later loops are all sampled.

    const ArgumentValues& arguments_;
    const Tracer& tracer_;
    Scope<Space> spaces_;
    std::vector<std::string> buffers_;  ///< The global ones, by their numbers.
    std::string func_, shared_;
    bool in_kernel_ = false;
    int threads_ = 1, interval_ = 0, iterations_left_ = 0;
    double times_ = 1;
    UnderWay copies_, products_;
    std::map<int64_t, UnderWay> bulk_copies_;  ///< By their counter.
    std::map<const For*, Contents> contents_;
    std::map<std::string, std::map<std::pair<int, int64_t>, int64_t>> integers_;
    std::vector<std::pair<std::string, Numbers>> loaded_;  ///< From global memory, for this store.
};

}  // namespace

void trace(const Stmt& body, const ArgumentValues& arguments, const Tracer& tracer) {
    BlockFollower(arguments, tracer).run(body);
}

}  // namespace halconv::compiler
