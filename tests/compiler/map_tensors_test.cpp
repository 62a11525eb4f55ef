#include "halconv/tensor_map.hpp"
#include "inspection/inspect.hpp"
#include "statements.hpp"

namespace halconv::tests {
namespace {

/// At each of nine steps, one thread stages `panels` tiles of 8 rows from an image of 5 x 4 pixels.
Stmt mapped_kernel(int panels = 1, int width = 32, bool im2col = true, int pitch = 32) {
    const Expr panel = var(marker::bulk_copy);
    TensorMap map{.extents = {var("channels"), 5, 4, 2}, .strides = {64, 320, 1280}};
    if (im2col) map.first = {-1, 0}, map.count = {3, 4}, map.step = {2, 1};
    const MappedElement element{
        load(names::input, 0), map, {panel * 32 + var("c"), 1, 2, 0}, {var("step"), 0}};
    const Stmt one = store("tile", (panel * 8 + var("row")) * pitch + var("c"), element.call());
    const Stmt copy = loop(marker::bulk_copy, panels, loop("row", 8, loop("c", width, one)));
    const Stmt step =
        Block::make({IfThenElse::make(var("thread") < 1, copy), barrier(),
                     store("out", var("thread"), load("tile", var("thread"))), barrier()});
    const Stmt block =
        allocate("tile", marker::prefetched, 256 * panels, threads(32, loop("step", 9, step)));
    return blocks(LetStmt::make("channels", var("size") * 4, block));
}

Stmt through_maps(const Overlap& overlap) {
    return copy_in_bulk(prefetch_tiles(map_tensors(mapped_kernel(), cuda()), cuda(), overlap),
                        overlap);
}

TEST(MapTensors, DescribesTheTensorInTheHostsTermsAndAsksForEachPanel) {
    const std::string code = text(map_tensors(mapped_kernel(2), cuda()));
    EXPECT_TRUE(has(code, {"let tensor_map", "input.buffer, 8, size*4, 5, 4, 2, 64, 320, 1280",
                           ", -1, 0, 3, 4, 2, 1)", "block_id_x", names::start_im2col_copy,
                           "(tensor_map, 1024, ", ", 1, 2, 0, step, 0)"}));
    EXPECT_EQ(count(code, "make_struct"), 1);
    EXPECT_EQ(count(code, names::start_im2col_copy), 2);
    EXPECT_EQ(count(text(map_tensors(mapped_kernel(1, 32, false), cuda())), names::start_box_copy),
              1);
}

TEST(MapTensors, AStepAsksForALaterTileBeforeItWaitsForItsOwn) {
    const std::string code = text(through_maps({.depth = 3, .ahead = 2, .all_in_bulk = true}));
    EXPECT_TRUE(has(code, {"for (step.ahead", "gpu_thread_barrier", names::start_im2col_copy,
                           names::wait_for_counter, "out[thread]", names::close_round}));
    EXPECT_EQ(count(code, names::wait_for_copies), 0);
}

TEST(MapTensors, ARingThatIsTooShortIsFoundToRace) {
    const auto races = [](int ahead) {
        return std::ranges::any_of(
            inspect(through_maps({.depth = 3, .ahead = ahead, .all_in_bulk = true}), {}, {})
                .findings,
            [](const std::string& each) { return each.starts_with("race"); });
    };
    EXPECT_FALSE(races(2));
    EXPECT_TRUE(races(3));
}

TEST(MapTensors, ForOpenClTheLoopsWalkOverTheGrid) {
    struct : IRVisitor {
        Expr index;
        using IRVisitor::visit;
        void visit(const Load* load) override {
            if (load->name == names::input) index = load->index;
        }
    } find;
    map_tensors(mapped_kernel(), opencl()).accept(&find);
    const auto index_of = [&](int row) {
        const std::map<std::string, Expr> place{
            {marker::bulk_copy, 0}, {"c", 7}, {"row", row}, {"step", 1}};
        return as_const_int(simplify(substitute(place, find.index)));
    };
    // The grid's columns are -1, 1 and 3, and the step's offset moves them one to the right.
    EXPECT_EQ(index_of(0), 7 + 2 * 64 + 2 * 320);
    EXPECT_EQ(index_of(2), 7 + 0 * 64 + 3 * 320);
    EXPECT_EQ(index_of(7), 7 + 4 * 64 + 0 * 320 + 1280);
}

TEST(MapTensors, SaysWhatItExpected) {
    const auto refused = [](const char* words, const Stmt& kernel) {
        return refuses(words, [&] { map_tensors(kernel, opencl()); });
    };
    EXPECT_TRUE(refused("rows of 128 bytes", mapped_kernel(1, 16, true, 16)));
    EXPECT_TRUE(refused("no pitch", mapped_kernel(1, 32, true, 36)));
    const MappedElement element{load(names::input, 0), {{1, 1, 1, 1}, {4, 4, 4}}, {0, 0, 0, 0}};
    EXPECT_TRUE(refused("with `in_bulk`", store("out", 0, element.call())));
    EXPECT_TRUE(
        refused("as it is", loop(marker::bulk_copy, 8, store("tile", 0, element.call() * 2))));
}

}  // namespace
}  // namespace halconv::tests
