#include "execution/plan.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <utility>

#include "error.hpp"
#include "execution/arguments.hpp"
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

char* take(char*& next, size_t bytes) { return std::exchange(next, next + bytes); }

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
    for (const Layout& layout :
         {layouts_.input.first(1), layouts_.weight, layouts_.bias, layouts_.output.first(1)}) {
        if (layout.span() > max_elements) {
            unsupported("the ", layout.name, "'s strides span ", layout.span(),
                        " elements within one image or filter bank, and at most ", max_elements,
                        " are supported; pass a dense copy");
        }
    }
    choose_and_load(options);
    log_plan(*this, device_->info);
}

void Plan::choose_and_load(const PlanOptions& options) {
    std::map<const halconv_kernel*, FixUp> chosen;  // Slicing makes many dry runs of each kernel.
    const auto fix_up_of = [&](const Kernel& fft) -> const FixUp& {
        if (!chosen.contains(fft.descriptor))
            chosen.emplace(fft.descriptor, choose_fix_up(fft.traits, shape_, device_->info, rtol_));
        return chosen.at(fft.descriptor);
    };
    const DryRun dry_run = [&](const Kernel& kernel, const Shape& slice) {
        Scratch scratch = scratch_needed(*device_, kernel, slice);
        if (needs_fix_up(kernel.traits, rtol_)) {
            scratch.others =
                std::max(scratch.others,
                         Fixer(*device_, kernel, fix_up_of(kernel), rtol_).scratch_size(slice));
        }
        return scratch;
    };
    decision_ = decide({shape_, layouts_, device_->info, dry_run}, options);

    const Device::Scope scope(*device_);
    convolver_ = LoadedKernel{kernel(), device_->load(*kernel().descriptor)};
    const Kernel repacker = helpers_for(HALCONV_ROLE_REPACK, device_->info.helpers).front();
    repacker_ = LoadedKernel{repacker, device_->load(*repacker.descriptor)};
    if (shape_.has_arithmetic() && needs_fix_up(kernel().traits, rtol_)) {
        const FixUp& fix_up = fix_up_of(kernel());
        fixer_.emplace(*device_, kernel(), fix_up, rtol_).load();
        decision_.reason +=
            text("; fixed up by ", fix_up.guard ? text(fix_up.guard->name(), " and ") : "",
                 fix_up.tiles.name());
    }
}

template <typename Visitor>
void Plan::for_each_channel_slice(Visitor visit) const {
    for (Box start; start.groups < shape_.groups; start.groups += slicing().size.groups) {
        for (start.outputs = 0; start.outputs < shape_.group_outputs();
             start.outputs += slicing().size.outputs) {
            visit(start);
        }
    }
}

size_t Plan::prepared_size() const {
    if (!shape_.has_arithmetic()) return 0;
    return with_slack(align_up(layouts_.weight.dense_bytes()) +
                      slicing().channel_slices(shape_) * slicing().scratch.weights);
}

void Plan::prepare(const float* weight, Bytes prepared, void* stream) const {
    if (!shape_.has_arithmetic()) return;
    const Device::Scope scope(*device_);
    ArgumentCheck check(*device_, stream);
    char* next = check.bytes("prepared weight", prepared.start, prepared.size, prepared_size(),
                             ArgumentCheck::written);
    check.tensor(layouts_.weight, weight, ArgumentCheck::read);

    auto* const copy =
        reinterpret_cast<float*>(take(next, align_up(layouts_.weight.dense_bytes())));
    repack(*device_, *repacker_, weight, layouts_.weight, copy, layouts_.weight.packed(), stream);
    for_each_channel_slice([&](const Box& start) {
        const Slice slice(shape_, layouts_, start, slicing().size);
        convolve(*device_, *convolver_, slice.shape,
                 {.weight = copy + slice.first_channel * shape_.terms()},
                 {.of_weights = true,
                  .weights_room = take(next, slicing().scratch.weights),
                  .room = slicing().scratch},
                 stream);
    });
}

void Plan::run(const Tensors& tensors, void* workspace, size_t workspace_size, void* stream) const {
    if (!has_outputs(shape_)) return;
    const Device::Scope scope(*device_);
    ArgumentCheck check(*device_, stream);
    char* next = check.bytes("workspace", workspace, workspace_size, this->workspace_size(),
                             ArgumentCheck::written);
    check_images_and_bias(check, shape_, layouts_, tensors);
    check.tensor(layouts_.weight, tensors.weight, ArgumentCheck::read);
    if (!shape_.has_arithmetic()) return write_empty_sums(tensors, stream);

    Tensors dense = tensors;
    dense.weight = densify(tensors.weight, layouts_.weight, take(next, slicing().weight), stream);
    run_slices(dense, nullptr, next, stream);
}

void Plan::run_prepared(const Tensors& tensors, Bytes prepared, Bytes workspace,
                        void* stream) const {
    if (!has_outputs(shape_)) return;
    const Device::Scope scope(*device_);
    ArgumentCheck check(*device_, stream);
    char* const next = check.bytes("workspace", workspace.start, workspace.size,
                                   workspace_size(true), ArgumentCheck::written);
    check_images_and_bias(check, shape_, layouts_, tensors);
    char* stages = check.bytes("prepared weight", prepared.start, prepared.size, prepared_size(),
                               ArgumentCheck::read);
    if (!shape_.has_arithmetic()) return write_empty_sums(tensors, stream);

    Tensors dense = tensors;
    dense.weight = reinterpret_cast<float*>(take(stages, align_up(layouts_.weight.dense_bytes())));
    run_slices(dense, stages, next, stream);
}

void Plan::write_empty_sums(const Tensors& tensors, void* stream) const {
    const bool has_bias = shape_.has_bias != 0;
    const int64_t most = most_images(layouts_.output);
    for (int64_t first = 0; first < shape_.batch; first += most) {
        const Layout images = layouts_.output.first(std::min(most, shape_.batch - first));
        const Layout broadcast("bias", images.extents,
                               {1, 0, {0, has_bias ? layouts_.bias.strides[0] : 0}});
        repack(*device_, *repacker_, has_bias ? tensors.bias : tensors.output, broadcast,
               tensors.output + layouts_.output.offset({first}), images, stream,
               has_bias ? Repacking::add_to_zero : Repacking::zero);
    }
}

const float* Plan::densify(const float* source, const Layout& layout, char* room,
                           void* stream) const {
    if (layout.dense) return source;
    auto* const copy = reinterpret_cast<float*>(room);
    repack(*device_, *repacker_, source, layout, copy, layout.packed(), stream);
    return copy;
}

void Plan::run_slices(const Tensors& tensors, char* prepared, char* workspace, void* stream) const {
    const float* const bias =
        densify(tensors.bias, layouts_.bias, take(workspace, slicing().bias), stream);
    char* const input_room = take(workspace, slicing().input);
    auto* const output_room = reinterpret_cast<float*>(take(workspace, slicing().output));
    Stages stages{.others = true,
                  .others_room = take(workspace, slicing().scratch.others),
                  .room = slicing().scratch};

    for_each_channel_slice([&](Box start) {
        stages.of_weights = prepared == nullptr;
        stages.weights_room =
            prepared == nullptr ? workspace : take(prepared, slicing().scratch.weights);
        for (; start.images < shape_.batch; start.images += slicing().size.images) {
            for (start.rows = 0; start.rows < shape_.output_height;
                 start.rows += slicing().size.rows) {
                const Slice slice(shape_, layouts_, start, slicing().size);
                float* const output = tensors.output + slice.output_offset;
                const Tensors dense{
                    densify(tensors.input + slice.input_offset, slice.input, input_room, stream),
                    tensors.weight + slice.first_channel * shape_.terms(),
                    bias != nullptr ? bias + slice.first_channel : nullptr,
                    slice.output.dense ? output : output_room};
                convolve(*device_, *convolver_, slice.shape, dense, stages, stream);
                if (fixer_) {
                    fixer_->run(slice.shape, dense, static_cast<char*>(stages.others_room),
                                stages.room.others, stream);
                }
                stages.of_weights = false;  // The other slices of these channels use the same.
                if (slice.output.dense) continue;
                repack(*device_, *repacker_, output_room, slice.output.packed(), output,
                       slice.output, stream);
            }
        }
    });
}

}  // namespace halconv::runtime
