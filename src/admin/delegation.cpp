#include "uprobe-count/admin/delegation.hpp"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/install/session.hpp"
#include "uprobe-count/process/accounts.hpp"
#include "uprobe-count/process/signals.hpp"

namespace upc::admin {
namespace {

using tracefs::Instance;
using tracefs::Tracefs;

// Holds the mount's options from before, and like the delegation itself does not outlive a boot.
constexpr const char* undo_file = "/run/uprobe-count.delegated";
constexpr const char* default_mount_options = "gid=0,mode=700";

// All that a run or a set writes in its instance.
constexpr std::array instance_controls = {"buffer_percent", "buffer_size_kb", "set_event",
                                          "set_event_pid",  "trace",          "trace_clock",
                                          "trace_marker",   "trace_options",  "tracing_on"};

Result<Tracefs> open_as_root() {
    if (::geteuid() != 0) {
        return error("only root can delegate tracing").hint("run this command with sudo");
    }
    return Tracefs::open();
}

Result<gid_t> find_group(const std::string& name) {
    if (const std::optional<gid_t> known = process::group_named(name)) return *known;
    const std::optional<std::uint64_t> number = parse_unsigned(name);
    if (number && *number < UINT32_MAX) return static_cast<gid_t>(*number);
    return error("there is no such group")
        .at({name, 0, name.size()})
        .hint(fmt::format("make it, and join it: sudo groupadd {0}; sudo usermod -aG {0} USER",
                          shell_quote(name)));
}

// The `gid` option gives the group to every file, those of later events too.
Result<> remount(const std::string& root, const std::string& options) {
    struct statvfs now = {};
    ::statvfs(root.c_str(), &now);
    static_assert(int{ST_NOSUID} == MS_NOSUID && int{ST_NODEV} == MS_NODEV &&
                  int{ST_NOEXEC} == MS_NOEXEC);
    const unsigned long flags = MS_REMOUNT | (now.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC));
    if (::mount(nullptr, root.c_str(), nullptr, flags, options.c_str()) == 0) return {};
    return errno_error("cannot remount {} with {}", root, options);
}

Result<> set_access(const std::string& path, gid_t group, mode_t mode) {
    if (::chown(path.c_str(), 0, group) == 0 && ::chmod(path.c_str(), mode) == 0) return {};
    return errno_error("cannot change the permissions of {}", path);
}

Result<> remember_mount(const std::string& root) {
    struct stat status = {};
    if (::access(undo_file, F_OK) == 0 || ::stat(root.c_str(), &status) != 0) return {};
    ::mkdir("/run", 0755);
    return replace_file(undo_file,
                        fmt::format("gid={},mode={:o}", status.st_gid, status.st_mode & 07777U));
}

Result<> make_pool(const Tracefs& tracefs, std::size_t size) {
    for (std::size_t number = 0; number < size; ++number) {
        const Instance instance(tracefs, fmt::format("{}{}", install::pool_prefix, number));
        if (instance.exists()) continue;
        TRY(instance.create());
        TRY(instance.vacate());
    }
    return {};
}

// Gives whether it is gone.
Result<bool> remove_if_free(const Tracefs& tracefs, const std::string& name) {
    TRY_ASSIGN(const Descriptor lock, tracefs.try_lock(name));
    const std::string suffix = "_p" + name.substr(install::pool_prefix.size());
    const auto uses_it = [&](const std::string& group) { return group.ends_with(suffix); };
    if (!lock || std::ranges::any_of(tracefs.groups(install::set_prefix), uses_it)) return false;
    TRY(Instance(tracefs, name).remove());
    return true;
}

}  // namespace

Result<std::size_t> delegate(const std::string& group, std::size_t instances) {
    TRY_ASSIGN(const gid_t id, find_group(group));
    TRY_ASSIGN(const Tracefs tracefs, open_as_root());
    if (tracefs.root().ends_with("/debug/tracing")) {
        return error("tracefs is mounted only under debugfs, which is root's alone")
            .hint("sudo mount -t tracefs tracefs /sys/kernel/tracing");
    }
    const process::HeldSignals held;
    TRY(remember_mount(tracefs.root()));
    TRY(make_pool(tracefs, instances));
    TRY(remount(tracefs.root(), fmt::format("gid={},mode=750", id)));
    const std::vector<std::string> pool = tracefs.instances(install::pool_prefix);
    for (const std::string& name : pool) {
        const Instance instance(tracefs, name);
        for (const char* file : instance_controls) TRY(set_access(instance.path(file), id, 0660));
    }
    TRY(set_access(tracefs.path("uprobe_events"), id, 0660));
    return pool.size();
}

Result<bool> undo_delegation() {
    TRY_ASSIGN(const Tracefs tracefs, open_as_root());
    const process::HeldSignals held;
    const Result<std::string> before = read_file(undo_file);
    const std::vector<std::string> pool = tracefs.instances(install::pool_prefix);
    if (!before && pool.empty()) return false;
    TRY(set_access(tracefs.path("uprobe_events"), 0, 0640));
    TRY(remount(tracefs.root(), before ? *before : default_mount_options));

    install::remove_dead_runs(tracefs);
    std::size_t busy = 0;
    for (const std::string& name : pool) {
        TRY_ASSIGN(const bool is_gone, remove_if_free(tracefs, name));
        busy += is_gone ? 0 : 1;
    }
    if (busy > 0) {
        return error("the group can no longer trace, but still uses {}", plural(busy, "instance"))
            .hint("`uprobe-count clean` shows the runs and sets; when they are gone, undo again");
    }
    ::unlink(undo_file);
    return true;
}

}  // namespace upc::admin
