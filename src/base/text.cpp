#include "uprobe-count/base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <limits>
#include <numeric>
#include <set>

#include "uprobe-count/base/units.hpp"

namespace upc {
namespace {

constexpr std::string_view blanks = " \t\r\n\v\f";

char32_t code_point(std::string_view character) {
    const auto lead = static_cast<unsigned char>(character[0]);
    char32_t point = character.size() == 1 ? lead : lead & (0x7fU >> character.size());
    for (const char c : character.substr(1)) point = point << 6U | (c & 0x3fU);
    return point;
}

bool steers_a_terminal(char32_t point) {
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

bool same_letter(char a, char b) {
    return std::tolower(static_cast<unsigned char>(a)) ==
           std::tolower(static_cast<unsigned char>(b));
}

// Edits that turn one into the other, where swapping neighbours is one edit and case is free.
std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> older(b.size() + 1);
    std::vector<std::size_t> old(b.size() + 1);
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (std::size_t i = 1; i <= a.size(); ++i) {
        older.swap(old);
        old.swap(row);
        row[0] = i;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const std::size_t change = same_letter(a[i - 1], b[j - 1]) ? 0 : 1;
            row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + change});
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                row[j] = std::min(row[j], older[j - 2] + 1);
            }
        }
    }
    return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
    const std::size_t first = text.find_first_not_of(blanks);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find(separator), text.size());
        if (end > 0) pieces.push_back(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return pieces;
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
    return fmt::format("{}", fmt::join(pieces, separator));
}

std::string list_some(std::span<const std::string> names, std::size_t max_named) {
    if (names.size() <= max_named) return join(names, ", ");
    return fmt::format("{} and {} more", join(names.first(max_named), ", "),
                       format_count(names.size() - max_named));
}

std::size_t utf8_length(std::string_view text) {
    if (text.empty()) return 0;
    const auto lead = static_cast<unsigned char>(text[0]);
    if (lead < 0x80) return 1;
    if (lead < 0xc2 || lead > 0xf4) return 0;
    const std::size_t length = 2 + (lead >= 0xe0 ? 1 : 0) + (lead >= 0xf0 ? 1 : 0);
    if (text.size() < length) return 0;
    for (const char c : text.substr(1, length - 1)) {
        if ((c & 0xc0) != 0x80) return 0;
    }
    const char32_t point = code_point(text.substr(0, length));
    const bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
    const bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return overlong || surrogate || point > 0x10ffff ? 0 : length;
}

std::string printable(std::string_view text) {
    std::string shown;
    shown.reserve(text.size());
    while (!text.empty()) {
        const std::size_t length = utf8_length(text);
        const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
        text.remove_prefix(character.size());
        if (length > 0 && !steers_a_terminal(code_point(character))) {
            shown += character;
        } else if (character == "\n") {
            shown += "\\n";
        } else if (character == "\t") {
            shown += "\\t";
        } else {
            for (const char c : character) shown += fmt::format("\\x{:02x}", c & 0xffU);
        }
    }
    return shown;
}

std::string shell_quote(std::string_view word) {
    const auto plain = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
               std::string_view("_-+=%@:,./").find(c) != std::string_view::npos;
    };
    if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
    std::string quoted = "'";
    for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return quoted + "'";
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
    const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
    if (hexadecimal) text.remove_prefix(2);
    std::uint64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, failure] = std::from_chars(text.data(), end, value, hexadecimal ? 16 : 10);
    if (failure != std::errc() || stop != end) return std::nullopt;
    return value;
}

std::optional<std::int64_t> parse_signed(std::string_view text) {
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    const std::optional<std::uint64_t> magnitude = parse_unsigned(text);
    const std::uint64_t largest = std::numeric_limits<std::int64_t>::max();
    if (!magnitude || *magnitude > largest + (negative ? 1 : 0)) return std::nullopt;
    return static_cast<std::int64_t>(negative ? 0 - *magnitude : *magnitude);
}

bool glob_matches(const std::string& pattern, const std::string& text) {
    return ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::vector<std::string> nearest_names(std::string_view misspelt,
                                       std::span<const std::string> names) {
    // Beyond a third of the letters, suggestions stop looking related.
    const std::size_t allowed = std::clamp<std::size_t>((misspelt.size() + 1) / 3, 1, 6);
    std::set<std::pair<std::size_t, std::string_view>> ranked;
    for (const std::string& name : names) {
        const std::size_t longer = std::max(name.size(), misspelt.size());
        const std::size_t gap = longer - std::min(name.size(), misspelt.size());
        const std::size_t distance = gap <= allowed ? edit_distance(misspelt, name) : gap;
        if (distance <= allowed) {
            ranked.emplace(distance, name);
        } else if (misspelt.size() >= 4 && name.find(misspelt) != std::string::npos) {
            ranked.emplace(allowed + gap, name);
        }
    }
    std::vector<std::string> nearest;
    for (const auto& [distance, name] : ranked) {
        if (nearest.size() == 3 || distance > ranked.begin()->first + 1) break;
        nearest.emplace_back(name);
    }
    return nearest;
}

std::optional<std::string> did_you_mean(std::string_view misspelt,
                                        std::span<const std::string> names) {
    const std::vector<std::string> nearest = nearest_names(misspelt, names);
    if (nearest.empty()) return std::nullopt;
    return fmt::format("did you mean '{}'?", join(nearest, "' or '"));
}

std::string plural(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string_view file_name_of(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

}  // namespace upc
