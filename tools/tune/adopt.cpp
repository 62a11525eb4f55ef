// halconv tune adopt: writes the winners into a catalog.
#include <iostream>

#include "catalog.hpp"
#include "directory.hpp"
#include "error.hpp"
#include "files.hpp"
#include "generator.hpp"
#include "planning/choice.hpp"
#include "tune.hpp"

namespace halconv::tune {

namespace fs = std::filesystem;
using runtime::invalid;

namespace {

/// The fastest ordered result, and the fastest of all if that is another.
std::vector<Json> winners(const std::vector<Json>& results) {
    std::vector<Json> chosen;
    for (const Json& result : ranked(results)) {
        const bool ordered = result["numerics"] == "ordered";
        if (ordered || chosen.empty()) chosen.push_back(result);
        if (ordered) break;
    }
    return chosen;
}

void check_unedited(const Json& winner, const fs::path& schedules) {
    const fs::path builtin = schedules / (winner["schedule"].get<std::string>() + ".cpp");
    const fs::path file = winner.value("file", builtin.string());
    if (winner["source_hash"] == hash_of(support::read_file(file))) return;
    // An upgrade changes the schedules that ship, and keeps the meaning of their parameters.
    const bool upgraded =
        !winner.contains("file") && winner.value("release", Json()) != halconv_version();
    if (!upgraded) {
        invalid(file.string(),
                " has been edited since it was tuned; tune it again before adopting");
    }
    std::cerr << "halconv: another release timed " << winner["candidate"].get<std::string>()
              << "; check it with `halconv bench` after rebuilding\n";
}

/// The winner's kernel, as an entry of this catalog.
Json entry_for(const Json& winner, const fs::path& catalog) {
    Json entry{{"name", winner["candidate"]}, {"schedule", winner["schedule"]}};
    if (winner.contains("file")) {
        entry["file"] =
            fs::relative(winner["file"].get<std::string>(), fs::absolute(catalog).parent_path());
    }
    if (!Architecture(winner["architecture"]).gpu()) entry["isa"] = winner["architecture"];
    entry["parameters"] = winner["parameters"];
    return entry;
}

}  // namespace

int adopt(const TuneFlags& flags) {
    const Directory directory(flags.directory, Directory::Access::read);
    const fs::path schedules = locate_toolchain().schedules;
    const fs::path file =
        flags.catalog.empty() ? schedules / "catalog.json" : fs::path(flags.catalog);
    if (flags.catalog.empty() && !fs::exists(file))
        invalid("there is no project catalog here; give --catalog FILE");
    Catalog catalog =
        fs::exists(file) ? Catalog(support::read_file(file, largest_json), file) : Catalog();

    std::string summary;
    for (const auto& [key, results] : current_results(directory)) {
        for (const Json& winner : winners(results)) {
            check_unedited(winner, schedules);
            const std::string name =
                catalog.adopt(entry_for(winner, file),
                              {{"problem", key.first},
                               {"device", key.second},
                               {"numerics", winner["numerics"]},
                               {"median_ms", winner.value("unguarded_ms", winner["median_ms"])}});
            summary += runtime::text(name, " for ", key.first, " on ", key.second, ": ",
                                     runtime::format_ms(winner["median_ms"]), "\n");
        }
    }
    if (summary.empty()) invalid(flags.directory, " has no working candidate to adopt");

    support::write_file(file, catalog.text());
    std::cout << summary << "wrote " << file.string() << "; rebuild to use it\n";
    return command::done;
}

}  // namespace halconv::tune
