//     gpu_block y < count: body(y)
//
// becomes
//
//     for part < ceil(count / 65535):
//       gpu_block y < min(count - 65535 * part, 65535): body(65535 * part + y)
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

constexpr int grid_limit = 65535;

class PrepareLaunches : public IRMutator {
protected:
    using IRMutator::visit;

    Stmt visit(const AssertStmt* assertion) override {
        return in_kernel_ ? Evaluate::make(0) : Stmt(assertion);
    }

    Stmt visit(const For* loop) override {
        if (loop->for_type != ForType::GPUBlock) return IRMutator::visit(loop);

        const bool outermost = !in_kernel_;
        const ScopedValue<bool> inside(in_kernel_, true);
        Stmt body = mutate(loop->body);
        Expr extent = loop->extent;
        if (!ends_with(loop->name, names::innermost_block_loop) &&
            !can_prove(extent <= grid_limit)) {
            const std::string part = unique_name("grid_part");
            const Expr first = Variable::make(Int(32), part) * grid_limit;
            parts_.emplace_back(part, (extent + (grid_limit - 1)) / grid_limit);
            body = substitute(loop->name, Variable::make(Int(32), loop->name) + first, body);
            extent = min(extent - first, grid_limit);
        }
        Stmt launch = For::make(loop->name, loop->min, extent, loop->for_type,
                                loop->partition_policy, loop->device_api, body);
        if (outermost) {
            for (const auto& [part, count] : parts_) {
                launch = For::make(part, 0, count, ForType::Serial, Partition::Never,
                                   DeviceAPI::None, launch);
            }
            parts_.clear();
        }
        return launch;
    }

private:
    bool in_kernel_ = false;
    std::vector<std::pair<std::string, Expr>> parts_;  ///< Host loops to put around this launch.
};

}  // namespace

Stmt prepare_launches(const Stmt& body) { return PrepareLaunches().mutate(body); }

}  // namespace halconv::compiler
