#include "problems.hpp"

#include "conventions.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/fortran.hpp"
#include "uprobe-count/resolve/commands.hpp"

namespace upc::values {
namespace {

using model::Gap;

// "12-15, 20"
std::string as_runs(const std::vector<std::uint32_t>& lines) {
    std::vector<std::string> runs;
    for (std::size_t first = 0, last = 0; first < lines.size(); first = ++last) {
        while (last + 1 < lines.size() && lines[last + 1] == lines[last] + 1) ++last;
        runs.push_back(first == last ? std::to_string(lines[first])
                                     : fmt::format("{}-{}", lines[first], lines[last]));
    }
    return join(runs, ", ");
}

// The lines at which the variable itself is within the kernel's reach.
std::vector<std::uint32_t> readable_lines(const VariableScope& scope, const Local& local) {
    if (!local.variable.die) return {};
    Object object = scope.object_of(local);
    std::vector<model::AddressRange> ranges = dwarf::listed_ranges(local.variable.die);
    const bool is_gone = object.gap() && object.gap()->gap == Gap::optimised_out;
    std::erase_if(ranges, [&](model::AddressRange range) {
        // The code has shown that DWARF is wrong about this one.
        if (is_gone && range.contains(scope.address())) return true;
        const dwarf::Viewpoint viewpoint =
            scope.function().viewpoint(scope.program().binary(), range.begin);
        object.location = dwarf::locate(local.variable.die, viewpoint).location;
        return object.gap().has_value();
    });
    return dwarf::lines_within(scope.place().scope, ranges);
}

void suggest_other_places(const VariableScope& scope, const Local& local, Diagnostic& problem) {
    const std::vector<std::uint32_t> lines = readable_lines(scope, local);
    if (lines.empty()) return;
    const std::string_view file =
        scope.program().binary().debug()->declaration_of(scope.place().scope).file;
    const std::string probe =
        fmt::format("{}:{}", spec::spell_source_file(file_name_of(file)), lines.front());
    problem.hints.push_back(fmt::format("'{}' can be read at {} {}: probe {}", local.variable.name,
                                        lines.size() == 1 ? "line" : "lines", as_runs(lines),
                                        shell_quote(probe)));
}

}  // namespace

Diagnostic explain_gap(const VariableScope& scope, const Object& object, const model::Fragment& gap,
                       const Local* local) {
    const std::string& name = object.name;
    const bool depends_on_place =
        local != nullptr && (gap.gap == Gap::optimised_out || gap.gap == Gap::not_set_yet);
    Diagnostic problem = error("'{}' is {}{}", name, gap.reason(), depends_on_place ? " here" : "");
    if (!object.workaround.empty()) return std::move(problem).hint(object.workaround);
    if (gap.kind == model::Fragment::Kind::implicit_pointer) {
        return std::move(problem).hint(fmt::format("ask for a member, or for *{}", name));
    }
    if (local != nullptr && gap.gap != Gap::other) suggest_other_places(scope, *local, problem);
    const bool has_workaround = !problem.hints.empty();
    switch (gap.gap) {
    case Gap::only_at_entry:
        return std::move(problem).hint("probe the function itself to see what was passed");
    case Gap::optimised_out:
        if (has_workaround) return problem;
        return std::move(problem).hint(
            "-Og or -O0 keeps more; see what is left with: " +
            resolve::vars_command(scope.program().binary(), scope.place()));
    case Gap::not_set_yet:
        if (has_workaround || local == nullptr) return problem;
        if (scope.place().kind == resolve::Place::Kind::line &&
            dwarf::opens_construct_of(local->variable, scope.place().scope, scope.address())) {
            return std::move(problem)
                .note("gfortran sets the names of a construct as part of its first statement")
                .hint("probe a later statement of the construct");
        }
        return std::move(problem).hint(
            fmt::format("probe a line after its declaration at line {}", local->variable.line));
    case Gap::vector_register:
    case Gap::float_register:
        problem.notes.emplace_back("floating-point values can be read only from memory");
        if (has_workaround) return problem;
        return std::move(problem).hint(
            "read it where it is stored: as a member, a global, or a variable built with -O0");
    case Gap::thread_local_storage:
        return std::move(problem)
            .note(fmt::format("a probe cannot read {}, where a thread's variables are found",
                              scope.program().machine().registers().thread_pointer))
            .hint("read it through a pointer to it, or where it is copied to a variable");
    case Gap::other: break;
    }
    return problem;
}

Diagnostic explain_missing_description(const VariableScope& scope) {
    const resolve::Binary& binary = scope.program().binary();
    Diagnostic problem = binary.debug() == nullptr
                             ? binary.missing_debug_info()
                             : error("there is no debug information for {}",
                                     binary.function_name(scope.function().entry))
                                   .hint("build the file that defines it with -g");
    const machine::Registers& registers = binary.machine().registers();
    const std::vector<model::Register> passed =
        argument_registers(binary.machine(), scope.function().convention);
    return std::move(problem).hint(
        "without it, name the registers: NAME=$arg1:s32" +
        (passed.empty() ? "" : fmt::format(" or NAME=%{}:s32", registers.name_of(passed.front()))));
}

}  // namespace upc::values
