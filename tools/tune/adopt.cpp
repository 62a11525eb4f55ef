// halconv tune adopt: writes the winners into a catalog.
#include <algorithm>
#include <iostream>

#include "choice.hpp"
#include "directory.hpp"
#include "error.hpp"
#include "files.hpp"
#include "generator.hpp"
#include "tune.hpp"

namespace halconv::tune {

namespace fs = std::filesystem;
using runtime::invalid;

namespace {

constexpr int catalog_version = 1;

Json read_catalog(const fs::path& file) {
    if (!fs::exists(file)) return {{"version", catalog_version}, {"kernels", Json::array()}};
    Json catalog;
    try {
        catalog = Json::parse(support::read_file(file));
    } catch (const Json::exception& error) {
        invalid(file.string(), " is not a catalog: ", error.what());
    }
    if (!catalog.contains("kernels") || !catalog["kernels"].is_array() ||
        !std::ranges::all_of(catalog["kernels"], &Json::is_object)) {
        invalid(file.string(), " is not a catalog: it has no list of kernels");
    }
    if (catalog["version"] != catalog_version) {
        invalid(file.string(), " has version ", catalog["version"].dump(),
                "; this halconv reads version 1");
    }
    return catalog;
}

/// A member to a line, which keeps the file short and its diffs readable.
std::string catalog_text(const Json& catalog) {
    const auto join = [](const Json& items, const char* indent, const auto& format) {
        std::string text;
        for (const auto& item : items.items()) {
            text += (text.empty() ? "\n" : ",\n") +
                    (indent + (items.is_object() ? Json(item.key()).dump() + ": " : "")) +
                    format(item.key(), item.value());
        }
        return text;
    };
    const auto compact = [](const std::string&, const Json& value) { return value.dump(); };
    const auto kernel = [&](const std::string&, const Json& entry) {
        return "{" + join(entry, "      ", compact) + "\n    }";
    };
    const auto member = [&](const std::string& key, const Json& value) {
        return key == "kernels" ? "[" + join(value, "    ", kernel) + "\n  ]" : value.dump();
    };
    return "{" + join(catalog, "  ", member) + "\n}\n";
}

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
    if (winner["source_hash"] != hash_of(support::read_file(file))) {
        invalid(file.string(),
                " has been edited since it was tuned; tune it again before adopting");
    }
}

/// The catalog's entry for the winner's kernel, added if there is none.
Json& entry_for(const Json& winner, Json& kernels, const fs::path& catalog) {
    Json entry{{"name", winner["candidate"]}, {"schedule", winner["schedule"]}};
    if (winner.contains("file")) {
        entry["file"] =
            fs::relative(winner["file"].get<std::string>(), fs::absolute(catalog).parent_path());
    }
    if (!Architecture(winner["architecture"]).gpu()) entry["isa"] = winner["architecture"];
    entry["parameters"] = winner["parameters"];
    for (Json& existing : kernels) {
        const auto same = [&](const char* key) {
            return existing.value(key, Json()) == entry.value(key, Json());
        };
        if (std::ranges::all_of(std::array{"schedule", "file", "isa", "parameters"}, same))
            return existing;
    }
    entry["adopted"] = true;
    return kernels.emplace_back(entry);
}

/// The winner takes over from whatever was measured for its problem, device and numerics.
void forget_rivals(const Json& winner, Json& kernels) {
    for (Json& entry : kernels) {
        if (!entry.contains("measured")) continue;
        std::erase_if(entry["measured"].get_ref<Json::array_t&>(), [&](const Json& old) {
            const bool rival = winner["problem"] == old.value("problem", "") &&
                               winner["device"] == old.value("device", "") &&
                               winner["numerics"] == old.value("numerics", "ordered");
            if (rival && old.value("median_ms", Json()) < winner["median_ms"]) {
                std::cerr << "halconv: replacing " << entry.value("name", "")
                          << ", which was faster at "
                          << runtime::format_ms(old.value("median_ms", 0.0)) << '\n';
            }
            return rival;
        });
    }
}

}  // namespace

int adopt(const TuneFlags& flags) {
    const Directory directory(flags.directory, Directory::Access::read);
    const fs::path schedules = locate_toolchain().schedules;
    const fs::path file =
        flags.catalog.empty() ? schedules / "catalog.json" : fs::path(flags.catalog);
    if (flags.catalog.empty() && !fs::exists(file))
        invalid("there is no project catalog here; give --catalog FILE");
    Json catalog = read_catalog(file);
    Json& kernels = catalog["kernels"];

    std::string summary;
    for (const auto& [key, results] : current_results(directory)) {
        for (const Json& winner : winners(results)) {
            check_unedited(winner, schedules);
            forget_rivals(winner, kernels);
            Json& entry = entry_for(winner, kernels, file);
            entry["measured"].push_back({{"problem", key.first},
                                         {"device", key.second},
                                         {"numerics", winner["numerics"]},
                                         {"median_ms", winner["median_ms"]}});
            summary +=
                runtime::text(entry.value("name", ""), " for ", key.first, " on ", key.second, ": ",
                              runtime::format_ms(winner["median_ms"]), "\n");
        }
    }
    if (summary.empty()) invalid(flags.directory, " has no working candidate to adopt");

    // An adopted kernel that now wins nowhere has no reason to be built.
    std::erase_if(kernels.get_ref<Json::array_t&>(), [](const Json& entry) {
        return entry.value("adopted", false) && entry.value("measured", Json()).empty();
    });
    support::write_file(file, catalog_text(catalog));
    std::cout << summary << "wrote " << file.string() << "; rebuild to use it\n";
    return command::done;
}

}  // namespace halconv::tune
