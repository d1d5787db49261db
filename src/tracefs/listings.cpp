#include "uprobe-count/tracefs/listings.hpp"

#include "uprobe-count/base/text.hpp"

namespace upc::tracefs {

std::optional<LoggedError> find_logged_error(std::string_view log, std::string_view command) {
    constexpr std::string_view echo_prefix = "  Command: ";
    constexpr std::string_view message_prefix = "error: ";
    const std::vector<std::string_view> lines = split(log, '\n');
    std::optional<LoggedError> newest;
    for (std::size_t i = 1; i + 1 < lines.size(); ++i) {
        if (!lines[i].starts_with(echo_prefix)) continue;
        if (trim(lines[i].substr(echo_prefix.size())) != command) continue;
        const std::size_t message = lines[i - 1].find(message_prefix);
        const std::size_t caret = lines[i + 1].find('^');
        if (message == std::string_view::npos || caret == std::string_view::npos) continue;
        newest = {std::string(lines[i - 1].substr(message + message_prefix.size())),
                  caret > echo_prefix.size() ? caret - echo_prefix.size() : 0};
    }
    return newest;
}

// "p:GROUP/EVENT PATH:0x1234(0x5678) NAME=FETCH ...", where the semaphore may be left out.
std::vector<ListedSite> parse_sites_outside(std::string_view definitions, std::string_view group) {
    const std::string own = std::string(group) + "/";
    std::vector<ListedSite> sites;
    for (std::string_view line : split(definitions, '\n')) {
        line.remove_prefix(line.find(':') + 1);
        if (line.starts_with(own)) continue;
        const std::vector<std::string_view> words = split(line, ' ');
        const std::size_t colon = words.size() < 2 ? line.npos : words[1].rfind(':');
        if (colon == line.npos) continue;
        const std::string_view place = words[1].substr(colon + 1);
        if (const auto offset = parse_unsigned(place.substr(0, place.find('(')))) {
            sites.push_back(
                {std::string(words[0]), std::string(words[1].substr(0, colon)), *offset});
        }
    }
    return sites;
}

HitCounts parse_hit_counts(std::string_view profile, std::string_view event_prefix) {
    HitCounts counts;
    for (const std::string_view line : split(profile, '\n')) {
        const std::vector<std::string_view> words = split(line, ' ');
        if (words.size() != 3 || !words[1].starts_with(event_prefix)) continue;
        counts[std::string(words[1])].push_back(parse_unsigned(words[2]).value_or(0));
    }
    return counts;
}

BufferStats parse_buffer_stats(std::string_view stats) {
    BufferStats counts;
    for (const std::string_view line : split(stats, '\n')) {
        const std::vector<std::string_view> halves = split(line, ':');
        if (halves.size() != 2) continue;
        const std::string_view name = halves[0];
        const std::uint64_t number = parse_unsigned(trim(halves[1])).value_or(0);
        if (name == "read events") counts.read_events = number;
        if (name == "entries") counts.waiting_events = number;
        if (name == "overrun" || name == "commit overrun" || name == "dropped events") {
            counts.lost_events += number;
        }
    }
    counts.active_cpus = counts.all_events() != 0 ? 1 : 0;
    return counts;
}

std::unordered_map<std::int32_t, std::string> parse_saved_tasks(std::string_view listing) {
    std::unordered_map<std::int32_t, std::string> tasks;
    for (const std::string_view line : split(listing, '\n')) {
        const std::size_t space = line.find(' ');
        if (space == std::string_view::npos) continue;
        if (const auto tid = parse_unsigned(line.substr(0, space))) {
            tasks[static_cast<std::int32_t>(*tid)] = line.substr(space + 1);
        }
    }
    return tasks;
}

std::optional<std::int32_t> find_marker_writer(std::string_view trace, std::string_view marker) {
    // "  name-1234   [001] ..... 7.5: tracing_mark_write: MARKER". With record-tgid, "(  1234)" or
    // "(-------)" comes before the CPU.
    for (const std::string_view line : split(trace, '\n')) {
        if (!line.ends_with(marker)) continue;
        std::string_view task = trim(line.substr(0, line.rfind('[')));
        if (task.ends_with(')')) task = trim(task.substr(0, task.rfind('(')));
        if (const auto tid = parse_unsigned(task.substr(task.rfind('-') + 1))) {
            return static_cast<std::int32_t>(*tid);
        }
    }
    return std::nullopt;
}

}  // namespace upc::tracefs
