// Reads the JSON objects of a tuning directory. The runtime depends on no library for that, and
// needs little: the strings, numbers and objects that an object holds.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace halconv::runtime {

constexpr int tuning_format_version = 1;
constexpr size_t largest_records_file = size_t{256} << 20;  // Some 200,000 records.

class Record {
public:
    /// Text that is not one whole object gives a record with no members.
    explicit Record(std::string_view json);

    /// These are empty if the member is missing or of another type.
    std::string text(const std::string& name) const;
    std::optional<double> number(const std::string& name) const;
    Record object(const std::string& name) const { return Record(value(name)); }

private:
    std::string_view value(const std::string& name) const;

    std::map<std::string, std::string> members_;  ///< Their values are still JSON.
};

/// Empty if there is no such file. Throws if it is larger than `largest_records_file`.
std::string read_tuning_file(const std::filesystem::path& file);

/// The records of a file with one on each line, apart from those that are torn.
std::vector<Record> read_records(const std::filesystem::path& file);

/// A record's DeviceInfo::key. The first release recorded no `processors`, and then it is the name.
std::string recorded_device_key(const std::string& name, const std::string& architecture,
                                double processors);

/// Throws if the record is from a later release.
void check_version(const Record& record, const std::filesystem::path& file);

}  // namespace halconv::runtime
