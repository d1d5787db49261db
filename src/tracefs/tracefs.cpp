#include "uprobe-count/tracefs/tracefs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "library.h"
#include "uprobe-count/base/hash.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::tracefs {
namespace {

constexpr const char* mount_command = "sudo mount -t tracefs tracefs /sys/kernel/tracing";

Diagnostic why_not_mounted() {
    const Result<std::string> known = read_file("/proc/filesystems");
    if (known && known->find("\ttracefs\n") == std::string::npos) {
        return error("this kernel has no tracefs")
            .hint("use a kernel built with CONFIG_FTRACE=y and CONFIG_UPROBE_EVENTS=y");
    }
    if (::geteuid() != 0) {
        return error("tracefs is not mounted")
            .hint(fmt::format("run this command with sudo, or mount it: {}", mount_command));
    }
    return error("tracefs is not mounted, and this process may not mount it")
        .hint(fmt::format("on the host: {}", mount_command))
        .hint("a container needs the host's: -v /sys/kernel/tracing:/sys/kernel/tracing");
}

bool locked_down() {
    const Result<std::string> modes = read_file("/sys/kernel/security/lockdown");
    return modes && modes->find("[confidentiality]") != std::string::npos;
}

Diagnostic why_no_definitions(Diagnostic failure, const std::string& root) {
    const int cause = failure.error_number;
    if (cause == ENOENT) {
        return error("this kernel has no uprobe events: {}/uprobe_events is missing", root)
            .hint("use a kernel built with CONFIG_UPROBE_EVENTS=y");
    }
    if (cause == EROFS) return std::move(failure).hint("sudo mount -o remount,rw " + root);
    if (cause == EPERM && (locked_down() || ::geteuid() == 0)) {
        return std::move(failure)
            .note("lockdown in confidentiality mode, or a security module, forbids tracing")
            .hint("boot with lockdown=integrity, which allows it");
    }
    if (cause != EACCES && cause != EPERM) return failure;
    return error("no permission to define probes in {}/uprobe_events", root)
        .hint("run this command with sudo")
        .hint("or have root let a group of yours trace: sudo uprobe-count delegate GROUP")
        .hint("--dry-run shows the probes without any privilege");
}

// The name's hash, cut to a valid file offset.
off_t lock_offset(std::string_view name) {
    return static_cast<off_t>(fnv1a(name) >> 2U);
}

}  // namespace

Result<std::string> locate() {
    const char* directory = upc_tracing_directory(::geteuid() == 0);
    if (directory == nullptr) return why_not_mounted();
    return std::string(directory);
}

Result<Tracefs> Tracefs::open() {
    TRY_ASSIGN(std::string root, locate());
    Result<Descriptor> definitions = open_file(root + "/uprobe_events", O_WRONLY | O_APPEND);
    if (!definitions) return why_no_definitions(definitions.take_error(), root);
    return Tracefs(std::move(root), *std::move(definitions));
}

std::string Tracefs::path(std::string_view file) const {
    return fmt::format("{}/{}", root_, file);
}

// Distributions backport features, so the kernel's version does not tell. Its README lists them.
Result<> Tracefs::check_features() const {
    struct Feature {
        std::string_view mention;
        std::string_view name;
    };
    static constexpr auto needed = std::to_array<Feature>({
        {"\\imm-value", "constants as fetches"},
        {"Create/append", "several probes in one event"},
        {"<array-size>", "array types"},
    });
    const Result<std::string> readme = read_file(path("README"));
    const auto mentions = [&](std::string_view text) { return readme->find(text) != text.npos; };
    // A text that does not describe fetches at all says nothing either way.
    if (!readme || !mentions("fetcharg")) return {};
    std::vector<std::string> missing;
    for (const Feature& feature : needed) {
        if (!mentions(feature.mention)) missing.emplace_back(feature.name);
    }
    if (missing.empty()) return {};
    return error("this kernel's uprobe events lack {}", join(missing, ", "))
        .hint(
            "use Linux 5.4 or later, or a kernel with its tracing backported, such as RHEL 9.4's");
}

// Not with tracefs_dynevent_create(), which writes to dynamic_events, a file that is not delegated,
// and takes one site for each event.
Result<> Tracefs::define(std::string_view line) const {
    // The kernel would take the rest for a comment, or for a command of its own.
    if (line.find_first_of(std::string_view("\n#\0", 3)) != std::string_view::npos) {
        return error("a probe's definition cannot hold '#' or a line break: {}", line);
    }
    return write_all(definitions_.get(), line, "uprobe_events");
}

Result<> Tracefs::remove_event(std::string_view group, std::string_view event) const {
    const Result<> removed = define(fmt::format("-:{}/{}", group, event));
    if (removed || removed.error().error_number == ENOENT) return {};
    Diagnostic problem = system_error(removed.error().error_number,
                                      fmt::format("cannot remove the event {}/{}", group, event));
    if (problem.error_number != EBUSY) return problem;
    return std::move(problem).note("another tracer has enabled it, or has put a trigger on it");
}

std::vector<std::string> Tracefs::groups(std::string_view prefix) const {
    return subdirectories(path("events"), prefix);
}

std::vector<std::string> Tracefs::events(std::string_view group) const {
    return subdirectories(fmt::format("{}/events/{}", root_, group));
}

std::vector<std::string> Tracefs::instances(std::string_view prefix) const {
    return subdirectories(path("instances"), prefix);
}

std::optional<LoggedError> Tracefs::logged_error(std::string_view line) const {
    const Result<std::string> log = read_file(path("error_log"));
    return log ? find_logged_error(*log, line) : std::nullopt;
}

std::vector<ListedSite> Tracefs::sites_outside(std::string_view group) const {
    const Result<std::string> definitions = read_file(path("uprobe_events"), 1U << 30U);
    return definitions ? parse_sites_outside(*definitions, group) : std::vector<ListedSite>();
}

Result<HitCounts> Tracefs::hit_counts(std::string_view event_prefix) const {
    TRY_ASSIGN(const std::string profile, read_file(path("uprobe_profile"), 1U << 30U));
    return parse_hit_counts(profile, event_prefix);
}

Result<Descriptor> Tracefs::try_lock(std::string_view name) const {
    TRY_ASSIGN(Descriptor file, open_file(path("uprobe_events"), O_WRONLY | O_APPEND));
    struct flock byte = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = lock_offset(name), .l_len = 1};
    if (::fcntl(file.get(), F_OFD_SETLK, &byte) == 0) return file;
    if (errno == EAGAIN || errno == EACCES) return Descriptor();
    return errno_error("cannot lock {}/uprobe_events", root_);
}

}  // namespace upc::tracefs
