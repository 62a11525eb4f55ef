// CPU quotas, as containers and job schedulers lay out their control groups.
#include "devices/cpu_quota.hpp"

#include <gtest/gtest.h>

#include <map>

#include "files.hpp"

namespace halconv::tests {
namespace {

int quota(const std::string& memberships, std::map<std::string, std::string> files) {
    const support::TemporaryDirectory root;
    files["../../../proc/self/cgroup"] = memberships;
    for (const auto& [name, contents] : files) {
        const auto file = (root.path() / "sys/fs/cgroup" / name).lexically_normal();
        std::filesystem::create_directories(file.parent_path());
        support::write_file(file, contents);
    }
    return runtime::quota_threads(root.path());
}

TEST(CpuQuota, IsTheTightestOfTheGroupAndThoseAboveIt) {
    EXPECT_EQ(quota("0::/slurm/job/step\n", {{"slurm/cpu.max", "800000 100000\n"},
                                             {"slurm/job/cpu.max", "250000 100000\n"},
                                             {"slurm/job/step/cpu.max", "max 100000\n"},
                                             {"other/cpu.max", "100000 100000\n"}}),
              3);
}

TEST(CpuQuota, IsFoundInVersionOneAndInAContainer) {
    EXPECT_EQ(quota("3:cpuset:/a\n2:cpu,cpuacct:/b\n0::/\n", {{"cpu/a/cpu.cfs_quota_us", "1000"},
                                                              {"cpu/a/cpu.cfs_period_us", "1000"},
                                                              {"cpu/b/cpu.cfs_quota_us", "2000"},
                                                              {"cpu/b/cpu.cfs_period_us", "1000"}}),
              2);
    EXPECT_EQ(quota("0::/unseen/path\n", {{"cpu.max", "400000 100000"}}), 4);
}

TEST(CpuQuota, IsZeroWithoutALimit) {
    EXPECT_EQ(quota("0::/\n", {{"cpu.max", "max 100000"}}), 0);
    EXPECT_EQ(
        quota("1:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "1000"}}), 0);
}

}  // namespace
}  // namespace halconv::tests
