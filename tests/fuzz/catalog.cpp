// Any text is a catalog that can take a winner and be read back, or an Error.
#include "catalog.hpp"

#include "fuzz.hpp"

using namespace halconv::tune;

void fuzz(std::string_view bytes) {
    Catalog catalog(bytes, "input");
    catalog.adopt({{"name", "a"}, {"schedule", "cuda/a"}},
                  {{"problem", "p"}, {"device", "d"}, {"numerics", "ordered"}, {"median_ms", 1.5}});
    const std::string text = catalog.text();
    try {
        demand(Catalog(text, "output").text() == text);
    } catch (const halconv::Error&) {
        demand(false);
    }
}
