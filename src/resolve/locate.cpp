#include "locate.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "name_parts.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::resolve {
namespace {

namespace fs = std::filesystem;

std::string absolute(const std::string& name) {
    std::error_code failure;
    return fs::absolute(name, failure).lexically_normal();
}

bool is_directory(const std::string& path) {
    std::error_code failure;
    return fs::is_directory(path, failure);
}

// What a process has mapped comes first: the file now at that path may be a newer one.
std::optional<BinaryPaths> among_mapped(const std::string& path, const OpenOptions& options) {
    for (const auto& [known, opens] : options.mapped_files) {
        if (known == path) return BinaryPaths{known, opens};
    }
    return std::nullopt;
}

std::optional<BinaryPaths> mapped_by_short_name(const std::string& name,
                                                const OpenOptions& options) {
    for (const auto& [known, opens] : options.mapped_files) {
        if (elf::is_short_name_of(name, file_name_of(known))) return BinaryPaths{known, opens};
    }
    for (const auto& [known, opens] : options.mapped_files) {
        const auto file = elf::File::open(opens);
        if (file && elf::is_short_name_of(name, (*file)->soname()))
            return BinaryPaths{known, opens};
    }
    return std::nullopt;
}

BinaryPaths in_root(const std::string& real, const OpenOptions& options) {
    return among_mapped(real, options).value_or(BinaryPaths{real, options.search.root + real});
}

std::optional<BinaryPaths> by_path(const std::string& name, const OpenOptions& options) {
    const std::string& root = options.search.root;
    if (auto mapped = among_mapped(absolute(name), options)) return mapped;
    if (!root.empty()) {
        const std::string inside =
            name.starts_with(root + "/") ? name.substr(root.size()) : absolute(name);
        if (const auto real = elf::real_path(root, inside)) return in_root(*real, options);
    }
    // The links in /proc open the right file even where their text leads to another, or to none.
    const std::optional<std::string> real = elf::real_path("", name);
    std::error_code failure;
    if (real && fs::equivalent(name, *real, failure)) {
        return among_mapped(*real, options).value_or(BinaryPaths{*real, *real});
    }
    if (fs::exists(name, failure)) return BinaryPaths{absolute(name), absolute(name)};
    return std::nullopt;
}

std::vector<std::string> names_beside(const std::string& name) {
    const fs::path directory = fs::path(name).parent_path();
    std::vector<std::string> names;
    std::error_code failure;
    for (fs::directory_iterator entry(directory.empty() ? "." : directory, failure), end;
         !failure && entry != end; entry.increment(failure)) {
        names.push_back(directory / entry->path().filename());
    }
    return names;
}

Diagnostic not_found(const std::string& name, const OpenOptions& options) {
    Diagnostic problem = error("cannot find {}", name);
    std::vector<std::string> names = names_beside(name);
    if (name.find('/') != std::string::npos) {
        // Opening it says whether it is missing or forbidden.
        if (const auto file = elf::File::open(name); !file) problem = file.take_error();
    } else {
        problem.notes.emplace_back(
            "it is not in the current directory, on PATH, or where the loader looks for libraries "
            "(the command's RPATH and RUNPATH, LD_LIBRARY_PATH, ld.so.cache, the default "
            "directories)");
        for (const auto& mapped : options.mapped_files)
            names.emplace_back(file_name_of(mapped.first));
    }
    if (const auto near = did_you_mean(name, names)) problem.hints.push_back(*near);
    if (problem.hints.empty()) {
        problem.hints.emplace_back("give the path of the program or library before the probes");
    }
    return problem;
}

}  // namespace

Result<BinaryPaths> locate_binary(const std::string& name, const OpenOptions& options) {
    if (name.empty()) return error("BINARY is empty").hint("name a program or library").usage();
    const bool is_bare = name.find('/') == std::string::npos;
    if (auto mapped = is_bare ? mapped_by_short_name(name, options) : std::nullopt) return *mapped;
    const std::optional<BinaryPaths> here = by_path(name, options);
    if (here && !(is_bare && is_directory(here->open_path))) return *here;
    if (is_bare) {
        std::optional<std::string> real = elf::find_on_path(name, options.search.root);
        if (!real) real = elf::find_library(name, options.search);
        if (real) return in_root(*real, options);
    }
    if (here) return *here;
    return not_found(name, options).at({name, 0, name.size()});
}

}  // namespace upc::resolve
