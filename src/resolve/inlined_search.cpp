#include "inlined_search.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "name_parts.hpp"
#include "progress.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/resolve/thunks.hpp"

namespace upc::resolve {
namespace {

using dwarf::DieRef;

class InlinedSearch {
public:
    InlinedSearch(Binary& binary, const NamePattern& pattern,
                  std::span<const NamedSymbol* const> matched)
        : binary_(binary),
          debug_(*binary.debug()),
          pattern_(pattern),
          is_go_(binary.file().is_go()) {
        std::set<std::string> words(pattern.last_words().begin(), pattern.last_words().end());
        for (const NamedSymbol* named : matched) {
            if (named->symbol->is_ifunc()) continue;
            const dwarf::UnitCode* code = debug_.code_at(named->symbol->address);
            const dwarf::Scope* scope =
                code != nullptr ? code->function_at(named->symbol->address) : nullptr;
            if (scope == nullptr) continue;
            // The DWARF of `malloc` knows it as `__libc_malloc`, and so do its copies.
            bodies_.emplace(scope->origin.address, named);
            if (named->name.language == dwarf::FunctionName::Language::c)
                c_bodies_.insert({dwarf::declared_name(scope->origin), {scope->origin, named}});
            words.insert(last_word(dwarf::declared_name(scope->origin), is_go_));
        }
        if (binary.functions().has_fortran()) {
            const std::string word = lower_case(last_word(pattern.text(), false));
            words.insert({word, word.substr(0, word.size() - (word.ends_with('_') ? 1 : 0))});
        }
        words.erase("");
        // Closures are called otherwise in DWARF than in symbols.
        if (!pattern.is_glob() && !words.contains("{closure}"))
            words_.assign(words.begin(), words.end());
    }

    std::vector<InlinedFunction> run() && {
        const std::vector<DieRef> units = debug_.units_inlining(words_);
        Progress progress(binary_, "looking for inlined copies", units.size());
        for (const DieRef unit : units) {
            progress.step();
            const dwarf::UnitCode& code = debug_.code_of(unit);
            for (const dwarf::Scope& scope : code.scopes) {
                if (scope.is_inlined) consider(code, scope);
            }
        }
        return std::move(found_);
    }

private:
    void consider(const dwarf::UnitCode& code, const dwarf::Scope& copy) {
        const auto [slot, is_new] = index_by_origin_.try_emplace(copy.origin.address);
        if (is_new) slot->second = examine(copy.origin);
        if (!slot->second) return;
        // Every unit that has a function from a header may describe the one copy that was kept.
        const dwarf::Scope& host = code.scopes[copy.function];
        if (hosts_.try_emplace(*host.entry, &host).first->second == &host) {
            found_[*slot->second].copies.push_back({&code, &copy});
        }
    }

    std::optional<std::size_t> examine(DieRef origin) {
        const auto body = bodies_.find(origin.address);
        if (body == bodies_.end() && !may_match(dwarf::declared_name(origin))) return std::nullopt;
        InlinedFunction function{origin, dwarf::name_from_dwarf(origin)};
        if (body != bodies_.end()) function.body = body->second;
        function.match = pattern_.match(function.name);
        if (function.match == Match::none && pattern_.names_symbol(dwarf::linkage_name(origin))) {
            function.match = Match::full;
        }
        if (function.match == Match::none && function.body == nullptr)
            function.body = aliased_body(origin);
        found_.push_back(std::move(function));
        return found_.size() - 1;
    }

    // Other units describe a C function from a header anew, and know nothing of its aliases.
    [[nodiscard]] const NamedSymbol* aliased_body(DieRef origin) const {
        for (auto [one, end] = c_bodies_.equal_range(dwarf::declared_name(origin)); one != end;
             ++one) {
            const auto& [definition, named] = one->second;
            if (debug_.declaration_of(definition) == debug_.declaration_of(origin)) return named;
        }
        return nullptr;
    }

    // Spares most functions the making of their full name.
    [[nodiscard]] bool may_match(std::string_view declared) const {
        if (declared.empty()) return false;
        if (read_thunk(declared)) return true;
        // With link-time optimisation gcc calls constructors "__ct_base " and the like.
        if (words_.empty() || declared.starts_with("__ct") || declared.starts_with("__dt") ||
            declared.starts_with("__conv_op")) {
            return true;
        }
        return std::ranges::any_of(words_, [&](const std::string& word) {
            return declared.find(word) != std::string_view::npos &&
                   last_word(declared, is_go_) == word;
        });
    }

    Binary& binary_;
    const dwarf::DebugInfo& debug_;
    const NamePattern& pattern_;
    bool is_go_;
    std::vector<std::string> words_;  // empty: any function may match
    std::unordered_map<void*, const NamedSymbol*> bodies_;
    std::multimap<std::string_view, std::pair<DieRef, const NamedSymbol*>> c_bodies_;
    std::unordered_map<void*, std::optional<std::size_t>> index_by_origin_;
    std::map<LinkAddress, const dwarf::Scope*> hosts_;
    std::vector<InlinedFunction> found_;
};

}  // namespace

std::vector<InlinedFunction> find_inlined(Binary& binary, const NamePattern& pattern,
                                          std::span<const NamedSymbol* const> matched) {
    if (binary.debug() == nullptr) return {};
    return InlinedSearch(binary, pattern, matched).run();
}

}  // namespace upc::resolve
