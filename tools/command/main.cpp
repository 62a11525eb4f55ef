// The flags of the halconv command, and its exit statuses.
#include <CLI/CLI.hpp>
#include <iostream>

#include "commands.hpp"
#include "export.hpp"
#include "files.hpp"
#include "halconv.hpp"
#include "trial.hpp"
#include "tune.hpp"

namespace halconv::command {

namespace {

constexpr const char* problem_help =
    "Such as n=1,c=128,h=256,w=256,o=128,k=32, then optionally stride=, padding=, dilation=, "
    "padding_mode=, groups=, bias=1, clamp=, op=, dtype=, layout= and separable=1. A pair is "
    "height x width: k=5x20";

constexpr const char* architecture_help =
    "sm_90 and the like, avx512, avx2 or neon (default: the device's, or sm_90)";

void add_device(CLI::App& app, CommonFlags& common) {
    app.add_option("--device", common.device,
                   "cpu, cuda or cuda:N (default: the GPU if there is one)");
}

void add_numerics(CLI::App& app, CommonFlags& common) {
    const auto set = [&](const std::string& name) {
        common.numerics = runtime::numerics_named(name);
    };
    app.add_option_function<std::string>("--numerics", set,
                                         "The promise to keep (default: ordered)")
        ->check(CLI::IsMember({"ordered", "fast", "tf32"}));
    app.add_option("--rtol", common.rtol,
                   "With fast: each output is within this of exact, or has ordered's bits (0: off)")
        ->check(CLI::Range(0.0, 1.0));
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

/// The flags that widen or change a plan's choice.
void add_choice(CLI::App& app, CommonFlags& common) {
    app.add_option_function<std::vector<std::string>>(
           "--kernels",
           [](const std::vector<std::string>& directories) {
               for (const std::string& directory : directories) load_kernels(directory);
           },
           "Load a tuning directory's winners, which are native code; may be repeated")
        ->type_name("DIR")
        ->allow_extra_args(false);
    app.add_flag("--benchmark", common.benchmark, "Choose the kernel by timing the likely ones");
}

void add_profile(CLI::App& app, bool& profile) {
    app.add_flag("--profile", profile, "Time each stage, and compare it with the device's peaks");
}

void add_problems(CLI::App& app, std::vector<std::string>& problems, std::string& file) {
    app.add_option("PROBLEM", problems, problem_help);
    app.add_option("--problems", file,
                   "A model's problems: a JSON object with the calls of each, or one on each line")
        ->type_name("FILE");
}

void add_epilogue_name(CLI::App& app, CommonFlags& common) {
    app.add_option("--epilogue", common.epilogue,
                   "Choose among the loaded kernels with this epilogue")
        ->type_name("NAME");
}

void add_epilogue_file(CLI::App& app, std::string& file) {
    app.add_option("--epilogue", file, "Apply this file's function to each sum")
        ->check(CLI::ExistingFile);
}

CLI::Option* add_autoscheduler(CLI::App& app, std::string& name) {
    return app.add_option(
        "--autoscheduler", name,
        "In place of a schedule: Adams2019 (CPU), Anderson2021 (GPU), Li2018 or Mullapudi2016");
}

class Interface {
public:
    Interface() {
        app_.set_version_flag("--version", halconv_version());
        app_.require_subcommand(1);
        add_run();
        add_bench();
        add_kernels();
        add_try();
        add_tune();
        add_export();
        add_model();
    }

    int execute(int argc, char** argv) {
        try {
            app_.parse(argc, argv);
        } catch (const CLI::ParseError& error) {
            if (app_.get_subcommands().empty() && error.get_exit_code() != 0) {
                std::cerr << "halconv: start with run, bench, kernels, try, tune, export or model, "
                             "or see "
                             "--help\n";
                return bad_input;
            }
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
        app.add_option("--output", run_.output, "Written whole or not at all")->required();
        app.add_option("--stride", run_.stride, "2, or height x width: 2x1");
        app.add_option("--padding", run_.padding,
                       "1, 1x2, 0x1x0x1 (top, bottom, left, right) or same");
        app.add_option("--padding-mode", run_.padding_mode,
                       "zeros, reflect, replicate, circular or symmetric");
        app.add_option("--dilation", run_.dilation, "2, or height x width: 2x1");
        app.add_option("--groups", run_.groups, "How many groups the channels form");
        app.add_option("--clamp", run_.clamp, "Bounds for the output, low x high: 0xinf is a ReLU");
        add_common(app, common_);
        add_kernel(app, common_);
        add_choice(app, common_);
        app.callback([this] { status_ = run(common_, run_); });
    }

    void add_bench() {
        CLI::App& app =
            *app_.add_subcommand("bench", "Check problems on random data, then time them");
        app.add_option("PROBLEM", bench_.problems, problem_help);
        app.add_option("--suite", bench_.suite,
                       "gpumode, layers, filters, gradients, imaging, half or lines");
        app.add_flag("--all-kernels", bench_.all_kernels,
                     "Time every kernel that accepts a problem")
            ->excludes(add_kernel(app, common_));
        app.add_flag("--prepared", bench_.prepared,
                     "Also time each with its weights prepared ahead");
        app.add_flag("--list", bench_.list, "Print each problem in full, and run nothing");
        add_common(app, common_);
        add_choice(app, common_);
        add_epilogue_name(app, common_);
        add_profile(app, bench_.profile);
        app.callback([this] { status_ = bench(common_, bench_); });
    }

    void add_kernels() {
        CLI::App& app =
            *app_.add_subcommand("kernels", "List the kernels, or explain a plan's choice");
        app.add_option("PROBLEM", problem_, problem_help);
        add_common(app, common_);
        add_choice(app, common_);
        add_epilogue_name(app, common_);
        app.add_option("--arch", architecture_,
                       "Plan for a typical device that need not be here: sm_90, avx2 and so on");
        app.callback([this] { status_ = kernels(common_, problem_, architecture_); });
    }

    void add_try() {
        CLI::App& app =
            *app_.add_subcommand("try", "Compile one schedule file, check it and time it");
        app.add_option("FILE", try_.schedule, "A schedule file, or a name such as cuda/naive");
        add_autoscheduler(app, try_.autoscheduler);
        add_epilogue_file(app, try_.epilogue);
        add_profile(app, try_.profile);
        app.add_option("WORDS", try_.words, "Parameters as name=value, and a problem");
        app.add_option("--arch", try_.architecture, architecture_help);
        app.add_option(
            "--keep", try_.listings,
            "A directory for the statement after each pass, its HTML, and the PTX or assembly");
        add_device(app, common_);
        app.callback([this] { status_ = tune::try_schedule(common_, try_); });

        // The child process in which try and tune run kernels. An empty group hides it.
        app_.add_subcommand("trial")->group("")->callback(
            [this] { status_ = tune::serve_trial(); });
    }

    void add_tune() {
        CLI::App& parent = *app_.add_subcommand("tune", "Search a schedule's parameters");
        parent.require_subcommand(1);
        const auto add = [&](const char* name, const char* help, std::function<int()> action) {
            CLI::App* app = parent.add_subcommand(name, help);
            app->callback([this, action = std::move(action)] { status_ = action(); });
            return app;
        };
        CLI::App* run = add("run", "Compile candidates and measure them, refining around the best",
                            [this] { return tune::run(common_, tune_); });
        CLI::App* build =
            add("build", "Compile candidates into a directory that another host can measure",
                [this] { return tune::build(common_, tune_); });
        CLI::App* measure = add("measure", "Check and time a directory's candidates",
                                [this] { return tune::measure(common_, tune_); });
        CLI::App* report = add("report", "Print the best candidates and write report.html",
                               [this] { return tune::report(common_, tune_); });
        CLI::App* adopt =
            add("adopt", "Write the winners into a catalog", [this] { return tune::adopt(tune_); });

        for (CLI::App* app : {run, build, measure, adopt})
            app->add_option("--dir", tune_.directory, "The tuning directory")->required();
        report->add_option("--dir", tune_.reported, "A tuning directory; several are compared")
            ->required()
            ->allow_extra_args(false);
        report->add_option("--output", tune_.output, "The page (default: in the first directory)");
        for (CLI::App* app : {run, build}) {
            add_problems(*app, tune_.problems, tune_.problems_file);
            app->add_option("--schedule", tune_.schedule,
                            "A name or a file (default: all that ship)");
            add_autoscheduler(*app, tune_.autoscheduler)->excludes("--schedule");
            add_epilogue_file(*app, tune_.epilogue);
            app->add_option("--candidates", tune_.candidates, "The total for the directory")
                ->capture_default_str()
                ->check(CLI::Range(1, 1000000));
            app->add_option("--seed", tune_.seed, "Makes the choice of candidates repeatable")
                ->capture_default_str();
            app->add_option("--set", tune_.settings,
                            "name=a,b pins or sweeps a parameter; may be repeated")
                ->allow_extra_args(false);
            app->add_option("--arch", tune_.architecture, architecture_help);
        }
        for (CLI::App* app : {run, build, measure}) add_common(*app, common_);
        for (CLI::App* app : {run, measure}) {
            app->add_option("--timeout", tune_.timeout_seconds,
                            "Seconds before a candidate counts as hung (default: 15, more for slow "
                            "problems)")
                ->check(CLI::Range(0.1, 86400.0));
        }
        report->add_option("--top", tune_.top, "How many to print for each problem")
            ->capture_default_str();
        report->add_flag("--json", common_.json, "Print their records, one a line");
        adopt->add_option("--catalog", tune_.catalog, "Made if missing (default: halconv's own)");
    }

    void add_export() {
        CLI::App& app = *app_.add_subcommand(
            "export", "Write a C library with only the kernels that problems need");
        add_problems(app, export_.problems, export_.problems_file);
        app.add_option("--name", export_.name, "Makes NAME.h and libNAME.a")->required();
        app.add_option("--output", export_.output, "The directory for them")->required();
        app.add_option("--arch", export_.architecture, architecture_help);
        app.add_option("--kernels", export_.tuning_directories,
                       "Take a tuning directory's winners; may be repeated")
            ->type_name("DIR")
            ->allow_extra_args(false);
        app.add_option("--epilogue", export_.epilogues,
                       "Also add kernels with this file's function; may be repeated")
            ->check(CLI::ExistingFile)
            ->allow_extra_args(false);
        add_device(app, common_);
        add_numerics(app, common_);
        app.callback([this] { status_ = export_library(common_, export_); });
    }

    void add_model() {
        CLI::App& parent =
            *app_.add_subcommand("model", "Test the cost model, or fit it to timings");
        parent.require_subcommand(1);
        const auto add = [&](const char* name, const char* help, std::function<int()> action) {
            CLI::App* app = parent.add_subcommand(name, help);
            app->add_option("FILE", model_.file, "The recorded timings")->required();
            app->callback([this, action = std::move(action)] { status_ = action(); });
            return app;
        };
        CLI::App* record = add("record", "Time the kernels on problems, and write a file",
                               [this] { return record_timings(common_, model_); });
        record->add_option("PROBLEM", model_.problems, problem_help)->required();
        record->add_flag("--no-benchmark", model_.no_benchmark,
                         "Save time by not recording what --benchmark would choose");
        add_device(*record, common_);
        add("check", "Say how far the plan's choices are from the best kernels", [this] {
            return check_model(common_, model_);
        })->add_flag("--json", common_.json, "Print one JSON object a line");
        CLI::App& fit = *parent.add_subcommand(
            "fit",
            "Print the GPU model's constants that suit the timings best, or fit each kernel");
        fit.add_option("FILE", model_.files, "The recorded timings")->required();
        CLI::Option* table =
            fit.add_option("--table", model_.table,
                           "Fit each kernel's costs, and write them here: schedules/costs.inc");
        fit.add_flag("--hold-out", model_.hold_out,
                     "Fit each kernel's costs to four fifths of the problems, and test on the rest")
            ->excludes(table);
        fit.callback([this] { status_ = fit_model(model_); });
    }

    CLI::App app_{"2-D convolution, defined once in Halide", "halconv"};
    CommonFlags common_;
    RunFlags run_;
    BenchFlags bench_;
    ExportFlags export_;
    ModelFlags model_;
    tune::TuneFlags tune_;
    tune::TryFlags try_;
    std::string problem_, architecture_;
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
        halconv::support::clean_up_when_interrupted();
        const int status = Interface().execute(argc, argv);
        return std::cout.flush() ? status : complain(failed, "cannot write to standard output");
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
