#include "accesses.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

struct FindStages : IRVisitor {
    Stages found;
    Stage* root = nullptr;

    using IRVisitor::visit;
    void visit(const ProducerConsumer* func) override {
        if (!func->is_producer) return IRVisitor::visit(func);
        const ScopedValue<Stage*> inside(root, root != nullptr ? root : &note_root(func));
        root->funcs.insert(func->name);
        IRVisitor::visit(func);
    }

    Stage& note_root(const ProducerConsumer* func) {
        const Accesses accesses(func->body);
        Stage& stage = found[func->name];
        stage.buffers.insert(accesses.loaded.begin(), accesses.loaded.end());
        stage.buffers.insert(accesses.stored.begin(), accesses.stored.end());
        return stage;
    }
};

}  // namespace

Stages find_stages(const Stmt& body) {
    FindStages stages;
    body.accept(&stages);
    return stages.found;
}

}  // namespace halconv::compiler
