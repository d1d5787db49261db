#include "uprobe-count/resolve/target.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "entries.hpp"
#include "go_wrappers.hpp"
#include "line_targets.hpp"
#include "not_found.hpp"
#include "outlined_code.hpp"
#include "uprobe-count/base/text.hpp"
#include "usdt_targets.hpp"
#include "variants.hpp"

namespace upc::resolve {
namespace {

using RowKind = model::Row::Kind;
using Targets = std::vector<Target>;

bool picks_lines(const spec::Point& point) {
    return point.line.value_or(0) > 0 || point.source_pattern;
}

// The parser can only guess whether `a.b:3` is a file or a function.
spec::Point as_source(spec::Point point) {
    point.kind = spec::Point::Kind::source;
    point.source_file = std::exchange(point.function, "");
    return point;
}

spec::Point as_function(spec::Point point) {
    point.kind = spec::Point::Kind::function;
    point.glob = point.function = std::exchange(point.source_file, "");
    return point;
}

Result<> keep_returning_places(Target& target) {
    const std::size_t inlined = std::erase_if(
        target.places, [](const Place& place) { return place.kind == Place::Kind::inlined; });
    if (target.places.empty()) {
        return error("{} was inlined everywhere, so it never returns as a function", target.name)
            .hint("probe its last line instead, or build it with __attribute__((noinline))");
    }
    if (inlined > 0) {
        target.notes.push_back(fmt::format("not counted: {} where it was inlined and has no return",
                                           plural(inlined, "place")));
    }
    target.name += "%return";
    target.kind = RowKind::returns;
    return {};
}

Result<> move_to_offset(Binary& binary, Target& target, std::uint64_t offset) {
    std::erase_if(target.places,
                  [](const Place& place) { return place.kind == Place::Kind::inlined; });
    if (target.places.empty()) {
        return error("{} was inlined everywhere, so there is no start to count an offset from",
                     target.name)
            .hint("name a line or an address instead");
    }
    // Beside its clones, the name means the symbol that has just that name.
    const auto is_clone = [](const Place& place) {
        return dwarf::without_clone_suffix(place.symbol) != place.symbol;
    };
    if (!std::ranges::all_of(target.places, is_clone)) std::erase_if(target.places, is_clone);
    const LinkAddress start = target.places[0].address;
    if (target.places.size() > 1) {
        Diagnostic problem = error("{} has {} bodies, and an offset fits only one", target.name,
                                   target.places.size());
        for (const Place& place : target.places) {
            problem.notes.push_back(fmt::format("{} starts at {:#x}",
                                                place.symbol.empty() ? "one" : place.symbol,
                                                place.address.value));
        }
        return std::move(problem).hint("name one of these symbols, or give the address");
    }
    const elf::Symbol* symbol = binary.symbol_holding(start);
    const std::uint64_t size = symbol != nullptr ? binary.code().extent_of(*symbol).size() : 1;
    if (offset >= size) {
        return error("the offset is past the end of {}, which has {} ({:#x})", target.name,
                     plural(size, "byte"), size)
            .hint(fmt::format("see its instructions with: objdump --disassemble={} {}",
                              shell_quote(target.places[0].symbol),
                              shell_quote(binary.file().path())));
    }
    target = {fmt::format("{}+{:#x}", target.name, offset),
              RowKind::instruction,
              "",
              {place_at(binary, Place::Kind::instruction, start + offset)}};
    return {};
}

class Resolver {
public:
    Resolver(Binary& binary, const FindOptions& options) : binary_(binary), options_(options) {}

    Result<Resolution> resolve(const spec::Point& point) && {
        TRY(read_exclusions());
        switch (point.kind) {
        case spec::Point::Kind::function: TRY(add_functions(point)); break;
        case spec::Point::Kind::source: TRY(add_source(point)); break;
        case spec::Point::Kind::address: TRY(add_address(point)); break;
        case spec::Point::Kind::usdt:
            found_.targets = usdt_targets(binary_, point);
            if (found_.targets.empty()) return usdt_not_found(binary_, point).at(point.name_span);
            break;
        }
        std::erase_if(found_.targets, [&](const Target& target) {
            return std::ranges::any_of(options_.excluded, [&](const std::string& glob) {
                return glob_matches(glob, target.name);
            });
        });
        if (found_.targets.empty() && found_.skipped.empty()) {
            found_.skipped.push_back(
                {std::string(point.span.covered()), "--exclude leaves nothing of it"});
        }
        for (Target& target : found_.targets) {
            note_copies_in_thunks(binary_, target);
            note_code_in_vector_variants(target);
            note_suspensions(binary_, target);
            if (point.event.empty()) continue;
            target.name = found_.targets.size() == 1
                              ? point.event
                              : fmt::format("{} ({})", point.event, target.name);
        }
        return std::move(found_);
    }

private:
    Result<> read_exclusions() {
        for (const std::string& glob : options_.excluded) {
            TRY_ASSIGN(const spec::Point point, spec::parse_point({glob, "--exclude"}));
            if (point.kind == spec::Point::Kind::function && !picks_lines(point) && !point.offset &&
                !point.at_return) {
                exclusions_.push_back(point);
            }
        }
        return {};
    }

    // By address, so that leaving out `malloc` leaves out `__libc_malloc` too.
    void drop_excluded(std::vector<SourceFunction>& functions) {
        for (const spec::Point& exclusion : exclusions_) {
            std::set<LinkAddress> addresses;
            for (const SourceFunction& function : find_functions(binary_, exclusion, false)) {
                for (const NamedSymbol* body : function.bodies)
                    addresses.insert(body->symbol->address);
            }
            const NamePattern pattern(exclusion);
            std::erase_if(functions, [&](const SourceFunction& function) {
                if (!function.bodies.empty())
                    return addresses.contains(function.bodies[0]->symbol->address);
                return exclusion.source_file.empty() && pattern.match(function.name) != Match::none;
            });
        }
    }

    Result<> add_functions(const spec::Point& point) {
        const bool seeks_copies = options_.inlines.value_or(!point.is_glob);
        std::vector<SourceFunction> functions = find_functions(binary_, point, seeks_copies);
        if (functions.empty()) {
            if (picks_lines(point) && point.source_file.empty() && binary_.debug() != nullptr &&
                !find_source_files(binary_, point.function).empty()) {
                return add_source(as_source(point));
            }
            Diagnostic problem = function_not_found(binary_, point, seeks_copies);
            if (std::optional<std::string> hint = hint_at_deferred_body(binary_, point))
                problem.hints.insert(problem.hints.begin(), *std::move(hint));
            return std::move(problem).at(point.name_span);
        }
        if (picks_lines(point) && binary_.debug() == nullptr)
            return binary_.missing_debug_info().at(point.span);
        drop_excluded(functions);
        std::optional<Diagnostic> first_problem;
        for (SourceFunction& function : functions) {
            keep_first_name(function);
            Result<Targets> targets = targets_of(function, point, seeks_copies);
            if (targets) {
                std::ranges::move(*targets, std::back_inserter(found_.targets));
                continue;
            }
            if (!first_problem) first_problem = targets.error();
            // A pattern is a search, and most functions are expected not to have the line.
            if (!point.source_pattern)
                found_.skipped.push_back({function.row_name, targets.error().message});
        }
        if (found_.targets.empty() && first_problem && (!point.is_glob || point.source_pattern)) {
            return std::move(*first_problem).at(point.span);
        }
        drop_implementations(functions);
        return {};
    }

    void keep_first_name(SourceFunction& function) {
        if (function.bodies.empty() || function.is_named_piece ||
            function.name.language == dwarf::FunctionName::Language::go) {
            return;
        }
        const FunctionTable::Names& first = binary_.functions().first_names(
            *function.bodies[0]->symbol, {function.name, function.row_name});
        function.name = first.function;
        function.row_name = first.row;
    }

    Result<Targets> targets_of(const SourceFunction& function, const spec::Point& point,
                               bool seeks_copies) {
        if (const std::string reason = point.is_glob ? reason_to_skip(binary_, function) : "";
            !reason.empty()) {
            return error("{}", reason);
        }
        if (picks_lines(point)) {
            TRY_ASSIGN(Targets lines, function_line_targets(binary_, function, point));
            for (Target& line : lines) note_vector_variants(binary_, function, line);
            return lines;
        }
        Entries entries = entries_of(binary_, function, seeks_copies);
        if (entries.places.empty()) {
            if (point.is_glob) return error("{}", entries.obstacle);
            return error("cannot probe {}: {}", function.row_name, entries.obstacle)
                .hint("probe the function that uses it, one of its lines, or an address");
        }
        Target target{function.row_name, RowKind::function, "", std::move(entries.places),
                      std::move(entries.notes)};
        if (function.bodies.empty() && imports(binary_, function.name.qualified)) {
            target.notes.emplace_back(
                "only its inlined copies are counted; other calls go to a library");
        }
        note_vector_variants(binary_, function, target);
        note_missed_go_calls(binary_, function, point.is_glob, seeks_copies, target);
        if (std::optional<std::string> note = note_on_deferred_body(binary_, function))
            target.notes.push_back(*std::move(note));
        const bool is_wrapper =
            !function.bodies.empty() && is_go_wrapper_with_copy(*function.bodies[0]);
        const dwarf::DieRef scope =
            is_wrapper ? describing_entry(binary_, function) : target.places[0].scope;
        if (scope && !point.is_glob) {
            const dwarf::SourcePosition declared = binary_.debug()->declaration_of(scope);
            target.location = location_text(declared.file, declared.line);
        }
        if (point.line) target.name += ":0";  // the line with the name is the function's entry
        if (point.at_return) TRY(keep_returning_places(target));
        if (point.offset) TRY(move_to_offset(binary_, target, *point.offset));
        return Targets{std::move(target)};
    }

    // A glob that matches both strlen and __strlen_avx2 would count each call in two rows.
    void drop_implementations(std::span<const SourceFunction> functions) {
        std::set<std::string_view> ifuncs;
        std::set<LinkAddress> implementations;
        for (const SourceFunction& function : functions) {
            if (function.bodies.empty() || !function.bodies[0]->symbol->is_ifunc()) continue;
            ifuncs.insert(function.row_name);
            const LinkAddress resolver = function.bodies[0]->symbol->address;
            if (const auto* known = binary_.functions().known_implementations(resolver))
                implementations.insert(known->begin(), known->end());
        }
        std::erase_if(found_.targets, [&](const Target& target) {
            return !ifuncs.contains(
                       std::string_view(target.name).substr(0, target.name.rfind("%return"))) &&
                   target.places.size() == 1 && target.places[0].kind == Place::Kind::function &&
                   implementations.contains(target.places[0].address);
        });
    }

    Result<> add_source(const spec::Point& point) {
        const std::vector<SourceFile> files = binary_.debug() != nullptr
                                                  ? find_source_files(binary_, point.source_file)
                                                  : std::vector<SourceFile>();
        if (files.empty()) {
            if (!find_functions(binary_, as_function(point), false).empty())
                return add_functions(as_function(point));
            return source_file_not_found(binary_, point).at(point.name_span);
        }
        Result<Targets> targets =
            file_line_targets(binary_, files, point, options_.inlines.value_or(true));
        if (!targets) return targets.take_error().at(point.span);
        found_.targets = *std::move(targets);
        return {};
    }

    Result<> add_address(const spec::Point& point) {
        const LinkAddress address{*point.offset};
        if (!binary_.file().is_code(address)) return not_code(address).at(point.name_span);
        Target target{fmt::format("{:#x}", address.value),
                      RowKind::instruction,
                      "",
                      {place_at(binary_, Place::Kind::instruction, address)}};
        Place& place = target.places[0];
        if (point.at_return) {
            if (place.function != address) {
                return error("%return needs the address at which a function starts")
                    .at(point.name_span)
                    .hint(fmt::format("this one starts at {:#x}", place.function.value));
            }
        }
        if (point.at_return || is_called_at(address)) {
            target.kind = RowKind::function;
            place.kind = Place::Kind::function;
            if (place.scope) place.scope = binary_.debug()->function_at(address);
        }
        if (point.at_return) TRY(keep_returning_places(target));
        const SourceFrame frame = binary_.describe(address)[0];
        target.location = location_text(frame.file, frame.line);
        found_.targets.push_back(std::move(target));
        return {};
    }

    // In a stripped file, the call frame information still tells where functions begin.
    [[nodiscard]] bool is_called_at(LinkAddress address) const {
        const code::FileCode& code = binary_.code();
        return code.start_at(address) != code::Code::Start::none && !code.is_in_plt(address) &&
               !code.has_frame_at(address) && !binary_.frames().is_outermost(address) &&
               address != binary_.file().entry_point();
    }

    [[nodiscard]] Diagnostic not_code(LinkAddress address) const {
        Diagnostic problem = error("{} has no code at {:#x}", binary_.path(), address.value);
        for (const elf::Section& section : binary_.file().sections()) {
            if (section.range.contains(address))
                problem.notes.push_back(fmt::format("that is in {}", section.name));
            if (section.name == ".text") {
                problem.notes.push_back(fmt::format(".text runs from {:#x} to {:#x}",
                                                    section.range.begin.value,
                                                    section.range.end.value));
            }
        }
        return std::move(problem).hint(
            "give the address as objdump -d or nm shows it, not as a running process has it");
    }

    Binary& binary_;
    const FindOptions& options_;
    std::vector<spec::Point> exclusions_;
    Resolution found_;
};

}  // namespace

Result<Resolution> find_targets(Binary& binary, const spec::Point& point,
                                const FindOptions& options) {
    Result<Resolution> found = Resolver(binary, options).resolve(point);
    return found ? std::move(found) : with_warnings(binary, found.take_error());
}

bool names_code(Binary& binary, const spec::Point& point) {
    const auto names_file = [&](const std::string& typed) {
        return binary.debug() != nullptr && !find_source_files(binary, typed).empty();
    };
    switch (point.kind) {
    case spec::Point::Kind::usdt: return !usdt_targets(binary, point).empty();
    case spec::Point::Kind::address: return binary.file().is_code({*point.offset});
    case spec::Point::Kind::source:
        return names_file(point.source_file) || names_code(binary, as_function(point));
    case spec::Point::Kind::function: break;
    }
    return !binary.functions().matching(NamePattern(point)).empty() ||
           (picks_lines(point) && names_file(point.function));
}

}  // namespace upc::resolve
