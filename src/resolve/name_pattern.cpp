// A typed name may leave out leading scopes, template arguments, the signature, and the namespaces
// that nobody writes. What it does give must agree.
#include "name_pattern.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "name_parts.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/fortran.hpp"
#include "uprobe-count/resolve/go_names.hpp"
#include "uprobe-count/spec/operators.hpp"

namespace upc::resolve {
namespace {

using Language = dwarf::FunctionName::Language;

bool is_unwritten_scope(std::string_view component) {
    return component == "(anonymous namespace)" || component == "__cxx11" || component == "__1";
}

bool same_component(std::string_view typed, std::string_view actual) {
    if (typed == actual) return true;
    if (const std::string_view suffix = suffix_after_brackets(actual); !suffix.empty()) {
        if (!typed.ends_with(suffix)) return false;
        typed.remove_suffix(suffix.size());
        actual.remove_suffix(suffix.size());
    }
    const std::string_view typed_base = base_of(typed);
    const std::string_view actual_base = base_of(actual);
    if (typed == "basic_string" && actual == "string") return true;
    if (typed_base != actual_base &&
        !(typed.starts_with("operator") && same_types(typed_base, actual_base, false))) {
        return false;
    }
    return typed == typed_base || same_types(typed, actual, true);
}

// Rust's "<Shelf as Debug>::fmt" and "m::<impl Debug for Shelf>::fmt" also answer to "Shelf::fmt"
// and "Debug::fmt".
std::vector<std::string> spellings_of(const dwarf::FunctionName& name) {
    std::vector<std::string> spellings{name.qualified};
    if (name.language != Language::rust) return spellings;
    for (const std::string_view component : components_of(name.qualified)) {
        if (!component.starts_with('<') || !component.ends_with('>')) continue;
        const std::string rest =
            name.qualified.substr(component.data() + component.size() - name.qualified.data());
        std::string_view inside = component.substr(1, component.size() - 2);
        const bool is_impl = inside.starts_with("impl ");
        if (is_impl) inside.remove_prefix(5);
        const std::string_view joint = is_impl ? " for " : " as ";
        const std::size_t at = inside.find(joint);
        spellings.push_back(std::string(inside.substr(0, at)) + rest);
        if (at != std::string::npos)
            spellings.push_back(std::string(inside.substr(at + joint.size())) + rest);
    }
    return spellings;
}

}  // namespace

NamePattern::NamePattern(const spec::Point& point)
    : text_(point.function), glob_(point.is_glob ? point.glob : "") {
    if (const std::size_t at = text_.find('@');
        at != std::string::npos && at > 0 && text_.find('/', at) == std::string::npos) {
        version_ = text_.substr(text_.rfind('@') + 1);
        text_.resize(at);
        glob_.resize(std::min(glob_.find('@'), glob_.size()));
    }
    const std::string readable = dwarf::shorten_standard_names(text_);
    std::string_view name = readable;
    is_anchored_ = name.starts_with("::");
    if (is_anchored_) name.remove_prefix(2);
    if (glob_.starts_with("::")) glob_.erase(0, 2);
    signature_ = name.substr(signature_start(name));
    name.remove_suffix(signature_.size());
    for (const std::string_view component : components_of(name))
        components_.emplace_back(component);
    last_words_ = {last_word(name, false), last_word(text_, true),
                   last_word(dwarf::name_from_symbol(text_, false).qualified, false)};
    std::ranges::sort(last_words_);
    last_words_.erase(std::ranges::unique(last_words_).begin(), last_words_.end());
    spec::Point lower = point;
    lower.function = lower_case(point.function);
    lower.glob = lower_case(point.glob);
    if (lower.function != point.function)
        in_lower_case_ = std::make_shared<const NamePattern>(lower);
}

bool NamePattern::names_symbol(std::string_view symbol, bool is_fortran) const {
    if (is_glob()) {
        if (is_fortran || !dwarf::demangle_fortran(symbol).empty())
            return glob_matches(glob_, std::string(symbol));
        // `*put*` would otherwise match the types of parameters too.
        const bool is_mangled = text_.starts_with("_Z") || text_.starts_with("_R");
        return is_mangled && glob_matches(glob_, std::string(symbol));
    }
    return symbol.starts_with(text_) &&
           (symbol.size() == text_.size() || dwarf::without_clone_suffix(symbol) == text_);
}

Match NamePattern::match(const dwarf::FunctionName& name) const {
    if (glob_ == "*") return Match::full;
    if (name.language == Language::go) return match_go(name.qualified);
    Match best = Match::none;
    for (const std::string& spelling : spellings_of(name)) {
        if (is_glob() && glob_matches_scopes(spelling, name.signature)) return Match::full;
        if (!is_glob()) best = std::max(best, match_exactly(spelling, name.signature));
    }
    if (best == Match::none && name.language == Language::fortran && in_lower_case_)
        return std::min(in_lower_case_->match(name), Match::loose);
    return best;
}

Match NamePattern::match_exactly(std::string_view qualified, std::string_view signature) const {
    if (text_ == qualified ||
        (text_.starts_with(qualified) && text_.substr(qualified.size()) == signature))
        return Match::full;
    std::vector<std::string_view> actual = components_of(qualified);
    for (std::size_t i = components_.size(); i-- > 0; actual.pop_back()) {
        while (!actual.empty() && actual.back() != components_[i] &&
               is_unwritten_scope(actual.back())) {
            actual.pop_back();
        }
        if (actual.empty() || !same_component(components_[i], actual.back())) return Match::none;
    }
    if (is_anchored_ && !std::ranges::all_of(actual, is_unwritten_scope)) return Match::none;
    if (signature_.empty() || same_types(signature_, signature, false)) return Match::full;
    const std::string_view parameters = signature.substr(0, signature.rfind(')') + 1);
    return same_types(signature_, signature, true) || same_types(signature_, parameters, true)
               ? Match::loose
               : Match::none;
}

bool NamePattern::glob_matches_scopes(std::string_view qualified,
                                      std::string_view signature) const {
    // `*Shelf*` is not after every container of shelves, so arguments count only when asked about.
    std::vector<std::string> forms{plain_name(qualified)};
    if (glob_.find_first_of("<({") != std::string::npos) forms.emplace_back(qualified);
    if (std::vector<std::string_view> written = components_of(forms[0]);
        std::erase_if(written, is_unwritten_scope) > 0) {
        forms.push_back(fmt::format("{}", fmt::join(written, "::")));
    }
    for (const std::string& form : forms) {
        for (const std::string_view component : components_of(form)) {
            const std::string tail(component.data());
            if (glob_matches(glob_, signature_.empty() ? tail : tail + std::string(signature)))
                return true;
            if (is_anchored_) break;
        }
    }
    return false;
}

Match NamePattern::match_go(const std::string& name) const {
    if (name == text_) return Match::full;
    const std::string plain = without_type_arguments(without_abi_suffix(name));
    std::string without_receiver_marks = plain;
    std::erase_if(without_receiver_marks, [](char c) { return c == '(' || c == '*' || c == ')'; });
    const bool names_package = text_.find('.') != std::string::npos;
    Match best = Match::none;
    for (const std::string& form : {plain, without_receiver_marks, name}) {
        const std::size_t end = std::min(form.find('['), form.size());
        for (std::size_t at = 0; at < end; ++at) {
            if (at > 0 && form[at - 1] != '/' && form[at - 1] != '.') continue;
            const std::string tail = form.substr(at);
            if (tail != text_ && !(is_glob() && glob_matches(glob_, tail))) continue;
            const bool starts_at_package = at == 0 || form[at - 1] == '/';
            best = std::max(best, starts_at_package || !names_package ? Match::full : Match::loose);
        }
        if (plain == without_receiver_marks && plain == name) break;
    }
    return best;
}

std::vector<std::string> literal_words(std::string_view name) {
    // What a demangler writes out that the symbol abbreviates.
    constexpr std::string_view generated =
        "std basic_string_view basic_istream basic_ostream basic_iostream allocator char_traits "
        "operator anonymous namespace lambda closure shim vtable unnamed type tls_wrapper tls_init "
        "module_init "
        "const volatile unsigned short long int bool void float double wchar_t __int128 new delete "
        "usize isize u128 i128 u16 u32 u64 i16 i32 i64 f32 f64 str dyn impl for mut __cxx11";
    std::string outside = outside_brackets(name);
    std::ranges::replace_if(
        outside, [](char c) { return !spec::is_identifier_character(c); }, ' ');
    std::vector<std::string> words;
    for (const std::string_view word : split(outside, ' ')) {
        const bool is_ascii = std::ranges::all_of(word, [](char c) { return (c & 0x80) == 0; });
        if (is_ascii && generated.find(word) == std::string::npos) words.emplace_back(word);
    }
    std::ranges::reverse(words);  // the last is the rarest
    return words;
}

}  // namespace upc::resolve
