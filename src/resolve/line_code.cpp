// A row of the line table does not say which inlined copy it belongs to. Usually the innermost
// scope that covers its address is the one. But gcc's statement rows are marks between
// instructions, and the instruction after a mark may come from anywhere. For those the source
// decides: the line is in the function that is declared last before it.
#include "line_code.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "entries.hpp"
#include "gfortran_rows.hpp"
#include "name_parts.hpp"
#include "outlined_code.hpp"
#include "progress.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"

namespace upc::resolve {
namespace {

using dwarf::LineEntry;
using dwarf::Scope;
using dwarf::UnitCode;

// How well a copy fits a mark at the address; the greater the better.
std::pair<int, std::uint64_t> fit_of(const Scope& scope, LinkAddress address) {
    if (scope.contains(address) || scope.entry == address) return {3, 0};
    if (std::ranges::count(scope.ranges, address, &AddressRange::end) > 0) return {2, 0};
    if (scope.entry && *scope.entry < address) return {1, scope.entry->value};
    return {0, 0};
}

class UnitLines {
public:
    UnitLines(Binary& binary, const UnitCode& code)
        : binary_(binary),
          debug_(*binary.debug()),
          code_(code),
          rows_(debug_.lines_of(code.unit)) {}

    void collect(AddressRange range, std::string_view file, const LineFilter& is_wanted) {
        for (auto row = std::ranges::lower_bound(rows_, range.begin, {}, &LineEntry::address);
             row != rows_.end() && row->address < range.end; ++row) {
            const dwarf::SourcePosition& position = row->position;
            if (position.line != 0 && is_wanted(position.line) && same_file(position.file, file))
                add(*row);
        }
    }

    void deliver(std::string_view file,
                 const std::function<bool(const Scope*, const Place&)>& accepts,
                 LinePlaces& lines) {
        std::vector<Copy*> in_order;
        for (auto& [key, copy] : copies_) in_order.push_back(&copy);
        std::ranges::stable_sort(in_order, {}, [](const Copy* one) { return one->place.address; });
        for (Copy* copy : in_order) {
            if (accepts(copy->scope, copy->place)) {
                lines[{file, copy->last_row->position.line}].push_back(std::move(copy->place));
            }
        }
    }

private:
    struct Copy {
        const Scope* scope = nullptr;  // null for assembly that describes no functions
        const LineEntry* last_row = nullptr;
        Place place;
    };

    void add(const LineEntry& row) {
        const Scope* scope = owner_of(row);
        const elf::Symbol* symbol = nullptr;
        if (scope == nullptr) {
            // The rows of a function that the linker discarded lie near address 0.
            if (!binary_.file().is_code(row.address) || debug_.unit_at(row.address) != code_.unit)
                return;
            symbol = binary_.symbol_holding(row.address);
        }
        if (scope != nullptr && is_stray(code_.scopes[scope->function], row)) return;
        Copy& copy = copies_[{row.position.line, scope, symbol}];
        if (copy.last_row == nullptr) copy = {scope, nullptr, new_place(scope, row.address)};
        const LinkAddress end = &row == &rows_.back() ? row.address + 1 : (&row)[1].address;
        copy.place.rows.push_back({row.address, row.position.column, row.is_statement,
                                   follows_other_statement(copy, row), end});
        copy.last_row = &row;
    }

    bool is_stray(const Scope& function, const LineEntry& row) {
        const auto [slot, is_new] = strays_.try_emplace(&function);
        if (is_new) slot->second = stray_gfortran_rows(binary_, code_, function);
        return slot->second.contains(&row);
    }

    [[nodiscard]] Place new_place(const Scope* scope, LinkAddress address) const {
        if (scope == nullptr) return place_at(binary_, Place::Kind::line, address);
        const Scope& host = code_.scopes[scope->function];
        const elf::Symbol* symbol = binary_.symbol_holding(*host.entry);
        Place place{.kind = Place::Kind::line,
                    .address = address,
                    .function = *host.entry,
                    .scope = scope->die,
                    .symbol = std::string(symbol != nullptr ? symbol->name : "")};
        place.has_statement_frontiers = code_.has_statement_frontiers;
        place.is_optimised =
            code_.is_optimised || (!code_.is_by_gcc && dwarf::lists_its_calls(host.die));
        return place;
    }

    bool follows_other_statement(const Copy& copy, const LineEntry& row) {
        if (copy.last_row == nullptr) return true;
        for (const LineEntry* between = copy.last_row + 1; between < &row; ++between) {
            const dwarf::SourcePosition& position = between->position;
            if (!between->is_statement || position.line == 0 ||
                (position.line == row.position.line && position.file == row.position.file)) {
                continue;
            }
            const Scope* owner = owner_of(*between);
            const bool is_callee = copy.scope != nullptr && owner > copy.scope &&
                                   owner < code_.scopes.data() + copy.scope->end;
            if (!is_callee) return true;
        }
        return false;
    }

    const Scope* owner_of(const LineEntry& row) {
        const std::vector<const Scope*> covering = code_.scopes_at(row.address);
        if (covering.empty()) return nullptr;
        const Scope& host = *covering.front();
        if (!code_.has_statement_frontiers || code_.copies_in(host).empty()) return covering.back();
        const Scope* best = nullptr;
        std::pair<std::uint32_t, std::pair<int, std::uint64_t>> best_rank;
        for (const Scope& scope : std::span(&host, code_.copies_in(host).size() + 1)) {
            const dwarf::SourcePosition& declared = declaration_of(scope);
            if (declared.line > row.position.line || !same_file(declared.file, row.position.file))
                continue;
            const std::pair rank(declared.line, fit_of(scope, row.address));
            // A lambda is declared inside a function that goes on after it.
            if (rank.second.first < 3 &&
                dwarf::declared_name(scope.origin).starts_with("operator()"))
                continue;
            if (best == nullptr || rank >= best_rank) {
                best = &scope;
                best_rank = rank;
            }
        }
        return best != nullptr ? best : covering.back();
    }

    const dwarf::SourcePosition& declaration_of(const Scope& scope) {
        const auto [slot, is_new] = declarations_.try_emplace(scope.origin.address);
        if (!is_new) return slot->second;
        slot->second = debug_.declaration_of(scope.is_inlined ? scope.origin : scope.die);
        // gcc gives no line to what it outlines: an OpenMP region, or a coroutine's body.
        if (slot->second.line == 0 && scope.entry &&
            dwarf::outlined_kind(dwarf::name_from_dwarf(scope.origin).qualified) !=
                dwarf::Outlined::no) {
            slot->second = scope.is_inlined ? debug_.call_site_of(scope.die)
                                            : debug_.position_at(*scope.entry);
        }
        return slot->second;
    }

    Binary& binary_;
    const dwarf::DebugInfo& debug_;
    const UnitCode& code_;
    std::span<const LineEntry> rows_;
    std::unordered_map<void*, dwarf::SourcePosition> declarations_;
    std::unordered_map<const Scope*, std::set<const LineEntry*>> strays_;
    std::map<std::tuple<std::uint32_t, const Scope*, const elf::Symbol*>, Copy> copies_;
};

// A function's split-off half or outlined body that was inlined back is still its own code.
bool is_own_code(const UnitCode& code, const Scope& scope) {
    if (scope.origin == code.scopes[scope.function].origin) return true;
    return dwarf::outlined_kind(dwarf::name_from_dwarf(scope.origin).qualified) !=
               dwarf::Outlined::no &&
           is_own_code(code, code.scopes[scope.parent]);
}

}  // namespace

LinePlaces lines_of_function(Binary& binary, const SourceFunction& function,
                             const dwarf::SourcePosition& declaration,
                             const LineFilter& is_wanted) {
    std::set<const Scope*> wanted;
    std::map<const UnitCode*, std::set<const Scope*>> hosts;
    std::vector<const elf::Symbol*> symbols = outlined_from(binary, function);
    for (const NamedSymbol* body : function.bodies) {
        // The code at an IFUNC's address is its resolver.
        if (!body->symbol->is_ifunc()) symbols.push_back(body->symbol);
    }
    for (const elf::Symbol* symbol : symbols) {
        const UnitCode* code = binary.debug()->code_at(symbol->address);
        const Scope* host = code != nullptr ? code->function_at(symbol->address) : nullptr;
        if (host == nullptr) continue;
        hosts[code].insert(host);
        wanted.insert(host);
    }
    for (const auto& [code, copy] : function.copies) {
        hosts[code].insert(&code->scopes[copy->function]);
        wanted.insert(copy);
    }
    LinePlaces lines;
    for (const auto& in_unit : hosts) {
        const UnitCode& code = *in_unit.first;
        UnitLines unit(binary, code);
        for (const Scope* host : in_unit.second) {
            std::vector<AddressRange> ranges = host->ranges;
            std::ranges::sort(ranges);
            for (const AddressRange& range : ranges)
                unit.collect(range, declaration.file, is_wanted);
        }
        const auto accepts = [&](const Scope* scope, const Place& /*place*/) {
            return scope != nullptr &&
                   (wanted.contains(scope) ||
                    (is_own_code(code, *scope) && wanted.contains(&code.scopes[scope->function])));
        };
        unit.deliver(declaration.file, accepts, lines);
    }
    for (auto& [where, places] : lines) {
        keep_innermost_region(binary, where.line, places);
        std::ranges::stable_sort(places, {}, &Place::address);
    }
    return lines;
}

std::vector<SourceFile> find_source_files(Binary& binary, std::string_view typed) {
    const dwarf::DebugInfo& debug = *binary.debug();
    const std::string_view name = file_name_of(typed);
    const bool is_glob = name.find_first_of("*?[") != std::string_view::npos;
    const std::vector<dwarf::DieRef> units = is_glob ? debug.units() : debug.units_using_file(name);
    Progress progress(binary, "reading line tables", units.size());
    std::vector<SourceFile> files;
    for (const dwarf::DieRef unit : units) {
        progress.step();
        for (const std::string_view path : debug.files_of(unit)) {
            if (!names_path(typed, path)) continue;
            auto file = std::ranges::find_if(
                files, [&](const SourceFile& one) { return same_file(one.path, path); });
            if (file == files.end()) file = files.insert(file, {path});
            if (file->units.empty() || file->units.back() != unit) file->units.push_back(unit);
        }
    }
    return files;
}

LinePlaces lines_of_file(Binary& binary, const SourceFile& file, const LineFilter& is_wanted,
                         bool with_inlined_copies) {
    LinePlaces lines;
    // Every unit that has a function from a header may describe the one copy that was kept.
    std::map<LinkAddress, dwarf::DieRef> describers;
    Progress progress(binary, "looking for the line", file.units.size());
    for (const dwarf::DieRef root : file.units) {
        progress.step();
        const bool has_line =
            std::ranges::any_of(binary.debug()->lines_of(root), [&](const LineEntry& row) {
                return is_wanted(row.position.line) && same_file(row.position.file, file.path);
            });
        if (!has_line) continue;
        const UnitCode& code = binary.debug()->code_of(root);
        UnitLines unit(binary, code);
        unit.collect({{0}, {UINT64_MAX}}, file.path, is_wanted);
        const auto accepts = [&](const Scope* scope, const Place& place) {
            return (with_inlined_copies || scope == nullptr || is_own_code(code, *scope)) &&
                   describers.try_emplace(place.function, root).first->second == root;
        };
        unit.deliver(file.path, accepts, lines);
    }
    for (auto& [where, places] : lines) keep_innermost_region(binary, where.line, places);
    return lines;
}

}  // namespace upc::resolve
