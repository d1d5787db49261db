#include "not_found.hpp"

#include <algorithm>
#include <set>

#include "functions.hpp"
#include "library_functions.hpp"
#include "line_code.hpp"
#include "name_parts.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/elf/notes.hpp"
#include "uprobe-count/resolve/commands.hpp"

namespace upc::resolve {
namespace {

constexpr std::size_t listed_functions = 8;
// Near names among inlined functions and source files need every unit read. Past this many units
// that would hold up the error for seconds.
constexpr std::size_t near_name_unit_limit = 64;

// The function exists, but not with that signature, version or file.
std::optional<Diagnostic> explain_narrowing(Binary& binary, const spec::Point& point,
                                            Diagnostic problem) {
    spec::Point wider = point;
    wider.source_file.clear();
    if (!point.is_glob) {
        wider.function = NamePattern(point).text();
        wider.function.resize(signature_start(wider.function));
        wider.function = plain_name(wider.function);
    }
    if (wider.function == point.function && point.source_file.empty()) return std::nullopt;
    const std::vector<SourceFunction> functions = find_functions(binary, wider, !point.is_glob);
    if (functions.empty()) return std::nullopt;
    for (const SourceFunction& function :
         std::span(functions).first(std::min(functions.size(), listed_functions))) {
        std::string fact =
            fmt::format("there is {}{}", function.name.qualified, function.name.signature);
        if (!function.bodies.empty() && !function.bodies[0]->symbol->version.empty()) {
            fact += fmt::format("\\@{}", function.bodies[0]->symbol->version);
        }
        if (const dwarf::DieRef entry = describing_entry(binary, function)) {
            fact += fmt::format(" in {}", binary.debug()->declaration_of(entry).file);
        } else if (!point.source_file.empty()) {
            fact += ", but no debug information says in which file";
        }
        problem.notes.push_back(std::move(fact));
    }
    return std::move(problem).hint(fmt::format("'{}' alone covers {}", wider.function,
                                               functions.size() == 1 ? "it" : "them all"));
}

// Each function as the user might have typed it: with as many scopes as they gave.
std::vector<std::string> comparable_names(Binary& binary, std::string_view typed) {
    const std::size_t depth = components_of(typed).size();
    std::vector<std::string> names;
    const auto add = [&](const dwarf::FunctionName& name) {
        if (name.language == dwarf::FunctionName::Language::go) {
            names.push_back(typed.find('.') != std::string_view::npos
                                ? name.qualified
                                : last_word(name.qualified, true));
            return;
        }
        const std::string plain = plain_name(name.qualified);
        const std::vector<std::string_view> components = components_of(plain);
        names.emplace_back(
            components[components.size() - std::min(depth, components.size())].data());
    };
    for (const NamedSymbol* named : binary.functions().all()) add(named->name);
    for (const std::string_view import : binary.file().imports())
        add(dwarf::name_from_symbol(import, false));
    if (const dwarf::DebugInfo* debug = binary.debug(); debug != nullptr && depth == 1) {
        const std::vector<dwarf::DieRef> units = debug->units_inlining({});
        for (const dwarf::DieRef unit :
             std::span(units).first(std::min(units.size(), near_name_unit_limit))) {
            for (const dwarf::Scope& scope : debug->code_of(unit).scopes) {
                if (scope.is_inlined)
                    names.emplace_back(base_of(dwarf::declared_name(scope.origin)));
            }
        }
    }
    std::erase(names, typed);
    return names;
}

void add_other_meanings(Binary& binary, const spec::Point& point, Diagnostic& problem) {
    const std::string& name = point.function;
    if (std::ranges::count(binary.symbols(), name, &elf::Symbol::name) > 0) {
        problem.notes.push_back(fmt::format("'{}' is a variable", name));
        problem.hints.push_back(fmt::format("read it at a function or line: 'FUNC {}'", name));
    }
    for (const elf::UsdtSite& site : elf::usdt_sites(binary.file())) {
        if (site.name != name) continue;
        problem.hints.push_back(
            fmt::format("the USDT probe of that name is sdt_{}:{}", site.provider, name));
        break;
    }
    if (binary.debug() != nullptr && name.find('.') != std::string::npos && !point.is_glob &&
        !find_source_files(binary, name).empty()) {
        problem.hints.push_back(fmt::format(
            "that is a source file: write {0}:LINE, or '*@{0}' for all its functions", name));
    }
}

}  // namespace

bool imports(const Binary& binary, std::string_view symbol) {
    return std::ranges::count(binary.file().imports(), symbol) > 0;
}

Diagnostic function_not_found(Binary& binary, const spec::Point& point, bool sought_copies) {
    Diagnostic problem =
        point.is_glob ? error("no function in {} matches '{}'", binary.path(), point.function)
                      : error("{} has no function '{}'", binary.path(), point.function);
    if (!point.source_file.empty() && point.source_file != "*")
        problem.message += fmt::format(" from {}", point.source_file);
    if (!sought_copies && !find_functions(binary, point, true).empty()) {
        return std::move(problem)
            .note(point.is_glob ? "those that match were inlined everywhere"
                                : "the compiler inlined every call of it")
            .hint(point.is_glob ? "count the inlined copies with --inlines"
                                : "leave out --no-inlines to count the copies");
    }
    if (auto narrowed = explain_narrowing(binary, point, problem)) return *narrowed;
    if (auto imported = explain_import(binary, point)) return *imported;
    note_library_function(binary, point, problem);
    add_other_meanings(binary, point, problem);

    std::string typed = point.function.substr(0, signature_start(point.function));
    std::erase_if(typed, [&](char c) { return point.is_glob && (c == '*' || c == '?'); });
    if (const auto near = did_you_mean(typed, comparable_names(binary, typed)))
        problem.hints.push_back(*near);
    if (binary.debug() == nullptr) {
        const Diagnostic missing = binary.missing_debug_info();
        const bool is_stripped = !binary.file().has_symbol_table();
        problem.notes.emplace_back(is_stripped
                                       ? "the file is stripped, and no debug file was found for it"
                                       : "without debug information, a function that was inlined "
                                         "everywhere cannot be found");
        if (is_stripped) std::ranges::copy(missing.notes, std::back_inserter(problem.notes));
        if (is_stripped || problem.hints.empty())
            std::ranges::copy(missing.hints, std::back_inserter(problem.hints));
    } else if (problem.hints.empty() && !point.is_glob) {
        problem.notes.emplace_back(
            "a function that is never called, or that was optimised away entirely, leaves no code");
    }
    const bool has_functions =
        std::ranges::count(binary.symbols(), elf::Symbol::Kind::function, &elf::Symbol::kind) > 0;
    if (!has_functions || point.glob == "*") return problem;
    return std::move(problem).hint("list what can be probed with: " +
                                   listing_command(binary, "funcs"));
}

Diagnostic source_file_not_found(Binary& binary, const spec::Point& point) {
    const dwarf::DebugInfo* debug = binary.debug();
    if (debug == nullptr) return binary.missing_debug_info();
    Diagnostic problem =
        error("{} has no code from a source file '{}'", binary.path(), point.source_file);
    const std::string_view name = file_name_of(point.source_file);
    for (const SourceFile& file : find_source_files(binary, name)) {
        problem.hints.push_back(fmt::format("did you mean '{}'?", file.path));
        if (problem.hints.size() == listed_functions) break;
    }
    if (!problem.hints.empty()) return problem;
    std::vector<std::string> names;
    const std::vector<dwarf::DieRef> units = debug->units();
    for (std::size_t i = 0; i < units.size(); ++i) {
        names.emplace_back(file_name_of(dwarf::declared_name(units[i])));
        if (i >= near_name_unit_limit) continue;
        for (const std::string_view path : debug->files_of(units[i]))
            names.emplace_back(file_name_of(path));
    }
    std::erase(names, name);
    if (const auto near = did_you_mean(name, names)) return std::move(problem).hint(*near);
    return std::move(problem).hint(
        "check that the file is part of this binary and was compiled with -g");
}

}  // namespace upc::resolve
