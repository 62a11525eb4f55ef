// A plan is a tree of steps. Each step is made for one job, and knows the memory that it needs, the
// time that it is expected to take, how to run, and how to describe itself. All geometry is worked
// out when a step is made, so running one only adds offsets to addresses and calls kernels.
//
// A step's memory is of two kinds. What depends on the weight alone can be prepared once and kept,
// so it is apart from the rest. The two grow towards each other from the ends of the workspace:
//
//     | the parent's other | the child's other -->     <-- the child's weights | the parent's
//     weights |
//
// Siblings run one after another, and use the same memory. With prepared weights, the right half is
// the caller's prepared buffer instead, where each sibling has a place of its own.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/call.hpp"

namespace halconv::runtime {

/// The bytes that a step needs, together with all steps below it.
struct Scratch {
    size_t workspace = 0;
    size_t prepared = 0;            ///< The size of the prepared weights,
    size_t prepared_workspace = 0;  ///< and of the workspace that a run with those still needs.
};

/// The addresses of one run, and which half of the work it does.
struct Frame {
    PerTensor<Address> tensors{};  ///< The bias is 0 if there is none.
    Address others_start = 0, weights_end = 0;
    bool prepared = false;  ///< Whether `weights_end` is in a buffer of prepared weights.
    bool does_weights = true, does_others = true;
    void* stream = nullptr;
    Address extra = 0;  ///< An epilogue's extra tensor.

    Address& operator[](Which which) { return which == Which::extra ? extra : tensors[which]; }
};

/// One line of a printed tree.
struct StepLine {
    int depth;
    std::string text;
    double milliseconds;
};

class Step;
using StepPtr = std::unique_ptr<Step>;

class Step {
public:
    Step() = default;
    Step(const Step&) = delete;
    Step& operator=(const Step&) = delete;
    virtual ~Step() = default;

    // These four count the steps below too.
    Scratch scratch() const;
    double milliseconds() const { return milliseconds_; }
    /// The loosest of its kernels' numerics.
    halconv_numerics numerics() const;
    /// The bytes that its kernels need the address of one of the frame's tensors to be a multiple
    /// of, because they move it in vectors. It is 0 if they do not.
    virtual size_t alignment(Which which) const;

    /// Into how many slices it cuts the job.
    virtual int64_t slices() const;
    virtual void run(const Frame& frame) const = 0;
    virtual void print(std::vector<StepLine>& lines, int depth = 0) const;

    /// Makes the whole tree ready to run. The device must be in scope.
    void load(LoadedKernels& loaded);

protected:
    /// What it does, starting with the name of its kind.
    virtual std::string text() const = 0;

    /// Appends a child, which it runs `times` times, each with prepared weights of its own.
    const Step& adopt(StepPtr child, int64_t times = 1);
    /// The frame for a child: this step's tensors, and the memory that this step does not hold.
    Frame frame_for(size_t child, Frame frame) const;

    Address weights_at(const Frame& frame, size_t offset) const {
        return frame.weights_end - weights_.size() + offset;
    }
    static Address others_at(const Frame& frame, size_t offset) {
        return frame.others_start + offset;
    }

    struct Child {
        StepPtr step;
        size_t prepared_offset;  ///< The prepared bytes of the children before it.
    };

    Arena weights_, others_;  ///< Its own memory.
    Scratch below_;           ///< That of its children.
    double milliseconds_ = 0;
    std::vector<Call> calls_;
    std::vector<Child> children_;
};

/// The price of any pass that reads one tensor and writes another, with no arithmetic to speak of.
double copy_milliseconds(const DeviceInfo& device, const Tensor& source, const Tensor& target);

}  // namespace halconv::runtime
