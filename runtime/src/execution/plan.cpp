#include "execution/plan.hpp"

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "error.hpp"
#include "execution/arguments.hpp"
#include "problem/border.hpp"
#include "problem/problem_string.hpp"

namespace halconv::runtime {

namespace {

void log_plan(const Plan& plan, const DeviceInfo& device) {
    const char* verbose = std::getenv("HALCONV_VERBOSE");  // NOLINT(concurrency-mt-unsafe)
    if (verbose == nullptr || *verbose == '\0' || *verbose == '0') return;
    const std::string line =
        text("halconv: ", to_string(plan.shape()), " on ", device.name, ": ", plan.kernel().name(),
             ", ", plan.reason(), "; workspace ", plan.workspace_size(), " bytes\n");
    static_cast<void>(std::fputs(line.c_str(), stderr));
}

bool has_outputs(const Shape& shape) { return element_count(shape.output_extents()) > 0; }

void check_images_and_bias(ArgumentCheck& check, const Shape& shape, const Layouts& layouts,
                           const Tensors& tensors) {
    check.tensor(layouts.output, tensors.output, ArgumentCheck::written);
    check.tensor(layouts.input, tensors.input, ArgumentCheck::read);
    if (shape.has_bias != 0) {
        check.tensor(layouts.bias, tensors.bias, ArgumentCheck::read);
    } else if (tensors.bias != nullptr) {
        invalid("a bias was given, but the problem has none: set has_bias");
    }
}

}  // namespace

Plan::Plan(const halconv_problem& problem, std::shared_ptr<const Device> device,
           const PlanOptions& options)
    : shape_(problem), layouts_(shape_), device_(std::move(device)), rtol_(options.rtol) {
    check_rtol(rtol_, options.numerics);
    if (has_outputs(shape_) && layouts_.output.may_overlap_itself()) {
        invalid("the output overlaps itself: its strides must give each element its own address");
    }
    layouts_.check_spans(shape_);

    const Device::Scope scope(*device_);
    if (shape_.is_input_gradient() && shape_.has_arithmetic()) {
        plan_input_gradient(options);
    } else {
        parts_.emplace_back(over_padded_image(shape_), *device_, options);
    }
    if (!shape_.has_arithmetic()) repacker_ = load_helper(*device_, HALCONV_ROLE_REPACK);
    if (!options.is_trial) log_plan(*this, device_->info);
}

void Plan::plan_input_gradient(PlanOptions options) {
    const Shape padded = over_padded_image(shape_);
    const Layout gradient = Layouts(padded).output;
    Phases phases(padded);
    main_ = phases.main();
    const int64_t image_size =
        (phases.strided ? phases.image_size : 0) +
        (shape_.repeats_pixels() ? element_count(gradient.first(1).extents) : 0);
    if (image_size > 0) {
        // These get up to half of the workspace, and the convolutions the rest.
        const size_t limit =
            options.workspace_limit != 0 ? options.workspace_limit : default_workspace_limit;
        const int64_t room = std::min<int64_t>(static_cast<int64_t>(limit / 8), max_elements);
        const int64_t most =
            std::clamp<int64_t>(room / image_size, 1, most_images(layouts_.output));
        images_ = divide_up(shape_.batch, divide_up(shape_.batch, most));
        for (PhasePart& part : phases.parts) part.shape.batch = images_;
        if (phases.strided)
            interleaving_ = {phases, load_helper(*device_, HALCONV_ROLE_INTERLEAVE)};
        if (shape_.repeats_pixels()) {
            folding_ = {gradient.first(images_).with(shape_.padding_border()),
                        load_helper(*device_, HALCONV_ROLE_FOLD)};
        }
        options.keeps_batch = true;
        options.reserved_bytes = with_slack(reserved_bytes());
    }
    // A kernel that is named must take the main convolution. The others are left to the plan,
    // within what that kernel promises.
    const Convolution main(phases.parts[main_], *device_, options);
    if (!options.kernel.empty()) {
        options.kernel.clear();
        options.kernels = with_fallbacks(device_->info.helpers);
        options.numerics = static_cast<halconv_numerics>(main.kernel().traits.numerics);
        if (options.numerics == HALCONV_ORDERED) options.rtol = 0;
    }
    for (size_t i = 0; i < phases.parts.size(); ++i)
        parts_.push_back(i == main_ ? main : Convolution(phases.parts[i], *device_, options));
}

halconv_numerics Plan::numerics() const {
    int32_t loosest = HALCONV_ORDERED;
    for (const Convolution& part : parts_)
        loosest = std::max(loosest, part.kernel().traits.numerics);
    return static_cast<halconv_numerics>(loosest);
}

int64_t Plan::slices() const {
    const Convolution& main = parts_[main_];
    return main.slicing().slices(main.shape()) *
           (images_ > 0 ? divide_up(shape_.batch, images_) : 1);
}

size_t Plan::phase_bytes() const {
    if (!interleaving_) return 0;
    return align_up(images_ * interleaving_->phases.image_size * sizeof(float));
}

size_t Plan::reserved_bytes() const {
    return phase_bytes() + (folding_ ? align_up(folding_->padded.dense_bytes()) : 0);
}

size_t Plan::workspace_size(bool prepared) const {
    size_t most = 0;
    for (const Convolution& part : parts_)
        most = std::max(most, part.slicing().workspace_size(prepared));
    return most > 0 ? reserved_bytes() + most : with_slack(reserved_bytes());
}

size_t Plan::prepared_size() const {
    if (!shape_.has_arithmetic() || shape_.is_weight_gradient()) return 0;
    size_t bytes = 0;
    for (const Convolution& part : parts_) bytes += part.prepared_size();
    return with_slack(bytes);
}

void Plan::check_it_has_a_weight() const {
    if (shape_.is_weight_gradient())
        invalid("a weight gradient has no weight to prepare: use halconv_run");
}

void Plan::prepare(const float* weight, Bytes prepared, void* stream) const {
    check_it_has_a_weight();
    if (!shape_.has_arithmetic()) return;
    const Device::Scope scope(*device_);
    ArgumentCheck check(*device_, stream);
    char* next = check.bytes("prepared weight", prepared.start, prepared.size, prepared_size(),
                             ArgumentCheck::written);
    check.tensor(layouts_.weight, weight, ArgumentCheck::read);
    for (const Convolution& part : parts_) {
        part.prepare(weight, next, stream);
        next += part.prepared_size();
    }
}

void Plan::run(const Tensors& tensors, void* workspace, size_t workspace_size, void* stream) const {
    if (!has_outputs(shape_)) return;
    const Device::Scope scope(*device_);
    ArgumentCheck check(*device_, stream);
    char* const room = check.bytes("workspace", workspace, workspace_size, this->workspace_size(),
                                   ArgumentCheck::written);
    check_images_and_bias(check, shape_, layouts_, tensors);
    check.tensor(layouts_.weight, tensors.weight, ArgumentCheck::read);
    run_checked(tensors, nullptr, room, stream);
}

void Plan::run_prepared(const Tensors& tensors, Bytes prepared, Bytes workspace,
                        void* stream) const {
    check_it_has_a_weight();
    if (!has_outputs(shape_)) return;
    const Device::Scope scope(*device_);
    ArgumentCheck check(*device_, stream);
    char* const room = check.bytes("workspace", workspace.start, workspace.size,
                                   workspace_size(true), ArgumentCheck::written);
    check_images_and_bias(check, shape_, layouts_, tensors);
    char* const stages = check.bytes("prepared weight", prepared.start, prepared.size,
                                     prepared_size(), ArgumentCheck::read);
    run_checked(tensors, stages, room, stream);
}

void Plan::run_checked(const Tensors& tensors, char* prepared, char* workspace,
                       void* stream) const {
    if (!shape_.has_arithmetic()) return write_empty_sums(tensors, stream);
    if (images_ == 0) return parts_.front().run(tensors, prepared, workspace, stream);

    for (int64_t first = 0; first < shape_.batch; first += images_) {
        const Layout output = layouts_.output.first(std::min(images_, shape_.batch - first));
        Tensors own{tensors.input + layouts_.input.offset({first}), tensors.weight, tensors.bias,
                    tensors.output + layouts_.output.offset({first})};
        if (!folding_) {
            run_phases(own, output, prepared, workspace, stream);
            continue;
        }
        const Layout padded = folding_->padded.first(output.extents[0]);
        float* const folded =
            std::exchange(own.output, reinterpret_cast<float*>(workspace + phase_bytes()));
        run_phases(own, padded, prepared, workspace, stream);
        fold(*device_, folding_->kernel, own.output, padded, folded, output, stream);
    }
}

void Plan::run_phases(const Tensors& tensors, const Layout& output, char* prepared, char* workspace,
                      void* stream) const {
    const int64_t images = output.extents[0];
    auto* const phases = reinterpret_cast<float*>(workspace);
    Tensors own{tensors.input, tensors.weight, nullptr, interleaving_ ? phases : tensors.output};
    for (const Convolution& part : parts_) {
        part.run(own, prepared, workspace + reserved_bytes(), stream, images);
        own.output += element_count(part.shape().output_extents()) / part.shape().batch * images;
        if (prepared != nullptr) prepared += part.prepared_size();
    }
    if (!interleaving_) return;
    interleave(*device_, interleaving_->kernel, interleaving_->phases, layouts_.bias, output,
               {phases, nullptr, tensors.bias, tensors.output}, shape_.bounds(), stream);
}

void Plan::write_empty_sums(const Tensors& tensors, void* stream) const {
    const bool has_bias = shape_.has_bias != 0;
    const Layout broadcast("bias", layouts_.output.extents,
                           {1, 0, {0, has_bias ? layouts_.bias.strides[0] : 0}});
    repack(*device_, repacker_.value(), has_bias ? tensors.bias : tensors.output, broadcast,
           tensors.output, layouts_.output, stream,
           has_bias ? Repacking::add_to_zero : Repacking::zero, shape_.bounds());
}

}  // namespace halconv::runtime
