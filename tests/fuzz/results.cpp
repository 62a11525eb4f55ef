// Any results.jsonl gives a report, or an Error.
#include "files.hpp"
#include "fuzz.hpp"
#include "tune.hpp"

void fuzz(std::string_view bytes) {
    static const halconv::support::TemporaryDirectory directory;
    halconv::support::write_file(directory.path() / "results.jsonl", bytes);
    demand(halconv::tune::report({}, {.directory = directory.path()}) == 0);
}
