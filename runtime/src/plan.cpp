#include "plan.hpp"

#include <algorithm>
#include <utility>

#include "error.hpp"

namespace halconv::runtime {

namespace {

constexpr size_t default_workspace_limit = size_t{1} << 30;

std::vector<Verdict> only_named(std::vector<Verdict> verdicts, const std::string& name,
                                const DeviceInfo& device) {
    std::erase_if(verdicts, [&](const Verdict& verdict) { return verdict.kernel.name() != name; });
    if (verdicts.empty()) {
        invalid("there is no ", device.gpu ? "CUDA" : "CPU", " kernel named '", name,
                "'; `halconv kernels --device ", device.gpu ? "cuda" : "cpu", "` lists them");
    }
    return verdicts;
}

}  // namespace

size_t Plan::Slicing::workspace_size() const {
    const size_t pieces = input + weight + bias + output + scratch;
    return pieces == 0 ? 0 : pieces + workspace_alignment - 1;  // The caller's may start anywhere.
}

Plan::Plan(const halconv_problem& problem, std::shared_ptr<const Device> device,
           const PlanOptions& options)
    : shape_(problem),
      input_("input", shape_.input_extents(), problem.input),
      weight_("weight", shape_.weight_extents(), problem.weight),
      bias_("bias", shape_.bias_extents(), problem.has_bias != 0 ? problem.bias : halconv_layout{}),
      output_("output", shape_.output_extents(), problem.output),
      device_(std::move(device)) {
    if (shape_.batch > 0 && output_.may_overlap_itself()) {
        invalid("the output overlaps itself: its strides must give each element its own address");
    }
    for (const Layout& layout : {input_.first(1), weight_, bias_, output_.first(1)}) {
        if (layout.span() > max_elements) {
            unsupported("the ", layout.name, "'s strides span ", layout.span(),
                        " elements within one image or filter bank, and at most ", max_elements,
                        " are supported; pass a dense copy");
        }
    }
    choose(options);

    const Device::Scope scope(*device_);
    convolver_->functions = device_->load(convolver_->kernel);
    if (slicing_.input + slicing_.weight + slicing_.bias + slicing_.output > 0) {
        const Kernel repacker(*device_->repacker);
        repacker_ = LoadedKernel{repacker, device_->load(repacker)};
    }
}

void Plan::choose(const PlanOptions& options) {
    verdicts_ = rank_kernels(options.kernels, shape_, device_->info, options.numerics);
    const bool forced = !options.kernel.empty();
    if (forced) verdicts_ = only_named(std::move(verdicts_), options.kernel, device_->info);
    if (verdicts_.empty()) unsupported("this build has no kernel for ", device_->info.name);
    const auto accepting = std::ranges::count_if(verdicts_, &Verdict::accepted);

    const auto take = [&](const Verdict& verdict, const Slicing& slicing) {
        convolver_ = LoadedKernel{verdict.kernel, {}};
        slicing_ = slicing;
        reason_ = forced ? "forced by name"
                         : text("the best of ", accepting, " that accept the problem, ",
                                verdict.grounds());
    };
    const bool firm_limit = options.workspace_limit != 0;
    const size_t limit = firm_limit ? options.workspace_limit : default_workspace_limit;
    std::vector<std::pair<Verdict*, Slicing>> too_large;
    for (Verdict& verdict : verdicts_) {
        if (!verdict.accepted()) break;
        try {
            const Slicing slicing = slice(verdict.kernel, limit);
            // Repacking costs every kernel the same, so the default limit does not count it.
            if ((firm_limit ? slicing.workspace_size() : slicing.scratch) <= limit) {
                return take(verdict, slicing);
            }
            too_large.emplace_back(&verdict, slicing);
            verdict.refusal = text("it needs a workspace of ", slicing.workspace_size(),
                                   " bytes, and the limit is ", limit);
        } catch (const Error& error) {
            verdict.refusal = error.what();
        }
    }
    if (firm_limit || too_large.empty()) {
        unsupported(forced ? "the kernel " : "no kernel can run this problem; for one, ",
                    verdicts_.front().kernel.name(), " refuses it: ", verdicts_.front().refusal);
    }
    too_large.front().first->refusal.clear();
    take(*too_large.front().first, too_large.front().second);
}

int64_t Plan::most_images() const {
    int64_t images = shape_.batch;
    for (const Layout* layout : {&input_, &output_}) {
        const Layout one = layout->first(1);
        const int64_t room = max_elements - one.span();
        images = std::min(
            {images, max_elements / element_count(one.extents),
             std::max<int64_t>(room / std::max<int64_t>(std::abs(layout->strides[0]), 1), 1)});
    }
    return images;
}

Plan::Slicing Plan::slice(const Kernel& kernel, size_t limit) const {
    if (shape_.batch == 0) return {};
    const auto copy_size = [](const Layout& layout) {
        return layout.dense ? 0 : align_up(layout.dense_bytes());
    };
    for (int64_t images = most_images();; images = divide_up(images, 2)) {
        Slicing slicing{images,           copy_size(input_.first(images)),  copy_size(weight_),
                        copy_size(bias_), copy_size(output_.first(images)), 0};
        try {
            slicing.scratch = scratch_bytes(*device_, kernel, shape_, images);
        } catch (const Error&) {
            if (images == 1) throw;
            continue;
        }
        if (images == 1 || slicing.workspace_size() <= limit) return slicing;
    }
}

void Plan::check_arguments(const Tensors& tensors, const void* workspace, size_t size) const {
    if (shape_.has_bias == 0 && tensors.bias != nullptr) {
        invalid("a bias was given, but the problem has none: set has_bias");
    }
    const size_t needed = workspace_size();
    if (size < needed) {
        invalid("the workspace has ", size, " bytes, and the plan needs ", needed);
    }
    if (needed > 0) {
        if (workspace == nullptr)
            invalid("the workspace is null, and the plan needs ", needed, " bytes");
        device_->check_pointer("workspace", workspace);
    }

    const auto start = reinterpret_cast<uintptr_t>(workspace);
    const Region scratch = needed > 0 ? Region{start, start + needed} : Region{};
    const Region written = output_.region(tensors.output);
    const auto check = [&](const Layout& layout, const float* pointer) {
        if (pointer == nullptr) invalid("the ", layout.name, " is null");
        if (reinterpret_cast<uintptr_t>(pointer) % layout.alignment != 0) {
            invalid("the ", layout.name, "'s address is not a multiple of ", layout.alignment,
                    ", its alignment in the problem");
        }
        device_->check_pointer(layout.name, pointer);
        const Region region = layout.region(pointer);
        if (region.overlaps(scratch)) invalid("the workspace overlaps the ", layout.name);
        if (&layout != &output_ && region.overlaps(written)) {
            invalid("the output overlaps the ", layout.name, ": give it memory of its own");
        }
    };
    check(output_, tensors.output);
    check(input_, tensors.input);
    check(weight_, tensors.weight);
    if (shape_.has_bias != 0) check(bias_, tensors.bias);
}

void Plan::run(const Tensors& tensors, void* workspace, size_t workspace_size, void* stream) const {
    if (shape_.batch == 0) return;
    const Device::Scope scope(*device_);
    check_arguments(tensors, workspace, workspace_size);

    char* next = static_cast<char*>(workspace);
    if (this->workspace_size() > 0) {
        const auto address = reinterpret_cast<uintptr_t>(workspace);
        next += align_up(address) - address;
    }
    const auto take = [&](size_t bytes) {
        return bytes == 0 ? nullptr : reinterpret_cast<float*>(std::exchange(next, next + bytes));
    };
    const auto densify = [&](const float* source, const Layout& layout, float* copy) {
        if (copy == nullptr) return source;
        repack(*device_, *repacker_, source, layout, copy, {layout.name, layout.extents}, stream);
        return static_cast<const float*>(copy);
    };

    Tensors dense;
    dense.weight = densify(tensors.weight, weight_, take(slicing_.weight));
    dense.bias = densify(tensors.bias, bias_, take(slicing_.bias));
    float* const input_copy = take(slicing_.input);
    float* const output_copy = take(slicing_.output);
    for (int64_t first = 0; first < shape_.batch; first += slicing_.images) {
        const int64_t images = std::min(slicing_.images, shape_.batch - first);
        float* const output = tensors.output + first * output_.strides[0];
        dense.input =
            densify(tensors.input + first * input_.strides[0], input_.first(images), input_copy);
        dense.output = output_copy != nullptr ? output_copy : output;
        convolve(*device_, *convolver_, shape_, images, dense, next, stream);
        if (output_copy != nullptr) {
            const Layout target = output_.first(images);
            repack(*device_, *repacker_, output_copy, {target.name, target.extents}, output, target,
                   stream);
        }
    }
}

}  // namespace halconv::runtime
