#include "go_wrappers.hpp"

#include <algorithm>
#include <set>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/elf/go_tables.hpp"
#include "uprobe-count/resolve/go_names.hpp"

namespace upc::resolve {
namespace {

using Matched = FunctionTable::Matched;

// What a wrapper does with its calls.
struct Wrapping {
    std::string target;  // empty where it calls the method of an embedded interface
    bool holds_copy = false;
};

dwarf::FunctionName go_function_name(std::string_view name) {
    return dwarf::name_from_symbol(name, true);
}

bool may_be_wrapper(const elf::GoFunction& function) {
    // The functions that compare and hash a type are named after it.
    return function.is_generated && !function.name.starts_with("type:") &&
           !function.name.starts_with("type..") && !GoName(function.name).is_closure();
}

// Before Go 1.21, the tables write [...] for any type arguments.
std::string name_in_dwarf(const Binary& binary, LinkAddress host, std::string_view name) {
    const bool is_abridged = name.find("[...]") != std::string_view::npos;
    const dwarf::UnitCode* code =
        is_abridged && binary.debug() != nullptr ? binary.debug()->code_at(host) : nullptr;
    const dwarf::Scope* scope = code != nullptr ? code->function_at(host) : nullptr;
    if (scope == nullptr) return std::string(name);
    for (const dwarf::Scope& copy : code->copies_in(*scope)) {
        const std::string_view declared = dwarf::declared_name(copy.origin);
        if (without_type_arguments(declared) == without_type_arguments(name))
            return std::string(declared);
    }
    return std::string(name);
}

std::optional<std::string> inlined_target(const Binary& binary, const elf::GoFunction& wrapper) {
    const std::vector<elf::GoFunction> copies = binary.go_tables().inlined_in(wrapper);
    const auto own = std::ranges::find(copies, false, &elf::GoFunction::is_generated);
    if (own == copies.end() || GoName(own->name).base != GoName(wrapper.name).base)
        return std::nullopt;
    return name_in_dwarf(binary, wrapper.code.begin, own->name);
}

// T.M for both (*T).M and T.M-fm.
std::string target_by_name(std::string_view wrapper) {
    std::string name(wrapper);
    if (name.ends_with("-fm")) return name.substr(0, name.size() - 3);
    if (GoName(name).has_pointer_receiver) {
        name.erase(name.rfind(")."), 1);
        name.erase(name.find(".(*") + 1, 2);
    }
    return name;
}

std::optional<Wrapping> wrapping_at(const Binary& binary, LinkAddress entry) {
    const elf::GoFunction* wrapper = binary.go_tables().function_at(entry);
    if (wrapper == nullptr || !may_be_wrapper(*wrapper)) return std::nullopt;
    if (auto target = inlined_target(binary, *wrapper)) return Wrapping{*std::move(target), true};
    const auto body = binary.code().body_at(entry);
    if (!body) return std::nullopt;
    const GoName name(wrapper->name);
    bool calls_pointer = false;
    for (const machine::Instruction& one : (*body)->instructions_in(wrapper->code)) {
        if (one.flow != machine::Instruction::Flow::call && !one.is_jump()) continue;
        calls_pointer |= !one.target;
        if (!one.target || wrapper->code.contains(*one.target)) continue;
        const std::string_view callee = binary.code().destination_of(one).name;
        if (GoName(callee).base == name.base) return Wrapping{std::string(callee)};
    }
    if (name.receiver.empty()) return std::nullopt;
    if (calls_pointer) return Wrapping{};
    // A copy that only gives a constant leaves no trace in the tables.
    std::string target = target_by_name(binary.function_name(entry));
    if (target == binary.function_name(entry)) return std::nullopt;
    return Wrapping{std::move(target), true};
}

const NamedSymbol* under_name_of_copy(Binary& binary, LinkAddress entry) {
    const std::optional<Wrapping> wrapping = wrapping_at(binary, entry);
    const elf::Symbol* symbol = binary.symbol_holding(entry);
    if (!wrapping || !wrapping->holds_copy || symbol == nullptr) return nullptr;
    NamedSymbol named{symbol, go_function_name(wrapping->target)};
    named.name.piece = dwarf::FunctionName::Piece::forwarder;
    return &binary.functions().keep_go_wrapper(entry, std::move(named));
}

bool is_inlined_wrapper(const Binary& binary, const InlinedFunction& function) {
    if (function.copies.empty()) return false;
    const auto& [code, copy] = function.copies.front();
    const elf::GoFunction* host =
        binary.go_tables().function_at(code->scopes[copy->function].entry.value_or(LinkAddress()));
    return host != nullptr &&
           std::ranges::any_of(binary.go_tables().inlined_in(*host), [&](const auto& one) {
               return one.name == function.name.qualified && may_be_wrapper(one);
           });
}

// Outside the wrappers that count as its bodies.
std::size_t count_copies(const Binary& binary, const SourceFunction& function) {
    const std::vector<LinkAddress> hosts =
        binary.functions().go_hosts_of_copies(binary.go_tables(), function.name.qualified);
    return std::ranges::count_if(hosts, [&](LinkAddress host) {
        return std::ranges::none_of(function.bodies, [&](const NamedSymbol* body) {
            return body->symbol->address == host && is_go_wrapper_with_copy(*body);
        });
    });
}

}  // namespace

std::string method_copied_into(const Binary& binary, LinkAddress entry) {
    const std::optional<Wrapping> wrapping = wrapping_at(binary, entry);
    return wrapping && wrapping->holds_copy ? wrapping->target : "";
}

bool is_go_wrapper_with_copy(const NamedSymbol& body) {
    return body.name.language == dwarf::FunctionName::Language::go &&
           body.name.piece == dwarf::FunctionName::Piece::forwarder;
}

void add_go_wrappers_with_copies(Binary& binary, const NamePattern& pattern,
                                 std::vector<Matched>& matched) {
    const std::string base = pattern.is_glob() ? "" : GoName(pattern.text()).base;
    for (const elf::GoFunction& function : binary.go_tables().functions()) {
        if (!function.is_generated || function.name.find(base) == std::string_view::npos) continue;
        // This spares most wrappers the decoding of their code.
        const std::string likely =
            inlined_target(binary, function).value_or(target_by_name(function.name));
        if (pattern.match(go_function_name(likely)) == Match::none) continue;
        const NamedSymbol* named = under_name_of_copy(binary, function.code.begin);
        const Match match = named != nullptr ? pattern.match(named->name) : Match::none;
        if (match != Match::none) matched.push_back({named, match});
    }
}

void drop_go_wrappers(Binary& binary, const NamePattern& pattern, std::vector<Matched>& matched,
                      std::vector<InlinedFunction>& inlined) {
    if (binary.go_tables().functions().empty()) return;
    std::erase_if(inlined, [&](const InlinedFunction& one) {
        return one.name.qualified != pattern.text() && is_inlined_wrapper(binary, one);
    });
    std::set<std::string> methods;
    for (const InlinedFunction& one : inlined) {
        if (one.match != Match::none) methods.insert(GoName(one.name.qualified).base);
    }
    std::vector<std::pair<Matched, Wrapping>> wrappers;
    std::erase_if(matched, [&](const Matched& one) {
        std::optional<Wrapping> wrapping = is_go_wrapper_with_copy(*one.named)
                                               ? std::nullopt
                                               : wrapping_at(binary, one.named->symbol->address);
        if (wrapping) wrappers.emplace_back(one, *wrapping);
        if (!wrapping) methods.insert(GoName(one.named->name.qualified).base);
        return wrapping.has_value();
    });
    for (const auto& [one, wrapping] : wrappers) {
        const bool gives_way = wrapping.target.empty()
                                   ? methods.contains(GoName(one.named->name.qualified).base)
                                   : pattern.match(go_function_name(wrapping.target)) >= one.match;
        if (!gives_way) matched.push_back(one);
    }
}

bool is_counted_with_go_wrapper(const SourceFunction& function, const InlinedCopy& copy) {
    const std::vector<dwarf::Scope>& scopes = copy.code->scopes;
    const dwarf::Scope* outer = &scopes[copy.scope->parent];
    while (outer->is_inlined && outer->origin != copy.scope->origin) outer = &scopes[outer->parent];
    return !outer->is_inlined && std::ranges::any_of(function.bodies, [&](const NamedSymbol* body) {
        return body->symbol->address == outer->entry && is_go_wrapper_with_copy(*body);
    });
}

void note_missed_go_calls(const Binary& binary, const SourceFunction& function, bool is_glob,
                          bool sought_copies, Target& target) {
    if (function.name.language != dwarf::FunctionName::Language::go || function.bodies.empty())
        return;
    const NamedSymbol& first = *function.bodies.front();
    const bool is_only_in_wrappers = is_go_wrapper_with_copy(first);
    if (const auto wrapping =
            is_only_in_wrappers ? std::nullopt : wrapping_at(binary, first.symbol->address)) {
        target.notes.push_back(fmt::format(
            "it is a wrapper that Go made for {}, and counts only the calls that pass through it",
            wrapping->target.empty() ? "an interface's method" : wrapping->target));
        return;
    }
    const bool has_copies = sought_copies && binary.debug() != nullptr;
    if (has_copies || (is_glob && !is_only_in_wrappers)) return;
    if (const std::size_t copies = count_copies(binary, function); copies != 0) {
        target.notes.push_back(
            fmt::format("not counted: {} where it was inlined ({})", plural(copies, "place"),
                        binary.debug() == nullptr ? "counting there needs debug information"
                                                  : "--inlines counts all"));
    }
}

}  // namespace upc::resolve
