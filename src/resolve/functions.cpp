// Symbols and inlined copies are sorted into functions. All that share a qualified name form a
// family. Within it, code is the same function if signature, symbol version and source file agree,
// and a row's name shows just those of the three that its family needs. The whole family is sorted,
// not only what the probe matched, so that a name does not depend on how it was asked for.
#include "functions.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "go_wrappers.hpp"
#include "inlined_search.hpp"
#include "name_parts.hpp"
#include "variants.hpp"

namespace upc::resolve {
namespace {

using dwarf::FunctionName;
using Piece = FunctionName::Piece;

// A symbol, or the inlined copies of one origin.
struct FamilyMember {
    const NamedSymbol* named = nullptr;
    const InlinedFunction* inlined = nullptr;
    bool is_wanted = false;
    std::string_view file;  // only where it may tell members apart

    [[nodiscard]] const FunctionName& name() const {
        return named != nullptr           ? named->name
               : inlined->body != nullptr ? inlined->body->name
                                          : inlined->name;
    }
    [[nodiscard]] const elf::Symbol* symbol() const {
        return named != nullptr           ? named->symbol
               : inlined->body != nullptr ? inlined->body->symbol
                                          : nullptr;
    }
    [[nodiscard]] std::string_view old_version() const {
        return symbol() != nullptr && symbol()->is_old_version ? symbol()->version : "";
    }
};

struct Group {
    std::string_view signature;
    std::string_view version;
    std::string_view file;
    std::vector<const FamilyMember*> members;
};

std::string_view declared_file(const Binary& binary, dwarf::DieRef function) {
    return function ? binary.debug()->declaration_of(function).file : "";
}

std::string_view source_of(const Binary& binary, const elf::Symbol& named) {
    const elf::Symbol* behind = code_behind(binary, named);
    const elf::Symbol& symbol = behind != nullptr ? *behind : named;
    const dwarf::DieRef entry =
        binary.debug() != nullptr ? binary.debug()->function_at(symbol.address) : dwarf::DieRef();
    const std::string_view declared = declared_file(binary, entry);
    return declared.empty() ? symbol.source_file : declared;
}

// Only a function that is private to its file or module can have a namesake with its signature.
bool may_be_private(const FamilyMember& member) {
    const FunctionName& name = member.name();
    if (!name.module.empty()) return true;
    // Its symbol is not its name, which a C function may have too.
    if (name.language == FunctionName::Language::fortran)
        return name.qualified.find("::") == std::string::npos;
    if (member.named != nullptr && !member.named->symbol->is_local &&
        member.named->symbol->name.find(".lto_priv") == std::string_view::npos) {
        return false;
    }
    if (name.language != FunctionName::Language::cxx)
        return name.language == FunctionName::Language::c;
    const std::string_view mangled = member.named != nullptr
                                         ? member.named->symbol->name
                                         : dwarf::linkage_name(member.inlined->origin);
    const std::string word = last_word(name.qualified, false);
    return mangled.empty() || mangled.find("_GLOBAL__N") != std::string_view::npos ||
           mangled.find(fmt::format("L{}{}", word.size(), word)) != std::string_view::npos;
}

void assign_files(const Binary& binary, std::vector<FamilyMember>& family) {
    if (family.size() < 2 || std::ranges::none_of(family, may_be_private)) return;
    for (FamilyMember& member : family) {
        member.file = member.symbol() != nullptr ? source_of(binary, *member.symbol())
                                                 : declared_file(binary, member.inlined->origin);
        if (!member.name().module.empty()) member.file = member.name().module;
    }
    // Without DWARF a global function has no file, while its clones, being local, have one.
    const auto is_whole_in = [&](std::string_view file, const FamilyMember& like) {
        return std::ranges::any_of(family, [&](const FamilyMember& other) {
            return other.name().piece == Piece::whole && other.file == file &&
                   other.name().signature == like.name().signature;
        });
    };
    for (FamilyMember& member : family) {
        if (member.name().piece != Piece::whole && !is_whole_in(member.file, member) &&
            is_whole_in("", member)) {
            member.file = "";
        }
    }
}

std::vector<Group> sort_into_groups(const std::vector<FamilyMember>& family) {
    std::vector<Group> groups;
    for (const FamilyMember& member : family) {
        auto group = std::ranges::find_if(groups, [&](const Group& one) {
            return one.signature == member.name().signature &&
                   one.version == member.old_version() && same_file(one.file, member.file);
        });
        if (group == groups.end()) {
            group =
                groups.insert(group, {member.name().signature, member.old_version(), member.file});
        }
        group->members.push_back(&member);
    }
    return groups;
}

void give_name(SourceFunction& function, const Group& group, std::span<const Group> family) {
    bool needs_signature = false;
    bool needs_version = false;
    std::vector<std::string_view> other_files;
    for (const Group& other : family) {
        if (other.signature != group.signature) {
            needs_signature = true;
        } else if (other.version != group.version) {
            needs_version = !group.version.empty();
        } else if (&other != &group) {
            other_files.push_back(other.file);
        }
    }
    std::string& name = function.row_name = function.name.qualified;
    if (needs_signature) name += group.signature;
    if (needs_version) name += fmt::format("@{}", group.version);
    function.spelling = spec::spell_function(name);
    if (other_files.empty() || group.file.empty()) return;
    const std::string_view file = distinguishing_tail(group.file, other_files);
    name += fmt::format("@{}", file);
    function.spelling += "@" + spec::spell_source_file(file);
}

SourceFunction wanted_part_of(const Group& group) {
    SourceFunction function;
    for (const FamilyMember* member : group.members) {
        if (!member->is_wanted) continue;
        function.name = member->name();
        if (member->named != nullptr) function.bodies.push_back(member->named);
        if (member->inlined != nullptr) {
            std::ranges::copy(member->inlined->copies, std::back_inserter(function.copies));
        }
    }
    std::ranges::stable_sort(function.bodies,
                             [](auto* a, auto* b) { return is_better_known(*a, *b); });
    return function;
}

// What a probe picks: one name for each address, and inlined copies.
struct Picked {
    // An IFUNC and its resolver share an address, and are not the same thing.
    std::map<std::pair<LinkAddress, elf::Symbol::Kind>, const NamedSymbol*> symbols;
    std::set<const NamedSymbol*> wanted;  // those, or all their aliases too
    std::vector<InlinedFunction> inlined;

    const NamedSymbol*& chosen_for(const NamedSymbol* named) {
        return symbols[{named->symbol->address, named->symbol->kind}];
    }

    void add(const NamedSymbol* named) {
        const NamedSymbol*& chosen = chosen_for(named);
        if (chosen == nullptr || is_better_known(*named, *chosen)) chosen = named;
    }
};

std::vector<FamilyMember> family_of(Binary& binary, const std::string& qualified,
                                    const Picked& picked) {
    // An address may have the name several times: in two versions, or as two kinds of constructor.
    std::map<std::pair<LinkAddress, std::string_view>, FamilyMember> by_address;
    for (const NamedSymbol* named : binary.functions().family(qualified)) {
        FamilyMember& member = by_address[{named->symbol->address, named->name.signature}];
        if (member.named == nullptr || is_better_known(*named, *member.named)) member.named = named;
        member.is_wanted |= picked.wanted.contains(named);
    }
    std::vector<FamilyMember> family;
    for (const auto& [key, member] : by_address) family.push_back(member);
    return family;
}

std::vector<SourceFunction> assemble(Binary& binary, const Picked& picked) {
    // Those that no symbol of the name stands for.
    std::map<std::string, std::vector<FamilyMember>> copies_by_name;
    for (const InlinedFunction& inlined : picked.inlined) {
        const FamilyMember member{.inlined = &inlined, .is_wanted = inlined.match != Match::none};
        copies_by_name[member.name().qualified].push_back(member);
    }
    for (const NamedSymbol* named : picked.wanted) {
        std::vector<FamilyMember>& copies = copies_by_name[named->name.qualified];
        if (is_go_wrapper_with_copy(*named)) copies.push_back({.named = named, .is_wanted = true});
    }

    std::vector<SourceFunction> functions;
    for (const auto& [qualified, copies] : copies_by_name) {
        std::vector<FamilyMember> family = family_of(binary, qualified, picked);
        family.insert(family.end(), copies.begin(), copies.end());
        if (std::ranges::none_of(family, &FamilyMember::is_wanted)) continue;
        assign_files(binary, family);
        const std::vector<Group> groups = sort_into_groups(family);
        for (const Group& group : groups) {
            SourceFunction function = wanted_part_of(group);
            if (function.bodies.empty() && function.copies.empty()) continue;
            give_name(function, group, groups);
            functions.push_back(std::move(function));
        }
    }
    return functions;
}

// `name@WORD` is a version where the symbols have one of that name, and else a C++ module or a
// source file.
bool is_from(const Binary& binary, const std::string& typed, const NamedSymbol& named) {
    const elf::Symbol& symbol = *named.symbol;
    return typed.empty() || typed == "*" || typed == symbol.version || typed == named.name.module ||
           names_path(typed, source_of(binary, symbol)) || names_path(typed, symbol.source_file);
}

void keep_best_matches(std::vector<FunctionTable::Matched>& matched,
                       std::vector<InlinedFunction>& inlined) {
    if (std::ranges::count(matched, Match::full, &FunctionTable::Matched::match) == 0 &&
        std::ranges::count(inlined, Match::full, &InlinedFunction::match) == 0) {
        return;
    }
    std::erase_if(matched, [](const auto& one) { return one.match == Match::loose; });
    for (InlinedFunction& one : inlined) {
        if (one.match == Match::loose) one.match = Match::none;
    }
}

// A clone, part or thunk that the user named by its own symbol stands for itself alone.
std::vector<SourceFunction> named_pieces(std::span<const FunctionTable::Matched> matched,
                                         const std::string& typed) {
    SourceFunction function{
        .row_name = typed, .spelling = spec::spell_function(typed), .is_named_piece = true};
    for (const auto& [named, match] : matched) {
        if (named->name.piece == Piece::whole || named->symbol->name != typed) continue;
        function.name = named->name;
        function.bodies.push_back(named);
    }
    if (function.bodies.empty()) return {};
    return {function};
}

// A method's symbol or file does not match its thunks, and yet their calls are its own.
void add_thunks(Binary& binary, std::vector<FunctionTable::Matched>& matched) {
    for (std::size_t i = 0, methods = matched.size(); i < methods; ++i) {
        const auto [method, match] = matched[i];
        if (method->name.language != FunctionName::Language::cxx) continue;
        for (const NamedSymbol* thunk : binary.functions().thunks_of(method->symbol->address)) {
            if (thunk->name.qualified == method->name.qualified &&
                thunk->name.signature == method->name.signature) {
                matched.push_back({thunk, match});
            }
        }
    }
}

std::vector<SourceFunction> find(Binary& binary, const spec::Point& point, bool with_inlined_copies,
                                 bool with_aliases) {
    const NamePattern pattern(point);
    std::vector<FunctionTable::Matched> matched = binary.functions().matching(pattern);
    std::erase_if(matched,
                  [&](const auto& one) { return !is_from(binary, point.source_file, *one.named); });
    if (auto pieces = named_pieces(matched, pattern.text()); !pieces.empty()) return pieces;
    add_thunks(binary, matched);

    Picked picked;
    if (with_inlined_copies) {
        std::vector<const NamedSymbol*> symbols;
        for (const auto& one : matched) symbols.push_back(one.named);
        picked.inlined = find_inlined(binary, pattern, symbols);
    }
    for (InlinedFunction& inlined : picked.inlined) {
        const bool is_elsewhere =
            !point.source_file.empty() && point.source_file != "*" &&
            point.source_file != inlined.name.module &&
            !names_path(point.source_file, declared_file(binary, inlined.origin));
        if (is_elsewhere || !pattern.version().empty()) inlined.match = Match::none;
    }
    if (!point.offset && point.source_file.empty())
        add_go_wrappers_with_copies(binary, pattern, matched);
    drop_go_wrappers(binary, pattern, matched, picked.inlined);
    keep_best_matches(matched, picked.inlined);
    std::set<const NamedSymbol*> kept;
    for (const auto& one : matched) {
        picked.add(one.named);
        kept.insert(one.named);
    }
    for (InlinedFunction& inlined : picked.inlined) {
        if (!kept.contains(inlined.body)) continue;
        inlined.body = picked.chosen_for(inlined.body);
        inlined.match = Match::full;
    }

    for (const auto& [address, named] : picked.symbols) picked.wanted.insert(named);
    for (const NamedSymbol* named : kept) {
        // A library's private names for its own functions would only clutter a list.
        if (with_aliases && (!named->symbol->is_local || !named->symbol->name.starts_with("__")))
            picked.wanted.insert(named);
    }
    return assemble(binary, picked);
}

}  // namespace

std::vector<SourceFunction> find_functions(Binary& binary, const spec::Point& point,
                                           bool with_inlined_copies) {
    return find(binary, point, with_inlined_copies, false);
}

std::vector<SourceFunction> find_aliases(Binary& binary, const spec::Point& point,
                                         bool with_inlined_copies) {
    return find(binary, point, with_inlined_copies, true);
}

std::string row_name_at(Binary& binary, LinkAddress address) {
    for (const NamedSymbol* named : binary.functions().starting_at(address)) {
        if (named->symbol->is_ifunc()) continue;
        const std::vector<SourceFunction> found = assemble(binary, {.wanted = {named}});
        if (!found.empty()) return found.front().row_name;
    }
    return binary.function_name(address);
}

dwarf::DieRef describing_entry(const Binary& binary, const SourceFunction& function) {
    if (binary.debug() == nullptr) return {};
    for (const NamedSymbol* body : function.bodies) {
        // The code at an IFUNC's address is its resolver.
        if (body->symbol->is_ifunc() || is_go_wrapper_with_copy(*body)) continue;
        if (const dwarf::DieRef entry = binary.debug()->function_at(body->symbol->address))
            return entry;
    }
    return function.copies.empty() ? dwarf::DieRef() : function.copies[0].scope->origin;
}

}  // namespace upc::resolve
