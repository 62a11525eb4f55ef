#include "halconv/line_block.hpp"

namespace halconv {

using namespace Halide;

void LineBlock::deal(Stage stage, const Var& own_line) const {
    if (of_columns_) stage.reorder(element, own_line, strand);
    stage.unroll(element).gpu_threads(strand).never_partition_all();
    if (lines_ > 1) stage.gpu_threads(own_line);
}

Func LineBlock::hold(Func func, const LoopLevel& level, MemoryType memory) const {
    std::vector<Extent> box{{strand, radix_}, {element, radix_}};
    box.insert(of_columns_ ? box.begin() : box.end(), {line, lines_});
    bound_to(func.compute_at(level).store_in(memory), box);
    deal(func.bound(element, 0, radix_).bound(strand, 0, radix_), line);
    return func;
}

void LineBlock::share(const Pass& pass, const LoopLevel& level) const {
    Func shared = hold(pass.result, level, MemoryType::GPUShared);
    // It is written by rows and read by columns. An odd pitch spreads both over the banks.
    shared.bound_storage(strand, radix_ + 1);
    transform_in_registers(pass, {shared, thread()});
}

void LineBlock::multiply(Conv2dFft& conv, const LoopLevel& level) const {
    const std::vector<Pass>& passes = conv.input_transform.second.passes;
    Func product = hold(conv.product, level, MemoryType::Register);
    deal(product.update().reorder(element, strand, line, conv.terms.x), line);
    share(passes[0], {product, conv.terms.x});
    transform_in_registers(passes[1], {product, thread()});
}

void LineBlock::store_filter_spectra(const Transform& transform) const {
    const Var block("block");
    const LineBlock warp(radix_, 1);
    Func stored = transform.passes[1].result;
    stored.compute_root().bound(element, 0, radix_).bound(strand, 0, radix_).bound(line, 0, 1);
    stored.reorder_storage(strand, element).fuse(o, term, block).gpu_blocks(block, g);
    warp.deal(stored, line);
    warp.share(transform.passes[0], {stored, block});
    transform_in_registers(transform.passes[1], {stored, strand});
}

void LineBlock::convolve_sections(Conv2dFft& conv) const {
    tabulate_twiddles(conv, /*on_gpu=*/true);
    transpose_twiddles(conv, conv.output_transform.last(), /*on_gpu=*/true);
    store_filter_spectra(conv.filter_transform.second);

    const RDom& at = conv.places;
    const RVar section("section");
    Stage scatter = conv.output.update();
    scatter.reorder(at[1], at[0], at[5], at[2], at[4], at[3])
        .unroll(at[1])
        .gpu_threads(at[5])
        .fuse(at[2], at[4], section)
        .gpu_blocks(section, at[3])
        .never_partition_all();
    if (of_columns_) scatter.gpu_threads(at[0]);

    const std::vector<Pass>& passes = conv.output_transform.second.passes;
    share(passes[0], {conv.output, section});
    const LoopLevel own(conv.output, at[of_columns_ ? 0 : 5]);
    transform_in_registers(passes[1], own);
    unroll_in_registers(conv.result, own, y, conv.strand_outputs);
    multiply(conv, {conv.output, section});
}

}  // namespace halconv
