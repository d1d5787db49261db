#include "uprobe-count/tracefs/instance.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <memory>

#include "library.h"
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
constexpr std::array options_on = {"overwrite", "markers", "context-info"};
constexpr std::array options_off = {"stacktrace",
                                    "userstacktrace",
                                    "pause-on-trace",
                                    "disable_on_free",
                                    "latency-format",
                                    "raw",
                                    "hex",
                                    "bin",
                                    "fields",
                                    "printk-msg-only",
                                    "sym-offset",
                                    "sym-addr"};

using InstanceHandle = std::unique_ptr<tracefs_instance, decltype(&tracefs_instance_free)>;

// The library gives null both for an error and for an empty file, so clear errno before it reads.
int take_contents(char* allocated, std::string& contents) {
    if (allocated == nullptr) return errno != 0 ? -1 : 0;
    const std::unique_ptr<char, decltype(&std::free)> owner(allocated, &std::free);
    contents = allocated;
    return 0;
}

}  // namespace

std::string Instance::path(std::string_view file) const {
    return fmt::format("{}/instances/{}/{}", root_, name_, file);
}

bool Instance::exists() const {
    return static_cast<bool>(call("open", "", [](tracefs_instance*) { return 0; }));
}

// The library has handles only for instances that exist, and anybody may remove this one at any
// time. So each call gets its own, which costs two stat() calls.
Result<> Instance::call(std::string_view verb, std::string_view file,
                        const std::function<int(tracefs_instance*)>& action) const {
    const InstanceHandle handle(tracefs_instance_alloc(root_.c_str(), name_.c_str()),
                                &tracefs_instance_free);
    if (handle) {
        errno = 0;
        if (action(handle.get()) >= 0) return {};
    }
    return errno_error("cannot {} {}/instances/{}/{}", verb, root_, name_, file);
}

Result<std::string> Instance::read(const std::string& file) const {
    std::string contents;
    TRY(call("read", file, [&](tracefs_instance* handle) {
        return take_contents(tracefs_instance_file_read(handle, file.c_str(), nullptr), contents);
    }));
    return contents;
}

// Not with tracefs_instance_file_write(), whose O_TRUNC would empty the list in the file.
Result<> Instance::append(const char* file, const std::string& text) const {
    return call("write", file, [&](tracefs_instance* handle) {
        return tracefs_instance_file_append(handle, file, text.c_str());
    });
}

Result<> Instance::truncate(const char* file) const {
    return call("clear", file, [&](tracefs_instance* handle) {
        return tracefs_instance_file_clear(handle, file);
    });
}

Result<> Instance::create() const {
    const InstanceHandle handle(tracefs_instance_create(name_.c_str()), &tracefs_instance_free);
    const int cause = handle ? EEXIST : errno;
    // The library adopts an instance that exists, which would be somebody else's.
    if (handle && tracefs_instance_is_new(handle.get())) return {};
    return system_error(cause, "cannot make the trace instance " + path(""));
}

Result<> Instance::remove() const {
    // Left to rmdir, the events go after the pid filter, and that waits for more grace periods.
    (void)truncate("set_event");
    const Result<> removed = call("remove the trace instance", "", tracefs_instance_destroy);
    const int cause = removed ? 0 : removed.error().error_number;
    if (removed || cause == ENOENT || cause == ENODEV) return {};
    if (cause != EBUSY) return removed;
    return removed.take_error().note("another process has one of its files open");
}

Result<> Instance::vacate() const {
    TRY(truncate("set_event"));
    TRY(truncate("set_event_pid"));
    TRY(set_option("event-fork", false));
    TRY(resize(8U << 10U));
    return clear();
}

Result<> Instance::resize(std::uint64_t bytes_per_cpu) const {
    return call("write", "buffer_size_kb", [&](tracefs_instance* handle) {
        constexpr int every_cpu = -1;
        return tracefs_instance_set_buffer_size(handle, bytes_per_cpu / 1024, every_cpu);
    });
}

Result<> Instance::prepare_buffer(std::uint64_t bytes_per_cpu) const {
    // Only `mono` is in nanoseconds, agrees across CPUs and can be read from user space.
    TRY(append("trace_clock", "mono"));
    if (const Result<> sized = resize(bytes_per_cpu); !sized) {
        return sized.take_error()
            .note(fmt::format("asked for {} on each CPU", format_size(bytes_per_cpu)))
            .hint("choose a smaller --buffer-size");
    }
    return {};
}

Result<> Instance::prepare() const {
    for (const char* option : options_on) TRY(set_option(option, true));
    for (const char* option : options_off) {
        // Not every kernel has every option.
        Result<> turned_off = set_option(option, false);
        if (!turned_off && turned_off.error().error_number != EINVAL) return turned_off;
    }
    (void)append("buffer_percent", wake_percent);  // readers also wake by the clock
    return set_recording(true);
}

// The library writes the option's own file. That fails for an option that is newer than the
// library, and in a delegated instance, where those files are root's.
Result<> Instance::set_option(const std::string& option, bool on) const {
    return call("write", "trace_options", [&](tracefs_instance* handle) {
        if (upc_set_option(handle, option.c_str(), on) == 0) return 0;
        return tracefs_instance_file_append(handle, "trace_options",
                                            (on ? option : "no" + option).c_str());
    });
}

Result<> Instance::set_recording(bool on) const {
    return call("write", "tracing_on", on ? tracefs_trace_on : tracefs_trace_off);
}

bool Instance::is_recording() const {
    const auto check = [](tracefs_instance* handle) {
        return tracefs_trace_is_on(handle) == 1 ? 0 : -1;
    };
    return static_cast<bool>(call("read", "tracing_on", check));
}

Result<> Instance::clear() const {
    return truncate("trace");
}

Result<> Instance::follow(std::span<const std::int32_t> tids) const {
    TRY(set_option("event-fork", true));
    return append("set_event_pid", fmt::format("{}\n", fmt::join(tids, " ")));
}

Result<std::set<std::int32_t>> Instance::followed() const {
    TRY_ASSIGN(const std::string listing, read("set_event_pid"));
    std::set<std::int32_t> tids;
    for (const std::string_view line : split(listing, '\n')) {
        if (const auto tid = parse_unsigned(line)) tids.insert(static_cast<std::int32_t>(*tid));
    }
    return tids;
}

// Not with tracefs_event_enable(). That takes names as regular expressions and tries them on every
// group of the kernel, and it writes the `enable` files, which in a delegated instance are root's.
Result<> Instance::enable(const std::string& group, const std::string& event) const {
    return append("set_event", fmt::format("{}:{}\n", group, event));
}

Result<> Instance::disable(const std::string& group, const std::string& event) const {
    return append("set_event", fmt::format("!{}:{}\n", group, event));
}

Result<> Instance::set_filter(const std::string& group, const std::string& event,
                              const std::string& filter) const {
    return call("write the filter in", fmt::format("events/{}/{}", group, event),
                [&](tracefs_instance* handle) {
                    return tracefs_event_file_append(handle, group.c_str(), event.c_str(), "filter",
                                                     filter.c_str());
                });
}

Result<std::set<std::string>> Instance::enabled_events() const {
    TRY_ASSIGN(const std::string listing, read("set_event"));
    std::set<std::string> events;
    for (const std::string_view line : split(listing, '\n')) events.emplace(line);
    return events;
}

Result<std::string> Instance::format(const std::string& group, const std::string& event) const {
    std::string format;
    TRY(call("read the format in", fmt::format("events/{}/{}", group, event),
             [&](tracefs_instance* handle) {
                 return take_contents(tracefs_event_file_read(handle, group.c_str(), event.c_str(),
                                                              "format", nullptr),
                                      format);
             }));
    return format;
}

std::vector<std::int32_t> Instance::cpus() const {
    return numbered_subdirectories(path("per_cpu"), "cpu");
}

std::uint32_t Instance::page_bytes() const {
    const Result<std::string> chosen = read("buffer_subbuf_size_kb");
    const std::uint64_t chosen_kb = chosen ? parse_unsigned(trim(*chosen)).value_or(0) : 0;
    return chosen_kb != 0 ? chosen_kb * 1024 : ::sysconf(_SC_PAGESIZE);
}

BufferStats Instance::stats() const {
    BufferStats sum;
    for (const std::uint32_t cpu : cpus()) {
        const Result<std::string> text = read(fmt::format("per_cpu/cpu{}/stats", cpu));
        const BufferStats one = parse_buffer_stats(text ? *text : "");
        sum.read_events += one.read_events;
        sum.lost_events += one.lost_events;
        sum.waiting_events += one.waiting_events;
        sum.active_cpus += one.active_cpus;
    }
    return sum;
}

}  // namespace upc::tracefs
