//     for term in [0, 8): for each of a thread's rows i and columns j:   (unrolled)
//         sum[i][j] = fma(a[i][term], b[j][term], sum[i][j])
//
// becomes, for each two rows and two columns,
//
//     load the four a and two b that mma.sync wants from this lane; multiply; add to the four sums
//
// or one wgmma for each two rows and all columns. tensor_products.hpp has the arithmetic for
// float32 operands. Those of 16 bits are in half_products.hpp for a warp, and in
// shared_products.hpp for a warpgroup. That also takes those which a tensor map has rounded.
#include <stdexcept>

#include "accesses.hpp"
#include "half_products.hpp"
#include "lines.hpp"
#include "shared_products.hpp"
#include "tensor_products.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

class MultiplyOnTensorCores : public IRMutator {
public:
    MultiplyOnTensorCores(bool rewrites, const halconv_traits& traits, const Overlap& overlap)
        : rewrites_(rewrites), traits_(traits), overlap_(overlap) {}

protected:
    using IRMutator::visit;

    Stmt visit(const For* loop) override {
        if (loop->for_type == ForType::GPUThread) {
            // Threads along a second axis are refused, as none.
            const auto count = static_cast<int>(as_const_int(loop->extent).value_or(0));
            const ScopedValue<int> threads(scope_.threads, scope_.thread.empty() ? count : 0);
            const ScopedValue<std::string> thread(scope_.thread, loop->name);
            return IRMutator::visit(loop);
        }
        if (ends_with(loop->name, names::step_suffix)) return visit_steps(loop);
        // prefetch_tiles leaves an empty copy of the loop beside the staging.
        if (!ends_with(loop->name, marker::tensor_terms) || Accesses(loop->body).stored.empty())
            return IRMutator::visit(loop);
        if (traits_.numerics == HALCONV_ORDERED) {
            throw std::runtime_error("use_tensor_cores expects traits.numerics to be fast or tf32");
        }
        const WarpTile tile(*loop, scope_);
        if (traits_.uses_warpgroups != 0 &&
            (overlap_.computes_first || tile.rows.front().type().bits() == 16)) {
            const Stmt started = start_products(tile);
            return rewrites_ ? started : loop;
        }
        const auto layout =
            traits_.uses_warpgroups != 0 ? std::optional(tile.column_layout()) : std::nullopt;
        if (!rewrites_) return loop;
        sums_.clear();
        for (const std::vector<Expr>& row : tile.sums)
            sums_.insert(sums_.end(), row.begin(), row.end());
        of_halves_ = tile.rows.front().type().bits() == 16;
        const bool splits = traits_.numerics == HALCONV_FAST;
        if (of_halves_ ? !tile.has_mask : !splits) sums_.clear();
        if (of_halves_) return half_products(tile);
        return layout ? warpgroup_products(tile, *layout, splits) : warp_products(tile, splits);
    }

    Stmt visit(const LetStmt* let) override {
        if (let->value.type() != Int(32)) return IRMutator::visit(let);
        const Expr value = substitute(scope_.lets, let->value);
        if (!expr_uses_var(value, scope_.thread)) {
            scope_.other_lets.emplace_back(let->name, value);
            Stmt result = IRMutator::visit(let);
            scope_.other_lets.pop_back();
            return result;
        }
        scope_.lets[let->name] = value;
        Stmt result = IRMutator::visit(let);
        scope_.lets.erase(let->name);
        return result;
    }

    Stmt visit(const ProducerConsumer* stage) override {
        Stmt result = IRMutator::visit(stage);
        if (!stage->is_producer || sums_.empty() ||
            !starts_with(sums_.front().as<Load>()->name, stage->name)) {
            return result;
        }
        if (of_halves_) return again_if_not_finite(result, stage, std::exchange(sums_, {}));
        return with_fallback(result, stage, std::exchange(sums_, {}), traits_.needs_fix_up != 0);
    }

private:
    // Where products are only started, the sums belong to the tensor cores from before the first
    // step until after the last. Nothing else may touch their registers in between.
    Stmt visit_steps(const For* original) {
        const ScopedValue<bool> inside(in_steps_, true);
        Stmt result = IRMutator::visit(original);
        const std::vector<Expr> sums = std::exchange(in_flight_, {});
        if (sums.empty() || !rewrites_) return result;

        const auto* steps = result.as<For>();
        const int late = overlap_.depth - 1 - overlap_.ahead;
        Lines lines;
        for (int i = 0; i < std::ssize(sums); ++i)
            lines.add(call_statement(names::set_tile_word, {i, sums[i]}));
        lines.add(with_body(
            *steps, Block::make(steps->body, call_statement(names::wait_for_products, {late}))));
        lines.add(call_statement(names::wait_for_products, {0}));
        for (int i = 0; i < std::ssize(sums); ++i) {
            const auto* sum = sums[i].as<Load>();
            lines.add(Store::make(sum->name,
                                  Call::make(Float(32), names::get_tile, {i}, Call::Extern),
                                  sum->index, {}, const_true(), {}));
        }
        return lines.statement();
    }

    Stmt start_products(const WarpTile& tile) {
        const bool of_halves = tile.rows.front().type().bits() == 16;
        const bool waits_late = overlap_.ahead < overlap_.depth - 1;
        const auto expect = [](bool holds, const char* what) {
            if (!holds) throw std::runtime_error(std::string("use_tensor_cores expects ") + what);
        };
        expect(overlap_.computes_first,
               "traits.overlaps_products for a warpgroup's 16-bit operands");
        expect(in_steps_, "tiles with `prefetch`, since its products overlap the staging");
        expect(in_flight_.empty(), "only one loop of overlapped products in a step");
        expect(of_halves || traits_.numerics == HALCONV_TF32,
               "tf32 numerics for float32 products that overlap the staging");
        expect(of_halves || !waits_late || tile.terms % 16 == 0,
               "a multiple of 16 float32 terms in a step that waits late");
        in_flight_ = tile.all_sums();
        // Tensor cores would truncate a float32 operand, but a tensor map has rounded it.
        return of_halves || traits_.through_maps != 0
                   ? start_shared_products(tile)
                   : start_warpgroup_products(tile, tile.column_layout(), waits_late);
    }

    bool rewrites_;
    const halconv_traits& traits_;
    Overlap overlap_;
    bool in_steps_ = false;
    std::vector<Expr> in_flight_;  ///< The sums of the products that this step has started.
    ThreadScope scope_;
    bool of_halves_ = false;  ///< Whether the last loop's operands had 16 bits.
    std::vector<Expr> sums_;  ///< Of that loop if it needs a fallback, until their stage is found.
};

}  // namespace

Stmt multiply_on_tensor_cores(const Stmt& body, const Target& target, const halconv_traits& traits,
                              const Overlap& overlap) {
    return MultiplyOnTensorCores(target.has_feature(Target::CUDA), traits, overlap).mutate(body);
}

}  // namespace halconv::compiler
