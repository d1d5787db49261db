#include "uprobe-count/output/fitting.hpp"

#include <unistr.h>
#include <uniwidth.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "uprobe-count/base/text.hpp"

namespace upc::output {
namespace {

constexpr std::string_view dots = "...";

bool continues_character(char c) {
    return (static_cast<unsigned char>(c) & 0xc0U) == 0x80U;
}

std::string_view first_character(std::string_view text) {
    return text.substr(0, std::max<std::size_t>(utf8_length(text), 1));
}

// Output is UTF-8 whatever the user's locale is, and the machine may have no locale at all.
std::size_t cells_of(std::string_view character) {
    if (character.size() == 1) return 1;
    ucs4_t point = 0;
    ::u8_mbtouc(&point, reinterpret_cast<const std::uint8_t*>(character.data()), character.size());
    const int cells = ::uc_width(point, "UTF-8");
    return cells < 0 ? 1 : cells;
}

std::string_view last_cells(std::string_view text, std::size_t width) {
    for (std::size_t left = width_of(text); !text.empty();) {
        const std::string_view character = first_character(text);
        const std::size_t cells = cells_of(character);
        if (left <= width && cells != 0) break;
        left -= cells;
        text.remove_prefix(character.size());
    }
    return text;
}

// "...vector<int...insert": from the word that holds byte `at`, with a tree's indentation kept.
std::string shortened_around(std::string_view text, std::size_t at, std::size_t width) {
    const std::string_view name = trim(text);
    std::string cut(std::min(text.find_first_not_of(' '), width / 2), ' ');
    const std::size_t earliest = at - std::min(at, width / 6);
    while (at > earliest && std::isalnum(static_cast<unsigned char>(name[at - 1])) != 0) --at;
    while (at > 0 && at < name.size() && continues_character(name[at])) --at;
    if (at > 0) cut += dots;
    if (cut.size() >= width) return shortened(text, width);
    const std::size_t room = width - cut.size();
    const std::string_view rest = name.substr(at);
    return cut.append(width_of(rest) <= room ? last_cells(name, room) : shortened(rest, room));
}

// Different names that look the same, and the places of the texts that hold them.
struct Clash {
    std::set<std::string_view> names;
    std::vector<std::size_t> places;

    [[nodiscard]] std::size_t first_difference() const {
        const std::string_view first = *names.begin();
        return std::ranges::mismatch(first, *names.rbegin()).in1 - first.begin();
    }
};

std::vector<Clash> clashes_among(std::span<const std::string> texts,
                                 std::span<const std::string> cuts) {
    std::map<std::string_view, Clash> by_look;
    for (std::size_t place = 0; place < texts.size(); ++place) {
        if (cuts[place] == texts[place]) continue;
        Clash& alike = by_look[trim(cuts[place])];
        alike.names.insert(trim(texts[place]));
        alike.places.push_back(place);
    }
    std::vector<Clash> clashes;
    for (auto& [look, alike] : by_look) {
        if (alike.names.size() > 1) clashes.push_back(std::move(alike));
    }
    return clashes;
}

void append_wrapped(std::string& out, std::string_view line, std::size_t width) {
    constexpr std::string_view next_line = "\n  ";
    for (std::size_t room = width; width_of(line) > room; room = width - 2) {
        const std::size_t first_word = line.find_first_not_of(' ');
        std::size_t end = line.rfind(' ', first_cells(line, room).size());
        if (end == std::string_view::npos || end < first_word) end = line.find(' ', first_word);
        if (end == std::string_view::npos) break;
        out.append(line.substr(0, end)).append(next_line);
        line = trim(line.substr(end));
    }
    out += line;
}

}  // namespace

std::size_t width_of(std::string_view text) {
    std::size_t width = 0;
    while (!text.empty()) {
        const std::string_view character = first_character(text);
        width += cells_of(character);
        text.remove_prefix(character.size());
    }
    return width;
}

std::string_view first_cells(std::string_view text, std::size_t width) {
    std::size_t end = 0;
    while (end < text.size()) {
        const std::string_view character = first_character(text.substr(end));
        const std::size_t cells = cells_of(character);
        if (cells > width) break;
        width -= cells;
        end += character.size();
    }
    return text.substr(0, end);
}

std::string shortened(std::string_view text, std::size_t width) {
    if (text.size() <= width || width_of(text) <= width) return std::string(text);
    const std::size_t kept = width - std::min(width, dots.size());
    std::string cut(first_cells(text, kept - kept / 2));
    const std::string_view end = last_cells(text, kept - width_of(cut));
    return cut.append(dots.substr(0, width)).append(end);
}

std::vector<std::string> shortened_apart(std::span<const std::string> texts, std::size_t width) {
    std::vector<std::string> cuts;
    for (const std::string& text : texts) cuts.push_back(shortened(text, width));
    // Names that differ in several places may clash again, with others, for ever.
    constexpr int max_attempts = 3;
    std::vector<Clash> clashes = clashes_among(texts, cuts);
    for (int attempt = 0; attempt < max_attempts && !clashes.empty(); ++attempt) {
        for (const Clash& clash : clashes) {
            const std::size_t at = clash.first_difference();
            for (const std::size_t place : clash.places) {
                cuts[place] = shortened_around(texts[place], at, width);
            }
        }
        clashes = clashes_among(texts, cuts);
    }
    // Those get numbers, in the order of their whole names.
    std::map<std::string_view, std::size_t> numbers;
    for (const Clash& clash : clashes) {
        for (const std::string_view name : clash.names) numbers[name] = 0;
    }
    std::size_t count = 0;
    for (auto& [name, number] : numbers) number = ++count;
    for (const Clash& clash : clashes) {
        for (const std::size_t place : clash.places) {
            const std::string mark = " #" + std::to_string(numbers[trim(texts[place])]);
            cuts[place] = shortened(texts[place], width - std::min(width, mark.size())) + mark;
        }
    }
    return cuts;
}

std::string wrapped(std::string_view lines, std::optional<std::size_t> width) {
    constexpr std::size_t min_width = 20;
    if (!width) return std::string(lines);
    std::string out;
    while (!lines.empty()) {
        const std::string_view line = lines.substr(0, lines.find('\n'));
        const bool has_command = line.find("uprobe-count ") != std::string_view::npos;
        append_wrapped(out, line, has_command ? SIZE_MAX : std::max(*width, min_width));
        lines.remove_prefix(line.size());
        if (lines.empty()) break;
        out += '\n';
        lines.remove_prefix(1);
    }
    return out;
}

}  // namespace upc::output
