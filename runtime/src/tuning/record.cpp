#include "tuning/record.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <sstream>

#include "devices/device.hpp"
#include "error.hpp"

namespace halconv::runtime {

namespace {

std::string_view trimmed(std::string_view json) {
    constexpr std::string_view blanks = " \t\r\n";
    if (json.starts_with("\xEF\xBB\xBF")) json.remove_prefix(3);
    json.remove_prefix(std::min(json.find_first_not_of(blanks), json.size()));
    return json.substr(0, json.find_last_not_of(blanks) + 1);
}

/// An object's names and values in turn; none unless its brackets and quotes all close at its end.
std::vector<std::string_view> split_object(std::string_view json) {
    std::vector<std::string_view> pieces;
    if (!json.starts_with('{')) return {};
    int depth = 0;
    bool quoted = false;
    for (size_t i = 0, start = 1; i < json.size(); ++i) {
        const char letter = json[i];
        if (quoted && letter == '\\') ++i;
        if (letter == '"') quoted = !quoted;
        if (quoted) continue;
        if (letter == '{' || letter == '[') ++depth;
        if (letter == '}' || letter == ']') --depth;
        if (depth == 0 || (depth == 1 && (letter == ':' || letter == ','))) {
            pieces.push_back(trimmed(json.substr(start, i - start)));
            start = i + 1;
        }
        if (depth == 0) return i + 1 == json.size() ? pieces : std::vector<std::string_view>();
    }
    return {};
}

/// The strings that are read are names, so the only escapes that they have are \" \\ and \/.
std::string unquoted(std::string_view json) {
    if (json.size() < 2 || json.front() != '"' || json.back() != '"') return {};
    std::string letters;
    for (size_t i = 1; i + 1 < json.size(); ++i) letters += json[json[i] == '\\' ? ++i : i];
    return letters;
}

}  // namespace

Record::Record(std::string_view json) {
    const std::vector<std::string_view> pieces = split_object(trimmed(json));
    for (size_t i = 0; i + 1 < pieces.size(); i += 2) members_[unquoted(pieces[i])] = pieces[i + 1];
}

std::string_view Record::value(const std::string& name) const {
    const auto member = members_.find(name);
    return member != members_.end() ? member->second : std::string_view();
}

std::string Record::text(const std::string& name) const { return unquoted(value(name)); }

std::optional<double> Record::number(const std::string& name) const {
    const std::string digits(value(name));
    const char* const last = digits.c_str() + digits.size();
    double number = 0;
    const auto [end, error] = std::from_chars(digits.c_str(), last, number);
    if (error != std::errc() || end != last || !std::isfinite(number)) return std::nullopt;
    return number;
}

std::string read_tuning_file(const std::filesystem::path& file) {
    std::error_code missing;
    const uintmax_t size = std::filesystem::file_size(file, missing);
    if (missing) return {};
    if (size > largest_records_file)
        invalid(file.string(), " is too large: the limit is ", largest_records_file, " bytes");
    std::string bytes(size, '\0');
    if (!std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes)))
        invalid("cannot read ", file.string());
    return bytes;
}

std::vector<Record> read_records(const std::filesystem::path& file) {
    std::vector<Record> records;
    std::istringstream lines(read_tuning_file(file));
    for (std::string line; std::getline(lines, line);) {
        Record record(line);
        check_version(record, file);
        if (record.number("version")) records.push_back(std::move(record));
    }
    return records;
}

std::string recorded_device_key(const std::string& name, const std::string& architecture,
                                double processors) {
    DeviceInfo device{name, architecture.starts_with("sm_")};
    device.processors = static_cast<int>(std::clamp(processors, 0.0, 1e6));
    return device.processors > 0 ? device.key() : device.name;
}

void check_version(const Record& record, const std::filesystem::path& file) {
    if (record.number("version") > tuning_format_version)
        unsupported(file.string(), " was written by a later release of halconv");
}

}  // namespace halconv::runtime
