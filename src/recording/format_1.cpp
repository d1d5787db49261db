#include "format_1.hpp"

#include <charconv>
#include <optional>

#include "uprobe-count/machine/kernel_text.hpp"

namespace upc::recording::format_1 {
namespace {

using model::Fetch;

// The number that the text begins with, or 0. The callers check their result by spelling it again.
template <class Number>
Number leading_number(std::string_view text, int base = 10) {
    if (text.starts_with('+')) text.remove_prefix(1);
    Number number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number, base);
    return number;
}

Fetch read_fetch(const machine::Machine& machine, std::string_view text) {
    Fetch fetch;
    for (std::size_t open = 0;
         (open = text.find('(')) != text.npos && fetch.offsets.size() < model::max_fetch_loads;) {
        fetch.offsets.insert(fetch.offsets.begin(), leading_number<std::int32_t>(text));
        text = text.substr(open + 1, text.size() - open - 2);
    }
    if (text.starts_with('\\')) {
        fetch.number = leading_number<std::int64_t>(text.substr(1));
    } else if (text.starts_with('@')) {
        if (text.starts_with("@0x"))
            fetch.number = leading_number<std::uint64_t>(text.substr(3), 16);
        fetch.offsets.insert(fetch.offsets.begin(), 0);
    } else if (text.starts_with('%')) {
        const std::optional<machine::RegisterPart> named = machine.register_named(text.substr(1));
        if (named) return Fetch::of(named->reg, std::move(fetch.offsets));
    }
    return fetch;
}

std::uint32_t size_of_type(std::string_view type) {
    const std::size_t open = type.find('[');
    const std::uint32_t count =
        open == type.npos ? 1 : leading_number<std::uint8_t>(type.substr(open + 1));
    return type.starts_with('x') ? leading_number<std::uint8_t>(type.substr(1)) / 8 * count : 0;
}

}  // namespace

Fetch read_field(const machine::Machine& machine, const StoredField& stored) {
    Fetch fetch = read_fetch(machine, stored.fetch);
    if (machine::kernel_fetch(machine, fetch, {}) != stored.fetch) {
        // Such as @+N, by which the first writers read globals. Its loads still cost the same.
        fetch = {.base = Fetch::Base::verbatim,
                 .offsets = std::move(fetch.offsets),
                 .text = stored.fetch};
    }
    fetch.size_bytes = size_of_type(stored.type);
    if (model::kernel_type(fetch) != stored.type) fetch.type = stored.type;
    return fetch;
}

}  // namespace upc::recording::format_1
