#include "line_targets.hpp"

#include <algorithm>
#include <set>

#include "name_parts.hpp"
#include "source_text.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/resolve/commands.hpp"

namespace upc::resolve {
namespace {

using Lines = std::set<std::uint32_t>;

// What differs between the lines of a function and those of a file.
struct LineSpace {
    std::string_view file;
    std::string row_name;
    std::string spelling;
    std::uint32_t origin = 0;  // the line that is numbered 0
    std::function<LinePlaces(const LineFilter&)> find;

    [[nodiscard]] std::string probe_for(std::uint32_t line) const {
        return fmt::format("{}:{}", spelling, line - origin);
    }
};

Diagnostic no_code_at(const LineSpace& space, std::uint32_t line) {
    const LinePlaces all = space.find([&](std::uint32_t one) { return one >= space.origin; });
    const auto after = all.upper_bound({space.file, line});
    Diagnostic problem = error("there is no code at {}", space.probe_for(line));
    if (space.origin > 0) problem.message += fmt::format(" ({})", location_text(space.file, line));
    std::vector<std::string> nearest;
    if (after != all.begin()) nearest.push_back(space.probe_for(std::prev(after)->first.line));
    if (after != all.end()) nearest.push_back(space.probe_for(after->first.line));
    problem.notes.emplace_back(
        after == all.end() ? "that is past the last line with code"
                           : "the line holds no statement, or the compiler optimised it away");
    if (!nearest.empty()) {
        problem.hints.push_back(fmt::format(
            "the nearest {} {}", nearest.size() == 1 ? "line with code is" : "lines with code are",
            join(nearest, " and ")));
    }
    return problem;
}

Result<Lines> lines_matching(Binary& binary, const LineSpace& space, const std::string& pattern) {
    TRY_ASSIGN(const SourceText source, read_source(binary, space.file));
    Lines lines;
    for (std::uint32_t line = std::max(space.origin, 1U); line <= source.lines.size(); ++line) {
        if (matches_lazily(pattern, source.lines[line - 1])) lines.insert(line);
    }
    return lines;
}

Result<std::vector<Target>> targets_in(Binary& binary, const LineSpace& space,
                                       const spec::Point& point) {
    Lines wanted{space.origin + point.line.value_or(0)};
    if (point.source_pattern) {
        TRY_ASSIGN(wanted, lines_matching(binary, space, *point.source_pattern));
    }
    std::vector<Target> targets;
    for (auto& [where, places] :
         space.find([&](std::uint32_t line) { return wanted.contains(line); })) {
        targets.push_back({fmt::format("{}:{}", space.row_name, where.line - space.origin),
                           model::Row::Kind::line, location_text(where.file, where.line),
                           std::move(places)});
    }
    if (!targets.empty()) return targets;
    if (!point.source_pattern) return no_code_at(space, *wanted.begin());
    return error("no line of {} with code matches '{}'", space.row_name, *point.source_pattern)
        .hint("the pattern must cover the whole line, spaces aside: put a * at each end");
}

std::string lines_hint(const Binary& binary, const std::string& spelling) {
    return "see them all with: " + listing_command(binary, "lines", spelling);
}

// The line may be a lambda's, or the user may have counted from the top of the file.
void suggest_absolute_line(Binary& binary, const LineSpace& space, std::uint32_t typed,
                           Diagnostic& problem) {
    const auto has_code = [&](std::uint32_t line) {
        return !space.find([&](std::uint32_t one) { return one == line; }).empty();
    };
    if (typed > space.origin && has_code(typed)) {
        problem.hints.insert(
            problem.hints.begin(),
            fmt::format("a function's lines count from its name; line {} of the file is {}", typed,
                        space.probe_for(typed)));
        return;
    }
    const std::uint32_t line = space.origin + typed;
    for (const SourceFile& file : find_source_files(binary, space.file)) {
        if (lines_of_file(
                binary, file, [&](std::uint32_t one) { return one == line; }, true)
                .empty())
            continue;
        problem.hints.push_back(
            fmt::format("that line has code in another function, which {} probes",
                        location_text(space.file, line)));
        return;
    }
}

}  // namespace

std::string_view short_path_of(Binary& binary, std::string_view path) {
    std::vector<std::string_view> namesakes;
    for (const SourceFile& file : find_source_files(binary, file_name_of(path))) {
        if (!same_file(file.path, path)) namesakes.push_back(file.path);
    }
    return distinguishing_tail(path, namesakes);
}

std::string location_text(std::string_view path, std::uint32_t line) {
    return path.empty() || line == 0 ? "" : fmt::format("{}:{}", file_name_of(path), line);
}

Result<dwarf::SourcePosition> declaration_of(Binary& binary, const SourceFunction& function) {
    if (binary.debug() == nullptr) return binary.missing_debug_info();
    if (!function.bodies.empty() && function.bodies.back()->symbol->is_ifunc()) {
        return error("{} is an IFUNC, which has no lines of its own", function.row_name)
            .hint("name one of its implementations; --dry-run on its bare name lists them");
    }
    const dwarf::DieRef entry = describing_entry(binary, function);
    const dwarf::SourcePosition position =
        entry ? binary.debug()->declaration_of(entry) : dwarf::SourcePosition();
    if (position.line != 0 && !position.file.empty()) return position;
    if (entry) {
        return error("the debug information does not say at which line {} starts",
                     function.row_name)
            .hint("name the line as FILE:LINE");
    }
    return error("there is no debug information for {}, though {} has some", function.row_name,
                 binary.path())
        .hint("compile its source file with -g");
}

Result<std::vector<Target>> function_line_targets(Binary& binary, const SourceFunction& function,
                                                  const spec::Point& point) {
    TRY_ASSIGN(const dwarf::SourcePosition declaration, declaration_of(binary, function));
    const LineSpace space{declaration.file, function.row_name, function.spelling, declaration.line,
                          [&](const LineFilter& filter) {
                              return lines_of_function(binary, function, declaration, filter);
                          }};
    Result<std::vector<Target>> targets = targets_in(binary, space, point);
    if (targets || point.is_glob) return targets;
    Diagnostic problem = targets.take_error();
    if (point.line) suggest_absolute_line(binary, space, *point.line, problem);
    return std::move(problem).hint(lines_hint(binary, function.spelling));
}

Result<std::vector<Target>> file_line_targets(Binary& binary, std::span<const SourceFile> files,
                                              const spec::Point& point, bool with_inlined_copies) {
    std::vector<Target> targets;
    std::optional<Diagnostic> problem;
    for (const SourceFile& file : files) {
        const std::string_view name = short_path_of(binary, file.path);
        const LineSpace space{file.path, std::string(name), spec::spell_source_file(name), 0,
                              [&](const LineFilter& filter) {
                                  return lines_of_file(binary, file, filter, with_inlined_copies);
                              }};
        Result<std::vector<Target>> found = targets_in(binary, space, point);
        if (found) std::ranges::move(*found, std::back_inserter(targets));
        if (!found && !problem)
            problem = found.take_error().hint(lines_hint(binary, space.spelling));
    }
    if (targets.empty() && problem) return *problem;
    return targets;
}

}  // namespace upc::resolve
