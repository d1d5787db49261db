// Processes, as /proc shows them. One that is gone has no threads, files or name.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace upc {

std::string proc_path(std::int32_t pid, std::string_view file);
// Empty where it cannot be read.
std::string read_proc(std::int32_t pid, std::string_view file);

// What the kernel adds to the path of a file that no longer has it.
constexpr std::string_view deleted_mark = " (deleted)";

// A line of /proc/PID/maps.
struct FileMapping {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::uint64_t offset = 0;
    std::uint64_t inode = 0;
    bool writable = false;
    bool executable = false;
    bool deleted = false;
    std::string path;  // without deleted_mark
};

// Memory that is no file's has an empty path, or one like "[stack]".
std::vector<FileMapping> parse_all_mappings(std::string_view maps);
// Only those of files.
std::vector<FileMapping> parse_mappings(std::string_view maps);
std::vector<FileMapping> mappings_of(std::int32_t pid);
// Whether it is executable, and may be of the file that stat() describes so.
bool maps_code_of(std::int32_t pid, const FileMapping& mapping, std::uint64_t device,
                  std::uint64_t inode);

// Of a process's memory. None unless all can be read.
std::vector<std::uint64_t> read_words(std::int32_t pid, std::uint64_t address, std::size_t count);

// From /proc/PID/stat.
struct ProcessStatus {
    std::int32_t parent = 0;
    bool has_ended = false;  // with all its threads
    bool has_terminal = false;
    std::uint64_t start_ticks = 0;  // since the boot
};
std::optional<ProcessStatus> status_of(std::int32_t pid);

std::vector<std::int32_t> all_processes();
// Those that ran during the call, apart from `pids` themselves, this process and what it has
// started.
std::vector<std::int32_t> descendants_of(std::span<const std::int32_t> pids);
std::vector<std::int32_t> threads_of(std::int32_t pid);
std::optional<std::int32_t> process_of(std::int32_t tid);
std::string thread_name(std::int32_t tid);
// Once a process's first thread has ended, only the others' directories show its memory and root.
// 0 if there is none.
std::int32_t living_thread(std::int32_t pid);
// False for a zombie too.
bool is_running(std::int32_t pid);

// A line of /proc/locks, which leaves out the locks of processes in other pid namespaces.
struct FileLock {
    std::string kind;  // "FLOCK", "LEASE", ...
    std::int32_t pid = 0;
    bool is_waiting = false;  // for a lock before it in the list
};
// `device` is as stat() gives it. Some file systems show another one in this list, so the inode
// alone serves if no lock has both.
std::vector<FileLock> parse_locks(std::string_view locks, std::uint64_t device,
                                  std::uint64_t inode);
// Slow: reading /proc/locks makes the kernel wait for an RCU grace period.
std::vector<FileLock> locks_on(int descriptor);

}  // namespace upc
