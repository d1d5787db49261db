// DWARF's inlined subroutines are not quite the calls of a function.
//
// Some are too many. When gcc splits a function and then inlines the second half back, it describes
// that as the function inlined into itself, called from where its own name stands. One kind of
// constructor may likewise hold another.
//
// Some are too few. An entry has one address, but unrolling a loop or threading a jump duplicates
// the code. gcc marks every duplicate's start in the line table, with a statement at the place of
// the function's name, so the rest are found there.
#include <algorithm>
#include <map>
#include <set>

#include "entries.hpp"
#include "go_wrappers.hpp"
#include "outlined_code.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/resolve/thunks.hpp"
#include "variants.hpp"

namespace upc::resolve {
namespace {

using dwarf::DebugInfo;
using dwarf::Scope;
using dwarf::SourcePosition;
using dwarf::UnitCode;

bool continues_its_parent(const DebugInfo& debug, const UnitCode& code, const Scope& copy) {
    const Scope& parent = code.scopes[copy.parent];
    if (parent.origin != copy.origin) {
        if (dwarf::declared_name(parent.origin) != dwarf::declared_name(copy.origin)) return false;
        if (dwarf::is_shared_body(copy.origin)) return true;
        const std::string_view outer = dwarf::linkage_name(parent.origin);
        const std::string_view inner = dwarf::linkage_name(copy.origin);
        if (outer != inner) {
            // A real deleting destructor gives way to the copy in it instead.
            return (parent.is_inlined || !outer.ends_with("D0Ev")) && outer.starts_with("_ZN") &&
                   dwarf::demangle(outer) == dwarf::demangle(inner) &&
                   dwarf::name_from_symbol(outer, false).language ==
                       dwarf::FunctionName::Language::cxx;
        }
        if (debug.declaration_of(parent.origin) != debug.declaration_of(copy.origin)) return false;
    }
    if (!code.is_by_gcc) return false;
    const SourcePosition call = debug.call_site_of(copy.die);
    const SourcePosition own = debug.declaration_of(copy.origin);
    return call.line == 0 || (call.line == own.line && call.column == own.column);
}

// A real thunk is itself probed for the copy in it, which times the call too. An inlined one gives
// way to the copy in it, where the compiler describes that.
bool is_counted_with_a_thunk(const SourceFunction& function, const UnitCode& code,
                             const Scope& copy) {
    const auto is_inside = [&](const InlinedCopy& other) {
        return other.code == &code && &code.scopes[other.scope->parent] == &copy;
    };
    if (read_thunk(dwarf::linkage_name(copy.origin)) &&
        std::ranges::any_of(function.copies, is_inside)) {
        return true;
    }
    const Scope* outer = &code.scopes[copy.parent];
    while (outer->is_inlined && read_thunk(dwarf::linkage_name(outer->origin)))
        outer = &code.scopes[outer->parent];
    return !outer->is_inlined && std::ranges::any_of(function.bodies, [&](const NamedSymbol* body) {
        return body->symbol->address == outer->entry && read_thunk(body->symbol->name);
    });
}

// The addresses in the host at which the line table begins a statement at `position`.
std::multiset<LinkAddress> marks_at(const DebugInfo& debug, const UnitCode& code, const Scope& host,
                                    const SourcePosition& position) {
    const std::span<const dwarf::LineEntry> lines = debug.lines_of(code.unit);
    std::multiset<LinkAddress> marks;
    for (const AddressRange& range : host.ranges) {
        for (auto row =
                 std::ranges::lower_bound(lines, range.begin, {}, &dwarf::LineEntry::address);
             row != lines.end() && row->address < range.end; ++row) {
            if (row->is_statement && row->position.line == position.line &&
                row->position == position) {
                marks.insert(row->address);
            }
        }
    }
    return marks;
}

// Instances of one template share their position, so a mark needs a copy that it clearly is in.
const Scope* copy_for_mark(std::span<const Scope* const> copies, LinkAddress mark) {
    const Scope* touching = nullptr;
    const Scope* holding = nullptr;
    for (const Scope* copy : copies) {
        if (copy->contains(mark)) holding = copy;
        if (std::ranges::count(copy->ranges, mark, &AddressRange::end) > 0) touching = copy;
    }
    if (holding != nullptr || touching != nullptr) return holding != nullptr ? holding : touching;
    const bool are_alike = std::ranges::all_of(
        copies, [&](const Scope* one) { return one->origin == copies[0]->origin; });
    if (!are_alike) return nullptr;
    return *std::ranges::min_element(copies, {}, [&](const Scope* one) {
        return std::min(mark - *one->entry, *one->entry - mark);
    });
}

using Duplicates = std::multimap<const Scope*, LinkAddress>;

void find_duplicates(const DebugInfo& debug, const UnitCode& code, const Scope& example,
                     Duplicates& duplicates) {
    const Scope& host = code.scopes[example.function];
    const SourcePosition position = debug.declaration_of(example.origin);
    if (!code.has_statement_frontiers || position.column == 0) return;
    std::multiset<LinkAddress> marks = marks_at(debug, code, host, position);
    if (marks.size() < 2) return;
    std::vector<const Scope*> copies;
    for (const Scope& copy : code.copies_in(host)) {
        if (copy.origin != example.origin && debug.declaration_of(copy.origin) != position)
            continue;
        // Where the marks and the entries disagree, the marks cannot be trusted.
        if (!copy.entry || !marks.contains(*copy.entry)) return;
        marks.erase(marks.find(*copy.entry));
        copies.push_back(&copy);
    }
    // In a function that a macro defines, every statement has that position.
    if (std::ranges::any_of(copies, [&](const Scope* one) { return marks.contains(*one->entry); }))
        return;
    if (debug.declaration_of(host.origin) == position) marks.erase(*host.entry);
    for (const LinkAddress mark : marks) {
        if (const Scope* copy = copy_for_mark(copies, mark);
            copy != nullptr && copy->origin == example.origin) {
            duplicates.emplace(copy, mark);
        }
    }
}

}  // namespace

void add_inlined_entries(Binary& binary, const SourceFunction& function, Entries& entries) {
    const bool is_rust = function.name.language == dwarf::FunctionName::Language::rust;
    // gcc puts every statement that it adds to a coroutine at the place of its name.
    const bool has_one_mark_per_call = !is_coroutine(binary, function);
    Duplicates duplicates;
    std::set<std::pair<const Scope*, dwarf::DieRef>> searched;
    std::size_t lost = 0;
    bool has_unmarked_copies = false;
    for (const auto& [code, copy] : function.copies) {
        const Scope& host = code->scopes[copy->function];
        if (has_one_mark_per_call && searched.emplace(&host, copy->origin).second)
            find_duplicates(*binary.debug(), *code, *copy, duplicates);
        if (continues_its_parent(*binary.debug(), *code, *copy)) continue;
        if (is_resumption(binary, function, {code, copy})) {
            entries.obstacle =
                "it is a coroutine that was inlined, and only the code of its body is left";
            continue;
        }
        if (is_counted_with_a_thunk(function, *code, *copy) ||
            is_counted_with_go_wrapper(function, {code, copy}) ||
            passes_call_on(binary, function, *copy))
            continue;
        has_unmarked_copies |= !code->has_statement_frontiers &&
                               (is_rust || code->is_optimised || dwarf::lists_its_calls(host.die));
        if (!copy->entry) {
            ++lost;
            continue;
        }
        const elf::Symbol* symbol = binary.symbol_holding(*host.entry);
        Place place{.kind = Place::Kind::inlined,
                    .address = *copy->entry,
                    .function = *host.entry,
                    .scope = copy->die,
                    .symbol = std::string(symbol != nullptr ? symbol->name : ""),
                    .ranges = copy->ranges};
        entries.places.push_back(place);
        for (auto [one, end] = duplicates.equal_range(copy); one != end; ++one) {
            place.address = one->second;
            entries.places.push_back(place);
        }
    }
    if (has_unmarked_copies && function.name.language == dwarf::FunctionName::Language::fortran) {
        // What is taken for a copy's start may also have been hoisted out of the caller's loop.
        entries.notes.emplace_back(
            "its compiler does not mark each inlined call, so calls in a loop may count as one; "
            "build with -fno-inline for an exact count");
    } else if (has_unmarked_copies) {
        entries.notes.emplace_back(
            "its compiler does not mark each inlined call, so calls in an unrolled loop may count "
            "as one");
    }
    if (lost == 0) return;
    entries.obstacle = "it was inlined, and the compiler left no code of it";
    entries.notes.push_back(
        fmt::format("not counted: {} that the compiler inlined and left no code of",
                    plural(lost, "call site")));
}

}  // namespace upc::resolve
