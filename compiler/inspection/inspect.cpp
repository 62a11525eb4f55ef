#include "inspect.hpp"

#include <iomanip>
#include <list>
#include <regex>
#include <sstream>

#include "drawing.hpp"
#include "races.hpp"
#include "traffic.hpp"

namespace halconv::compiler {

namespace {

/// Without the numbers that Halide adds to keep names apart.
std::string as_written(const std::string& names) {
    static const std::regex suffix(R"(\$\d+)");
    return std::regex_replace(names, suffix, "");
}

/// The loads of one Func in one kind of memory, or its stores.
struct Stream {
    std::string func;
    bool shared = false, writes = false;
    Traffic traffic;
    std::set<int> threads;  ///< Those that store it, if it is in shared memory.

    std::string summary() const {
        std::ostringstream out;
        out << std::fixed << std::setprecision(0) << std::setw(9) << traffic.requests << " x "
            << (shared ? "shared " : "global ") << (writes ? "store of " : "load of ")
            << as_written(func) << ": " << std::defaultfloat << std::setprecision(3);
        if (!shared) {
            out << traffic.taken / traffic.requests << " sectors, where "
                << traffic.least / traffic.requests << " would do";
        } else if (traffic.taken > traffic.least) {
            out << traffic.taken / traffic.least << "-way bank conflicts";
        } else {
            out << "no bank conflicts";
        }
        return out.str();
    }
};

class Launch {
public:
    Launch(std::string func, int threads) : func(std::move(func)), threads(threads) {}

    const std::string func;
    const int threads;

    void add(const Access& access, Drawing& drawing) {
        if (race_.empty()) race_ = races_.add(access);
        if (access.times == 0) return;
        std::string owner = access.shared ? races_.writer_under(access) : "";
        if (owner.empty()) owner = access.places.buffer;
        auto stream = std::ranges::find_if(streams_, [&](const Stream& each) {
            return each.func == owner && each.shared == access.shared &&
                   each.writes == access.writes;
        });
        if (stream == streams_.end())
            stream = streams_.insert(stream, {owner, access.shared, access.writes});
        stream->traffic.add(access);
        if (!access.writes) return;
        for (int thread = 0; thread < threads; ++thread) {
            if (access.places.bytes.at(thread) == Numbers::unknown) continue;
            stream->threads.insert(thread);
            if (stream->traffic.requests <= most_drawn_stores) draw(access, thread, drawing);
        }
    }

    void report(std::vector<std::string>& findings) const {
        if (!race_.empty()) findings.push_back("race " + as_written(race_));
        findings.push_back("memory each warp's accesses in the first block of " + as_written(func) +
                           ":");
        for (const Stream& stream : streams_) {
            if (stream.traffic.requests > 0) findings.push_back("memory " + stream.summary());
        }
        for (const Stream& stream : streams_) {
            // It is no mistake for one thread to store a single number, such as a block's total.
            if (stream.shared && stream.writes && stream.threads.size() == 1 && threads > 1 &&
                stream.traffic.requests >= 32) {
                findings.push_back("note one thread stages all of " + as_written(stream.func) +
                                   ", while the others wait: give its loops gpu_threads");
            }
        }
    }

private:
    static constexpr double most_drawn_stores = 1e5;

    static void draw(const Access& access, int thread, Drawing& drawing) {
        const Places& shown = access.shared ? access.source : access.places;
        const int element_size = drawing.element_size(shown.buffer);
        if (element_size == 0 || shown.bytes.at(thread) == Numbers::unknown) return;
        const std::string title =
            access.shared ? "The bank of each staged element of " + as_written(access.func)
                          : "Each output's thread, with a colour for each warp";
        for (int offset = 0; offset < access.size; offset += element_size) {
            const auto bank = static_cast<int>((access.places.bytes.at(thread) + offset) /
                                               bank_bytes % bank_count);
            drawing.mark(title, shown.buffer, shown.bytes.at(thread) + offset,
                         access.shared ? bank : thread, access.shared ? 1 : 32);
        }
    }

    RaceFinder races_;
    std::string race_;  ///< The first.
    std::vector<Stream> streams_;
};

}  // namespace

Inspection inspect(const Halide::Internal::Stmt& body, const ArgumentValues& arguments,
                   const Traits& traits) {
    std::list<Launch> launches;
    Drawing drawing(arguments);
    trace(body, arguments,
          {[&](const std::string& func, int threads) { launches.emplace_back(func, threads); },
           [&](const Access& access) { launches.back().add(access, drawing); }});

    Inspection found{{}, drawing.svg()};
    for (const Launch& launch : launches) launch.report(found.findings);
    const auto as_stated = [&](const Launch& launch) { return launch.threads == traits.threads; };
    if (traits.threads > 1 && !launches.empty() && std::ranges::none_of(launches, as_stated)) {
        found.findings.push_back("note traits.threads says " + std::to_string(traits.threads) +
                                 ", but the kernel has " + std::to_string(launches.back().threads) +
                                 ": the tuner ranks candidates by what the traits say");
    }
    return found;
}

}  // namespace halconv::compiler
