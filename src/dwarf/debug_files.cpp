// A debug file of another build would put probes inside instructions, so each candidate has to
// prove that it belongs to the binary: by build id, else by the link's checksum, else by layout.
#include "uprobe-count/dwarf/debug_files.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "debuginfod.hpp"
#include "uprobe-count/elf/loader.hpp"
#include "uprobe-count/elf/notes.hpp"

namespace upc::dwarf {
namespace {

namespace fs = std::filesystem;
using FilePointer = std::unique_ptr<elf::File>;
// Why a candidate is not the wanted file; empty if it is.
using Check = std::function<std::string(const elf::File&)>;

constexpr std::string_view system_debug_dir = "/usr/lib/debug";

std::string build_id_mismatch(const elf::File& candidate, const std::string& wanted) {
    if (candidate.build_id() == wanted) return "";
    if (candidate.build_id().empty()) return fmt::format("it lacks the build id {}", wanted);
    return fmt::format("its build id is {}, not {}", candidate.build_id(), wanted);
}

bool stands_for(const elf::Section& twin, const elf::Section& section) {
    if (twin.name != section.name || twin.range.begin != section.range.begin) return false;
    // Without its bytes, thread-local data looks like .tbss, which takes no addresses.
    if (!section.is_code) return twin.range == section.range || twin.range.size() == 0;
    // An unstripped copy has the code too.
    return twin.range == section.range &&
           (twin.bytes.empty() || text_of(twin.bytes) == text_of(section.bytes));
}

std::string mismatch(const elf::File& candidate, const elf::File& binary) {
    if (!binary.build_id().empty() || !candidate.build_id().empty()) {
        if (binary.build_id().empty()) return "it has a build id, and the binary has none";
        return build_id_mismatch(candidate, binary.build_id());
    }
    const std::optional<elf::DebugLink> link = elf::debug_link(binary);
    if (link && link->checksum == elf::debug_link_checksum(candidate)) return "";
    const elf::Section* text = candidate.section(".text");
    if (link && (text == nullptr || text->bytes.empty())) {
        return "its checksum is not the one in .gnu_debuglink";
    }
    for (const elf::Section& section : binary.sections()) {
        const auto is_twin = [&](const elf::Section& other) { return stands_for(other, section); };
        if (section.range.size() != 0 && std::ranges::none_of(candidate.sections(), is_twin))
            return fmt::format("its section {} differs", section.name);
    }
    return "";
}

class Finder {
public:
    Finder(const elf::File& file, const DebugSearch& search) : file_(file), search_(search) {}

    DebugFiles find() && {
        if (!search_.debug_file.empty()) found_.separate = open(search_.debug_file, belongs());
        if (!found_.separate && !file_.has_dwarf()) found_.separate = find_separate();
        const bool is_separate = found_.separate && found_.separate->has_dwarf();
        find_shared(is_separate ? *found_.separate : file_);
        return std::move(found_);
    }

private:
    [[nodiscard]] Check belongs() const {
        return [this](const elf::File& candidate) { return mismatch(candidate, file_); };
    }

    // A path of the traced process, as we can open it.
    [[nodiscard]] std::string inside(const std::string& path) const {
        if (search_.root.empty()) return path;
        return search_.root + elf::real_path(search_.root, path).value_or(path);
    }

    // `path` under each directory that is like /usr/lib/debug.
    void add_under_debug_dirs(const std::string& path, std::vector<std::string>& places) const {
        for (const std::string& directory : search_.debug_dirs) places.push_back(directory + path);
        const std::string system_path = std::string(system_debug_dir) + path;
        places.push_back(inside(system_path));
        if (!search_.root.empty()) places.push_back(system_path);
    }

    [[nodiscard]] std::vector<std::string> places_by_id(const std::string& id) const {
        std::vector<std::string> places;
        if (id.size() > 2) {
            add_under_debug_dirs(
                fmt::format("/.build-id/{}/{}.debug", id.substr(0, 2), id.substr(2)), places);
        }
        return places;
    }

    FilePointer open(const std::string& path, const Check& check) {
        if (!tried_.insert(path).second) return nullptr;
        Result<FilePointer> candidate = elf::File::open_debug(path);
        if (!candidate) {
            const int cause = candidate.error().error_number;
            if (cause == ENOENT || cause == ENOTDIR) {
                found_.searched.push_back(path);
            } else {
                found_.refusals.push_back(error("{}", candidate.error().message));
            }
            return nullptr;
        }
        // A debug link may bear the binary's own name.
        if ((*candidate)->identity() == file_.identity()) return nullptr;
        const std::string difference = check(**candidate);
        if (difference.empty()) return *std::move(candidate);
        found_.refusals.push_back(
            error("{} is refused as stale: it belongs to another build of {}", path,
                  search_.binary_path)
                .note(difference)
                .hint(
                    "make the debug file again from this build, or install the matching package"));
        return nullptr;
    }

    FilePointer download(const std::string& id, const Check& check) {
        const std::string servers = debuginfod_servers();
        if (servers.empty() || id.empty()) return nullptr;
        if (search_.progress)
            search_.progress(fmt::format("asking {} for debug information", servers));
        const Result<std::string> path = download_debug_file(id);
        if (search_.progress) search_.progress("");
        if (path) return open(*path, check);
        found_.searched.push_back(
            fmt::format("debuginfod at {} ({})", servers, path.error().message));
        return nullptr;
    }

    FilePointer find_separate() {
        std::vector<std::string> places = places_by_id(file_.build_id());
        const std::optional<elf::DebugLink> link = elf::debug_link(file_);
        // Without a link or an id, nothing could show that a file of the likely name is current.
        if (link || !file_.build_id().empty()) {
            const fs::path binary(search_.binary_path);
            const std::string name =
                link ? std::string(link->name) : binary.filename().string() + ".debug";
            const std::string beside = binary.parent_path() / name;
            places.push_back(inside(beside));
            places.push_back(inside(binary.parent_path() / ".debug" / name));
            add_under_debug_dirs(beside, places);
            for (const std::string& directory : search_.debug_dirs)
                places.push_back(fs::path(directory) / name);
        }
        FilePointer symbols_only;
        for (const std::string& place : places) {
            FilePointer candidate = open(place, belongs());
            if (candidate && candidate->has_dwarf()) return candidate;
            if (!symbols_only) symbols_only = std::move(candidate);
        }
        FilePointer downloaded = download(file_.build_id(), belongs());
        return downloaded ? std::move(downloaded) : std::move(symbols_only);
    }

    // .gnu_debugaltlink holds a path and then the build id of the file there.
    void find_shared(const elf::File& holder) {
        const elf::Section* link = holder.section(".gnu_debugaltlink");
        const std::size_t end =
            link != nullptr ? text_of(link->bytes).find('\0') : std::string::npos;
        if (end == std::string::npos || !holder.has_dwarf()) return;
        const std::string path(text_of(link->bytes.first(end)));
        std::string id;
        for (const std::uint8_t byte : link->bytes.subspan(end + 1))
            id += fmt::format("{:02x}", byte);

        const bool is_inside = !search_.root.empty() && holder.path().starts_with(search_.root);
        const fs::path directory =
            fs::path(&holder == &file_ ? inside(search_.binary_path)
                     : is_inside       ? holder.path()
                                       : elf::real_path("", holder.path()).value_or(holder.path()))
                .parent_path();
        std::vector<std::string> places{path.starts_with('/') ? inside(path)
                                                              : (directory / path).string()};
        if (path.starts_with(system_debug_dir)) {
            add_under_debug_dirs(path.substr(system_debug_dir.size()), places);
        }
        std::ranges::copy(places_by_id(id), std::back_inserter(places));
        places.push_back(directory / fs::path(path).filename());
        add_under_debug_dirs("/" + fs::path(path).filename().string(), places);

        const Check check = [&](const elf::File& candidate) {
            return build_id_mismatch(candidate, id);
        };
        found_.searched.clear();
        for (const std::string& place : places) {
            if ((found_.shared = open(place, check))) return;
        }
        if ((found_.shared = download(id, check))) return;
        found_.lacks_shared = true;
        found_.refusals.push_back(
            error("the DWARF in {} cannot be read without {}, into which dwz moved part of it",
                  holder.path(), path)
                .hint("put that file in its place, or name its directory with --debug-dir"));
    }

    const elf::File& file_;
    const DebugSearch& search_;
    std::set<std::string> tried_;
    DebugFiles found_;
};

}  // namespace

DebugFiles find_debug_files(const elf::File& file, const DebugSearch& search) {
    return Finder(file, search).find();
}

}  // namespace upc::dwarf
