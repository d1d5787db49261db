#include <algorithm>
#include <array>
#include <cstdlib>

#include "uprobe-count/base/text.hpp"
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

// Rust's older mangling is C++'s, with a hash for its last component. It may hold dots itself.
std::size_t legacy_rust_length(std::string_view symbol) {
    constexpr std::size_t hash_length = 20;  // 17h, sixteen digits, E
    const std::size_t hash = symbol.starts_with("_ZN") ? symbol.rfind("17h") : none;
    if (hash == none || hash + hash_length > symbol.size()) return 0;
    const std::size_t end = hash + hash_length;
    return symbol[end - 1] == 'E' && (end == symbol.size() || symbol[end] == '.') ? end : 0;
}

struct Suffix {
    std::size_t begin;
    Piece piece = Piece::whole;
};

// Takes the suffixes that leave the code the same function. Others, such as ._omp_fn.0 and
// .resume, stand for a function of their own and stay in the name.
Suffix suffix_of(std::string_view symbol) {
    constexpr auto clone_words = std::to_array<std::string_view>(
        {"isra", "constprop", "lto_priv", "localalias", "clone", "llvm", "__uniq", "specialized",
         "argprom", "argelim", "retelim", "part", "cold", "__part", "eh"});
    Suffix suffix{symbol.size()};
    const std::size_t earliest = std::max<std::size_t>(legacy_rust_length(symbol), 1);
    std::size_t end = symbol.size();
    for (std::size_t dot = 0;
         end > 0 && (dot = symbol.rfind('.', end - 1)) != none && dot >= earliest; end = dot) {
        const std::string_view word = symbol.substr(dot + 1, end - dot - 1);
        const bool is_number = word.find_first_not_of("0123456789") == none;
        if (!is_number && std::ranges::find(clone_words, word) == clone_words.end()) break;
        // A number belongs to the word before it, unless it is all that was added.
        if (is_number && symbol.find('.', earliest) != dot) continue;
        Piece piece = word == "part" ? Piece::part : Piece::clone;
        if (word == "cold" || word == "__part" || word == "eh") piece = Piece::cold;
        suffix = {dot, std::max(suffix.piece, piece)};
    }
    return suffix;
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

std::string_view without_clone_suffix(std::string_view symbol) {
    return symbol.substr(0, suffix_of(symbol).begin);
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
    const Suffix suffix = suffix_of(symbol);
    FunctionName name{.qualified = std::string(symbol.substr(0, suffix.begin)),
                      .piece = suffix.piece};
    if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return name;

    const std::size_t rust_length = legacy_rust_length(name.qualified);
    const std::size_t length = std::min(name.qualified.find('.', rust_length), suffix.begin);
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

}  // namespace upc::dwarf
