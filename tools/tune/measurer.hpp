// Checks and times a tuning directory's candidates on one device.
#pragma once

#include "devices/device.hpp"
#include "directory.hpp"
#include "problem/shape.hpp"

namespace halconv::tune {

class Measurer {
public:
    /// `device` is as for --device, or empty for the usual one of that architecture. Throws if it
    /// is missing or of the wrong kind.
    Measurer(std::string device, const std::string& architecture, double timeout_seconds);

    const std::string& device_name() const { return info_.name; }

    /// Says so if the directory has results from elsewhere, which are not reused.
    void note_other_devices(const Directory& directory) const;

    /// Gives each current candidate a result for each problem that it accepts, unless it has one
    /// from this device. `to_come` more candidates count towards the progress. Gives the number
    /// added.
    size_t measure(Directory& directory, harness::Progress& progress, size_t to_come = 0);

private:
    Json result_for(const Json& candidate, const runtime::Shape& shape, const Json& verdict) const;

    std::string device_;
    runtime::DeviceInfo info_;
    double timeout_seconds_;
    harness::Countdown countdown_;
    size_t measured_ = 0;
};

}  // namespace halconv::tune
