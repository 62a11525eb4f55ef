// How much processor time Docker, systemd or Slurm allows this process.
#pragma once

#include <string>

namespace halconv::runtime {

/// The tightest CPU quota of the process's control group and those above it, rounded up to whole
/// threads; 0 if there is none. `root` stands in front of /proc and /sys.
int quota_threads(const std::string& root = "");

}  // namespace halconv::runtime
