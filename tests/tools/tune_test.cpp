// halconv tune, with real searches on the CPU.
#include <algorithm>
#include <fstream>
#include <future>
#include <map>
#include <set>

#include "command.hpp"

namespace halconv::tests {
namespace {

using support::read_file;
using support::write_file;

class Tune : public InScratchDirectory {
protected:
    void SetUp() override {
        write_file(schedule, read_file(source_path("tests/tools/schedules/planted.cpp")));
    }

    Words search(const std::string& verb, const std::string& where) const {
        return {"tune", verb, problem, "--dir", where, "--schedule", schedule, "--device", "cpu"};
    }
    Words working_search() const { return search("run", directory) + Words{"--set", "fault=0"}; }
    Outcome on_directory(const Words& words) const {
        return halconv(Words{"tune"} + words + Words{"--dir", directory});
    }
    std::vector<Json> results() const { return json_lines(read_file(results_file)); }

    /// Builds a command with the catalog's kernels, and asks it for its choice.
    Json choice_after_rebuild() const {
        write_file(path("CMakeLists.txt"),
                   "cmake_minimum_required(VERSION 3.28)\nproject(user LANGUAGES "
                   "CXX)\nfind_package(halconv REQUIRED)\n"
                   "halconv_add_kernel(tuned CATALOG catalog.json)\nhalconv_add_command(mine "
                   "KERNELS tuned)\n");
        for (const Words& step :
             {Words{"--install", HALCONV_BINARY_DIRECTORY, "--component", "Unspecified", "--prefix",
                    path("prefix")},
              Words{"-S", path(""), "-B", path("build"),
                    std::string("-DPython_EXECUTABLE=") + HALCONV_PYTHON,
                    "-DCMAKE_PREFIX_PATH=" + path("prefix") + ";" HALCONV_HALIDE_PREFIX},
              Words{"--build", path("build")}}) {
            EXPECT_TRUE(ends(support::run_process(Words{HALCONV_CMAKE} + step), 0, ""));
        }
        return json_lines(support::run_process(
                              {path("build/mine"), "kernels", problem, "--device", "cpu", "--json"})
                              .output)
            .at(0);
    }

    const std::string problem = "n=1,c=3,h=24,w=24,o=4,k=3";
    const std::string schedule = path("planted.cpp"), catalog = path("catalog.json");
    const std::string directory = path("tuning"), results_file = path("tuning/results.jsonl");
};

TEST_F(Tune, SurvivesBadCandidatesAndAKillThenShipsTheWinner) {
    const Words command = search("run", directory) + Words{"--timeout", "3"};

    // A hanging candidate keeps the search busy long after its first result is written.
    const std::string kill_after_a_result =
        R"(file=$1; shift; "$@" & until [ -s "$file" ]; do sleep 0.02; done; kill -9 $!; wait $!)";
    ASSERT_TRUE(ends(
        support::run_process(
            Words{"sh", "-c", kill_after_a_result, "sh", results_file, HALCONV_COMMAND} + command),
        128 + 9, ""));
    const std::string before = read_file(results_file);
    ASSERT_LT(results().size(), 10U);

    ASSERT_TRUE(ends(halconv(command), 0, "2 of 10 candidates work"));
    EXPECT_TRUE(read_file(results_file).starts_with(before));
    const Words statuses{"ok", "wrong", "crashed", "timeout", "compile_error"};
    std::set<std::string> names;
    for (const Json& result : results()) {
        EXPECT_EQ(result["status"], statuses.at(result["parameters"]["fault"])) << result;
        names.insert(result["candidate"].get<std::string>());
    }
    EXPECT_EQ(results().size(), 10U);
    EXPECT_EQ(names.size(), 10U);
    EXPECT_TRUE(ends(halconv(command), 0, "0 new results"));

    const Json winner = json_lines(on_directory({"report", "--json"}).output).at(0);
    const std::string page = read_file(path("tuning/report.html"));
    EXPECT_NE(page.find("\\u003cb>missing"), std::string::npos);
    EXPECT_EQ(page.find("<b>missing"), std::string::npos);

    set_baselines(directory, 1e-9);
    EXPECT_TRUE(ends(on_directory({"report"}), 0, "the plan's choice under ordered"));
    EXPECT_EQ(on_directory({"report"}).output.find("% less"), std::string::npos);
    EXPECT_TRUE(ends(on_directory({"adopt", "--catalog", catalog}), 0, "nothing to adopt"));
    EXPECT_FALSE(std::filesystem::exists(catalog));
    set_baselines(directory, 1e3);
    ASSERT_TRUE(ends(on_directory({"adopt", "--catalog", catalog}), 0, "rebuild"));
    const std::string adopted = read_file(catalog);
    on_directory({"adopt", "--catalog", catalog});
    EXPECT_EQ(read_file(catalog), adopted);
    write_file(catalog, "\xEF\xBB\xBF\r\n" + adopted);
    const Json chosen = choice_after_rebuild();
    EXPECT_EQ(chosen["name"], winner["candidate"]);
    EXPECT_NE(chosen["reason"].get<std::string>().find("measured"), std::string::npos);
}

TEST_F(Tune, BuildsHereMeasuresThereAndSkipsTornLines) {
    ASSERT_TRUE(
        ends(halconv(search("build", path("here")) + Words{"--set", "fault=0"}), 0, "2 new"));
    std::filesystem::rename(path("here"), directory);
    std::filesystem::remove(schedule);
    const Words measure{path("tuning/halconv"), "tune", "measure", "--dir", directory};
    ASSERT_TRUE(ends(support::run_process(measure), 0, "2 new results"));

    const std::string whole = read_file(results_file), first = whole.substr(0, whole.find('\n'));
    write_file(results_file, "\xEF\xBB\xBF" + first + "\r\n\r\n{\"version\":1}\n" +
                                 whole.substr(first.size() + 1, 50));
    const Outcome resumed = support::run_process(measure);
    EXPECT_TRUE(ends(resumed, 0, "1 new results"));
    EXPECT_TRUE(ends(resumed, 0, "skipping line 3"));
    EXPECT_TRUE(ends(resumed, 0, "skipping line 4"));
    EXPECT_EQ(json_lines(on_directory({"report", "--json"}).output).size(), 2U);

    std::filesystem::remove(path("tuning/baselines.jsonl"));
    EXPECT_TRUE(ends(halconv({"kernels", "--kernels", directory}), 2, "has no baselines.jsonl"));
    EXPECT_TRUE(ends(on_directory({"adopt", "--catalog", catalog}), 0, "has not been timed"));
    EXPECT_FALSE(std::filesystem::exists(catalog));
    std::filesystem::remove_all(path("tuning/kernels"));
    EXPECT_TRUE(ends(support::run_process(measure), 1, "is missing"));
}

TEST_F(Tune, NeverReusesAnotherDevicesResultsOrAnEditedSchedules) {
    ASSERT_TRUE(ends(halconv(working_search()), 0, "2 new results"));
    std::string elsewhere;
    for (Json result : results()) {
        result["device"] = "Another CPU";
        elsewhere += harness::json_line(result);
    }
    write_file(results_file, elsewhere);
    const Outcome measured = on_directory({"measure"});
    EXPECT_TRUE(ends(measured, 0, "not reusing the results from Another CPU"));
    EXPECT_TRUE(ends(measured, 0, "2 new results"));

    set_baselines(directory, 1e3);
    std::ofstream(schedule, std::ios::app) << "const char* edited() { return \"edited\"; }\n";
    EXPECT_TRUE(ends(on_directory({"adopt", "--catalog", catalog}), 2, "has been edited"));
    EXPECT_FALSE(std::filesystem::exists(catalog));
    const Outcome again = halconv(working_search());
    EXPECT_TRUE(ends(again, 0, "not reusing 2 candidates"));
    EXPECT_TRUE(ends(again, 0, "2 new results"));
    EXPECT_TRUE(ends(on_directory({"report"}), 0, "leaving out 4 results"));
}

TEST_F(Tune, AHeaderCountsAndAMovedProjectIsAdopted) {
    std::filesystem::create_directory(path("my project"));
    const std::string header = path("my project/size.hpp"), mine = path("my project/mine.cpp");
    write_file(header, "// As it was tuned.\n");
    write_file(mine, "#include \"size.hpp\"\n" + read_file(schedule));
    ASSERT_TRUE(ends(halconv({"tune", "run", problem, "--dir", path("my project/tuning"),
                              "--schedule", mine, "--set", "fault=0", "--candidates", "1"}),
                     0, "the plan's choice under ordered"));
    set_baselines(path("my project/tuning"), 1e3);
    std::filesystem::rename(path("my project"), path("moved"));
    const auto adopted_file = [&](const std::string& from) {
        EXPECT_TRUE(
            ends(halconv({"tune", "adopt", "--dir", from, "--catalog", catalog}), 0, "rebuild"));
        return Json::parse(read_file(catalog))["kernels"].back()["file"].get<std::string>();
    };
    EXPECT_EQ(adopted_file(path("moved/tuning")), "moved/mine.cpp");

    write_file(path("moved/size.hpp"), "// As it is now.\n");
    EXPECT_TRUE(
        ends(halconv({"tune", "adopt", "--dir", path("moved/tuning"), "--catalog", catalog}), 2,
             "size.hpp has been edited"));

    std::filesystem::rename(path("moved/tuning"), directory);
    std::filesystem::remove_all(path("moved"));
    const std::filesystem::path kept = path(adopted_file(directory));
    EXPECT_EQ(read_file(kept.parent_path() / "size.hpp"), "// As it was tuned.\n");
}

TEST_F(Tune, AModelsBudgetGoesWhereItsTimeIs) {
    const std::string rare = "n=1,c=3,h=25,w=25,o=4,k=3";
    write_file(path("model.json"),
               Json{{problem, 1000}, {rare, 1}, {problem + ",op=weight_gradient", 5000}}.dump());
    const Outcome outcome =
        halconv({"tune", "run", "--problems", path("model.json"), "--dir", directory, "--schedule",
                 schedule, "--set", "fault=0", "--candidates", "2"});
    ASSERT_TRUE(ends(outcome, 0, "of 3 problems gained"));
    // The schedule takes no weight gradient. Its kernels are slow, so they are tried nowhere else.
    ASSERT_EQ(results().size(), 2U);
    for (const Json& result : results()) EXPECT_EQ(result["problem"], problem);
    set_baselines(directory, 100);  // So long that the winner's own time hardly shows in the total.
    EXPECT_TRUE(
        ends(on_directory({"report"}), 0, "take 600100 ms with the plans' own choices, and 500"));
}

TEST_F(Tune, RetriesWhatFailedByAccident) {
    // A compiler that cannot link a kernel while the file `full` exists.
    write_file(path("c++"),
               "#!/bin/sh\nif [ \"$1\" = -shared -a -e " + path("full") +
                   " ]; then echo No space left on device >&2; exit 1; fi\nexec c++ \"$@\"\n");
    std::filesystem::permissions(path("c++"), std::filesystem::perms::owner_all);
    write_file(path("full"), "");
    const Words command = Words{"env", "CXX=" + path("c++"), HALCONV_COMMAND} + working_search();
    ASSERT_TRUE(ends(support::run_process(command), 1, "no candidate works"));
    std::filesystem::remove(path("full"));
    ASSERT_TRUE(ends(support::run_process(command), 0, "2 of 2 candidates work"));

    const std::string library =
        path("tuning/kernels/" + results().back()["candidate"].get<std::string>() + ".so");
    const std::string whole = read_file(library);
    write_file(library, whole.substr(0, whole.size() / 2));
    std::filesystem::remove(results_file);
    EXPECT_TRUE(ends(on_directory({"measure"}), 0, "1 of 2 candidates work"));
    write_file(library, whole);
    EXPECT_TRUE(ends(on_directory({"measure"}), 0, "2 of 2 candidates work"));
}

TEST_F(Tune, ItsWinnerIsLoadedWithNoRebuild) {
    ASSERT_TRUE(ends(halconv(working_search() + Words{"--candidates", "1"}), 0, "1 new results"));
    const Json result = results().at(0);
    const std::string name = result["candidate"];
    const Words explain{"kernels", problem, "--device", "cpu", "--json", "--kernels", directory};
    const auto chosen = [&] { return json_lines(halconv(explain).output).at(0)["name"]; };
    set_baselines(directory, 1e-9);
    EXPECT_NE(chosen(), name);
    EXPECT_TRUE(ends(
        halconv({"bench", problem, "--device", "cpu", "--kernels", directory, "--kernel", name}), 0,
        "verified  " + name));
    set_baselines(directory, 1e3);
    EXPECT_EQ(chosen(), name);

    const auto with = [&](const char* member, const Json& value) {
        Json changed = result;
        changed[member] = value;
        write_file(results_file, harness::json_line(changed));
    };
    with("processors", 4000);
    EXPECT_EQ(halconv(explain).output.find("measured at"), std::string::npos);
    with("architecture", "sm_999");
    EXPECT_TRUE(ends(halconv(explain), 2, name + " is for sm_999"));
    with("library_hash", "0");
    EXPECT_TRUE(ends(halconv(explain), 2, name + " is damaged"));
    std::filesystem::remove_all(path("tuning/kernels"));
    EXPECT_TRUE(ends(halconv(explain), 2, name + " is missing"));
    EXPECT_TRUE(
        ends(halconv({"kernels", "--kernels", path("nowhere")}), 2, "there is no directory"));
}

TEST_F(Tune, SearchesSizesThatDivideTheProblems) {
    std::string text = read_file(schedule);
    const std::string listed = "{8, 16, 24}";
    write_file(schedule, text.replace(text.find(listed), listed.size(),
                                      "{8, 16}, Divides{Fit::output_width}"));
    std::set<int> lengths;
    for (const Json& candidate : json_lines(
             halconv(search("build", directory) + Words{"--set", "fault=0", "--json"}).output))
        lengths.insert(candidate["parameters"]["run_length"].get<int>());
    EXPECT_EQ(lengths, (std::set{8, 11, 16}));  // The output has 22 columns.
}

TEST_F(Tune, ADirectoryHoldsResultsForOneRtol) {
    const Words fast = working_search() + Words{"--numerics", "fast", "--rtol"};
    ASSERT_TRUE(ends(halconv(fast + Words{"1e-3"}), 0, ""));
    EXPECT_FALSE(results().empty());
    EXPECT_TRUE(ends(halconv(fast + Words{"1e-4"}), 2, "another --rtol"));
}

TEST_F(Tune, TwoTunersShareADirectory) {
    auto other = std::async(std::launch::async, [&] { return halconv(working_search()); });
    EXPECT_TRUE(ends(halconv(working_search()), 0, "2 of 2 candidates work"));
    EXPECT_TRUE(ends(other.get(), 0, "2 of 2 candidates work"));
    EXPECT_EQ(results().size(), 2U);
}

TEST_F(Tune, ASeedRepeatsItsCudaCandidates) {
    const auto build = [&](const std::string& name, const std::string& seed) {
        return halconv({"tune", "build", "n=1,c=8,h=64,w=64,o=8,k=3", "--dir", path(name),
                        "--schedule", "naive", "--arch", "sm_90", "--candidates", "4", "--seed",
                        seed, "--json"})
            .output;
    };
    const std::string first = build("a", "1");
    EXPECT_EQ(json_lines(first).size(), 4U);
    EXPECT_GT(json_lines(first).at(0)["traits"]["registers"], 0);
    EXPECT_EQ(build("b", "1"), first);
    EXPECT_NE(build("c", "2"), first);
}

TEST_F(Tune, BadInputMakesNoDirectory) {
    EXPECT_TRUE(ends(halconv(search("run", directory) + Words{"--set", "length=8"}), 2,
                     "no parameter 'length'"));
    EXPECT_TRUE(ends(halconv(search("run", directory) + Words{"--set", "run_length=24"}), 2,
                     "power of two"));
    EXPECT_TRUE(ends(on_directory({"report"}), 2, "there is no directory"));
    std::filesystem::create_directory(directory);
    EXPECT_TRUE(ends(on_directory({"measure"}), 2, "not a tuning directory"));
    EXPECT_TRUE(ends(on_directory({"report"}), 2, "no results.jsonl"));
    EXPECT_TRUE(std::filesystem::is_empty(directory));
}

}  // namespace
}  // namespace halconv::tests
