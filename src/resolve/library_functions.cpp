// A probe stops every process that runs the file, whichever of them is recorded. So no hint here
// probes a library of the system, or a glob's many functions.
#include "library_functions.hpp"

#include <algorithm>

#include "name_pattern.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::resolve {
namespace {

using SymbolTest = std::function<bool(std::string_view)>;

// The first in the loader's order, as that is the one whose function is called.
std::unique_ptr<elf::File> library_defining(const Binary& binary, const SymbolTest& is_wanted) {
    elf::Dependencies needed = elf::load_dependencies(binary.file(), binary.options().search);
    const auto found = std::ranges::find_if(needed.libraries, [&](const auto& library) {
        return std::ranges::any_of(library->symbols(), [&](const elf::Symbol& symbol) {
            return symbol.is_code() && !symbol.is_local && is_wanted(symbol.name);
        });
    });
    return found == needed.libraries.end() ? nullptr : std::move(*found);
}

SymbolTest test_for(const spec::Point& point) {
    const NamePattern pattern(point);
    return [pattern, words = literal_words(pattern.text())](std::string_view symbol) {
        const auto occurs = [&](const std::string& word) {
            return symbol.find(word) != symbol.npos;
        };
        return pattern.names_symbol(symbol) ||
               (std::ranges::all_of(words, occurs) &&
                pattern.match(dwarf::name_from_symbol(symbol, false)) != Match::none);
    };
}

std::string path_in_process(const Binary& binary, const elf::File& library) {
    return library.path().substr(binary.options().search.root.size());
}

void advise_on_library(const Binary& binary, const elf::File& library, const std::string& probe,
                       Diagnostic& problem) {
    const std::string path = path_in_process(binary, library);
    const std::string real_path = elf::real_path(binary.options().search.root, path).value_or(path);
    const bool is_shared = elf::is_system_library(real_path);
    if (is_shared) {
        problem.notes.emplace_back(
            "a probe in that library would slow every process that uses it, unless `run` starts "
            "the command and, as root, gives it a private copy");
    }
    const std::string& program =
        binary.file().is_program() ? binary.path() : binary.options().search.program;
    const bool is_loader = file_name_of(path).starts_with("ld-");
    if (!binary.options().mapped_files.empty() || program.empty() || (is_shared && is_loader)) {
        problem.hints.emplace_back(
            is_shared ? "probe its callers, or start the program with a private copy of the library"
                      : fmt::format("name {} as BINARY", shell_quote(path)));
    } else if (!is_shared) {
        problem.hints.push_back(fmt::format("probe it there: uprobe-count run {} {} -- {}",
                                            shell_quote(path), shell_quote(probe),
                                            shell_quote(program)));
    } else {
        const std::string_view name = library.soname().empty() ? path : library.soname();
        const std::string& others = binary.options().search.library_path;
        problem.hints.push_back(fmt::format(
            "probe a private copy: mkdir -p private && cp {0} {1} && uprobe-count run {1} {2} -- "
            "env LD_LIBRARY_PATH=\"$PWD\"/private{3} {4}",
            shell_quote(path), shell_quote(fmt::format("private/{}", file_name_of(name))),
            shell_quote(probe), others.empty() ? "" : ":" + shell_quote(others),
            shell_quote(program)));
    }
}

}  // namespace

std::optional<Diagnostic> explain_import(const Binary& binary, const spec::Point& point) {
    if (point.is_glob) return std::nullopt;
    const auto names = binary.file().imports();
    auto import = std::ranges::find_if(names, test_for(point));
    // _FORTIFY_SOURCE turns printf into __printf_chk.
    const bool is_renamed = import == names.end();
    if (is_renamed) import = std::ranges::find(names, fmt::format("__{}_chk", point.function));
    if (import == names.end()) return std::nullopt;
    Diagnostic problem =
        error("{} only imports '{}'", binary.path(), is_renamed ? *import : point.function);
    const auto library = library_defining(binary, [&](auto symbol) { return symbol == *import; });
    if (!library) {
        return std::move(problem)
            .note("none of the libraries that could be found has such a function")
            .hint("name the library that does as BINARY");
    }
    problem.message += fmt::format(": its code is in {}", path_in_process(binary, *library));
    advise_on_library(binary, *library, std::string(is_renamed ? *import : point.span.covered()),
                      problem);
    return problem;
}

void note_library_function(const Binary& binary, const spec::Point& point, Diagnostic& problem) {
    // '*' would match in any library, and a source file is one of the binary's.
    if (!point.source_file.empty() || point.function.find_first_not_of("*?") == std::string::npos)
        return;
    const auto library = library_defining(binary, test_for(point));
    if (!library) return;
    problem.notes.push_back(fmt::format("{}, which it needs, has {}",
                                        path_in_process(binary, *library),
                                        point.is_glob ? "functions that match" : "that function"));
    if (point.is_glob) {
        problem.hints.push_back(fmt::format("list those with: uprobe-count funcs {} {}",
                                            shell_quote(library->path()),
                                            shell_quote(point.name_span.covered())));
    } else {
        advise_on_library(binary, *library, std::string(point.span.covered()), problem);
    }
}

}  // namespace upc::resolve
