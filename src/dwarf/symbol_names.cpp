#include <algorithm>
#include <array>
#include <cstdlib>

#include "rust_symbols.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"
#include "uprobe-count/dwarf/fortran.hpp"
#include "uprobe-count/dwarf/names.hpp"
#include "uprobe-count/spec/operators.hpp"

// Keeps libiberty from declaring a basename() that clashes with the C library's.
#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>  // where Red Hat puts it
#endif

namespace upc::dwarf {
namespace {

using Piece = FunctionName::Piece;
constexpr std::size_t none = std::string_view::npos;

std::string take(char* allocated) {
    const std::unique_ptr<char, decltype(&std::free)> owner(allocated, &std::free);
    return allocated != nullptr ? allocated : "";
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
    for (std::size_t at = 0; (at = text.find(from, at)) != none; at += to.size()) {
        text.replace(at, from.size(), to);
    }
}

// Where the bracket opens that closes at `close`.
std::size_t opening_of(std::string_view text, std::size_t close) {
    int depth = 0;
    for (std::size_t at = close + 1; at-- > 0;) {
        depth += (text[at] == ')' ? 1 : 0) - (text[at] == '(' ? 1 : 0);
        if (depth == 0) return at;
    }
    return none;
}

void remove_abi_tags(std::string& text) {
    for (std::size_t at = 0; (at = text.find("[abi:", at)) != none;) {
        text.erase(at, std::min(text.find(']', at), text.size()) - at + 1);
    }
}

// The demangler writes "weigh@pantry" and "Lid@kitchen.jars::twist" for what belongs to a C++20
// module. Gives the first such module.
std::string remove_modules(std::string& text) {
    std::string first;
    for (std::size_t at = 0; (at = text.find('@', at)) != none;) {
        std::size_t end = at + 1;
        while (end < text.size() && (spec::is_identifier_character(text[end]) ||
                                     (text[end] == '.' && text.compare(end, 2, "..") != 0)))
            ++end;
        if (first.empty()) first = text.substr(at + 1, end - at - 1);
        text.erase(at, end - at);
    }
    return first;
}

// Empty if the symbol is not mangled, or is malformed.
std::string demangled_with_modules(const std::string& symbol) {
    if (legacy_rust_length(symbol) > 0) return demangle_legacy_rust(symbol);
    if (symbol.starts_with("_R")) return take(rust_demangle(symbol.c_str(), 0));
    if (!symbol.starts_with("_Z")) return {};
    return take(cplus_demangle_v3(symbol.c_str(), DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP));
}

bool remove_prefix(std::string& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.erase(0, prefix.size());
    return true;
}

void read_cxx_name(const std::string& symbol, std::string text, FunctionName& name) {
    name.language = FunctionName::Language::cxx;
    remove_abi_tags(text);
    name.module = remove_modules(text);
    text = shorten_standard_names(std::move(text));
    const bool forwards = remove_prefix(text, "non-virtual thunk to ") ||
                          remove_prefix(text, "virtual thunk to ") ||
                          remove_prefix(text, "covariant return thunk to ") ||
                          (symbol.ends_with("D0Ev") && text.find('~') != none);
    if (forwards && name.piece < Piece::part) name.piece = Piece::forwarder;
    if (remove_prefix(text, "transaction clone for "))
        name.piece = std::max(name.piece, Piece::clone);
    if (remove_prefix(text, "TLS wrapper function for ")) text += "::{tls_wrapper}";
    if (remove_prefix(text, "TLS init function for ")) text += "::{tls_init}";
    if (remove_prefix(text, "initializer for module ")) text += "::{module_init}";

    const std::size_t close = text.rfind(')');
    const bool ends_in_signature = close != none && text.find_first_of(":>}", close) == none;
    const std::size_t open = ends_in_signature ? opening_of(text, close) : none;
    if (open != none && open > 0) {
        name.signature = text.substr(open);
        text.resize(open);
    }
    name.qualified = std::move(text);
}

FunctionName name_from_base(std::string_view symbol, Piece piece) {
    if (std::string fortran = demangle_fortran(symbol); !fortran.empty()) {
        return {.qualified = std::move(fortran),
                .language = FunctionName::Language::fortran,
                .piece = piece};
    }
    FunctionName name{.qualified = std::string(symbol), .piece = piece};
    if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return name;

    const std::size_t rust_length = legacy_rust_length(name.qualified);
    const std::size_t length = std::min(name.qualified.find('.', rust_length), symbol.size());
    const std::string mangled(symbol.substr(0, length));
    std::string readable = demangled_with_modules(mangled);
    if (readable.empty()) return name;
    const std::string own_suffix = name.qualified.substr(length);
    if (rust_length > 0 || symbol.starts_with("_R")) {
        name.language = FunctionName::Language::rust;
        name.qualified = tidy_rust(std::move(readable));
    } else {
        read_cxx_name(mangled, std::move(readable), name);
    }
    name.qualified += own_suffix;
    return name;
}

}  // namespace

std::string shorten_standard_names(std::string text) {
    if (text.find("basic_string") == none) return text;
    constexpr auto spellings = std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
          "std::string"},
         {"std::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string"},
         {"std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >",
          "std::string"},
         {"std::basic_string_view<char, std::char_traits<char> >", "std::string_view"},
         {"std::string >", "std::string>"},
         {"std::string_view >", "std::string_view>"}});
    for (const auto& [from, to] : spellings) replace_all(text, from, to);
    return text;
}

std::string demangle(std::string_view symbol) {
    std::string readable = demangled_with_modules(std::string(symbol));
    remove_modules(readable);
    if (readable.empty()) readable = demangle_fortran(symbol);
    return readable.empty() ? std::string(symbol) : readable;
}

FunctionName name_from_symbol(std::string_view symbol, bool is_go) {
    if (is_go) return {std::string(symbol), "", FunctionName::Language::go};
    const SymbolSuffix suffix = read_suffix(symbol);
    const std::optional<WrappedSymbol> wrapped = unwrap_symbol(suffix.base);
    FunctionName name = name_from_base(wrapped ? wrapped->function : suffix.base, suffix.piece);
    if (wrapped) name.qualified += wrapped->suffix;
    // clang puts this convention into the function's identifier.
    if (const std::size_t at = name.qualified.find(regcall_prefix); at != none) {
        if (const std::size_t end = name.qualified.find("__", at + 2); end != none)
            name.qualified.erase(at, end + 2 - at);
    }
    return name;
}

}  // namespace upc::dwarf
