// The C API of halconv.h, with ownership and exceptions.
#pragma once

#include <array>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "halconv.h"

namespace halconv {

class Error : public std::runtime_error {
public:
    Error(halconv_status status, const std::string& message)
        : std::runtime_error(message), status_(status) {}

    halconv_status status() const noexcept { return status_; }

private:
    halconv_status status_;
};

namespace detail {
inline void check(halconv_status status) {
    if (status != HALCONV_OK) throw Error(status, halconv_last_error());
}
}  // namespace detail

struct Problem : halconv_problem {
    Problem() : halconv_problem(halconv_default_problem()) {}

    /// From text such as "n=1,c=3,h=224,w=224,o=64,k=7,stride=2".
    explicit Problem(const std::string& text) : Problem() {
        detail::check(halconv_problem_parse(text.c_str(), this));
    }

    /// NCHW, or OIHW for a weight gradient.
    std::array<int64_t, 4> output_shape() const {
        std::array<int64_t, 4> shape{};
        detail::check(halconv_output_shape(this, shape.data()));
        return shape;
    }
};

struct Options : halconv_options {
    explicit Options(halconv_device on = HALCONV_CPU, halconv_numerics promise = HALCONV_ORDERED)
        : halconv_options(halconv_default_options()) {
        device = on;
        numerics = promise;
    }
};

/// Gives the kernels' names.
inline std::vector<std::string> load_kernels(const std::string& directory) {
    const char* const* name = nullptr;
    detail::check(halconv_load_kernels(directory.c_str(), &name));
    std::vector<std::string> names;
    for (; *name != nullptr; ++name) names.emplace_back(*name);
    return names;
}

class Plan {
public:
    explicit Plan(const halconv_problem& problem, const halconv_options& options = Options()) {
        halconv_plan* plan = nullptr;
        detail::check(halconv_plan_create(&problem, &options, &plan));
        plan_.reset(plan);
    }

    size_t workspace_size() const { return halconv_plan_workspace_size(get()); }
    std::string kernel() const { return halconv_plan_kernel(get()); }
    std::string reason() const { return halconv_plan_reason(get()); }
    std::string method() const { return halconv_plan_method(get()); }
    double estimated_milliseconds() const { return halconv_plan_estimated_milliseconds(get()); }

    /// `extra` is the problem's mask, or the tensor that an epilogue reads.
    void run(const void* input, const void* weight, const void* bias, void* output, void* workspace,
             size_t workspace_size, void* stream = nullptr, const void* extra = nullptr) const {
        detail::check(halconv_run_with_extra(get(), input, weight, bias, extra, output, workspace,
                                             workspace_size, stream));
    }

    size_t prepared_size() const { return halconv_plan_prepared_size(get()); }
    size_t prepared_workspace_size() const { return halconv_plan_prepared_workspace_size(get()); }

    void prepare_weight(const void* weight, void* prepared, size_t prepared_size,
                        void* stream = nullptr) const {
        detail::check(halconv_prepare_weight(get(), weight, prepared, prepared_size, stream));
    }

    void run_prepared(const void* input, const void* prepared, size_t prepared_size,
                      const void* bias, void* output, void* workspace, size_t workspace_size,
                      void* stream = nullptr, const void* extra = nullptr) const {
        detail::check(halconv_run_prepared_with_extra(get(), input, prepared, prepared_size, bias,
                                                      extra, output, workspace, workspace_size,
                                                      stream));
    }

    const halconv_plan* get() const noexcept { return plan_.get(); }

private:
    struct Destroy {
        void operator()(halconv_plan* plan) const { halconv_plan_destroy(plan); }
    };
    std::unique_ptr<halconv_plan, Destroy> plan_;
};

}  // namespace halconv
