//     gpu_block: for row: for i: tile[i + 32 * row] = mapped_element(value, map, place(i, row))
//
// becomes, on CUDA,
//
//     let tensor_map = a halconv_tensor_map; gpu_block: tile[0] = copy(tensor_map, place(0, 0))
//
// `prefetch_tiles` moves that one store like any other, and `copy_in_bulk` makes a request to the
// bulk copy engine of it. The runtime has the driver encode the map when it launches the kernel.
//
// A third loop, over panels, gives one request for each panel.
//
// For OpenCL the loops stay, but they load what the engine would for that map and that first place.
// So a map that disagrees with its algorithm gives wrong answers with no GPU.
#include <stdexcept>

#include "halconv/divide.hpp"
#include "halconv/tensor_map.hpp"
#include "nest.hpp"
#include "passes.hpp"

namespace halconv::compiler {

using namespace Halide;
using namespace Halide::Internal;

namespace {

[[noreturn]] void refuse_map(const std::string& expected) {
    throw std::runtime_error("with accepts.through_maps, each operand must be " + expected);
}

const Load* load_within(const Expr& value) {
    struct Find : IRVisitor {
        const Load* found = nullptr;
        using IRVisitor::visit;
        void visit(const Load* load) override { found = load; }
    } find;
    value.accept(&find);
    return find.found;
}

/// What the engine puts at a `column` and a `row` of the tile whose first element is `corner`.
Expr as_the_engine_reads(const MappedElement& corner, const Expr& column, const Expr& row) {
    const TensorMap& map = corner.map;
    std::array<Expr, 4> place = corner.place;
    place[0] += column;
    if (map.is_im2col()) {
        Expr carry = row;
        for (const int i : {0, 1}) {
            Expr pixel;
            std::tie(carry, pixel) = divide(
                (place.at(i + 1) - map.first.at(i)) / map.step.at(i) + carry, map.count.at(i));
            place.at(i + 1) = map.first.at(i) + pixel * map.step.at(i) + corner.offset.at(i);
        }
        place[3] += carry;
    } else {
        place[2] += row;
    }
    Expr inside = is_below(place[0], map.extents[0]), index = place[0];
    for (const int axis : {1, 2, 3}) {
        inside = inside && is_below(place.at(axis), map.extents.at(axis));
        index += place.at(axis) * map.strides.at(axis - 1);
    }
    const Load& tensor = *load_within(corner.value);
    const Expr load =
        Load::make(tensor.type, tensor.name, index, tensor.image, tensor.param, const_true(), {});
    return Call::make(tensor.type, Call::if_then_else, {inside, load, make_zero(tensor.type)},
                      Call::PureIntrinsic);
}

/// The placeholder that has the engine fetch such a tile, as `copy_in_bulk` expects it.
Expr request(const MappedElement& corner, const std::string& map, int rows) {
    std::vector<Expr> arguments{Variable::make(UInt(64), map), rows * marker::swizzled_row_bytes};
    std::ranges::copy(corner.place, std::back_inserter(arguments));
    if (corner.map.is_im2col()) std::ranges::copy(corner.offset, std::back_inserter(arguments));
    return Call::make(corner.value.type(),
                      corner.map.is_im2col() ? names::start_im2col_copy : names::start_box_copy,
                      arguments, Call::Extern);
}

class MapTensors : public IRMutator {
public:
    explicit MapTensors(bool for_cuda) : for_cuda_(for_cuda) {}

protected:
    using IRMutator::visit;

    Stmt visit(const LetStmt* let) override {
        if (!in_kernel_) return IRMutator::visit(let);
        kernel_lets_.emplace_back(let->name, let->value);
        Stmt result = IRMutator::visit(let);
        kernel_lets_.pop_back();
        return result;
    }

    Expr visit(const Call* call) override {
        if (call->name == MappedElement::call_name)
            refuse_map("staged by SharedTile::stage, with `in_bulk`");
        return IRMutator::visit(call);
    }

    Stmt visit(const For* loop) override {
        if (loop->name.find(marker::bulk_copy) != std::string::npos) return visit_tile(Nest(loop));
        if (in_kernel_ || loop->for_type != ForType::GPUBlock) return IRMutator::visit(loop);
        const ScopedValue<bool> inside(in_kernel_, true);
        Stmt launch = IRMutator::visit(loop);
        for (const auto& [name, map] : std::exchange(maps_, {}))
            launch = LetStmt::make(name, map, launch);
        return launch;
    }

private:
    Stmt visit_tile(const Nest& nest) {
        const Store* const store = nest.store;
        const Expr value = store != nullptr ? substitute_in_all_lets(store->value) : Expr();
        const auto* call = value.as<Call>();
        if (call == nullptr || call->name != MappedElement::call_name)
            refuse_map("staged as it is, in a tile of its own");
        const int width = marker::swizzled_row_bytes / call->type.bytes();
        const std::vector<const For*>& loops = nest.loops;  // Columns, rows, and perhaps panels.
        const int64_t rows = loops.size() > 1 ? as_const_int(loops[1]->extent).value_or(0) : 0;
        const Expr first = nest.at_start(value, 2);
        const MappedElement corner = MappedElement::from(*first.as<Call>());
        if (loops.size() > 3 || !is_const(loops[0]->extent, width) || !nest.is_run(store->index) ||
            rows == 0 || rows % 8 != 0 || rows > (corner.map.is_im2col() ? 1024 : 256)) {
            refuse_map(
                "a tile with rows of 128 bytes and no pitch. It may have up to 1,024 rows of an "
                "image or 256 of the weight, in a multiple of 8");
        }
        if (!for_cuda_) {
            const auto count = [&](int i) {
                return Variable::make(Int(32), loops[i]->name) - loops[i]->min;
            };
            return nest.storing(as_the_engine_reads(corner, count(0), count(1)));
        }

        const std::string name = unique_name(names::tensor_map);
        maps_.emplace_back(name, description(corner, static_cast<int>(rows)));
        Stmt copy = Store::make(store->name, request(corner, name, static_cast<int>(rows)),
                                nest.at_start(store->index, 2), store->param, const_true(), {});
        if (loops.size() == 2) return copy;
        std::vector<Stmt> panels(nest.size() / (rows * width));
        for (int i = 0; i < std::ssize(panels); ++i)
            panels[i] = substitute(loops[2]->name, loops[2]->min + i, copy);
        return Block::make(panels);
    }

    /// The address of a halconv_tensor_map, in terms of what the host knows.
    Expr description(const MappedElement& corner, int rows) const {
        const std::string buffer = load_within(corner.value)->name + names::buffer_suffix;
        std::vector<Expr> fields{Variable::make(type_of<halide_buffer_t*>(), buffer), rows};
        const auto add = [&](const auto&... arrays) {
            (std::ranges::copy(arrays, std::back_inserter(fields)), ...);
        };
        const TensorMap& map = corner.map;
        add(map.extents, map.strides, map.first, map.count, map.step);
        Expr address = Call::make(Handle(), Call::make_struct, fields, Call::Intrinsic);
        for (auto let = kernel_lets_.rbegin(); let != kernel_lets_.rend(); ++let)
            address = substitute(let->first, let->second, address);
        return reinterpret<uint64_t>(address);
    }

    bool for_cuda_, in_kernel_ = false;
    std::vector<std::pair<std::string, Expr>> kernel_lets_, maps_;
};

}  // namespace

Stmt map_tensors(const Stmt& body, const Target& target) {
    return MapTensors(target.has_feature(Target::CUDA)).mutate(body);
}

}  // namespace halconv::compiler
