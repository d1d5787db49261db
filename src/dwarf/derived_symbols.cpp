#include "uprobe-count/dwarf/derived_symbols.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "uprobe-count/backends/backends.hpp"

namespace upc::dwarf {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::string_view frame_suffix = ".Frame";

struct SuffixWord {
    std::string_view word;
    FunctionName::Piece piece = FunctionName::Piece::clone;
    bool may_change_parameters = false;
    bool may_drop_result = false;
};

constexpr auto suffix_words = std::to_array<SuffixWord>({
    {"isra", FunctionName::Piece::clone, true, true},
    {"constprop", FunctionName::Piece::clone, true},
    {"specialized", FunctionName::Piece::clone, true},
    {"argprom", FunctionName::Piece::clone, true},
    {"argelim", FunctionName::Piece::clone, true},
    {"retelim", FunctionName::Piece::clone, true, true},
    {"llvm", FunctionName::Piece::clone, true},
    {"part", FunctionName::Piece::part, true, true},
    {"cold", FunctionName::Piece::cold, true},
    {"__part", FunctionName::Piece::cold, true},
    {"eh", FunctionName::Piece::cold, true},
    {"lto_priv"},
    {"localalias"},
    {"clone"},
    {"__uniq"},
    {"ifunc"},
    {"cfi"},
});

// ThinLTO adds one to a static function whose address is taken under control-flow integrity.
bool is_module_hash(std::string_view word) {
    return word.size() == 32 && word.find_first_not_of("0123456789abcdef") == word.npos;
}

// A symbol is read without its file, so any machine's words count.
bool names_function_version(std::string_view word) {
    return std::ranges::any_of(backends::all(), [&](const machine::Machine* machine) {
        return machine->names_function_version(word);
    });
}

std::optional<SuffixWord> meaning_of(std::string_view word) {
    const auto known = std::ranges::find(suffix_words, word, &SuffixWord::word);
    if (known != suffix_words.end()) return *known;
    if (is_module_hash(word) || names_function_version(word)) return SuffixWord{word};
    return std::nullopt;
}

// Whether the symbol has an identifier of this length there, as in "3put".
bool has_length_before(std::string_view symbol, std::size_t start, std::size_t length) {
    return symbol.substr(0, start).ends_with(std::to_string(length));
}

}  // namespace

std::size_t legacy_rust_length(std::string_view symbol) {
    constexpr std::size_t hash_length = 20;  // 17h, sixteen digits, E
    const std::size_t hash = symbol.starts_with("_ZN") ? symbol.rfind("17h") : symbol.npos;
    if (hash == symbol.npos || hash + hash_length > symbol.size()) return 0;
    const std::size_t end = hash + hash_length;
    return symbol[end - 1] == 'E' && (end == symbol.size() || symbol[end] == '.') ? end : 0;
}

SymbolSuffix read_suffix(std::string_view symbol) {
    SymbolSuffix suffix{.base = symbol};
    const std::size_t earliest = std::max<std::size_t>(legacy_rust_length(symbol), 1);
    std::size_t end = symbol.size();
    for (std::size_t dot = 0;
         end > 0 && (dot = symbol.rfind('.', end - 1)) != symbol.npos && dot >= earliest;
         end = dot) {
        const std::string_view word = symbol.substr(dot + 1, end - dot - 1);
        const bool is_number = word.find_first_not_of(decimal_digits) == word.npos;
        // A number belongs to the word before it, unless it is all that was added.
        if (is_number && symbol.find('.', earliest) != dot) continue;
        const std::optional<SuffixWord> meaning = is_number ? SuffixWord{word} : meaning_of(word);
        if (!meaning) break;
        suffix.base = symbol.substr(0, dot);
        suffix.piece = std::max(suffix.piece, meaning->piece);
        if (meaning->piece == FunctionName::Piece::cold) suffix.cold_owner = suffix.base;
        suffix.may_change_parameters |= meaning->may_change_parameters;
        suffix.may_drop_result |= meaning->may_drop_result;
    }
    return suffix;
}

std::string_view without_clone_suffix(std::string_view symbol) {
    return read_suffix(symbol).base;
}

std::optional<WrappedSymbol> unwrap_symbol(std::string_view symbol) {
    if (!symbol.starts_with("_Z")) return std::nullopt;
    // A coroutine's body takes a pointer to its frame.
    if (const std::size_t end = symbol.rfind(".Frame."); end != symbol.npos) {
        for (std::size_t start = end; start-- > 0;) {
            if (has_length_before(symbol, start, end + frame_suffix.size() - start))
                return {
                    {symbol.substr(start, end - start), symbol.substr(end + frame_suffix.size())}};
        }
    }
    // A dispatcher is mangled as a function whose identifier is the symbol.
    const std::size_t start = symbol.find_first_not_of(decimal_digits, 2);
    if (start == 2 || start == symbol.npos || !symbol.substr(start).starts_with("_Z"))
        return std::nullopt;
    for (std::size_t length = 3; start + length < symbol.size(); ++length) {
        if (symbol.substr(2, start - 2) == std::to_string(length))
            return {{symbol.substr(start, length), ""}};
    }
    return std::nullopt;
}

std::string_view coroutine_of_frame(std::string_view struct_name) {
    if (!struct_name.ends_with(frame_suffix)) return "";
    return struct_name.substr(0, struct_name.size() - frame_suffix.size());
}

std::string_view scalar_of_vector_variant(std::string_view symbol) {
    if (const std::size_t at = symbol.find(".simdclone."); at != symbol.npos)
        return symbol.substr(0, at);
    // _ZGV, the instruction set, M or N for masked or not, the lanes, the parameters and the name.
    const std::size_t name = symbol.find('_', 1);
    const bool is_variant = symbol.starts_with("_ZGV") && name != symbol.npos && name > 6 &&
                            symbol[4] >= 'a' && (symbol[5] == 'M' || symbol[5] == 'N');
    return is_variant ? symbol.substr(name + 1) : "";
}

std::string glob_for_vector_variants(std::string_view variant) {
    const std::string scalar(scalar_of_vector_variant(variant));
    return variant.starts_with("_ZGV") ? "_ZGV*_" + scalar : scalar + ".simdclone.*";
}

std::string_view cfi_slot_named_by(std::string_view symbol) {
    if (symbol.ends_with(".cfi_jt")) return symbol;
    return symbol.ends_with(".cfi") ? symbol.substr(0, symbol.rfind('.')) : "";
}

Outlined outlined_kind(std::string_view name) {
    if (name.find('.') == name.npos) return Outlined::no;
    const auto has = [&](std::string_view text) { return name.find(text) != name.npos; };
    if (name.starts_with(".omp") || has(".omp_outlined") || has("._omp_fn."))
        return has("_debug__") ? Outlined::openmp_statement : Outlined::openmp_region;
    name = without_clone_suffix(name);
    if (name.ends_with(".resume") || name.ends_with(".actor")) return Outlined::coroutine_body;
    if (name.ends_with(".destroy") || name.ends_with(".cleanup"))
        return Outlined::coroutine_cleanup;
    return Outlined::no;
}

}  // namespace upc::dwarf
