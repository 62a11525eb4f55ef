#include "devices/cpu_quota.hpp"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>

namespace halconv::runtime {

namespace {

/// Version 2 of control groups has both numbers in one file, and version 1 has a file for each.
int64_t quota_of(const std::string& group) {
    int64_t quota = 0, period = 0;
    if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
        std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
        std::ifstream(group + "/cpu.cfs_period_us") >> period;
    }
    return quota > 0 && period > 0 ? (quota + period - 1) / period : INT_MAX;
}

}  // namespace

int quota_threads(const std::string& root) {
    int64_t least = INT_MAX;
    std::ifstream memberships(root + "/proc/self/cgroup");
    // Each line is "number:controllers:path". Version 2 lists no controllers.
    for (std::string number, controllers, path; std::getline(memberships, number, ':') &&
                                                std::getline(memberships, controllers, ':') &&
                                                std::getline(memberships, path);) {
        if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
            continue;
        const std::string mount =
            root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
        // A container may see its own group at the mount, under a path that it cannot see.
        for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
            path.resize(end);
            least = std::min(least, quota_of(mount + path));
        }
    }
    return least == INT_MAX ? 0 : static_cast<int>(least);
}

}  // namespace halconv::runtime
