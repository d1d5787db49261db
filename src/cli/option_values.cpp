#include "option_values.hpp"

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"

namespace upc::cli {

Option format_option(std::string& format) {
    return {"--format", "FORMAT", "how to print", &format, {"text", "json"}};
}

Diagnostic bad_option_value(std::string_view option, std::string_view value,
                            std::string_view expected) {
    const std::string typed = fmt::format("{} {}", option, value);
    return error("{} takes {}", option, expected)
        .at({.text = typed, .begin = option.size() + 1, .end = typed.size()})
        .usage();
}

Result<std::uint64_t> count_from(std::string_view option, const std::string& typed,
                                 std::uint64_t absent, std::uint64_t limit) {
    if (typed.empty()) return absent;
    const std::uint64_t count = parse_unsigned(trim(typed)).value_or(0);
    if (count >= 1 && count <= limit) return count;
    return bad_option_value(option, typed, "a number from 1 to " + format_count(limit));
}

}  // namespace upc::cli
