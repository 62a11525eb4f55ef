// halconv tune report
#include <iomanip>
#include <iostream>

#include "directory.hpp"
#include "error.hpp"
#include "files.hpp"
#include "planning/choice.hpp"
#include "report_page.hpp"
#include "tune.hpp"

namespace halconv::tune {

namespace {

/// The parameters of `result` that are not the same in every result of its schedule.
std::string distinguishing(const Json& result, const std::vector<Json>& all) {
    std::string words;
    for (const auto& parameter : result["parameters"].items()) {
        const auto differs = [&](const Json& other) {
            return other["schedule"] == result["schedule"] &&
                   other["parameters"].value(parameter.key(), Json()) != parameter.value();
        };
        if (std::ranges::any_of(all, differs))
            words += " " + parameter.key() + "=" + parameter.value().dump();
    }
    return words;
}

void print_group(const std::vector<Json>& results, const std::vector<Json>& top) {
    std::map<std::string, std::vector<std::string>> failures;
    for (const Json& result : results) {
        if (result["status"] != "ok")
            failures[result["status"]].push_back(result.value("message", ""));
    }
    std::cout << results.front()["problem"].get<std::string>() << " on "
              << results.front()["device"].get<std::string>() << ": " << results.size()
              << " candidates\n";
    for (const Json& result : top) {
        std::cout << std::setw(11) << runtime::format_ms(result["median_ms"]);
        if (result.value("peak_tflops", 0.0) > 0) {
            std::cout << std::setw(4)
                      << std::lround(100 * result.value("tflops", 0.0) /
                                     result.value("peak_tflops", 0.0))
                      << "% of peak";
        }
        std::cout << "  " << result["schedule"].get<std::string>()
                  << distinguishing(result, results) << '\n';
    }
    for (const auto& [status, messages] : failures) {
        std::cout << "  " << messages.size() << " x " << status
                  << ", such as: " << messages.front().substr(0, messages.front().find('\n'))
                  << '\n';
    }
}

/// The data sits in a script element. With no '<' in it, nothing in it can end that element.
std::string page_with(const Json& data) {
    std::string escaped;
    for (const char letter : harness::json_line(data))
        escaped += letter == '<' ? "\\u003c" : std::string(1, letter);
    constexpr std::string_view slot = "REPORT_DATA";
    std::string page = report_page;
    return page.replace(page.find(slot), slot.size(), escaped);
}

}  // namespace

int report(const CommonFlags& common, const TuneFlags& flags) {
    const Directory directory(flags.directory, Directory::Access::read);
    Json data{{"groups", Json::array()}};
    size_t stale = directory.results().size();
    for (const auto& [key, results] : current_results(directory)) {
        stale -= results.size();
        data["groups"].push_back(
            {{"problem", key.first}, {"device", key.second}, {"results", results}});
        std::vector<Json> top = ranked(results);
        top.resize(std::min(top.size(), flags.top));
        if (!common.json) {
            print_group(results, top);
            continue;
        }
        for (const Json& result : top) harness::print_json(result);
    }
    data["stale"] = stale;
    if (stale > 0)
        std::cerr << "halconv: leaving out " << stale
                  << " results of schedules that have changed since\n";
    if (data["groups"].empty())
        runtime::invalid(flags.directory, " has no current results to report");

    const std::filesystem::path page = directory.path / "report.html";
    support::write_file(page, page_with(data));
    if (!common.json) std::cout << "wrote " << page.string() << '\n';
    return command::done;
}

}  // namespace halconv::tune
