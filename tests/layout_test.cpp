// What the plan does around a kernel: repacking, slicing, and grids beyond CUDA's limits.
#include <cmath>

#include "testbeds.hpp"

namespace halconv::tests {
namespace {

using runtime::Extents;

/// A strided tensor on the device, inside an allocation of NaNs that starts one float earlier.
class View {
public:
    View(const Testbed& testbed, const Extents& extents, const Extents& strides)
        : testbed_(testbed), extents_(extents), strides_(strides) {
        size_t size = 2;
        for (int axis = 0; axis < 4; ++axis) {
            const int64_t reach = (extents[axis] - 1) * strides[axis];
            origin_ -= std::min<int64_t>(reach, 0);
            size += std::abs(reach);
        }
        host_.assign(size, NAN);
        memory_ = testbed.upload(host_);
    }

    halconv_layout layout() const {
        return {1, 0, {strides_[0], strides_[1], strides_[2], strides_[3]}};
    }
    float* data() const { return static_cast<float*>(memory_.get()) + origin_; }

    void write(const std::vector<float>& dense) {
        for (size_t i = 0; i < dense.size(); ++i) host_[position(i)] = dense[i];
        testbed_.copy(memory_.get(), host_.data(), host_.size() * sizeof(float));
    }

    std::vector<float> read() {
        host_ = testbed_.download(memory_.get(), host_.size());
        std::vector<float> dense(runtime::element_count(extents_));
        for (size_t i = 0; i < dense.size(); ++i) dense[i] = host_[position(i)];
        return dense;
    }

    /// As of the last read.
    size_t numbers() const {
        return std::ranges::count_if(host_, [](float value) { return !std::isnan(value); });
    }

private:
    int64_t position(size_t index) const {
        int64_t position = origin_;
        for (int axis = 3; axis >= 0; --axis) {
            position += static_cast<int64_t>(index % extents_[axis]) * strides_[axis];
            index /= extents_[axis];
        }
        return position;
    }

    const Testbed& testbed_;
    Extents extents_, strides_;
    int64_t origin_ = 1;
    std::vector<float> host_;
    harness::Memory memory_;
};

Extents dense(const Extents& e) { return {e[1] * e[2] * e[3], e[2] * e[3], e[3], 1}; }
Extents channels_last(const Extents& e) { return {e[1] * e[2] * e[3], 1, e[1] * e[3], e[1]}; }
Extents transposed(const Extents& e) { return {1, e[0], e[0] * e[1], e[0] * e[1] * e[2]}; }
Extents sliced(const Extents& e) {
    const Extents whole = dense({e[0], e[1] + 1, e[2] + 2, 2 * e[3] + 1});
    return {2 * whole[0], whole[1], whole[2], 2};
}
Extents reversed(const Extents& e) { return {-e[1] * e[2] * e[3], e[2] * e[3], -e[3], -1}; }
Extents spaced_images(const Extents& e) { return {e[1] * e[2] * e[3] + 3, e[2] * e[3], e[3], 1}; }
Extents broadcast(const Extents& e) { return {0, e[3], 0, 1}; }

using Strides = Extents (*)(const Extents&);

class Layouts : public OnEachDevice {
protected:
    /// Gives the workspace that the plan asked for.
    static size_t expect_right(const std::string& text, Strides read_as, Strides write_as,
                               size_t workspace_limit = 0) {
        Shape shape = shape_of(text);
        Operands operands = Operands::random(shape);
        const auto place = [&](const Extents& extents, std::vector<float>& values,
                               halconv_layout& layout) {
            View view(testbed(), extents, read_as(extents));
            view.write(values);
            values = view.read();  // A broadcast keeps only some.
            layout = view.layout();
            return view;
        };
        const View input = place(shape.input_extents(), operands.input, shape.input);
        const View weight = place(shape.weight_extents(), operands.weight, shape.weight);
        const View bias = place(shape.bias_extents(), operands.bias, shape.bias);
        View output(testbed(), shape.output_extents(), write_as(shape.output_extents()));
        shape.output = output.layout();

        const runtime::Plan plan(shape, testbed().device, {.workspace_limit = workspace_limit});
        const harness::Memory workspace = testbed().allocate(plan.workspace_size() + 1);
        plan.run({input.data(), weight.data(), bias.data(), output.data()},
                 static_cast<char*>(workspace.get()) + 1, plan.workspace_size(), nullptr);

        std::vector<float> expected(runtime::element_count(shape.output_extents()));
        for (size_t i = 0; i < expected.size(); ++i) {
            expected[i] =
                harness::reference_output(shape, operands, static_cast<int64_t>(i)).ordered;
        }
        EXPECT_TRUE(output.read() == expected) << text;
        EXPECT_EQ(output.numbers(), expected.size()) << "the gaps of the output were written";
        return plan.workspace_size();
    }

    const std::string problem = "n=5,c=6,h=9,w=11,o=10,k=3x2,padding=1,groups=2,bias=1";
};

TEST_P(Layouts, AnyOperandLayoutIsRead) {
    for (const Strides strides :
         {dense, channels_last, transposed, sliced, reversed, spaced_images, broadcast}) {
        expect_right(problem, strides, dense);
    }
}

TEST_P(Layouts, AnyOutputLayoutIsWritten) {
    for (const Strides strides : {channels_last, transposed, sliced, reversed, spaced_images}) {
        expect_right(problem, dense, strides);
    }
}

TEST_P(Layouts, StridesOfAxesOfSizeOneAreIgnored) {
    const std::string line = "n=1,c=1,h=1,w=20,o=1,k=1x3,bias=1";
    const Strides odd = [](const Extents&) { return Extents{INT64_MAX, -7, 0, 1}; };
    EXPECT_EQ(expect_right(line, odd, odd), expect_right(line, dense, dense));
}

TEST_P(Layouts, ABatchGoesInSlicesUnderAWorkspaceLimit) {
    const size_t whole = expect_right(problem, channels_last, reversed);
    const size_t limit = whole - 8000;
    EXPECT_LE(expect_right(problem, channels_last, reversed, limit), limit);
    EXPECT_TRUE(fails_with(HALCONV_UNSUPPORTED, "the limit is 100",
                           [&] { expect_right(problem, channels_last, reversed, 100); }));
}

TEST_P(Layouts, CountsAbove65535FitTheGrid) {
    expect_right("n=66000,c=1,h=1,w=2,o=2,k=1,bias=1", sliced, dense);
    expect_right("n=1,c=66000,h=1,w=2,o=66000,k=1,groups=66000,bias=1", dense, dense);
}

RUN_ON_EACH_DEVICE(Layouts);

}  // namespace
}  // namespace halconv::tests
