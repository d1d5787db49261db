#include "uprobe-count/tracefs/instance.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"

namespace upc::tracefs {
namespace {

// How full a buffer gets before it wakes its reader. Waking costs the traced thread an interrupt,
// so not for every record; what is left of the buffer must last until the reader runs.
constexpr const char* wake_percent = "10";

// A new instance copies the top level's options, which anybody may have changed. These are the
// ones that decide what is recorded, or how the `trace` file shows a marker. Overwriting marks each
// gap in the stream, which dropping does not. record-cmd and record-tgid are never turned off: the
// kernel would do that to the events of every instance (trace_event_enable_cmd_record).
constexpr auto needed_options = std::to_array<std::string_view>(
    {"overwrite", "markers", "nostacktrace", "nouserstacktrace", "nopause-on-trace",
     "nodisable_on_free", "context-info", "nolatency-format", "noraw", "nohex", "nobin", "nofields",
     "noprintk-msg-only", "nosym-offset", "nosym-addr"});

}  // namespace

Instance::Instance(const Tracefs& tracefs, std::string_view name)
    : folder_(fmt::format("{}/instances/{}", tracefs.root(), name)) {}

std::string Instance::path(std::string_view file) const {
    return fmt::format("{}/{}", folder_, file);
}

bool Instance::exists() const {
    return ::access(folder_.c_str(), F_OK) == 0;
}

Result<> Instance::create() const {
    if (::mkdir(folder_.c_str(), 0750) == 0) return {};
    const int cause = errno;
    return system_error(cause, "cannot make the trace instance " + folder_);
}

Result<> Instance::remove() const {
    // Left to rmdir, the events go after the pid filter, and that waits for more grace periods.
    (void)truncate("set_event");
    if (::rmdir(folder_.c_str()) == 0) return {};
    const int cause = errno;
    if (cause == ENOENT || cause == ENODEV) return {};
    Diagnostic problem = system_error(cause, "cannot remove the trace instance " + folder_);
    if (cause != EBUSY) return problem;
    return std::move(problem).note("another process has one of its files open");
}

Result<> Instance::vacate() const {
    TRY(truncate("set_event"));
    TRY(truncate("set_event_pid"));
    TRY(set_option("noevent-fork"));
    TRY(append_to(path("buffer_size_kb"), "8"));
    return clear();
}

Result<> Instance::prepare_buffer(std::uint64_t bytes_per_cpu) const {
    // Only `mono` is in nanoseconds, agrees across CPUs and can be read from user space.
    TRY(append_to(path("trace_clock"), "mono"));
    if (const Result<> sized =
            append_to(path("buffer_size_kb"), std::to_string(bytes_per_cpu / 1024));
        !sized) {
        return sized.take_error()
            .note(fmt::format("asked for {} on each CPU", format_size(bytes_per_cpu)))
            .hint("choose a smaller --buffer-size");
    }
    return {};
}

Result<> Instance::prepare() const {
    TRY_ASSIGN(const std::string listing, read_file(path("trace_options")));
    const std::vector<std::string_view> current = split(listing, '\n');
    for (const std::string_view option : needed_options) {
        // Not every kernel has every option.
        const std::string opposite =
            option.starts_with("no") ? std::string(option.substr(2)) : fmt::format("no{}", option);
        if (std::ranges::count(current, opposite) != 0) TRY(set_option(option));
    }
    (void)append_to(path("buffer_percent"), wake_percent);  // readers also wake by the clock
    return set_recording(true);
}

Result<> Instance::set_option(std::string_view option) const {
    return append_to(path("trace_options"), option);
}

Result<> Instance::set_recording(bool on) const {
    return append_to(path("tracing_on"), on ? "1" : "0");
}

bool Instance::is_recording() const {
    return read_number("tracing_on") != 0;
}

Result<> Instance::clear() const {
    return truncate("trace");
}

Result<> Instance::follow(std::span<const std::int32_t> tids) const {
    TRY(set_option("event-fork"));
    return append_to(path("set_event_pid"), fmt::format("{}\n", fmt::join(tids, " ")));
}

Result<std::set<std::int32_t>> Instance::followed() const {
    TRY_ASSIGN(const std::string listing, read_file(path("set_event_pid")));
    std::set<std::int32_t> tids;
    for (const std::string_view line : split(listing, '\n')) {
        if (const auto tid = parse_unsigned(line)) tids.insert(static_cast<std::int32_t>(*tid));
    }
    return tids;
}

// Through set_event, because in a delegated instance the `enable` files of new events are root's.
Result<> Instance::enable(std::string_view group, std::string_view event) const {
    return append_to(path("set_event"), fmt::format("{}:{}\n", group, event));
}

Result<> Instance::disable(std::string_view group, std::string_view event) const {
    return append_to(path("set_event"), fmt::format("!{}:{}\n", group, event));
}

Result<> Instance::set_filter(std::string_view group, std::string_view event,
                              std::string_view filter) const {
    return append_to(path(fmt::format("events/{}/{}/filter", group, event)), filter);
}

Result<std::set<std::string>> Instance::enabled_events() const {
    TRY_ASSIGN(const std::string listing, read_file(path("set_event")));
    std::set<std::string> events;
    for (const std::string_view line : split(listing, '\n')) events.emplace(line);
    return events;
}

Result<std::string> Instance::format(std::string_view group, std::string_view event) const {
    return read_file(path(fmt::format("events/{}/{}/format", group, event)));
}

std::vector<std::uint32_t> Instance::cpus() const {
    std::vector<std::uint32_t> numbers;
    for (const std::string& name : subfolders(path("per_cpu"), "cpu")) {
        if (const auto number = parse_unsigned(name.substr(3))) numbers.push_back(*number);
    }
    std::ranges::sort(numbers);
    return numbers;
}

std::uint32_t Instance::page_bytes() const {
    const std::uint64_t chosen_kb = read_number("buffer_subbuf_size_kb");
    return chosen_kb != 0 ? chosen_kb * 1024 : ::sysconf(_SC_PAGESIZE);
}

std::uint64_t Instance::bytes_per_cpu() const {
    return read_number("buffer_size_kb") * 1024;
}

BufferStats Instance::stats() const {
    BufferStats sum;
    for (const std::uint32_t cpu : cpus()) {
        const Result<std::string> text = read_file(path(fmt::format("per_cpu/cpu{}/stats", cpu)));
        const BufferStats one = parse_buffer_stats(text ? *text : "");
        sum.read_events += one.read_events;
        sum.lost_events += one.lost_events;
        sum.waiting_events += one.waiting_events;
        sum.active_cpus += one.active_cpus;
    }
    return sum;
}

Result<> Instance::truncate(std::string_view file) const {
    TRY(open_file(path(file), O_WRONLY | O_TRUNC));
    return {};
}

std::uint64_t Instance::read_number(std::string_view file) const {
    const Result<std::string> text = read_file(path(file));
    return text ? parse_unsigned(trim(*text)).value_or(0) : 0;
}

}  // namespace upc::tracefs
