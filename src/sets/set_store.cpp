#include "uprobe-count/sets/set_store.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/install/session.hpp"
#include "uprobe-count/process/namespaces.hpp"

namespace upc::sets {
namespace {

constexpr std::size_t max_metadata_bytes = 64U << 20U;

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

Diagnostic unsafe(const std::string& directory, std::string_view why) {
    return error("will not keep probe sets in {}: {}", directory, why)
        .note("another user could read the recorded values there, or redirect what is written")
        .hint("remove it, or set UPROBE_COUNT_STATE to a directory of your own");
}

// Whether it exists. `shared` allows what /tmp is: root's, and sticky.
Result<bool> check_directory(const std::string& directory, bool make, bool shared) {
    if (make && ::mkdir(directory.c_str(), 0700) != 0 && errno != EEXIST) {
        return errno_error("cannot make {}", directory)
            .hint("set UPROBE_COUNT_STATE to a directory of your own");
    }
    struct stat status = {};
    if (::lstat(directory.c_str(), &status) != 0) {
        if (errno == ENOENT) return false;
        return errno_error("cannot open {}", directory);
    }
    if (S_ISLNK(status.st_mode)) return unsafe(directory, "it is a symbolic link");
    if (!S_ISDIR(status.st_mode)) return unsafe(directory, "it is not a directory");
    if (status.st_uid != ::geteuid() && !(shared && status.st_uid == 0)) {
        return unsafe(directory, "it belongs to another user");
    }
    const bool is_open = shared ? (status.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH
                                : (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
    if (is_open) return unsafe(directory, "others may write to it");
    return true;
}

Result<std::optional<SetMetadata>> read_metadata(const std::string& path) {
    const Result<Descriptor> file = open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!file && file.error().error_number == ENOENT) return std::optional<SetMetadata>();
    if (!file) return file.error();
    TRY_ASSIGN(const std::string text, read_all(file->get(), path, max_metadata_bytes));
    if (std::optional<SetMetadata> metadata = parse_metadata(text)) return metadata;
    return error("{} is damaged", path)
        .hint("remove it; `uprobe-count clean` then shows how to remove the set's probes");
}

}  // namespace

std::string format_metadata(const SetMetadata& metadata) {
    return fmt::format("{}\n{}\n{}\n{}\n", metadata.owner,
                       metadata.hits_are_exact ? "exact" : "inexact", metadata.stored_events,
                       fmt::join(metadata.baseline, "\n"));
}

std::optional<SetMetadata> parse_metadata(std::string_view text) {
    const std::vector<std::string_view> lines = split(text, '\n');
    if (lines.size() < 2 || !lines[0].starts_with(install::set_prefix)) return std::nullopt;
    if (!parse_unsigned(fmt::format("0x{}", lines[0].substr(install::set_prefix.size())))) {
        return std::nullopt;
    }
    SetMetadata metadata = {.owner = std::string(lines[0]), .hits_are_exact = lines[1] == "exact"};
    if (lines.size() < 3) return metadata;
    metadata.stored_events = parse_unsigned(lines[2]).value_or(0);
    for (const std::string_view line : std::span(lines).subspan(3)) {
        const std::optional<std::uint64_t> hits = parse_unsigned(line);
        if (!hits) return std::nullopt;
        metadata.baseline.push_back(*hits);
    }
    return metadata;
}

bool is_disk_full(const Diagnostic& failure) {
    return failure.error_number == ENOSPC || failure.error_number == EDQUOT;
}

std::string state_directory() {
    std::string chosen = variable("UPROBE_COUNT_STATE");
    // With a slash at its end, a link would be followed.
    while (chosen.size() > 1 && chosen.ends_with('/')) chosen.pop_back();
    if (!chosen.empty()) return chosen;
    if (::geteuid() == 0) return "/run/uprobe-count";
    const std::string runtime = variable("XDG_RUNTIME_DIR");
    return runtime.empty() ? fmt::format("/tmp/uprobe-count-{}", ::geteuid())
                           : runtime + "/uprobe-count";
}

Result<std::optional<SetStore>> SetStore::open(const std::string& name, bool make) {
    const std::string state = state_directory();
    std::error_code ignored;  // making the directory itself reports it
    if (make)
        std::filesystem::create_directories(std::filesystem::path(state).parent_path(), ignored);
    SetStore store;
    store.directory_ = fmt::format("{}/sets/{}", state, name);
    for (const std::string& directory : {state, state + "/sets", store.directory_}) {
        TRY_ASSIGN(const bool exists, check_directory(directory, make, directory == state));
        if (!exists) return std::optional<SetStore>();
    }
    TRY(check_directory(store.recording_directory(), false, false));
    return std::optional(std::move(store));
}

bool SetStore::has_recording() const {
    return ::access(recording_directory().c_str(), F_OK) == 0;
}

std::uint64_t SetStore::file_system_bytes() const {
    std::error_code failure;
    const std::filesystem::space_info space = std::filesystem::space(directory_, failure);
    return failure ? 0 : space.capacity;
}

Result<> SetStore::reserve(std::uint64_t bytes) const {
    constexpr std::uint64_t min_step_bytes = 4096;
    std::uint64_t size = reserved_bytes();
    if (size >= bytes) return {};
    TRY_ASSIGN(const Descriptor file, open_file(reserve_path(), O_RDWR | O_CREAT | O_NOFOLLOW));
    for (std::uint64_t step = bytes; size < bytes;) {
        step = std::min(step, bytes - size);
        const int cause =
            ::posix_fallocate(file.get(), static_cast<off_t>(size), static_cast<off_t>(step));
        if (cause == 0) {
            size += step;
        } else if (step > min_step_bytes) {
            step /= 2;
        } else {
            return system_error(cause, "cannot write " + directory_);
        }
    }
    return {};
}

std::uint64_t SetStore::reserved_bytes() const {
    struct stat status = {};
    return ::lstat(reserve_path().c_str(), &status) == 0 ? status.st_size : 0;
}

Result<> SetStore::write(const std::function<Result<>()>& attempt) const {
    Result<> outcome = attempt();
    if (outcome) return outcome;
    const std::uint64_t bytes = reserved_bytes();
    if (!is_disk_full(outcome.error()) || ::unlink(reserve_path().c_str()) != 0) return outcome;
    outcome = attempt();
    (void)reserve(bytes);  // whatever is left
    return outcome;
}

Result<std::optional<SetMetadata>> SetStore::load_metadata() const {
    return read_metadata(directory_ + "/ledger");
}

Result<> SetStore::save_metadata(const SetMetadata& metadata) const {
    return write([&] { return replace_file(directory_ + "/ledger", format_metadata(metadata)); });
}

void SetStore::remove_metadata() const {
    ::unlink(reserve_path().c_str());
    ::unlink((directory_ + "/ledger").c_str());
    remove_stop_note();
}

// A symbolic link, because a target of less than 60 bytes is kept in the inode.
void SetStore::leave_stop_note(const std::string& reason) const {
    const std::string note = fmt::format("{} {}", process::kernel_now_ns(), reason);
    std::error_code ignored;  // without it, the probes read as disabled by somebody else
    std::filesystem::create_symlink(note, stop_note_path(), ignored);
}

std::optional<StopNote> SetStore::stop_note() const {
    std::error_code ignored;
    const std::string note = std::filesystem::read_symlink(stop_note_path(), ignored);
    const std::size_t space = note.find(' ');
    const std::optional<std::uint64_t> time_ns = parse_unsigned(note.substr(0, space));
    if (!time_ns) return std::nullopt;
    return StopNote{*time_ns, note.substr(space + 1)};
}

void SetStore::remove_stop_note() const {
    ::unlink(stop_note_path().c_str());
}

std::vector<KnownSet> known_sets() {
    const std::string sets = state_directory() + "/sets";
    std::vector<KnownSet> known;
    for (const std::string& name : subdirectories(sets)) {
        const auto metadata = read_metadata(fmt::format("{}/{}/ledger", sets, name));
        if (metadata && *metadata) known.push_back({name, (*metadata)->owner});
    }
    return known;
}

}  // namespace upc::sets
