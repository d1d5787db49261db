#include <algorithm>
#include <array>
#include <cstdlib>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"
#include "uprobe-count/dwarf/names.hpp"

// Keeps libiberty from declaring a basename() that clashes with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <cctype>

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

// "<depot::Shelf>::put" and "twice::<i32>" become what the older mangling makes of them.
std::string tidy_rust(std::string name) {
    for (std::size_t at = 0; (at = name.find("::<", at)) != none;) {
        if (name.compare(at, 8, "::<impl ") == 0) {
            at += 2;
        } else {
            name.erase(at, 2);
        }
    }
    if (!name.starts_with('<')) return name;
    int depth = 0;
    for (std::size_t at = 0; at < name.size(); ++at) {
        if (depth == 1 && name[at] == ' ') break;  // <T as Trait>, <dyn Trait>
        depth += (name[at] == '<' ? 1 : 0) - (name[at] == '>' && name[at - 1] != '-' ? 1 : 0);
        if (depth > 0) continue;
        if (std::isalpha(static_cast<unsigned char>(name[1])) != 0) name.erase(at, 1).erase(0, 1);
        break;
    }
    return name;
}

bool remove_prefix(std::string& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.erase(0, prefix.size());
    return true;
}

void read_cxx_name(const std::string& symbol, std::string text, FunctionName& name) {
    name.language = FunctionName::Language::cxx;
    remove_abi_tags(text);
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
    FunctionName name{.qualified = std::string(symbol), .piece = piece};
    if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return name;

    const std::size_t rust_length = legacy_rust_length(name.qualified);
    const std::size_t length = std::min(name.qualified.find('.', rust_length), symbol.size());
    const std::string mangled(symbol.substr(0, length));
    std::string readable = demangle(mangled);
    if (readable == mangled) return name;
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
    const std::string text(symbol);
    std::string readable;
    if (symbol.starts_with("_R") || legacy_rust_length(symbol) > 0) {
        readable = take(rust_demangle(text.c_str(), 0));
    } else if (symbol.starts_with("_Z")) {
        readable = take(cplus_demangle_v3(text.c_str(), DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP));
    }
    return readable.empty() ? text : readable;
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
