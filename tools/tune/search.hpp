// Chooses which candidates to compile next.
#pragma once

#include <map>
#include <random>
#include <set>

#include "generator.hpp"

namespace halconv::tune {

/// Parameters that --set pins to one value or sweeps over several.
using Overrides = std::map<std::string, std::vector<int>>;

struct Candidate {
    const Generator* generator;
    Values values;
    halconv_traits traits;
    double estimated_ms;
};

/// One schedule's legal parameter values for one problem. Too many to list, as a rule, so it keeps
/// those that it has looked at.
class Space {
public:
    struct Setting {
        runtime::Shape shape;
        runtime::DeviceInfo device;
        Architecture architecture;
        halconv_numerics numerics;
        Overrides overrides;
        double rtol = 0;
    };

    /// Samples the space, then lets the cost model climb from the best samples.
    Space(const Generator& generator, Setting setting, uint64_t seed);

    const Generator& generator() const { return *generator_; }
    /// The legal candidates seen so far.
    std::vector<const Candidate*> seen() const;
    /// The legal candidates that differ from one of `centres` in one parameter, for each centre.
    std::vector<std::vector<const Candidate*>> neighbours(const std::vector<Values>& centres);
    /// Null if these values are illegal, or outside the space.
    const Candidate* find(const Values& values);
    /// Why the latest candidate was refused, for a space with none that is legal.
    const std::string& last_refusal() const { return last_refusal_; }

private:
    std::vector<Values> sample(uint64_t seed) const;
    void look_at(std::vector<Values> candidates);

    const Generator* generator_;
    Setting setting_;
    std::vector<std::vector<int>> choices_;  ///< For each parameter.
    std::map<Values, std::optional<Candidate>> known_;
    std::string last_refusal_;
};

struct Measured {
    Space* space;
    Values values;
    double milliseconds;
};

/// Candidates by their schedule and values.
using Taken = std::set<std::pair<const Generator*, Values>>;

/// Up to `count` candidates that are not taken, which it adds to `taken`. With `leaders`, these are
/// neighbours of the leaders while any remain. Otherwise they are the cost model's favourites,
/// spread over different tiles.
std::vector<Candidate> propose(std::vector<Space>& spaces, const std::vector<Measured>& leaders,
                               size_t count, uint64_t seed, Taken& taken);

}  // namespace halconv::tune
