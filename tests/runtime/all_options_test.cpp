// Every option of the public API, drawn at once. Each feature has tests of its own, and this one
// finds the faults that need several features together. A new option belongs in `Case`.
//
// HALCONV_CASES sets how many cases run, and HALCONV_FIRST_CASE where they start. A case depends on
// its number alone, so a failure can be repeated by itself.
#include <atomic>
#include <map>
#include <random>
#include <thread>

#include "devices/thread_pool.hpp"
#include "names.hpp"
#include "planning/choice.hpp"
#include "view.hpp"

namespace halconv::tests {
namespace {

/// One problem with its data and options, from the drawing to the verdict.
class Case {
public:
    Case(const Testbed& testbed, int number)
        : testbed_(testbed),
          bits_(number),
          options_(draw_options()),
          shape_(draw_problem(number % 7 == 3)),
          operands_(draw_operands()),
          views_(testbed, shape_, draw_strides(), operands_, number % 4 == 0 ? 1 : 8) {
        if (number % 8 == 5) ask_for_epilogue();
        if (number % 5 == 2 && !fused_) draw_mask();
        if (shape_.channels_last != 0) shape_.input = shape_.weight = shape_.output = {};
    }

    /// Gives what is wrong, or nothing.
    std::string fault() {
        try {
            const Plan plan = draw_plan();
            if (options_.workspace_limit != 0 && plan.workspace_size() > options_.workspace_limit)
                return "the workspace is over its limit";
            run(plan);
        } catch (const Error& error) {
            return error.what();
        }
        Values got = views_.output.read();
        if (!views_.output.gaps_are_untouched()) return "the gaps of the output were written";
        if (mask_) {
            if (std::string fault = mask_->check_others(shape_, operands_, before_, got);
                !fault.empty())
                return fault;
        }
        if (fused_) return harness::Verifier(shape_, operands_).check(got, *fused_, extra_->read());
        if (options_.numerics != HALCONV_ORDERED && options_.rtol == 0) return loose_fault(got);
        return harness::Verifier(shape_, operands_).check(got, numerics(), options_.rtol);
    }

    std::string description() const {
        return runtime::text(to_string(shape_), " under ", runtime::numerics_name(numerics()),
                             ", rtol ", std::to_string(options_.rtol), ", limit ",
                             options_.workspace_limit, ", kernel '", kernel_, "'",
                             fused_ ? ", with an epilogue" : "", mask_ ? ", with a mask" : "");
    }

private:
    int64_t pick(int64_t least, int64_t most) {
        return least + static_cast<int64_t>(bits_() % (most - least + 1));
    }
    Pick picker() {
        return [this](int64_t least, int64_t most) { return pick(least, most); };
    }
    bool one_in(int64_t odds) { return pick(1, odds) == 1; }
    halconv_numerics numerics() const { return static_cast<halconv_numerics>(options_.numerics); }

    Options draw_options() {
        Options options(testbed_.info().gpu ? HALCONV_CUDA : HALCONV_CPU);
        constexpr std::array promises{HALCONV_ORDERED, HALCONV_FAST, HALCONV_FAST, HALCONV_FAST,
                                      HALCONV_TF32};
        options.numerics = promises.at(pick(0, 4));
        if (options.numerics == HALCONV_FAST && !one_in(3))
            options.rtol = std::pow(10, -pick(1, 4));
        options.threads = static_cast<int32_t>(pick(1, 3));
        return options;
    }

    struct Axis {
        int64_t &size, &filter, &stride, &dilation, &before, &after;
    };

    /// Filters of one tap, and images of one pixel or one output, are drawn often.
    void draw_axis(const Axis& axis, bool long_filter, bool same_padding) {
        axis.filter = long_filter ? pick(7, one_in(6) ? 140 : 36) : pick(1, 7);
        if (one_in(long_filter ? 8 : 3)) axis.filter = 1;
        axis.stride = one_in(3) ? pick(2, 4) : 1;
        axis.dilation = one_in(5) ? pick(2, 3) : 1;
        const int64_t reach = (axis.filter - 1) * axis.dilation + 1;
        if (!same_padding && !one_in(3)) {
            axis.before = pick(0, one_in(5) ? reach + 9 : reach / 2 + 1);
            axis.after = one_in(2) ? axis.before : pick(0, reach);
        }
        const int64_t least = same_padding ? 1 : reach - axis.before - axis.after;
        axis.size = std::max<int64_t>(least, 1) + (one_in(5) ? 0 : pick(0, one_in(6) ? 150 : 40));
    }

    Shape draw_problem(bool may_be_separable) {
        Problem p;
        if (one_in(2)) p.type = static_cast<int32_t>(pick(HALCONV_FLOAT16, HALCONV_FLOAT64));
        p.channels_last = one_in(5) ? 1 : 0;
        p.operation = static_cast<int32_t>(pick(0, 4) / 2);
        p.long_sums = p.operation != HALCONV_WEIGHT_GRADIENT && one_in(8) ? 1 : 0;
        p.batch = one_in(2) ? 1 : pick(2, one_in(5) ? 20 : 5);
        p.groups = one_in(3) ? pick(2, one_in(4) ? 40 : 4) : 1;
        p.in_channels = p.groups * (one_in(3) ? 1 : pick(1, one_in(4) ? 40 : 4));
        p.out_channels = p.groups * (one_in(3) ? 1 : pick(1, one_in(4) ? 70 : 5));
        const bool has_vectors = one_in(4);  // As the kernels for channels-last tensors want.
        if (has_vectors) {
            p.groups = one_in(3) ? 4 * pick(1, 6) : 8;
            p.in_channels = p.out_channels = p.groups * (one_in(3) ? 4 * pick(1, 3) : 1);
            if (one_in(4)) p.groups = 1, p.out_channels = 8 * pick(1, 10);
            if (!one_in(4)) p.type = static_cast<int32_t>(pick(HALCONV_FLOAT16, HALCONV_BFLOAT16));
            p.long_sums = 0;
        }
        p.same_padding = one_in(5) ? 1 : 0;
        const bool long_filter = one_in(options_.rtol > 0 ? 1 : 2) && !one_in(5);
        draw_axis({p.height, p.filter_height, p.stride_y, p.dilation_y, p.pad_top, p.pad_bottom},
                  long_filter, p.same_padding != 0);
        draw_axis({p.width, p.filter_width, p.stride_x, p.dilation_x, p.pad_left, p.pad_right},
                  long_filter, p.same_padding != 0);
        if (one_in(has_vectors ? 2
                               : 5)) {  // Many kernels take only a square filter, with no dilation.
            p.filter_height = p.filter_width = 2 * pick(1, 3) + 1;
            p.stride_x = p.stride_y = pick(2, 4) / 2, p.dilation_x = p.dilation_y = 1;
            p.height = pick(7, 20), p.width = pick(7, 20);
        }
        if (p.operation == HALCONV_INPUT_GRADIENT && p.groups == 1 && one_in(4)) {  // Few outputs.
            p.stride_x = p.stride_y = p.dilation_x = p.dilation_y = 1;
            p.pad_top = p.pad_bottom = p.pad_left = p.pad_right = 0;
            p.height = p.filter_height + pick(1, 2), p.width = p.filter_width + pick(1, 3);
        }
        if (one_in(2)) p.padding_mode = static_cast<int32_t>(pick(1, HALCONV_PAD_SYMMETRIC));
        if (p.operation == HALCONV_FORWARD ||
            (p.operation == HALCONV_INPUT_GRADIENT && p.padding_mode == HALCONV_PAD_ZEROS)) {
            p.has_bias = one_in(3) ? 0 : 1;
            p.has_clamp = one_in(4) ? 1 : 0;
            p.clamp_low = one_in(2) ? 0 : -2, p.clamp_high = one_in(2) ? 6 : INFINITY;
        }
        if (one_in(50)) *std::array{&p.batch, &p.in_channels, &p.out_channels}.at(pick(0, 2)) = 0;

        // The scalar reference must stay quick, so the largest problems give up some of their
        // counts.
        const auto is_large = [&] { return Shape(p).flops() > 4e6 || Shape(p).elements() > 4e4; };
        if (is_large()) p.batch = std::min<int64_t>(p.batch, 2);
        if (is_large()) p.in_channels = std::min(p.in_channels, 2 * p.groups);
        if (is_large()) p.out_channels = std::min(p.out_channels, 2 * p.groups);
        if (is_large()) p.in_channels = p.out_channels = p.groups = 1;
        if (may_be_separable && p.operation == HALCONV_FORWARD && p.in_channels > 0)
            p.separable = 1, p.in_channels = p.groups;
        return Shape(p);
    }

    /// Mixes another weight in, in the amount that makes the terms of one output cancel. An output
    /// near zero is the hardest for `rtol`, and one near an edge takes the most steps.
    void cancel_an_output(Operands& operands) {
        int64_t index = 0;
        for (const int64_t extent : shape_.output_extents())
            index =
                index * extent + pick(0, one_in(4) ? extent - 1 : std::min<int64_t>(extent - 1, 2));
        Operands other{operands.input, Operands::random(shape_, pick(1, 1 << 30)).weight,
                       Values(operands.bias.size())};
        const double amount = harness::reference_output(shape_, operands, index).unclamped /
                              harness::reference_output(shape_, other, index).unclamped;
        for (size_t i = 0; std::isfinite(amount) && i < other.weight.size(); ++i)
            operands.weight[i] -= amount * other.weight[i];
    }

    Operands draw_operands() {
        Operands operands = Operands::random(shape_, pick(1, 1 << 30));
        const bool integers = one_in(4), sparse = one_in(6);
        for (double& value : operands.input) value = sparse && !one_in(20) ? 0 : value;
        if (!integers && shape_.has_arithmetic()) cancel_an_output(operands);
        for (Values* values : {&operands.input, &operands.weight, &operands.bias}) {
            for (double& value : *values) value = integers ? std::round(value) : value;
            if (values->empty() || !one_in(values == &operands.input ? 4 : 12)) continue;
            constexpr std::array special{NAN, INFINITY, -INFINITY, 1e-42F, -0.0F, 1e15F};
            values->at(pick(0, std::ssize(*values) - 1)) = special.at(pick(0, 5));
        }
        return operands;
    }

    AllStrides draw_strides() {
        AllStrides strides = random_strides(shape_, picker());
        if (shape_.channels_last == 0) return strides;
        const auto nhwc = [](const Extents& e) {
            return Extents{e[1] * e[2] * e[3], 1, e[1] * e[3], e[1]};
        };
        return {nhwc(shape_.input_extents()), nhwc(shape_.weight_extents()), strides[2],
                nhwc(shape_.output_extents())};
    }

    /// The tests are linked with a kernel for each device whose epilogue reads an extra tensor,
    /// unless they were built from another build's kernels.
    void ask_for_epilogue() {
        if (shape_.operation != HALCONV_FORWARD || !shape_.has_arithmetic()) return;
        for (const runtime::Kernel& each : runtime::kernels_of_every_epilogue()) {
            if (each.has_epilogue() && each.on_gpu() == testbed_.info().gpu &&
                runtime::refusal(each.traits, shape_, testbed_.info(), numerics()).empty())
                fused_ = each;
        }
        if (!fused_) return;
        options_.epilogue = fused_->epilogue().name;
        const Extents extents = shape_.output_extents();
        extra_.emplace(testbed_, shape_.element_type(), extents,
                       std::to_array(shape_.output.strides));
        extra_->write(
            harness::random_values(runtime::element_count(extents), shape_.element_type(), 1));
    }

    /// It may want every output, or almost none. The output starts with values of every kind.
    void draw_mask() {
        if (shape_.operation != HALCONV_FORWARD || shape_.separable != 0 ||
            !shape_.has_arithmetic())
            return;
        const Extents extents = shape_.output_extents();
        const int64_t odds = std::array{1, 2, 30, 300}.at(pick(0, 3));
        mask_.emplace(testbed_, extents, random_strides(extents, true, picker()),
                      [&] { return one_in(odds) ? pick(1, 255) : 0; });
        shape_.masking = one_in(2) ? HALCONV_MASK_KEEPS : HALCONV_MASK_ZEROES;
        shape_.mask = mask_->layout();
        before_.resize(runtime::element_count(extents));
        std::ranges::generate(
            before_, [&] { return std::array{-3.0F, 0.5F, NAN, INFINITY}.at(pick(0, 3)); });
        views_.output.write(before_);
    }

    /// A method and a layout are drawn first, so that the few kernels of a rare one are forced
    /// often. Those that would be slow, such as the largest FFTs over many tiny images, are left
    /// out.
    std::string draw_kernel() {
        std::map<int32_t, std::vector<std::string>> by_method;
        for (const runtime::Verdict& each :
             runtime::rank_kernels(runtime::registered_kernels(), shape_, testbed_.info(),
                                   numerics(), options_.rtol)) {
            const halconv_traits& traits = each.kernel.traits;
            const int32_t kind =
                traits.method + 8 * traits.channels_last + (traits.channel_lanes > 1 ? 32 : 0) +
                (traits.operation == HALCONV_INPUT_GRADIENT ? 64 : 0) +
                (traits.index_space == HALCONV_SPACE_IM2COL ? -16 : 0) - 128 * traits.through_maps;
            if (each.accepted() && each.estimate.milliseconds < 10)
                by_method[kind].emplace_back(each.kernel.name());
        }
        if (by_method.empty()) return {};
        const int64_t last = std::ssize(by_method) - 1;
        const auto& names = std::next(by_method.begin(), one_in(2) ? last : pick(0, last))->second;
        return names.at(pick(0, std::ssize(names) - 1));
    }

    /// A workspace limit that is too small for any slice is raised until the plan accepts it.
    Plan draw_plan() {
        if (!one_in(3)) kernel_ = fused_ ? fused_->name() : draw_kernel();
        options_.kernel = kernel_.empty() ? nullptr : kernel_.c_str();
        Plan unlimited(shape_, options_);
        if (one_in(2)) return unlimited;
        for (size_t limit = (unlimited.workspace_size() >> pick(1, 9)) + 1;
             limit < unlimited.workspace_size(); limit *= 2) {
            options_.workspace_limit = limit;
            try {
                return Plan(shape_, options_);
            } catch (const Error& error) {
                if (error.status() != HALCONV_UNSUPPORTED) throw;
            }
        }
        options_.workspace_limit = 0;
        return unlimited;
    }

    void run(const Plan& plan) {
        const auto poisoned = [&](size_t bytes) {
            harness::Memory memory = testbed_.allocate(bytes + 1);
            testbed_.poison(memory.get(), bytes + 1);
            return memory;
        };
        const auto& [input, weight, bias, output] = views_;
        const void* const biases = shape_.has_bias != 0 ? bias.data() : nullptr;
        const void* const extra = extra_ ? extra_->data() : mask_ ? mask_->data() : nullptr;
        const bool prepares = !shape_.is_weight_gradient() && one_in(3);
        const size_t size = prepares ? plan.prepared_workspace_size() : plan.workspace_size();
        const harness::Memory memory = poisoned(size), prepared = poisoned(plan.prepared_size());
        char* const workspace = static_cast<char*>(memory.get()) + 1;
        if (prepares) {
            plan.prepare_weight(weight.data(), prepared.get(), plan.prepared_size());
            views_.weight.write(Values(operands_.weight.size(), NAN));  // It is not read again.
            plan.run_prepared(input.data(), prepared.get(), plan.prepared_size(), biases,
                              output.data(), workspace, size, nullptr, extra);
        } else {
            plan.run(input.data(), weight.data(), biases, output.data(), workspace, size, nullptr,
                     extra);
        }
        testbed_.copy(nullptr, nullptr, 0);  // Waits for the device, before the memory is freed.
    }

    /// Without `rtol`, errors follow the largest values. NaN and Inf must stay in their windows.
    std::string loose_fault(const Values& got) const {
        const auto largest = [](const Values& values) {
            double most = 0;
            for (const double value : values)
                most = std::isfinite(value) ? std::max<double>(most, std::abs(value)) : most;
            return most;
        };
        // The copies of a pixel that the padding repeats add up in its gradient.
        const int64_t copies = shape_.is_input_gradient() && shape_.repeats_pixels()
                                   ? (shape_.pad_top + shape_.pad_bottom + 1) *
                                         (shape_.pad_left + shape_.pad_right + 1)
                                   : 1;
        Shape widened = shape_;
        widened.type = static_cast<int32_t>(shape_.working_type());
        const double rounding = harness::norm_tolerance(
            widened, shape_.type == HALCONV_FLOAT32 ? numerics() : HALCONV_FAST);
        // A tensor core rounds a sum of 16-bit products toward zero, so its errors add up.
        const bool may_truncate = testbed_.info().gpu && size_of(shape_.element_type()) == 2;
        const double tolerance =
            rounding * (may_truncate ? 1 + shape_.terms() / 1e3 : 1) * largest(operands_.input) *
            largest(operands_.weight) * std::sqrt((shape_.terms() + 4) * copies) *
            (shape_.separable != 0 ? largest(operands_.weight) * std::sqrt(shape_.terms()) : 1);
        for (int64_t i = 0; i < std::ssize(got); ++i) {
            const auto [ordered, exact, unclamped, sum] =
                harness::reference_output(shape_, operands_, i);
            const double allowed = tolerance + rounding * std::abs(exact) +
                                   harness::range_of(shape_.working_type()).smallest;
            const auto stored = [&](double value) {
                return harness::rounded(shape_.element_type(), value);
            };
            const bool same = got[i] == ordered || (std::isnan(got[i]) && std::isnan(ordered));
            if (same || (std::isfinite(exact) && got[i] >= stored(exact - allowed) &&
                         got[i] <= stored(exact + allowed)))
                continue;
            return runtime::text("output ", i, " is ", std::to_string(got[i]), " but should be ",
                                 std::to_string(exact));
        }
        return {};
    }

    const Testbed& testbed_;
    std::mt19937_64 bits_;
    Options options_;
    Shape shape_;
    Operands operands_;
    Views views_;
    std::string kernel_;
    std::optional<runtime::Kernel> fused_;  ///< The one with the epilogue that is asked for.
    std::optional<View> extra_;
    std::optional<MaskView> mask_;
    Values before_;  ///< What the output holds at first, if there is a mask.
};

int setting(const char* name, int usual) {
    const char* given = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
    return given != nullptr ? std::stoi(given) : usual;
}

class AllOptions : public testing::TestWithParam<const char*> {};

TEST_P(AllOptions, KeepTheirPromisesTogether) {
    const Bed& bed = GetParam() == std::string("cpu") ? cpu() : cuda();
    if (!bed.testbed) GTEST_SKIP() << bed.why_missing;
#if defined(HALCONV_EMULATED) || defined(__SANITIZE_ADDRESS__)
    constexpr int usual_cases = 100;
#else
    constexpr int usual_cases = 2000;
#endif
    std::atomic<int> next = setting("HALCONV_FIRST_CASE", 0), faults = 0;
    const int end = next + setting("HALCONV_CASES", usual_cases);
    std::vector<std::jthread> workers(runtime::available_threads());
    for (std::jthread& worker : workers) {
        worker = std::jthread([&] {
            const std::unique_ptr<Testbed> testbed = harness::open_testbed(GetParam());
            for (int number = next++; number < end && faults < 20; number = next++) {
                Case drawn(*testbed, number);
                const std::string fault = drawn.fault();
                EXPECT_EQ(fault, "") << "case " << number << ": " << drawn.description();
                faults += fault.empty() ? 0 : 1;
            }
        });
    }
}

INSTANTIATE_TEST_SUITE_P(, AllOptions, testing::Values("cpu", "cuda"),
                         [](const auto& device) { return device.param; });

}  // namespace
}  // namespace halconv::tests
