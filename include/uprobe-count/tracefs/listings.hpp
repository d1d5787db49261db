// The kernel's text files as values. Nothing here makes a system call.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace upc::tracefs {

struct LoggedError {
    std::string message;
    std::size_t column = 0;  // a byte offset into the command; may lie past its end
};

// The newest entry of error_log for exactly this command. Entries name no process, so the command
// must be unique by itself.
std::optional<LoggedError> find_logged_error(std::string_view log, std::string_view command);

// A line of uprobe_events.
struct ListedSite {
    std::string event;  // GROUP/EVENT
    std::string path;   // as it was given
    std::uint64_t offset = 0;
};
std::vector<ListedSite> parse_sites_outside(std::string_view definitions, std::string_view group);

// From uprobe_profile: for each event, the hits of its sites in order of definition.
using HitCounts = std::map<std::string, std::vector<std::uint64_t>, std::less<>>;
HitCounts parse_hit_counts(std::string_view profile, std::string_view event_prefix);

// From per_cpu/cpuN/stats, since the buffer was last cleared.
struct BufferStats {
    std::uint64_t read_events = 0;
    std::uint64_t lost_events = 0;     // that never reached a reader
    std::uint64_t waiting_events = 0;  // still in the buffer
    std::uint32_t active_cpus = 0;     // that have had any event

    [[nodiscard]] std::uint64_t all_events() const {
        return read_events + lost_events + waiting_events;
    }
};
BufferStats parse_buffer_stats(std::string_view stats);

// From saved_tgids or saved_cmdlines: what follows each thread's id.
std::unordered_map<std::int32_t, std::string> parse_saved_tasks(std::string_view listing);

// From an instance's `trace`: the thread that wrote `marker` to trace_marker.
std::optional<std::int32_t> find_marker_writer(std::string_view trace, std::string_view marker);

}  // namespace upc::tracefs
