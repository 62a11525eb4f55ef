// The buffers that a piece of lowered code reads and writes.
#pragma once

#include <Halide.h>

#include <set>
#include <string>

namespace halconv::compiler {

class Accesses : Halide::Internal::IRVisitor {
public:
    explicit Accesses(const Halide::Internal::IRHandle& code) { code.accept(this); }

    std::set<std::string> loaded, stored;

private:
    using IRVisitor::visit;
    void visit(const Halide::Internal::Load* load) override {
        loaded.insert(load->name);
        IRVisitor::visit(load);
    }
    void visit(const Halide::Internal::Store* store) override {
        stored.insert(store->name);
        IRVisitor::visit(store);
    }
};

}  // namespace halconv::compiler
