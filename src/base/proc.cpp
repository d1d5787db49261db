#include "uprobe-count/base/proc.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc {
namespace {

std::uint64_t hexadecimal(std::string_view text) {
    std::uint64_t value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value, 16);
    return value;
}

std::string status_field(std::int32_t tid, std::string_view name) {
    const std::string status = read_proc(tid, "status");
    for (const std::string_view line : split(status, '\n')) {
        if (line.starts_with(name)) return std::string(trim(line.substr(name.size())));
    }
    return "";
}

}  // namespace

std::string proc_path(std::int32_t pid, std::string_view file) {
    return fmt::format("/proc/{}/{}", pid, file);
}

std::string read_proc(std::int32_t pid, std::string_view file) {
    Result<std::string> text = read_file(proc_path(pid, file));
    return text ? *std::move(text) : "";
}

std::vector<FileMapping> parse_all_mappings(std::string_view maps) {
    std::vector<FileMapping> mappings;
    for (const std::string_view line : split(maps, '\n')) {
        const std::size_t name = std::min(line.find_first_of("/["), line.size());
        const std::vector<std::string_view> words = split(line.substr(0, name), ' ');
        if (words.size() != 5) continue;
        std::string_view path = line.substr(name);
        const bool deleted = path.ends_with(deleted_mark);
        if (deleted) path.remove_suffix(deleted_mark.size());
        mappings.push_back({.begin = hexadecimal(words[0]),
                            .end = hexadecimal(words[0].substr(words[0].find('-') + 1)),
                            .offset = hexadecimal(words[2]),
                            .inode = parse_unsigned(words[4]).value_or(0),
                            .writable = words[1].find('w') != std::string_view::npos,
                            .executable = words[1].find('x') != std::string_view::npos,
                            .deleted = deleted,
                            .path = std::string(path)});
    }
    return mappings;
}

std::vector<FileMapping> parse_mappings(std::string_view maps) {
    std::vector<FileMapping> mappings = parse_all_mappings(maps);
    std::erase_if(mappings, [](const FileMapping& one) { return !one.path.starts_with('/'); });
    return mappings;
}

std::vector<FileMapping> mappings_of(std::int32_t pid) {
    return parse_mappings(read_proc(pid, "maps"));
}

// /proc/PID/maps gives another device than stat does on overlayfs and btrfs.
bool maps_code_of(std::int32_t pid, const FileMapping& mapping, std::uint64_t device,
                  std::uint64_t inode) {
    if (!mapping.executable || mapping.inode != inode) return false;
    struct stat found = {};
    return mapping.deleted ||
           ::stat((proc_path(pid, "root") + mapping.path).c_str(), &found) != 0 ||
           found.st_dev == device;
}

std::vector<std::uint64_t> read_words(std::int32_t pid, std::uint64_t address, std::size_t count) {
    const Result<Descriptor> memory = open_file(proc_path(pid, "mem"), O_RDONLY);
    std::vector<std::uint64_t> words(count);
    const auto bytes = static_cast<ssize_t>(count * sizeof(std::uint64_t));
    if (!memory ||
        ::pread(memory->get(), words.data(), bytes, static_cast<off_t>(address)) != bytes)
        words.clear();
    return words;
}

std::vector<std::int32_t> all_processes() {
    return numbered_subdirectories("/proc");
}

std::optional<ProcessStatus> status_of(std::int32_t pid) {
    // The name, which comes before these fields, may hold any character.
    const std::string stat = read_proc(pid, "stat");
    const std::vector<std::string_view> fields =
        split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
    if (fields.size() < 20) return std::nullopt;
    return ProcessStatus{
        .parent = static_cast<std::int32_t>(parse_unsigned(fields[1]).value_or(0)),
        .has_ended = (fields[0] == "Z" || fields[0] == "X") && parse_unsigned(fields[17]) <= 1U,
        .has_terminal = fields[4] != "0",
        .start_ticks = parse_unsigned(fields[19]).value_or(0)};
}

// Not by /proc/PID/task/TID/children, which a kernel may lack, and which skips children while
// others exit.
std::vector<std::int32_t> descendants_of(std::span<const std::int32_t> pids) {
    // Where processes end all the time, no listing is ever sure to be whole. More listings would
    // only delay the caller there, and fewer would miss the end of a chain of short-lived parents.
    constexpr int max_listings = 20;
    std::set<std::int32_t> listed;
    std::map<std::int32_t, std::vector<std::int32_t>> children;
    // One that ended before it was looked at may have left a child that the listing lacks.
    for (int listing = 0; listing < max_listings; ++listing) {
        bool may_lack_child = false;
        for (const std::int32_t pid : all_processes()) {
            if (!listed.insert(pid).second) continue;
            const std::optional<ProcessStatus> status = status_of(pid);
            if (status && !status->has_ended) {
                children[status->parent].push_back(pid);
            } else {
                may_lack_child = true;
            }
        }
        if (!may_lack_child) break;
    }
    std::set<std::int32_t> seen(pids.begin(), pids.end());
    seen.insert(::getpid());
    std::vector<std::int32_t> found;
    for (std::vector<std::int32_t> parents(pids.begin(), pids.end()); !parents.empty();) {
        const std::int32_t parent = parents.back();
        parents.pop_back();
        for (const std::int32_t child : children[parent]) {
            if (!seen.insert(child).second) continue;
            parents.push_back(child);
            found.push_back(child);
        }
    }
    std::ranges::sort(found);
    return found;
}

std::vector<std::int32_t> threads_of(std::int32_t pid) {
    return numbered_subdirectories(proc_path(pid, "task"));
}

std::optional<std::int32_t> process_of(std::int32_t tid) {
    const std::optional<std::uint64_t> pid = parse_unsigned(status_field(tid, "Tgid:"));
    return pid ? std::optional(static_cast<std::int32_t>(*pid)) : std::nullopt;
}

std::string thread_name(std::int32_t tid) {
    std::string name = read_proc(tid, "comm");
    if (name.ends_with('\n')) name.pop_back();
    return name;
}

std::int32_t living_thread(std::int32_t pid) {
    const auto is_alive = [](std::int32_t tid) {
        const std::string state = status_field(tid, "State:");
        return !state.empty() && state[0] != 'Z' && state[0] != 'X';
    };
    if (is_alive(pid)) return pid;
    const std::vector<std::int32_t> threads = threads_of(pid);
    const auto found = std::ranges::find_if(threads, is_alive);
    return found == threads.end() ? 0 : *found;
}

bool is_running(std::int32_t pid) {
    return living_thread(pid) != 0;
}

// "1: LEASE BREAKING UNLCK 42 00:1a:731 0 EOF", and after it those that wait for it, whose file may
// be left out: "1: -> LEASE BREAKER WRITE 43 <none>:0 0 EOF".
std::vector<FileLock> parse_locks(std::string_view locks, std::uint64_t device,
                                  std::uint64_t inode) {
    const std::string inode_suffix = fmt::format(":{}", inode);
    const std::string device_prefix = fmt::format("{:02x}:{:02x}:", major(device), minor(device));
    std::vector<FileLock> of_inode;
    std::vector<FileLock> of_both;
    std::string_view file;
    for (const std::string_view line : split(locks, '\n')) {
        std::vector<std::string_view> words = split(line, ' ');
        const bool is_waiting = std::erase(words, "->") != 0;
        if (words.size() < 6) continue;
        if (!is_waiting) file = words[5];
        if (!file.ends_with(inode_suffix)) continue;
        const auto pid = static_cast<std::int32_t>(parse_unsigned(words[4]).value_or(0));
        of_inode.push_back({std::string(words[1]), pid, is_waiting});
        if (file.starts_with(device_prefix)) of_both.push_back(of_inode.back());
    }
    return of_both.empty() ? of_inode : of_both;
}

std::vector<FileLock> locks_on(int descriptor) {
    struct stat status = {};
    const Result<std::string> locks = read_file("/proc/locks");
    if (!locks || ::fstat(descriptor, &status) != 0) return {};
    return parse_locks(*locks, status.st_dev, status.st_ino);
}

}  // namespace upc
