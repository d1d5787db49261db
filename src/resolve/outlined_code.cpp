#include "outlined_code.hpp"

#include <algorithm>
#include <set>

#include "code_references.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"
#include "uprobe-count/dwarf/type_reader.hpp"
#include "uprobe-count/dwarf/variables.hpp"

namespace upc::resolve {
namespace {

using dwarf::Outlined;

bool is_openmp(std::string_view name) {
    const Outlined kind = dwarf::outlined_kind(name);
    return kind == Outlined::openmp_region || kind == Outlined::openmp_statement;
}

// Before version 17, clang does not name a region after its function. But the function must take
// the region's address, to hand it to the runtime.
std::vector<const elf::Symbol*> regions_started_by(const Binary& binary,
                                                   const SourceFunction& function) {
    std::vector<AddressRange> pending;
    for (const NamedSymbol* body : function.bodies)
        pending.push_back(binary.code().extent_of(*body->symbol));
    for (const InlinedCopy& copy : function.copies)
        std::ranges::copy(copy.scope->ranges, std::back_inserter(pending));
    std::set<const elf::Symbol*> regions;
    while (!pending.empty()) {
        const AddressRange code = pending.back();
        pending.pop_back();
        for (const LinkAddress address : addresses_named_by(binary, code)) {
            const elf::Symbol* symbol = binary.symbol_holding(address);
            if (symbol != nullptr && is_openmp(symbol->name) && regions.insert(symbol).second)
                pending.push_back(binary.code().extent_of(*symbol));
        }
    }
    return {regions.begin(), regions.end()};
}

std::vector<const NamedSymbol*> coroutine_parts(const Binary& binary,
                                                const SourceFunction& function) {
    std::vector<const NamedSymbol*> parts = binary.functions().derived_from(function.name);
    std::erase_if(parts, [](const NamedSymbol* part) {
        return dwarf::outlined_kind(part->symbol->name) == Outlined::no;
    });
    return parts;
}

std::optional<std::string> note_on_coroutine(const Binary& binary, const SourceFunction& function) {
    for (const NamedSymbol* part : coroutine_parts(binary, function)) {
        if (dwarf::outlined_kind(part->symbol->name) != Outlined::coroutine_body) continue;
        const bool is_overloaded = function.row_name.starts_with(function.name.qualified + "(");
        return fmt::format(
            "it is a coroutine, and a call ends where it first suspends; to time its body from "
            "each resumption, probe '{}'",
            spec::spell_function(part->name.qualified +
                                 (is_overloaded ? part->name.signature : "")));
    }
    return std::nullopt;
}

// Symbols call the body of an async block a closure. Unlike a true one, it can panic for having
// been resumed after its end: rustc passes that text itself, or since 1.78 calls a function for it.
bool is_async_body(const Binary& binary, const elf::Symbol& closure) {
    constexpr std::string_view message = "`async fn` resumed";
    const auto is_the_panic = [&](LinkAddress address) {
        if (const elf::Symbol* callee = binary.symbol_holding(address))
            return callee->name.find("async_fn_resumed") != std::string_view::npos;
        const Bytes text = binary.file().bytes_from(address);
        return text.size() >= message.size() &&
               std::ranges::equal(text.first(message.size()), message);
    };
    return std::ranges::any_of(addresses_named_by(binary, binary.code().extent_of(closure)),
                               is_the_panic);
}

bool has_async_closure(const Binary& binary, const SourceFunction& function) {
    for (const char* closure : {"::{{closure}}", "::{closure#0}"}) {
        for (const NamedSymbol* body :
             binary.functions().family(function.name.qualified + closure)) {
            if (is_async_body(binary, *body->symbol)) return true;
        }
    }
    return false;
}

std::optional<std::string> note_on_async_fn(const Binary& binary, const SourceFunction& function) {
    const dwarf::DieRef entry = describing_entry(binary, function);
    const std::string body = spec::spell_function(function.name.qualified + "::{closure}");
    const bool is_own = entry && dwarf::returns_own_future(entry);
    const bool is_boxed =
        entry && dwarf::type_name_of(entry).starts_with("Pin<alloc::boxed::Box<") &&
        dwarf::type_name_of(entry).find("dyn core::future::") != std::string::npos;
    if (is_own || is_boxed) {
        return "it is async: a call only builds a future, whose work is done when that is polled" +
               (is_own || has_async_closure(binary, function)
                    ? fmt::format("; to see each poll, probe '{}'", body)
                    : "");
    }
    // Line tables alone describe no result, and neither does a function that returns nothing.
    const bool is_result_known = entry && dwarf::describes_types(entry);
    if (is_result_known || !has_async_closure(binary, function)) return std::nullopt;
    return fmt::format(
        "it has an async body, whose work is in its time only if it polls that itself; to see each "
        "poll, probe '{}'",
        body);
}

// The line after which a place's region begins; 0 outside any.
std::uint32_t line_before_region(const Binary& binary, const Place& place) {
    if (!place.scope) return 0;
    const std::string_view name = dwarf::declared_name(place.scope);
    if (!is_openmp(name)) return 0;
    const std::uint32_t declared = binary.debug()->declaration_of(place.scope).line;
    if (declared == 0) return binary.debug()->position_at(place.function).line;
    return dwarf::outlined_kind(name) == Outlined::openmp_statement ? declared - 1 : declared;
}

}  // namespace

std::vector<const elf::Symbol*> outlined_from(const Binary& binary,
                                              const SourceFunction& function) {
    std::vector<const elf::Symbol*> found;
    if (binary.functions().has_openmp_regions()) found = regions_started_by(binary, function);
    for (const NamedSymbol* part : coroutine_parts(binary, function)) found.push_back(part->symbol);
    return found;
}

bool is_coroutine(const Binary& binary, const SourceFunction& function) {
    return !coroutine_parts(binary, function).empty();
}

bool is_resumption(const Binary& binary, const SourceFunction& function, const InlinedCopy& copy) {
    if (copy.code->is_by_gcc || function.name.language != dwarf::FunctionName::Language::cxx ||
        dwarf::outlined_kind(function.name.qualified) != Outlined::no) {
        return false;
    }
    const dwarf::DieRef caller = copy.code->scopes[copy.scope->parent].origin;
    const std::string_view called = dwarf::declared_name(caller);
    if ((called == "resume" || called == "destroy") &&
        dwarf::linkage_name(caller).find("16coroutine_handle") != std::string_view::npos &&
        dwarf::linkage_name(copy.scope->origin).find("16coroutine_handle") ==
            std::string_view::npos) {
        return true;
    }
    return std::ranges::any_of(coroutine_parts(binary, function), [&](const NamedSymbol* part) {
        const dwarf::Scope* scope = copy.code->function_at(part->symbol->address);
        return scope != nullptr && scope->origin == copy.scope->origin;
    });
}

std::optional<std::string> note_on_deferred_body(const Binary& binary,
                                                 const SourceFunction& function) {
    return function.name.language == dwarf::FunctionName::Language::rust
               ? note_on_async_fn(binary, function)
               : note_on_coroutine(binary, function);
}

std::optional<std::string> hint_at_deferred_body(Binary& binary, const spec::Point& point) {
    if (point.is_glob) return std::nullopt;
    for (const char* suffix : {"::{closure}", ".resume", ".actor"}) {
        spec::Point body = point;
        body.glob = body.function = point.function + suffix;
        if (const std::vector<SourceFunction> found = find_functions(binary, body, false);
            !found.empty()) {
            return fmt::format(
                "if it is an async fn or a coroutine, only its body is left; probe '{}'",
                found[0].spelling);
        }
    }
    return std::nullopt;
}

// Where await_suspend was inlined, the line is optimised, and has a note for that.
void note_suspensions(const Binary& binary, Target& target) {
    for (const Place& place : target.places) {
        if (dwarf::outlined_kind(place.symbol) != Outlined::coroutine_body) continue;
        for (const LineRow& row : place.rows) {
            for (const LinkAddress address : addresses_named_by(binary, {row.address, row.end})) {
                const elf::Symbol* callee = binary.symbol_holding(address);
                if (callee == nullptr || callee->name.find("await_suspend") == std::string::npos)
                    continue;
                target.notes.emplace_back(
                    "this line can suspend its coroutine, and resuming it may count as another "
                    "run");
                return;
            }
        }
    }
}

// clang gives the code that hands a variable to a region the line of the variable's first use
// there. And a directive's line has code both where it stands and in the regions that it makes.
void keep_innermost_region(const Binary& binary, std::uint32_t line, std::vector<Place>& places) {
    if (places.size() < 2 || !binary.functions().has_openmp_regions()) return;
    std::optional<std::uint32_t> innermost;
    for (const Place& place : places) {
        const std::uint32_t before = line_before_region(binary, place);
        if (before < line) innermost = std::max(innermost.value_or(0), before);
    }
    if (!innermost) return;
    std::erase_if(places, [&](const Place& place) {
        return line_before_region(binary, place) != *innermost;
    });
}

}  // namespace upc::resolve
