// ld.so(8)'s search, repeated here because running the loader (as ldd does) would run code from a
// file that we were only asked to read, and could not look into another mount namespace.
#include "uprobe-count/elf/loader.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <set>

#include "contents.hpp"
#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::elf {
namespace {

namespace fs = std::filesystem;
using Directories = std::vector<std::string>;

constexpr int link_limit = 40;  // the kernel's own

// The glibc-hwcaps subdirectories that this processor may use, the best first.
Directories capability_directories(const machine::LibraryLayout& layout) {
    Directories directories;
    for (const std::string_view name : layout.capabilities)
        directories.push_back(fmt::format("/glibc-hwcaps/{}/", name));
    return directories;
}

struct CacheEntry {
    std::string_view name;
    std::string_view path;
};

// The entries of ld.so.cache that this processor may use, in order of preference.
std::vector<CacheEntry> parse_cache(std::string_view contents,
                                    const machine::LibraryLayout& layout) {
    struct Entry {
        std::uint32_t flags, name, path, unused;
        std::uint64_t capabilities;
    };
    constexpr std::string_view magic = "glibc-ld.so.cache1.1";
    constexpr std::size_t header_bytes = 48;
    // A table in the older format may come first.
    const Bytes table = clipped(bytes_of(contents), contents.find(magic), contents.size());
    const std::uint32_t count = record_at<std::uint32_t>(table, magic.size()).value_or(0);
    const Bytes entries = clipped(table, header_bytes, count * sizeof(Entry));
    std::vector<CacheEntry> usable;
    Directories preferences = capability_directories(layout);
    preferences.emplace_back();
    for (const std::string& directory : preferences) {
        for (std::size_t i = 0; const auto entry = entry_at<Entry>(entries, i); ++i) {
            if (entry->flags != layout.cache_flags ||
                (entry->capabilities == 0) != directory.empty())
                continue;
            const std::string_view path = string_at(table, entry->path);
            if (path.find(directory) != std::string_view::npos) {
                usable.push_back({string_at(table, entry->name), path});
            }
        }
    }
    return usable;
}

void replace_variable(std::string& text, std::string_view name, const std::string& value) {
    for (const std::string& spelling : {fmt::format("${{{}}}", name), fmt::format("${}", name)}) {
        for (std::size_t at = 0; (at = text.find(spelling, at)) != std::string::npos;
             at += value.size()) {
            text.replace(at, spelling.size(), value);
        }
    }
}

class LibrarySearch {
public:
    LibrarySearch(const SearchContext& context, const machine::Machine& machine)
        : context_(context),
          machine_(machine),
          multiarch_(fmt::format("lib/{}", machine.libraries().triplet)) {}

    // The path by which the traced process knows a file that we opened.
    [[nodiscard]] std::string known_path(const File& file) const {
        const std::string& root = context_.root;
        const std::string path =
            file.path().substr(file.path().starts_with(root) ? root.size() : 0);
        return real_path(root, path).value_or(path);
    }

    [[nodiscard]] Directories expand(std::string_view list, const File* owner) const {
        Directories directories;
        for (const std::string_view piece : split(list, ':')) {
            std::string directory(piece);
            if (owner != nullptr && directory.find('$') != std::string::npos) {
                replace_variable(directory, "ORIGIN", fs::path(known_path(*owner)).parent_path());
                replace_variable(directory, "PLATFORM", std::string(machine_.libraries().platform));
            }
            // $LIB is fixed when the loader is built. Files of other architectures are passed over.
            for (const char* lib : {multiarch_.c_str(), "lib64", "lib"}) {
                std::string expanded = directory;
                replace_variable(expanded, "LIB", lib);
                directories.push_back(expanded);
                if (expanded == directory) break;
            }
        }
        return directories;
    }

    // `rpaths` are those of the requester and of all that led to it.
    [[nodiscard]] Directories first_directories(const File* requester,
                                                const Directories& rpaths) const {
        const std::string_view runpath = requester != nullptr ? requester->needs().runpath : "";
        Directories directories = runpath.empty() ? rpaths : Directories();
        for (const std::string_view list : {std::string_view(context_.library_path), runpath}) {
            const Directories more = expand(list, requester);
            directories.insert(directories.end(), more.begin(), more.end());
        }
        return directories;
    }

    [[nodiscard]] Directories rpaths_of(const File& file, const Directories& inherited) const {
        Directories rpaths = expand(file.needs().runpath.empty() ? file.needs().rpath : "", &file);
        rpaths.insert(rpaths.end(), inherited.begin(), inherited.end());
        return rpaths;
    }

    [[nodiscard]] std::unique_ptr<File> open(const std::string& path) const {
        const std::optional<std::string> real = real_path(context_.root, path);
        if (!real) return nullptr;
        Result<std::unique_ptr<File>> file = File::open(context_.root + *real);
        return file && &(*file)->machine() == &machine_ ? *std::move(file) : nullptr;
    }

    // With `loosely`, the name may leave out ".so" and the version.
    std::unique_ptr<File> find(const std::string& name, const Directories& first, bool loosely) {
        if (name.find('/') != std::string::npos) return open(name);
        if (auto file = find_in(first, name, loosely)) return file;
        for (const CacheEntry& entry : cache()) {
            if (loosely ? !is_short_name_of(name, entry.name) : name != entry.name) continue;
            if (auto file = open(std::string(entry.path))) return file;
        }
        // Which of these a loader has built in varies; a wrong one holds no file for this machine.
        return find_in({"/" + multiarch_, "/usr/" + multiarch_, "/lib64", "/usr/lib64", "/lib",
                        "/usr/lib", "/usr/local/lib"},
                       name, loosely);
    }

private:
    const std::vector<CacheEntry>& cache() {
        if (!cache_) {
            const auto path = real_path(context_.root, "/etc/ld.so.cache");
            if (auto text = read_file(context_.root + path.value_or("/etc/ld.so.cache"))) {
                cache_text_ = *std::move(text);
            }
            cache_ = parse_cache(cache_text_, machine_.libraries());
        }
        return *cache_;
    }

    // The longest, and so the most fully versioned, comes first.
    [[nodiscard]] std::vector<std::string> long_names(const std::string& directory,
                                                      const std::string& name) const {
        std::vector<std::string> names;
        const std::optional<std::string> real = real_path(context_.root, directory);
        if (!real) return names;
        std::error_code failure;
        for (fs::directory_iterator entry(context_.root + *real, failure), end;
             !failure && entry != end; entry.increment(failure)) {
            std::string file_name = entry->path().filename();
            if (is_short_name_of(name, file_name)) names.push_back(std::move(file_name));
        }
        std::ranges::sort(names, std::greater());
        return names;
    }

    [[nodiscard]] std::unique_ptr<File> find_in(const Directories& directories,
                                                const std::string& name, bool loosely) const {
        Directories subdirectories = capability_directories(machine_.libraries());
        subdirectories.emplace_back("/");
        for (const std::string& directory : directories) {
            for (const std::string& subdirectory : subdirectories) {
                const std::string where = directory + subdirectory;
                for (const std::string& one :
                     loosely ? long_names(where, name) : Directories{name}) {
                    if (auto file = open(where + one)) return file;
                }
            }
        }
        return nullptr;
    }

    const SearchContext& context_;
    const machine::Machine& machine_;
    std::string multiarch_;
    std::string cache_text_;
    std::optional<std::vector<CacheEntry>> cache_;  // points into cache_text_
};

std::vector<std::string> preloads(const SearchContext& context) {
    std::string list = context.preload;
    if (const auto listed = read_file(context.root + "/etc/ld.so.preload")) list += " " + *listed;
    std::ranges::replace_if(
        list, [](char c) { return c == ':' || c == '\n' || c == '\t'; }, ' ');
    const std::vector<std::string_view> names = split(list, ' ');
    return {names.begin(), names.end()};
}

std::unique_ptr<File> open_program(const SearchContext& context) {
    if (context.program.empty()) return nullptr;
    Result<std::unique_ptr<File>> program = File::open(context.program);
    return program ? *std::move(program) : nullptr;
}

}  // namespace

std::optional<std::string> real_path(const std::string& root, const std::string& path) {
    std::error_code failure;
    if (root.empty()) {
        const fs::path real = fs::canonical(path, failure);
        return failure ? std::nullopt : std::optional(real.string());
    }
    // Under /proc/PID/root the kernel would follow an absolute link from our root, not from theirs.
    const std::vector<std::string_view> pieces = split(path, '/');
    std::deque<std::string> left(pieces.begin(), pieces.end());
    std::string walked;
    for (int links = 0; !left.empty();) {
        const std::string piece = std::move(left.front());
        left.pop_front();
        if (piece == "..") walked.resize(walked.empty() ? 0 : walked.rfind('/'));
        if (piece == "." || piece == "..") continue;
        const std::string next = fmt::format("{}/{}", walked, piece);
        const fs::file_status status = fs::symlink_status(root + next, failure);
        if (failure) return std::nullopt;
        if (!fs::is_symlink(status)) {
            walked = next;
            continue;
        }
        const std::string target = fs::read_symlink(root + next, failure);
        if (failure || ++links > link_limit) return std::nullopt;
        if (target.starts_with('/')) walked.clear();
        const std::vector<std::string_view> more = split(target, '/');
        for (std::size_t i = more.size(); i-- > 0;) left.emplace_front(more[i]);
    }
    return walked.empty() ? "/" : walked;
}

bool is_short_name_of(std::string_view name, std::string_view file_name) {
    if (!file_name.starts_with(name)) return false;
    std::string_view rest = file_name.substr(name.size());
    if (rest.empty()) return true;
    constexpr std::string_view version = ".0123456789";
    if (name.find(".so") == std::string_view::npos) {
        // "libc-2.31.so" is libc too, and "libc-client.so" is not.
        const std::size_t suffix = rest.find(".so");
        if (suffix == std::string_view::npos) return false;
        if (suffix > 0 && (rest[0] != '-' || rest.find_first_not_of(version, 1) <= suffix)) {
            return false;
        }
        rest.remove_prefix(suffix + 3);
    }
    return rest.empty() ||
           (rest[0] == '.' && rest.find_first_not_of(version) == std::string_view::npos);
}

Dependencies load_dependencies(const File& file, const SearchContext& context) {
    struct Request {
        std::string name;
        const File* requester;
        Directories rpaths;
    };
    LibrarySearch search(context, file.machine());
    std::deque<Request> requests;
    const auto ask_for_needs = [&](const File& requester, const Directories& rpaths) {
        for (const std::string_view name : requester.needs().libraries) {
            requests.push_back({std::string(name), &requester, rpaths});
        }
    };
    const std::unique_ptr<File> host = file.is_program() ? nullptr : open_program(context);
    const Directories rpaths =
        search.rpaths_of(file, host ? search.rpaths_of(*host, {}) : Directories());
    if (file.is_static()) return {};
    for (std::string& name : preloads(context))
        requests.push_back({std::move(name), &file, rpaths});
    ask_for_needs(file, rpaths);

    Dependencies found;
    std::set<std::string> names{std::string(file.soname())};
    std::set<std::pair<std::uint64_t, std::uint64_t>> inodes{
        {file.identity().device, file.identity().inode}};
    const std::string interpreter(file.needs().interpreter);
    for (; !requests.empty(); requests.pop_front()) {
        const Request& request = requests.front();
        if (!names.insert(request.name).second) continue;
        // The loader is there already, and answers for its own name.
        std::unique_ptr<File> library =
            search.find(request.name == file_name_of(interpreter) ? interpreter : request.name,
                        search.first_directories(request.requester, request.rpaths), false);
        if (!library) {
            found.missing.push_back(request.name);
        } else if (inodes.emplace(library->identity().device, library->identity().inode).second) {
            names.emplace(library->soname());
            ask_for_needs(*library, search.rpaths_of(*library, request.rpaths));
            found.libraries.push_back(std::move(library));
        }
    }
    return found;
}

bool is_system_library(std::string_view path) {
    return path.starts_with("/usr/") || path.starts_with("/lib");
}

std::optional<std::string> find_library(const std::string& name, const SearchContext& context) {
    const std::unique_ptr<File> program = open_program(context);
    LibrarySearch search(context, program ? program->machine() : backends::host());
    if (program) {
        // What the program loads anyway settles the version, and the RUNPATH of its libraries.
        for (const auto& library : load_dependencies(*program, context).libraries) {
            if (is_short_name_of(name, library->soname()) ||
                is_short_name_of(name, file_name_of(library->path()))) {
                return search.known_path(*library);
            }
        }
    }
    const Directories first = search.first_directories(
        program.get(), program ? search.rpaths_of(*program, {}) : Directories());
    std::unique_ptr<File> library =
        search.find(name, first, name.find(".so.") == std::string::npos);
    if (!library) library = search.find(name, first, true);
    return library ? std::optional(search.known_path(*library)) : std::nullopt;
}

std::optional<std::string> find_on_path(const std::string& name, const std::string& root) {
    const char* path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): nothing sets it
    for (const std::string_view directory : split(path != nullptr ? path : "/usr/bin:/bin", ':')) {
        std::optional<std::string> real = real_path(root, fmt::format("{}/{}", directory, name));
        std::error_code failure;
        if (real && fs::is_regular_file(root + *real, failure) &&
            ::access((root + *real).c_str(), X_OK) == 0) {
            return real;
        }
    }
    return std::nullopt;
}

}  // namespace upc::elf
