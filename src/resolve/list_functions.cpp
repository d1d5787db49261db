#include <algorithm>
#include <set>

#include "entries.hpp"
#include "name_pattern.hpp"
#include "not_found.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"
#include "uprobe-count/resolve/discovery.hpp"
#include "usdt_targets.hpp"

namespace upc::resolve {
namespace {

using Listed = ListedFunction::Kind;
using Piece = dwarf::FunctionName::Piece;

// From the symbols alone where there are some, so that a listing reads no DWARF for them.
std::optional<ListedFunction> listing_of(Binary& binary, const SourceFunction& function) {
    if (!reason_to_skip(binary, function).empty()) return std::nullopt;
    ListedFunction listed{function.spelling,
                          function.bodies.empty() ? Listed::inlined : Listed::function};
    for (const NamedSymbol* body : function.bodies) {
        const elf::Symbol& symbol = *body->symbol;
        const bool is_start = symbol.address == binary.file().entry_point();
        if (body->name.piece == Piece::cold || is_start || !binary.file().is_code(symbol.address))
            continue;
        listed.symbols.emplace_back(symbol.name);
        if (symbol.is_ifunc()) {
            listed.kind = Listed::ifunc;
        } else {
            listed.addresses.push_back(symbol.address);
        }
    }
    if (listed.kind != Listed::function) {
        listed.addresses.clear();
        for (const Place& place : entries_of(binary, function, true).places)
            listed.addresses.push_back(place.address);
    }
    return listed.addresses.empty() ? std::nullopt : std::optional(listed);
}

void add_usdt_probes(const Binary& binary, const spec::Point& point,
                     std::vector<ListedFunction>& listed) {
    const bool is_usdt = point.kind == spec::Point::Kind::usdt;
    if (!is_usdt && (!point.is_glob || !point.source_file.empty())) return;
    for (const Target& target : usdt_targets(binary, is_usdt ? point : spec::Point{.glob = "*"})) {
        if (!is_usdt && !glob_matches(point.glob, target.name)) continue;
        listed.push_back({target.name, Listed::usdt});
        for (const Place& place : target.places) listed.back().addresses.push_back(place.address);
    }
}

// A glob, for a test of each symbol in turn.
class SymbolGlob {
public:
    explicit SymbolGlob(const spec::Point& point)
        : pattern_(point), words_(literal_words(pattern_.text())), takes_all_(point.glob == "*") {}

    [[nodiscard]] bool may_match(const elf::Symbol& symbol) const {
        return std::ranges::all_of(words_, [&](const std::string& word) {
            return symbol.name.find(word) != std::string_view::npos;
        });
    }

    [[nodiscard]] bool matches(const elf::Symbol& symbol, bool is_go) const {
        return takes_all_ ||
               (may_match(symbol) &&
                (pattern_.names_symbol(symbol.name) ||
                 pattern_.match(dwarf::name_from_symbol(symbol.name, is_go)) != Match::none));
    }

private:
    NamePattern pattern_;
    std::vector<std::string> words_;
    bool takes_all_;
};

}  // namespace

bool covers_more_than(const Binary& binary, std::span<const spec::Point> globs,
                      std::span<const std::string> excluded, std::size_t limit) {
    if (globs.empty() || binary.symbols().size() <= limit) return false;
    std::vector<SymbolGlob> wanted;
    for (const spec::Point& point : globs) {
        if (point.source_file.empty() || point.source_file == "*") wanted.emplace_back(point);
    }
    std::vector<SymbolGlob> unwanted;
    for (const std::string& glob : excluded) {
        const Result<spec::Point> point = spec::parse_point({glob, ""});
        if (point && point->kind == spec::Point::Kind::function) unwanted.emplace_back(*point);
    }
    const auto is_piece = [](const elf::Symbol& symbol) {
        const dwarf::FunctionName::Piece piece = dwarf::read_suffix(symbol.name).piece;
        return piece == dwarf::FunctionName::Piece::part ||
               piece == dwarf::FunctionName::Piece::cold;
    };
    // Demangling is what takes the time, so it is spent only on symbols that have the right words.
    std::vector<const elf::Symbol*> candidates;
    for (const elf::Symbol& symbol : binary.symbols()) {
        const auto may_match = [&](const SymbolGlob& glob) { return glob.may_match(symbol); };
        if (symbol.kind == elf::Symbol::Kind::function &&
            (candidates.empty() || candidates.back()->address != symbol.address) &&
            std::ranges::any_of(wanted, may_match) && !is_piece(symbol)) {
            candidates.push_back(&symbol);
        }
    }
    const bool is_go = binary.file().is_go();
    std::size_t covered = 0;
    for (std::size_t i = 0; covered <= limit && covered + candidates.size() - i > limit; ++i) {
        const auto matches = [&](const SymbolGlob& glob) {
            return glob.matches(*candidates[i], is_go);
        };
        if (std::ranges::any_of(wanted, matches) && std::ranges::none_of(unwanted, matches))
            ++covered;
    }
    return covered > limit;
}

Result<std::vector<ListedFunction>> list_functions(Binary& binary, const std::string& pattern,
                                                   bool with_inlined) {
    TRY_ASSIGN(const spec::Point point, spec::parse_point({pattern, ""}));
    const bool is_usdt = point.kind == spec::Point::Kind::usdt;
    if (!is_usdt && (point.line || point.offset || point.source_pattern || point.at_return)) {
        return error("functions are listed by name or glob, without a place in them")
            .at(point.span)
            .hint(
                "write a name, 'parse_*' or '*@file.c'; `uprobe-count lines BINARY FUNC` shows a "
                "function's lines");
    }
    with_inlined |= !point.is_glob;
    std::vector<ListedFunction> listed;
    for (const SourceFunction& function :
         is_usdt ? std::vector<SourceFunction>() : find_aliases(binary, point, with_inlined)) {
        if (auto one = listing_of(binary, function)) listed.push_back(*std::move(one));
    }
    std::ranges::stable_sort(listed, {}, &ListedFunction::probe);
    listed.erase(std::ranges::unique(listed, {}, &ListedFunction::probe).begin(), listed.end());
    add_usdt_probes(binary, point, listed);
    if (!listed.empty()) return listed;
    if (is_usdt || point.function.starts_with("sdt_"))
        return usdt_not_found(binary, point).at(point.name_span);
    return with_warnings(binary, function_not_found(binary, point, with_inlined))
        .at(point.name_span);
}

}  // namespace upc::resolve
