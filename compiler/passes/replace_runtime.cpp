//     halide_cuda_run(...); halide_do_par_for(...); allocate tile[n]
//
// becomes
//
//     halconv_hook_launch(...); halconv_hook_parallel_for(...); let tile = halconv_hook_...(n)
#include <algorithm>
#include <stdexcept>

#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

Expr hook(const std::string& name, std::vector<Expr> arguments, Type type = Int(32)) {
    arguments.insert(arguments.begin(), Variable::make(type_of<void*>(), "__user_context"));
    return Call::make(type, "halconv_hook_" + name, arguments, Call::Extern);
}

/// "access out of bounds: Input buffer weight", from a call to halide_error_access_out_of_bounds.
std::string error_message(const Call* call) {
    std::string message = replace_all(call->name.substr(std::strlen("halide_error_")), "_", " ");
    for (const Expr& argument : call->args) {
        if (const auto* text = argument.as<StringImm>()) message += ": " + text->value;
    }
    return message;
}

int launch_constant(const Expr& value, const char* what) {
    const auto constant = as_const_int(simplify(value));
    if (!constant) {
        throw std::runtime_error(std::string("a block's ") + what +
                                 " must not depend on the problem: fix the size of each staged "
                                 "Func and thread loop with bound_extent or a split");
    }
    return static_cast<int>(*constant);
}

std::vector<Expr> extents_of(const Argument& buffer) {
    const Expr handle =
        Variable::make(type_of<halide_buffer_t*>(), buffer.name + names::buffer_suffix);
    std::vector<Expr> extents(buffer.dimensions);
    for (int axis = 0; axis < buffer.dimensions; ++axis)
        extents[axis] = Call::make(Int(32), Call::buffer_get_extent, {handle, axis}, Call::Extern);
    return extents;
}

Expr bytes_of(Type type, const std::vector<Expr>& extents) {
    Expr bytes = make_const(Float(64), type.bytes());
    for (const Expr& extent : extents) bytes *= cast<double>(extent);
    return bytes;
}

class ReplaceRuntime : public IRMutator {
public:
    ReplaceRuntime(const LoweredFunc& function, bool on_gpu, const Stages& stages,
                   const std::set<std::string>& weight_stages, std::vector<Entry>& entries)
        : on_gpu_(on_gpu),
          in_stage_(function.linkage == LinkageType::Internal),  // It is a parallel loop's task.
          stages_(stages),
          weight_stages_(weight_stages),
          entries_(entries) {
        for (const LoweredArgument& argument : function.args) {
            if (argument.is_buffer())
                sizes_.push(argument.name, bytes_of(argument.type, extents_of(argument)));
        }
    }

protected:
    using IRMutator::visit;

    Expr visit(const Call* call) override {
        const std::string& name = call->name;
        if (call->is_intrinsic(Call::register_destructor)) return make_zero(call->type);
        if (!starts_with(name, "halide_")) return IRMutator::visit(call);

        if (starts_with(name, "halide_error_")) return hook("fail", {error_message(call)});
        if (name == "halide_do_par_for") return hook("parallel_for", call->args);
        if (name == "halide_cuda_run" || name == "halide_opencl_run") return launch(call->args);
        if (name == "halide_device_malloc" || name == "halide_copy_to_device") {
            const std::string& buffer = call->args[0].as<Variable>()->name;
            return hook(
                "place_buffer",
                {call->args[0], of_weights(buffer.substr(0, buffer.rfind(names::buffer_suffix)))});
        }
        if (name == "halide_device_free" || ends_with(name, "_initialize_kernels")) return 0;
        if (name == "halide_copy_to_host" || name == "halide_device_and_host_malloc")
            refuse_host_stage();
        throw std::runtime_error("the schedule needs " + name + ", which halconv does not provide");
    }

    // Halide binds the state of its GPU runtime to a variable named after the API.
    Stmt visit(const LetStmt* let) override {
        if (let->name == "cuda" || let->name == "opencl") return mutate(let->body);
        return IRMutator::visit(let);
    }

    // On a GPU the launch hook does the skipping, because a stage also places its buffers.
    Stmt visit(const ProducerConsumer* stage) override {
        if (in_stage_ || !stage->is_producer) return IRMutator::visit(stage);
        const ScopedValue<bool> inside(in_stage_, true);
        const Expr wanted = hook("begin_stage", {of_weights(stage->name)});
        const Stmt body = described(stage->name, IRMutator::visit(stage));
        return on_gpu_ ? Block::make(Evaluate::make(wanted), body)
                       : IfThenElse::make(wanted != 0, body);
    }

    Stmt visit(const Allocate* allocation) override {
        if (allocation->free_function == "halide_device_free_as_destructor") {
            throw std::runtime_error(
                "a Func inside a GPU thread has a size that depends on the problem, and would "
                "need device memory: fix its size with bound_extent, or compute it further in");
        }
        const ScopedBinding<Expr> size(sizes_, allocation->name,
                                       bytes_of(allocation->type, allocation->extents));
        const int64_t fixed_bytes =
            int64_t{allocation->constant_allocation_size()} * allocation->type.bytes();
        if (fixed_bytes > 0 && !weight_stages_.contains(allocation->name) &&
            allocation->memory_type != MemoryType::Heap &&
            (allocation->memory_type == MemoryType::Register || fixed_bytes <= 16 * 1024)) {
            return IRMutator::visit(allocation);  // On the stack.
        }

        const std::string& name = allocation->name;
        const ScopedBinding<> replaced(replaced_, name);
        const Stmt body = mutate(allocation->body);
        if (is_const_zero(allocation->condition)) {  // It exists on the device alone.
            return LetStmt::make(name, make_zero(Handle()), body);
        }

        Expr elements = make_one(UInt(64));
        for (const Expr& extent : allocation->extents) elements *= cast<uint64_t>(max(extent, 0));
        const Expr bytes = (elements + allocation->padding) * allocation->type.bytes();
        if (!in_stage_)
            return LetStmt::make(name, hook("place_array", {bytes, of_weights(name)}, Handle()),
                                 body);

        const Expr memory = Variable::make(Handle(), name);
        const Stmt check = AssertStmt::make(reinterpret<uint64_t>(memory) != make_zero(UInt(64)),
                                            static_cast<int>(halide_error_code_out_of_memory));
        return LetStmt::make(name, hook("allocate", {bytes}, Handle()),
                             Block::make({check, body, Evaluate::make(hook("release", {memory}))}));
    }

    Stmt visit(const Free* free) override {
        return replaced_.contains(free->name) ? Evaluate::make(0) : Stmt(free);
    }

private:
    Expr of_weights(const std::string& name) const { return weight_stages_.contains(name) ? 1 : 0; }

    Stmt described(const std::string& name, const Stmt& body) const {
        const auto stage = stages_.find(name);
        if (stage == stages_.end()) return body;
        std::string funcs;
        for (const std::string& func : stage->second.funcs) funcs += " " + func;
        Expr bytes = make_zero(Float(64));
        for (const std::string& buffer : stage->second.buffers) {
            if (const Expr* size = sizes_.find(buffer)) bytes += *size;
        }
        return Block::make(Evaluate::make(hook("describe_stage", {name, funcs, bytes})), body);
    }

    [[noreturn]] static void refuse_host_stage() {
        throw std::runtime_error(
            "a stage of this CUDA schedule runs on the host: give the output, and every stage of "
            "every compute_root Func, gpu_blocks and gpu_threads");
    }

    /// The arguments are: state, name, grid x y z, block x y z, shared bytes, and three arrays.
    Expr launch(const std::vector<Expr>& arguments) {
        entries_.push_back({arguments[1].as<StringImm>()->value,
                            launch_constant(arguments[5] * arguments[6] * arguments[7], "threads"),
                            launch_constant(arguments[8], "shared memory")});
        const auto as_struct = [](const std::vector<Expr>& fields) {
            return Call::make(Handle(), Call::make_struct, fields, Call::Intrinsic);
        };
        const std::vector<Expr>& values = arguments[10].as<Call>()->args;
        std::vector<Expr> kinds = arguments[11].as<Call>()->args;
        for (size_t i = 0; i < values.size(); ++i) {
            if (!is_tensor_map(values[i])) continue;
            kinds[i] = make_const(kinds[i].type(), int{HALCONV_PARAMETER_TENSOR_MAP});
            entries_.back().tensor_maps.push_back(static_cast<int>(i));
        }
        return hook("launch", {static_cast<int>(entries_.size()) - 1,
                               as_struct({arguments.begin() + 2, arguments.begin() + 9}),
                               arguments[9], arguments[10], as_struct(kinds)});
    }

    /// Halide passes a number in a struct of its own.
    static bool is_tensor_map(const Expr& argument) {
        const auto* holder = Call::as_intrinsic(argument, {Call::make_struct});
        const auto* number = holder != nullptr ? holder->args.at(0).as<Variable>() : nullptr;
        return number != nullptr && starts_with(number->name, names::tensor_map);
    }

    bool on_gpu_;
    bool in_stage_;
    const Stages& stages_;
    const std::set<std::string>& weight_stages_;
    Scope<Expr> sizes_;  ///< Of the buffers in scope, in bytes.
    Scope<> replaced_;
    std::vector<Entry>& entries_;
};

}  // namespace

Module replace_runtime(const Module& module, const std::set<std::string>& weight_stages,
                       std::vector<Entry>& entries, const Stages& stages) {
    Module result(module.name(), module.target());
    result.set_any_strict_float(module.any_strict_float());
    for (LoweredFunc function : module.functions()) {
        function.body = ReplaceRuntime(function, module.target().has_gpu_feature(), stages,
                                       weight_stages, entries)
                            .mutate(function.body);
        result.append(function);
    }
    return result;
}

}  // namespace halconv::compiler
