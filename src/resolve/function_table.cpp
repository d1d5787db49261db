#include "function_table.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "name_parts.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"
#include "uprobe-count/resolve/thunks.hpp"

namespace upc::resolve {
namespace {

// One search costs about a hundredth of naming everything. After this many, more are likely.
constexpr int search_limit = 50;

std::uint64_t address_of(const elf::Symbol* symbol) {
    return symbol->address.value;
}

auto rank_of(const NamedSymbol& named) {
    const elf::Symbol& symbol = *named.symbol;
    const std::string& name = named.name.qualified;
    return std::tuple(!symbol.is_ifunc(), symbol.size_bytes == 0, named.name.piece,
                      symbol.is_old_version, symbol.is_local, name.find_first_not_of('_'),
                      symbol.is_weak, name.size(), symbol.name);
}

// Classes in the anonymous namespaces of several files may share a name, and a method has clones.
auto distance(const elf::Symbol& thunk, const elf::Symbol& method) {
    return std::tuple(thunk.source_file != method.source_file, method.name.size(),
                      std::min(thunk.address - method.address, method.address - thunk.address));
}

}  // namespace

bool is_better_known(const NamedSymbol& a, const NamedSymbol& b) {
    return rank_of(a) < rank_of(b);
}

FunctionTable::FunctionTable(std::span<const elf::Symbol> symbols, bool is_go, FortranNames fortran)
    : is_go_(is_go) {
    for (const elf::Symbol& symbol : symbols) {
        if (symbol.is_ifunc()) ifuncs_.push_back(&symbol);
        if (symbol.is_code()) symbols_.push_back(&symbol);
    }
    names_.resize(symbols_.size());
    for (std::size_t i = 0; i < symbols_.size() && fortran_.size() < fortran.size(); ++i) {
        const auto name = fortran.find(symbols_[i]);
        if (name == fortran.end()) continue;
        names_[i] =
            std::make_unique<NamedSymbol>(NamedSymbol{symbols_[i], std::move(name->second)});
        by_qualified_name_.emplace(names_[i]->name.qualified, names_[i].get());
        fortran_.push_back(names_[i].get());
    }
}

bool FunctionTable::is_go(const elf::Symbol& symbol) const {
    return is_go_ && elf::is_from_go(symbol);
}

const NamedSymbol& FunctionTable::named(std::size_t index) {
    std::unique_ptr<NamedSymbol>& slot = names_[index];
    if (!slot) {
        const elf::Symbol& symbol = *symbols_[index];
        slot = std::make_unique<NamedSymbol>(
            NamedSymbol{&symbol, dwarf::name_from_symbol(symbol.name, is_go(symbol))});
        by_qualified_name_.emplace(slot->name.qualified, slot.get());
    }
    return *slot;
}

std::vector<const NamedSymbol*> FunctionTable::containing(std::span<const std::string> words) {
    std::vector<const NamedSymbol*> found;
    for (std::size_t i = 0; i < symbols_.size(); ++i) {
        const std::string_view name = symbols_[i]->name;
        if (std::ranges::all_of(words, [&](const std::string& word) {
                return name.find(word) != std::string_view::npos;
            })) {
            found.push_back(&named(i));
        }
    }
    return found;
}

std::vector<const NamedSymbol*> FunctionTable::all() {
    return containing({});
}

std::vector<FunctionTable::Matched> FunctionTable::matching(const NamePattern& pattern) {
    std::vector<const NamedSymbol*> candidates;
    if (pattern.is_glob() || ++searches_ <= search_limit) {
        candidates = containing(literal_words(pattern.text()));
    } else {
        if (by_last_word_.empty()) {
            for (const NamedSymbol* one : all()) {
                const bool is_go = one->name.language == dwarf::FunctionName::Language::go;
                by_last_word_.emplace(last_word(one->name.qualified, is_go), one);
            }
        }
        for (const std::string& word : pattern.last_words()) {
            const auto [begin, end] = by_last_word_.equal_range(word);
            for (auto one = begin; one != end; ++one) candidates.push_back(one->second);
        }
    }
    const auto is_fortran = [](const NamedSymbol* one) {
        return one->name.language == dwarf::FunctionName::Language::fortran;
    };
    std::erase_if(candidates, is_fortran);
    candidates.insert(candidates.end(), fortran_.begin(), fortran_.end());
    std::vector<Matched> found;
    for (const NamedSymbol* candidate : candidates) {
        if (!pattern.version().empty() && candidate->symbol->version != pattern.version()) continue;
        if (const Match match = pattern.match(candidate->name); match != Match::none) {
            // Its family has the same words, so all of it was among the candidates.
            if (!is_fortran(candidate)) whole_families_.insert(candidate->name.qualified);
            found.push_back({candidate, match});
        } else if (pattern.names_symbol(candidate->symbol->name, is_fortran(candidate))) {
            found.push_back({candidate, Match::full});
        }
    }
    return found;
}

std::vector<const NamedSymbol*> FunctionTable::family(const std::string& qualified) {
    if (by_qualified_name_.size() < symbols_.size() && !whole_families_.contains(qualified)) {
        containing(++searches_ <= search_limit ? literal_words(qualified)
                                               : std::vector<std::string>());
    }
    std::vector<const NamedSymbol*> members;
    const auto [begin, end] = by_qualified_name_.equal_range(qualified);
    for (auto one = begin; one != end; ++one) members.push_back(one->second);
    if (!members.empty()) whole_families_.insert(members[0]->name.qualified);
    std::ranges::sort(members, {}, &NamedSymbol::symbol);
    return members;
}

void FunctionTable::pair_thunks_with_methods() {
    if (std::exchange(are_thunks_paired_, true)) return;
    std::unordered_multimap<std::string_view, std::size_t> thunks;
    for (std::size_t i = 0; i < symbols_.size(); ++i) {
        if (const auto thunk = read_thunk(symbols_[i]->name)) thunks.emplace(thunk->encoding, i);
    }
    if (thunks.empty()) return;
    for (const elf::Symbol* method : symbols_) {
        const std::string_view name = method->name;
        if (!name.starts_with("_Z")) continue;
        for (auto [one, end] = thunks.equal_range(name.substr(2, name.find('.') - 2)); one != end;
             ++one) {
            const elf::Symbol* thunk = symbols_[one->second];
            const elf::Symbol*& best = methods_by_thunk_[thunk];
            if (best == nullptr || distance(*thunk, *method) < distance(*thunk, *best))
                best = method;
        }
    }
    for (const auto& [encoding, index] : thunks) {
        if (const elf::Symbol* method = method_behind(*symbols_[index]))
            thunks_by_method_.emplace(method->address, index);
    }
}

const elf::Symbol* FunctionTable::method_behind(const elf::Symbol& thunk) {
    if (!read_thunk(thunk.name)) return nullptr;
    pair_thunks_with_methods();
    const auto found = methods_by_thunk_.find(&thunk);
    return found != methods_by_thunk_.end() ? found->second : nullptr;
}

std::vector<const NamedSymbol*> FunctionTable::thunks_of(model::LinkAddress method) {
    pair_thunks_with_methods();
    std::vector<const NamedSymbol*> found;
    for (auto [one, end] = thunks_by_method_.equal_range(method); one != end; ++one)
        found.push_back(&named(one->second));
    return found;
}

void FunctionTable::index_derived_symbols() {
    using dwarf::Outlined;
    if (std::exchange(are_derived_indexed_, true)) return;
    for (std::size_t i = 0; i < symbols_.size(); ++i) {
        const std::string_view symbol = symbols_[i]->name;
        if (is_go(*symbols_[i])) continue;
        const Outlined kind = dwarf::outlined_kind(symbol);
        if (kind == Outlined::openmp_region || kind == Outlined::openmp_statement) {
            has_openmp_regions_ = true;
        } else if (kind != Outlined::no) {
            const dwarf::FunctionName& name = named(i).name;
            derived_.emplace(name.qualified.substr(0, name.qualified.rfind('.')) + name.signature,
                             &named(i));
        } else if (const auto scalar = dwarf::scalar_of_vector_variant(symbol); !scalar.empty()) {
            const dwarf::FunctionName name = dwarf::name_from_symbol(scalar, false);
            derived_.emplace(name.qualified + name.signature, &named(i));
        }
    }
}

std::vector<const NamedSymbol*> FunctionTable::derived_from(const dwarf::FunctionName& function) {
    index_derived_symbols();
    std::vector<const NamedSymbol*> found;
    for (auto [one, end] = derived_.equal_range(function.qualified + function.signature);
         one != end; ++one) {
        found.push_back(one->second);
    }
    return found;
}

bool FunctionTable::has_openmp_regions() {
    index_derived_symbols();
    return has_openmp_regions_;
}

std::vector<const NamedSymbol*> FunctionTable::starting_at(model::LinkAddress address) {
    std::vector<const NamedSymbol*> found;
    for (auto one = std::ranges::lower_bound(symbols_, address.value, {}, address_of);
         one != symbols_.end() && (*one)->address == address; ++one) {
        found.push_back(&named(one - symbols_.begin()));
    }
    std::ranges::sort(found, [](const auto* a, const auto* b) { return is_better_known(*a, *b); });
    return found;
}

std::vector<const NamedSymbol*> FunctionTable::starting_before(model::LinkAddress address) {
    const auto after = std::ranges::upper_bound(symbols_, address.value, {}, address_of);
    if (after == symbols_.begin()) return {};
    return starting_at(after[-1]->address);
}

const FunctionTable::Names& FunctionTable::first_names(const elf::Symbol& symbol, Names proposed) {
    return first_names_.try_emplace({symbol.address, symbol.kind}, std::move(proposed))
        .first->second;
}

const FunctionTable::Addresses* FunctionTable::known_implementations(
    model::LinkAddress resolver) const {
    const auto found = implementations_.find(resolver);
    return found != implementations_.end() ? &found->second : nullptr;
}

const FunctionTable::Addresses& FunctionTable::keep_implementations(model::LinkAddress resolver,
                                                                    Addresses implementations) {
    return implementations_.try_emplace(resolver, std::move(implementations)).first->second;
}

const NamedSymbol& FunctionTable::keep_go_wrapper(model::LinkAddress entry, NamedSymbol named) {
    return go_wrappers_.try_emplace(entry, std::move(named)).first->second;
}

FunctionTable::Addresses FunctionTable::go_hosts_of_copies(const elf::GoTables& tables,
                                                           std::string_view function) {
    if (go_hosts_of_copies_.empty()) {
        for (const elf::GoFunction& host : tables.functions()) {
            for (const elf::GoFunction& copy : tables.inlined_in(host))
                go_hosts_of_copies_.emplace(copy.name, host.code.begin);
        }
    }
    Addresses hosts;
    for (auto [one, end] = go_hosts_of_copies_.equal_range(function); one != end; ++one)
        hosts.push_back(one->second);
    return hosts;
}

}  // namespace upc::resolve
