#include "uprobe-count/process/processes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/process/file_identity.hpp"
#include "uprobe-count/process/launcher.hpp"
#include "uprobe-count/process/namespaces.hpp"

namespace upc::process {
namespace {

std::string link_target(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::read_symlink(path, ignored);
}

// By `self`, since /proc may belong to another pid namespace.
std::vector<FileMapping> own_mappings() {
    const Result<std::string> maps = read_file("/proc/self/maps");
    return parse_mappings(maps ? *maps : "");
}

Result<std::int32_t> parse_process(const Span& word) {
    const std::optional<std::uint64_t> number = parse_unsigned(word.covered());
    if (!number || *number == 0 || *number > INT32_MAX) {
        return error("-p takes process ids").at(word).usage();
    }
    const auto tid = static_cast<std::int32_t>(*number);
    const std::optional<std::int32_t> pid = process_of(tid);
    if (!pid || !is_running(*pid)) return error("no such process is running: {}", tid).at(word);
    if (*pid != tid) {
        return error("{} is a thread, not a process", tid)
            .at(word)
            .hint(fmt::format("attach to its process: -p {}", *pid));
    }
    if (*pid == ::getpid()) return error("uprobe-count cannot attach to itself").at(word);
    const Result<std::string> maps = read_file(proc_path(living_thread(*pid), "maps"));
    if (!maps) {
        return system_error(maps.error().error_number, fmt::format("cannot look into {}", *pid))
            .at(word)
            .hint("attach as the process's owner, or as root");
    }
    if (maps->empty()) return error("{} is a kernel thread", *pid).at(word);
    return *pid;
}

// A path that opens the very file that is mapped, preferring one that a user would know.
std::optional<std::string> way_to(const FileMapping& mapping, std::int32_t tid,
                                  const std::string& root) {
    const std::string direct =
        proc_path(tid, fmt::format("map_files/{:x}-{:x}", mapping.begin, mapping.end));
    const std::string by_name = root + mapping.path;
    // Following a link in map_files takes a capability.
    const std::optional<model::FileIdentity> mapped = identity_at(direct);
    const std::optional<model::FileIdentity> named = identity_at(by_name);
    if (named && !mapping.deleted && (!mapped || is_same_inode(*named, *mapped))) {
        return by_name;
    }
    if (mapped) return direct;
    const std::string program = proc_path(tid, "exe");
    if (link_target(program) == mapping.path + std::string(deleted_mark)) return program;
    return std::nullopt;
}

std::string root_of(std::int32_t tid) {
    const std::string root = proc_path(tid, "root");
    const bool is_ours =
        link_target(proc_path(tid, "ns/mnt")) == link_target("/proc/self/ns/mnt") &&
        link_target(root) == "/";
    return is_ours ? "" : root;
}

// /proc shows the paths of a chrooted process from our root, not from its own.
std::string as_named_by(std::int32_t tid, const std::string& path) {
    const std::string root = link_target(proc_path(tid, "root"));
    return root.size() > 1 && path.starts_with(root + "/") ? path.substr(root.size()) : path;
}

// False only if the memory there can be read, and holds nothing that the kernel has planted.
bool may_be_probed_at(const Descriptor& memory, std::uint64_t address, const model::Site& site) {
    std::array<std::uint8_t, 16> buffer = {};
    const ssize_t got =
        ::pread(memory.get(), buffer.data(), buffer.size(), static_cast<off_t>(address));
    if (got <= 0) return true;
    const machine::Machine& host = backends::host();
    if (text_of(Bytes(buffer)).starts_with(text_of(host.breakpoint()))) return true;
    // Newer kernels replace a probed nop with a call, if it is long enough.
    const std::optional<machine::Instruction> found = host.decode(Bytes(buffer), site.address);
    return found && found->flow == machine::Instruction::Flow::call &&
           site.instruction.starts_with("nop");
}

}  // namespace

std::vector<model::Mapping> code_mappings_of(std::int32_t pid, std::uint64_t time_ns) {
    std::vector<model::Mapping> code;
    for (FileMapping& mapping : mappings_of(pid)) {
        if (!mapping.executable) continue;
        if (mapping.deleted) mapping.path += deleted_mark;  // the name may be another file's now
        code.push_back(
            {time_ns, pid, mapping.begin, mapping.end, {mapping.offset}, std::move(mapping.path)});
    }
    return code;
}

Result<std::vector<std::int32_t>> parse_processes(std::span<const std::string> lists) {
    if (!lists.empty() && !in_initial_pid_namespace()) {
        return error("cannot attach from inside a pid namespace")
            .note(
                "the kernel's filter needs the ids that the host knows the threads by, and only "
                "a thread itself can reveal its own")
            .hint("attach from the host, or share its pids (docker run --pid=host)")
            .hint("or let `run` start the command, which works here");
    }
    constexpr std::string_view separators = ", \t\r\n";
    std::set<std::int32_t> pids;
    for (const std::string& list : lists) {
        Span word = {.text = "-p " + list, .begin = 3, .end = 3};
        if (list.find_first_not_of(separators) == std::string::npos) {
            return error("-p takes process ids").at(word).usage();
        }
        while ((word.begin = word.text.find_first_not_of(separators, word.end)) !=
               std::string::npos) {
            word.end = std::min(word.text.find_first_of(separators, word.begin), word.text.size());
            TRY_ASSIGN(const std::int32_t pid, parse_process(word));
            pids.insert(pid);
        }
    }
    return std::vector(pids.begin(), pids.end());
}

void look_through(std::span<const std::int32_t> pids, plan::Request& request) {
    request.hosts.known = true;
    std::set<std::string> seen;
    for (const std::int32_t pid : pids) {
        const std::int32_t tid = living_thread(pid);
        const std::string root = root_of(tid);
        request.hosts.pids.push_back(pid);
        request.hosts.programs.push_back(proc_path(tid, "exe"));
        for (FileMapping& mapping : mappings_of(tid)) {
            mapping.path = as_named_by(tid, mapping.path);
            if (!mapping.executable || !seen.insert(mapping.path).second) continue;
            if (std::optional<std::string> way = way_to(mapping, tid, root)) {
                request.open.mapped_files.emplace_back(mapping.path, *std::move(way));
            }
        }
        if (pid != pids.front()) continue;
        const std::string environment = read_proc(tid, "environ");
        request.open.search = {
            .root = root,
            .program = as_named_by(tid, link_target(proc_path(tid, "exe"))),
            .library_path = std::string(variable_in(environment, "LD_LIBRARY_PATH").value_or("")),
            .preload = std::string(variable_in(environment, "LD_PRELOAD").value_or(""))};
    }
}

// Inode numbers cannot tell, across overlayfs and btrfs. The breakpoint itself can.
std::vector<std::string> unprobed_copies(std::int32_t pid, const model::Plan& plan) {
    const std::int32_t tid = living_thread(pid);
    const Result<Descriptor> memory = open_file(proc_path(tid, "mem"), O_RDONLY);
    std::set<std::string> paths;
    for (const FileMapping& mapping : memory ? mappings_of(tid) : std::vector<FileMapping>()) {
        if (!mapping.executable || mapping.writable) continue;
        const std::string path = as_named_by(tid, mapping.path);
        const auto site = std::ranges::find_if(plan.sites, [&](const model::Site& candidate) {
            return plan.binaries[candidate.binary].path == path;
        });
        if (site == plan.sites.end()) continue;
        const std::uint64_t within = site->offset.value - mapping.offset;
        const bool is_probed = within < mapping.end - mapping.begin
                                   ? may_be_probed_at(*memory, mapping.begin + within, *site)
                                   : mapping.inode == plan.binaries[site->binary].identity.inode;
        if (!is_probed) paths.insert(path);
    }
    return {paths.begin(), paths.end()};
}

std::vector<std::string> files_with_moved_code(std::int32_t pid, const model::Plan& plan) {
    const std::int32_t tid = living_thread(pid);
    const std::vector<FileMapping> mappings = mappings_of(tid);
    const std::string root = link_target(proc_path(tid, "root"));
    std::vector<std::string> paths;
    for (std::uint32_t index = 0; index < plan.binaries.size(); ++index) {
        const model::ProbedBinary& binary = plan.binaries[index];
        std::vector<FileMapping> own;
        std::ranges::copy_if(mappings, std::back_inserter(own), [&](const FileMapping& mapping) {
            return mapping.inode == binary.identity.inode &&
                   (mapping.path == binary.path || mapping.path == root + binary.path);
        });
        const auto is_moved = [&](const model::Site& site) {
            return site.binary == index && std::ranges::none_of(own, [&](const FileMapping& code) {
                       return code.executable &&
                              site.offset.value - code.offset < code.end - code.begin;
                   });
        };
        // One mapping without code is a file that is only being read.
        const bool is_loaded = own.size() > 1 || (!own.empty() && own.front().executable);
        if (is_loaded && std::ranges::any_of(plan.sites, is_moved)) paths.push_back(binary.path);
    }
    return paths;
}

bool tool_loads_file_named_like(std::string_view path) {
    return std::ranges::any_of(own_mappings(), [&](const FileMapping& mapping) {
        return mapping.executable && file_name_of(mapping.path) == file_name_of(path);
    });
}

bool tool_loads(const model::ProbedBinary& binary) {
    return std::ranges::any_of(own_mappings(), [&](const FileMapping& mapping) {
        const auto identity = mapping.executable ? identity_at(mapping.path) : std::nullopt;
        return identity && is_same_inode(*identity, binary.identity);
    });
}

std::string tool_thread_name() {
    const Result<std::string> comm = read_file("/proc/self/comm");
    const std::string name(comm ? trim(*comm) : "");
    const bool is_safe = !name.empty() && name.find_first_of("\"\\\n") == std::string::npos;
    return is_safe ? name : "uprobe-count";
}

}  // namespace upc::process
