#include <algorithm>

#include "accesses.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

struct FindWeightStages : IRVisitor {
    std::set<std::string> found;

    using IRVisitor::visit;
    void visit(const ProducerConsumer* stage) override {
        if (!stage->is_producer) return IRVisitor::visit(stage);
        const Accesses accesses(stage->body);
        const auto is_known = [&](const std::string& buffer) {
            return buffer == names::weight || found.contains(buffer) ||
                   accesses.stored.contains(buffer);
        };
        if (!std::ranges::all_of(accesses.loaded, is_known)) return;
        found.insert(stage->name);
        for (const std::string& buffer : accesses.stored) {
            if (starts_with(buffer, stage->name + ".")) found.insert(buffer);  // Part of a tuple.
        }
    }
};

}  // namespace

std::set<std::string> find_weight_stages(const Stmt& body) {
    FindWeightStages stages;
    body.accept(&stages);
    return stages.found;
}

}  // namespace halconv::compiler
