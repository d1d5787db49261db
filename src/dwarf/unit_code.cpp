// One walk over a unit finds its functions and the copies inlined into them.
#include <algorithm>
#include <set>

#include "debug_info_contents.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"

namespace upc::dwarf {
namespace {

using model::AddressRange;
using model::LinkAddress;

std::optional<LinkAddress> entry_of(Dwarf_Die die, std::span<const AddressRange> ranges) {
    Dwarf_Attribute attribute;
    Dwarf_Addr address = 0;
    const bool is_stated = dwarf_attr(&die, DW_AT_entry_pc, &attribute) != nullptr;
    if (is_stated && dwarf_formaddr(&attribute, &address) == 0) return LinkAddress{address};
    std::optional<LinkAddress> start;
    if (!ranges.empty()) start = ranges.front().begin;
    if (dwarf_lowpc(&die, &address) == 0) start = LinkAddress{address};
    Dwarf_Word offset = 0;
    if (start && is_stated && dwarf_formudata(&attribute, &offset) == 0) return *start + offset;
    return start;
}

class Walk {
public:
    Walk(const elf::File& file, const elf::File& debug_file, UnitCode& code)
        : file_(file), debug_file_(debug_file), code_(code) {}

    // False if the unit is damaged. What was found before the damage stays.
    bool run() {
        const Dwarf_Die root = die_of(code_.unit);
        const SourceLanguage language = language_of(root);
        types_hold_functions_ = language != SourceLanguage::c && language != SourceLanguage::go;
        visit_children(root, std::nullopt, 0);
        // A function that is defined inside another is a scope of its own, not a copy in that one.
        while (!nested_.empty()) {
            const auto [die, depth] = nested_.back();
            nested_.pop_back();
            last_visited_ = die.addr;
            if (seen_nested_.insert(die.addr).second) visit(die, std::nullopt, depth);
        }
        return is_sound_;
    }

private:
    using Index = std::optional<std::uint32_t>;

    void visit_children(Dwarf_Die parent, Index scope, int depth) {
        Dwarf_Die child;
        int state = depth < nesting_limit ? dwarf_child(&parent, &child) : -1;
        for (; state == 0; state = dwarf_siblingof(&child, &child)) {
            // A damaged sibling link could lead back into what was walked, again and again.
            if (child.addr <= last_visited_) break;
            last_visited_ = child.addr;
            visit(child, scope, depth + 1);
        }
        is_sound_ &= state > 0;
    }

    void visit(Dwarf_Die die, Index scope, int depth) {
        switch (dwarf_tag(&die)) {
        case DW_TAG_inlined_subroutine:
            if (scope) add_scope(die, ranges_of(die), scope, depth);
            break;
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block: visit_children(die, scope, depth); break;
        case DW_TAG_structure_type:
        case DW_TAG_class_type:
        case DW_TAG_union_type:
        case DW_TAG_enumeration_type:
            if (!types_hold_functions_) break;
            [[fallthrough]];
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_subprogram:
            if (scope) {
                nested_.emplace_back(die, depth);
            } else {
                visit_definition(die, depth);
            }
            break;
        default: break;
        }
    }

    void visit_definition(Dwarf_Die die, int depth) {
        if (dwarf_tag(&die) == DW_TAG_subprogram) {
            if (dwarf_hasattr(&die, DW_AT_declaration) != 0) return;
            std::vector<AddressRange> ranges = ranges_of(die);
            std::erase_if(ranges, [&](AddressRange one) { return !file_.is_code(one.begin); });
            // The entry is in the first range. gcc lists the hot part first, but clang need not.
            if (ranges.size() > 1) {
                std::ranges::stable_partition(
                    ranges, [&](AddressRange one) { return !is_cold_piece(one); });
            }
            if (!ranges.empty()) return add_scope(die, std::move(ranges), std::nullopt, depth);
        }
        visit_children(die, std::nullopt, depth);
    }

    [[nodiscard]] bool is_cold_piece(AddressRange range) const {
        return std::ranges::any_of(
            std::ranges::equal_range(debug_file_.symbols(), range.begin, {}, &elf::Symbol::address),
            [](const elf::Symbol& symbol) { return !read_suffix(symbol.name).cold_owner.empty(); });
    }

    void add_scope(Dwarf_Die die, std::vector<AddressRange> ranges, Index parent, int depth) {
        const auto index = static_cast<std::uint32_t>(code_.scopes.size());
        Scope scope{.die = ref_of(die),
                    .origin = ref_of(origin_of(die)),
                    .ranges = std::move(ranges),
                    .parent = parent.value_or(index),
                    .function = parent ? code_.scopes[*parent].function : index,
                    .is_inlined = parent.has_value()};
        scope.entry = entry_of(die, scope.ranges);
        if (parent) {
            if (scope.entry && !code_.scopes[scope.function].contains(*scope.entry))
                scope.entry.reset();
        } else {
            if (!scope.entry || !scope.contains(*scope.entry)) scope.entry = scope.ranges[0].begin;
            for (const AddressRange& range : scope.ranges)
                code_.functions.emplace_back(range, index);
        }
        code_.scopes.push_back(std::move(scope));
        visit_children(die, index, depth);
        code_.scopes[index].end = static_cast<std::uint32_t>(code_.scopes.size());
    }

    const elf::File& file_;
    const elf::File& debug_file_;
    UnitCode& code_;
    std::vector<std::pair<Dwarf_Die, int>> nested_;
    std::set<void*> seen_nested_;
    void* last_visited_ = nullptr;
    bool types_hold_functions_ = true;
    bool is_sound_ = true;
};

// "GNU C17 12.2.0 -mtune=generic -g -O2": release 8 brought the marks.
bool marks_statements(std::string_view producer, const UnitCode& code) {
    const std::vector<std::string_view> words = split(producer, ' ');
    if (words.size() < 3 || parse_unsigned(words[2].substr(0, words[2].find('.'))) < 8U)
        return false;
    std::string_view level;
    for (const std::string_view word : words) {
        if (word == "-gno-statement-frontiers" || word == "-g1") return false;
        if (word.starts_with("-O")) level = word;
    }
    if (producer.find(" -") != std::string_view::npos) return !level.empty() && level != "-O0";
    // Built with -gno-record-gcc-switches. Only optimised code has location lists.
    return std::ranges::any_of(code.scopes, [](const Scope& scope) {
        for (Dwarf_Die child : Children(die_of(scope.die))) {
            Dwarf_Attribute location;
            if (dwarf_attr(&child, DW_AT_location, &location) != nullptr &&
                (location.form == DW_FORM_sec_offset || location.form == DW_FORM_loclistx)) {
                return true;
            }
        }
        return false;
    });
}

}  // namespace

bool Scope::contains(LinkAddress address) const {
    return std::ranges::any_of(ranges, [&](AddressRange one) { return one.contains(address); });
}

const Scope* UnitCode::function_at(LinkAddress address) const {
    const auto start = [](const auto& entry) { return entry.first.begin.value; };
    const auto after = std::ranges::upper_bound(functions, address.value, {}, start);
    if (after == functions.begin()) return nullptr;
    // Where functions were folded into one, the first speaks for all.
    const auto first = std::ranges::lower_bound(functions, start(after[-1]), {}, start);
    return first->first.contains(address) ? &scopes[first->second] : nullptr;
}

std::span<const Scope> UnitCode::copies_in(const Scope& scope) const {
    return {&scope + 1, scopes.data() + scope.end};
}

std::vector<const Scope*> UnitCode::scopes_at(LinkAddress address) const {
    const Scope* function = function_at(address);
    if (function == nullptr) return {};
    const Scope* innermost = function;
    for (const Scope& copy : copies_in(*function)) {
        if (copy.contains(address)) innermost = &copy;
    }
    std::vector<const Scope*> chain{innermost};
    while (chain.back()->is_inlined) chain.push_back(&scopes[chain.back()->parent]);
    std::ranges::reverse(chain);
    return chain;
}

const UnitCode& DebugInfo::code_of(DieRef unit) const {
    const auto [slot, is_new] = contents_->codes.try_emplace(unit.address);
    UnitCode& code = slot->second;
    if (!is_new) return code;
    code.unit = unit;
    if (!Walk(contents_->code, contents_->holder, code).run())
        contents_->warn_of_damage(die_of(unit), "all entries");
    std::ranges::stable_sort(code.functions, {},
                             [](const auto& one) { return one.first.begin.value; });
    const std::string_view producer = string_of(die_of(unit), DW_AT_producer);
    code.is_by_gcc = producer.starts_with("GNU ") && !producer.starts_with("GNU AS");
    const SourceLanguage language = language_of(die_of(unit));
    // flang does not say whether it optimised.
    code.is_optimised =
        code.is_by_gcc ? marks_statements(producer, code) : language == SourceLanguage::fortran;
    code.has_statement_frontiers =
        code.is_by_gcc && code.is_optimised &&
        (language == SourceLanguage::c || language == SourceLanguage::cxx ||
         language == SourceLanguage::unstated);
    return code;
}

bool lists_its_calls(DieRef function) {
    return flag_of(die_of(function), DW_AT_call_all_calls) ||
           flag_of(die_of(function), DW_AT_GNU_all_call_sites);
}

}  // namespace upc::dwarf
