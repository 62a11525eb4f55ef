//     for step: { tile[i] = ...; use(tile[j]) }
//
// becomes
//
//     for step: { tile[swizzled(i)] = ...; use(tile[swizzled(j)]) }
//
// Shared memory is taken as rows of 128 bytes, each with eight pieces of 16 bytes. In row r, piece
// p moves to the place p xor (r mod 8). The same piece of eight neighbouring rows then lies in
// eight different groups of banks, with no padding. A warpgroup's tensor cores undo this as they
// read.
#include <numeric>
#include <stdexcept>

#include "passes.hpp"
#include "types.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

constexpr int piece_bytes = 16, pieces = marker::swizzled_row_bytes / piece_bytes;

/// An index as {a multiple of `period`, the rest}. The pattern repeats with that period, so only
/// the rest has to be swizzled, and it is mostly the same at every step.
std::pair<Expr, Expr> periods_and_rest(const Expr& index, int period) {
    if (const auto constant = as_const_int(index)) {
        const auto rest = static_cast<int>(mod_imp<int64_t>(*constant, period));
        return {static_cast<int>(*constant) - rest, rest};
    }
    if (period == 1) return {index, 0};
    if (const auto* sum = index.as<Add>()) {
        const auto a = periods_and_rest(sum->a, period), b = periods_and_rest(sum->b, period);
        return {a.first + b.first, a.second + b.second};
    }
    const auto* product = index.as<Mul>();
    const auto factor = product != nullptr ? as_const_int(product->b) : std::nullopt;
    if (!factor) return {0, index};
    const auto [periods, rest] =
        periods_and_rest(product->a, period / std::gcd(period, static_cast<int>(*factor)));
    return {periods * product->b, rest * product->b};
}

/// The index counts in elements of `bytes`.
Expr swizzled(const Expr& index, int bytes) {
    if (const auto* run = index.as<Ramp>())
        return Ramp::make(swizzled(run->base, bytes), run->stride, run->lanes);
    const int piece = piece_bytes / bytes, row = piece * pieces;
    const auto [periods, rest] = periods_and_rest(index, row * pieces);
    return periods + (rest ^ (rest / row % pieces * piece));
}

class SwizzleTiles : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const Allocate* allocation) override {
        const bool shared = allocation->memory_type == MemoryType::GPUShared;
        const ScopedValue<std::string> name(shared_, shared ? allocation->name : shared_);
        return IRMutator::visit(allocation);
    }

    // Inside the loop over steps, shared memory holds nothing but the prefetched tiles.
    Stmt visit(const For* loop) override {
        const ScopedValue<bool> inside(in_steps_,
                                       in_steps_ || ends_with(loop->name, names::step_suffix));
        return IRMutator::visit(loop);
    }

    Expr visit(const Load* load) override {
        if (!is_tile(*load, load->type)) return IRMutator::visit(load);
        return Load::make(load->type, load->name, swizzled(load->index, element_bytes(load->type)),
                          load->image, load->param, load->predicate, within_piece(*load));
    }

    Stmt visit(const Store* store) override {
        const Type type = store->value.type();
        if (!is_tile(*store, type)) return IRMutator::visit(store);
        return Store::make(store->name, store->value, swizzled(store->index, element_bytes(type)),
                           store->param, store->predicate, within_piece(*store));
    }

    Expr visit(const Call* call) override {
        if (!in_steps_ || call->name != names::copy_async) return IRMutator::visit(call);
        std::vector<Expr> arguments = call->args;
        arguments.front() = swizzled(arguments.front(), 1);
        return Call::make(call->type, call->name, arguments, call->call_type);
    }

private:
    template <typename Access>
    static ModulusRemainder within_piece(const Access& access) {
        return {access.index.type().lanes(), 0};
    }

    template <typename Access>
    bool is_tile(const Access& access, Type type) const {
        if (!in_steps_ || access.name != shared_) return false;
        const auto* run = access.index.template as<Ramp>();
        const int lanes = type.lanes();
        if (lanes > 1 &&
            (run == nullptr || !is_const_one(run->stride) ||
             piece_bytes % (lanes * type.bytes()) != 0 || access.alignment.modulus % lanes != 0 ||
             access.alignment.remainder % lanes != 0)) {
            throw std::runtime_error(
                "each vector of a swizzled tile must be aligned, and lie within 16 bytes");
        }
        return true;
    }

    std::string shared_;
    bool in_steps_ = false;
};

}  // namespace

Stmt swizzle_tiles(const Stmt& body) { return SwizzleTiles().mutate(body); }

}  // namespace halconv::compiler
