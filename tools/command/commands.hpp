// The subcommands of `halconv`, apart from the parsing of their flags. Each gives its exit status.
#pragma once

#include <string>
#include <vector>

#include "planning/options.hpp"

namespace halconv::command {

constexpr int done = 0, failed = 1, bad_input = 2;

struct CommonFlags {
    std::string device;  ///< Empty for the GPU if there is one.
    halconv_numerics numerics = HALCONV_ORDERED;
    std::string kernel;
    bool json = false;
    double rtol = 0;
    bool benchmark = false;
    std::string epilogue;  ///< By name.

    runtime::PlanOptions plan_options(const std::string& forced) const {
        return {.numerics = numerics,
                .kernel = forced,
                .kernels = runtime::registered_kernels(epilogue),
                .rtol = rtol,
                .benchmark = benchmark};
    }
};

struct RunFlags {
    std::string input, weight, bias, output;
    std::string stride = "1", padding = "0", dilation = "1", groups = "1", clamp;
    std::string padding_mode = "zeros";
};
int run(const CommonFlags& common, const RunFlags& flags);

struct BenchFlags {
    std::vector<std::string> problems;
    std::string suite;
    bool all_kernels = false;
    bool prepared = false;
    bool profile = false;
    bool list = false;
};
int bench(const CommonFlags& common, const BenchFlags& flags);

/// `problem` and `architecture` may be empty.
int kernels(const CommonFlags& common, const std::string& problem, const std::string& architecture);

struct ModelFlags {
    std::string file;
    std::vector<std::string> problems;
    bool no_benchmark = false;
    std::vector<std::string> files;  ///< `fit` takes several.
    std::string table;
    bool hold_out = false;
};
int record_timings(const CommonFlags& common, const ModelFlags& flags);
int check_model(const CommonFlags& common, const ModelFlags& flags);
int fit_model(const ModelFlags& flags);

}  // namespace halconv::command
