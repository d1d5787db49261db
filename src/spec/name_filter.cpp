#include "uprobe-count/spec/name_filter.hpp"

#include <algorithm>

namespace upc::spec {
namespace {

constexpr int max_nesting = 64;

class NameFilter {
public:
    NameFilter(const std::string& text, const std::function<bool(const std::string&)>& matches)
        : text_(text), matches_(matches) {}

    Result<bool> whole() {
        TRY_ASSIGN(const bool holds, any(0));
        if (at_ < text_.size()) return expected("'|' or '&'");
        return holds;
    }

private:
    bool take(char symbol) {
        at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
        if (at_ == text_.size() || text_[at_] != symbol) return false;
        ++at_;
        return true;
    }

    [[nodiscard]] Diagnostic expected(std::string_view what) const {
        return error("expected {} in the filter", what)
            .at({text_, at_, at_ + 1})
            .hint("join globs with |, & and !, as in 'get_* & !*_slow'")
            .usage();
    }

    Result<bool> any(int nesting) {
        bool holds = false;
        do {
            bool all = true;
            do {
                TRY_ASSIGN(const bool one, operand(nesting));
                all = all && one;
            } while (take('&'));
            holds = holds || all;
        } while (take('|'));
        return holds;
    }

    Result<bool> operand(int nesting) {
        if (nesting == max_nesting) return expected("less nesting");
        if (take('!')) {
            TRY_ASSIGN(const bool holds, operand(nesting + 1));
            return !holds;
        }
        if (take('(')) {
            TRY_ASSIGN(const bool holds, any(nesting + 1));
            if (!take(')')) return expected("')'");
            return holds;
        }
        const std::size_t begin = at_;
        at_ = std::min(text_.find_first_of("|&() \t\r\n", at_), text_.size());
        if (at_ == begin) return expected("a glob");
        return matches_(text_.substr(begin, at_ - begin));
    }

    const std::string& text_;
    const std::function<bool(const std::string&)>& matches_;
    std::size_t at_ = 0;
};

}  // namespace

Result<bool> passes_name_filter(const std::string& filter,
                                const std::function<bool(const std::string&)>& matches) {
    return NameFilter(filter, matches).whole();
}

}  // namespace upc::spec
