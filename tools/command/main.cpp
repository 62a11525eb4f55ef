// The flags of the halconv command, and its exit statuses.
#include <CLI/CLI.hpp>
#include <iostream>

#include "commands.hpp"
#include "files.hpp"
#include "halconv.hpp"

namespace halconv::command {

namespace {

constexpr const char* problem_help =
    "Such as n=1,c=128,h=256,w=256,o=128,k=32, then optionally stride=, padding=, dilation=, "
    "groups= and bias=1. A pair is height x width: k=5x20";

void add_device(CLI::App& app, CommonFlags& common) {
    app.add_option("--device", common.device,
                   "cpu, cuda or cuda:N (default: the GPU if there is one)");
}

void add_numerics(CLI::App& app, CommonFlags& common) {
    const auto set = [&](const std::string& name) {
        common.numerics = name == "fast" ? HALCONV_FAST : HALCONV_ORDERED;
    };
    app.add_option_function<std::string>("--numerics", set,
                                         "The promise to keep (default: ordered)")
        ->check(CLI::IsMember({"ordered", "fast"}));
}

void add_common(CLI::App& app, CommonFlags& common) {
    add_device(app, common);
    add_numerics(app, common);
    app.add_flag("--json", common.json, "Print one JSON object a line");
}

CLI::Option* add_kernel(CLI::App& app, CommonFlags& common) {
    return app.add_option("--kernel", common.kernel,
                          "Force a kernel, by its name in `halconv kernels`");
}

class Interface {
public:
    Interface() {
        app_.set_version_flag("--version", halconv_version());
        app_.require_subcommand(1);
        add_run();
        add_bench();
        add_kernels();
    }

    int execute(int argc, char** argv) {
        try {
            app_.parse(argc, argv);
        } catch (const CLI::ParseError& error) {
            return app_.exit(error) == 0 ? done : bad_input;
        }
        return status_;
    }

private:
    void add_run() {
        CLI::App& app = *app_.add_subcommand("run", "Convolve .npy files");
        app.add_option("--input", run_.input, "(n, c, h, w), (c, h, w) or (h, w)")->required();
        app.add_option("--weight", run_.weight, "(o, c / groups, kh, kw) or (kh, kw)")->required();
        app.add_option("--bias", run_.bias, "(o,)");
        app.add_option("--output", run_.output, "Written as float32, whole or not at all")
            ->required();
        app.add_option("--stride", run_.stride, "2, or height x width: 2x1");
        app.add_option("--padding", run_.padding,
                       "1, 1x2, 0x1x0x1 (top, bottom, left, right) or same");
        app.add_option("--dilation", run_.dilation, "2, or height x width: 2x1");
        app.add_option("--groups", run_.groups, "How many groups the channels form");
        add_common(app, common_);
        add_kernel(app, common_);
        app.callback([this] { status_ = run(common_, run_); });
    }

    void add_bench() {
        CLI::App& app =
            *app_.add_subcommand("bench", "Check problems on random data, then time them");
        app.add_option("PROBLEM", bench_.problems, problem_help);
        app.add_option("--suite", bench_.suite, "gpumode, layers or filters");
        app.add_flag("--all-kernels", bench_.all_kernels,
                     "Time every kernel that accepts a problem")
            ->excludes(add_kernel(app, common_));
        add_common(app, common_);
        app.callback([this] { status_ = bench(common_, bench_); });
    }

    void add_kernels() {
        CLI::App& app =
            *app_.add_subcommand("kernels", "List the kernels, or explain a plan's choice");
        app.add_option("PROBLEM", problem_, problem_help);
        add_common(app, common_);
        app.callback([this] { status_ = kernels(common_, problem_); });
    }

    CLI::App app_{"Float32 2-D convolution, defined once in Halide", "halconv"};
    CommonFlags common_;
    RunFlags run_;
    BenchFlags bench_;
    std::string problem_;
    int status_ = done;
};

int complain(int status, const char* message) {
    std::cerr << "halconv: " << message << '\n';
    return status;
}

}  // namespace

}  // namespace halconv::command

int main(int argc, char** argv) {
    using namespace halconv::command;
    try {
        return Interface().execute(argc, argv);
    } catch (const halconv::Error& error) {
        const bool input_at_fault =
            error.status() == HALCONV_INVALID_ARGUMENT || error.status() == HALCONV_UNSUPPORTED;
        return complain(input_at_fault ? bad_input : failed, error.what());
    } catch (const halconv::support::FileError& error) {
        return complain(bad_input, error.what());
    } catch (const std::bad_alloc&) {
        return complain(failed, "out of host memory");
    } catch (const std::exception& error) {
        return complain(failed, error.what());
    }
}
