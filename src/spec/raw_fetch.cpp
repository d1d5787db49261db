// The parts of an argument that come from the kernel's own language: fetches and types.
#include "raw_fetch.hpp"

#include <algorithm>
#include <utility>

#include "uprobe-count/base/text.hpp"

namespace upc::spec {
namespace {

using Base = RawFetch::Base;

constexpr std::uint64_t max_array_count = 64;

// Signed or unsigned, so that both \-5 and \0xffffffffffffffff are numbers.
std::optional<std::uint64_t> parse_number(std::string_view text) {
    if (text.starts_with('+')) text.remove_prefix(1);
    if (const auto number = parse_signed(text)) return static_cast<std::uint64_t>(*number);
    return parse_unsigned(text);
}

RawFetch parse_dollar(std::string_view text) {
    if (text == "$retval") return {.base = Base::retval};
    if (text == "$comm" || text == "$COMM") return {.base = Base::comm};
    if (text == "$stack") return {.base = Base::stack};
    if (text.starts_with("$stack")) {
        if (const auto slot = parse_unsigned(text.substr(6)); slot && *slot < (1U << 28U)) {
            return {.base = Base::stack, .offsets = {static_cast<std::int32_t>(*slot * 8)}};
        }
    }
    if (text.starts_with("$arg")) {
        if (const auto nth = parse_unsigned(text.substr(4)); nth && *nth >= 1 && *nth <= 128) {
            return {.base = Base::nth_argument, .number = *nth};
        }
    }
    return {};
}

RawFetch parse_memory(std::string_view text) {
    if (const auto number = parse_number(text)) {
        const bool in_file = text.starts_with('+');
        return {.base = in_file ? Base::file_offset : Base::immediate,
                .number = *number,
                .offsets = {0}};
    }
    const std::size_t sign = std::min(text.find_first_of("+-"), text.size());
    return {.base = Base::symbol,
            .number = parse_number(text.substr(sign)).value_or(0),
            .name = std::string(text.substr(0, sign))};
}

Result<RawFetch> parse_base(const Span& word, std::string_view text) {
    const std::string_view rest = text.substr(std::min<std::size_t>(1, text.size()));
    if (text.starts_with('$')) return parse_dollar(text);
    if (text.starts_with('@')) return parse_memory(rest);
    if (text.starts_with('%')) return RawFetch{.base = Base::reg, .name = std::string(rest)};
    if (text.starts_with('\\')) {
        const auto number = parse_number(rest);
        return number ? RawFetch{.base = Base::immediate, .number = *number} : RawFetch{};
    }
    return error("expected a register, an address or another load here")
        .at(part_of(word, text))
        .hint("write a load as in +8($arg1), and a variable's member as in req->id");
}

std::optional<std::uint32_t> bytes_of_width(std::string_view bits) {
    for (const std::uint32_t bytes : {1, 2, 4, 8}) {
        if (bits == std::to_string(bytes * 8)) return bytes;
    }
    return std::nullopt;
}

Result<> parse_bit_field(std::string_view text, Cast& cast) {
    const std::size_t at = text.find('@');
    const std::size_t slash = text.find('/', at);
    const auto width = parse_unsigned(text.substr(1, at - 1));
    const auto offset = parse_unsigned(text.substr(at + 1, slash - at - 1));
    const auto size = bytes_of_width(slash == std::string_view::npos ? "" : text.substr(slash + 1));
    if (!width || !offset || !size || *width == 0 || *width > 64 || *offset > 64 ||
        *width + *offset > std::uint64_t{*size} * 8) {
        return error("'{}' is not a bit-field", text)
            .at(cast.span)
            .hint("write bWIDTH@OFFSET/SIZE, with WIDTH + OFFSET within a SIZE of 8, 16, 32 or 64");
    }
    cast.kind = Cast::Kind::bits;
    cast.size_bytes = *size;
    cast.width_bits = *width;
    cast.offset_bits = *offset;
    return {};
}

Result<> parse_element_type(std::string_view text, Cast& cast) {
    if (text == "string" || text == "ustring") {
        cast.kind = Cast::Kind::string;
        return {};
    }
    if (text == "char" || text == "f32" || text == "f64") {
        cast.kind = text == "char" ? Cast::Kind::character : Cast::Kind::floating;
        cast.size_bytes = bytes_of_width(text.substr(1)).value_or(1);
        return {};
    }
    if (text.starts_with('b') && text.find('@') != std::string_view::npos) {
        return parse_bit_field(text, cast);
    }
    const std::size_t letter = text.empty() ? 3 : std::string_view("usx").find(text.front());
    if (letter < 3 && (text.size() == 1 || bytes_of_width(text.substr(1)))) {
        cast.kind = static_cast<Cast::Kind>(letter);
        cast.size_bytes = bytes_of_width(text.substr(1)).value_or(0);
        return {};
    }
    return (text.empty() ? error("expected a type after ':'") : error("unknown type '{}'", text))
        .at(cast.span)
        .hint(
            "the types are u8 to u64, s8 to s64, x8 to x64, u, s, x, f32, f64, char, string, "
            "bW@O/S and TYPE[N]");
}

}  // namespace

Span part_of(const Span& whole, std::string_view piece) {
    const auto begin = static_cast<std::size_t>(piece.data() - whole.text.data());
    // Each step of each value has a span, so none may copy all of a very long probe.
    constexpr std::size_t kept_bytes = 256;  // on each side, and more than an error shows
    const std::size_t before = std::min(begin, kept_bytes);
    return {whole.text.substr(begin - before, before + piece.size() + kept_bytes), before,
            before + piece.size(), whole.origin};
}

Diagnostic too_many_steps(Span value) {
    return error("a value may have at most {} steps", max_path_steps)
        .at(std::move(value))
        .hint("probe a function that is handed one of the pointers on the way");
}

Result<RawFetch> parse_raw_fetch(const Span& word, std::string_view text) {
    std::vector<std::int32_t> outer_offsets;
    const std::string_view whole = text;
    while (text.starts_with('+') || text.starts_with('-')) {
        if (outer_offsets.size() == max_path_steps) return too_many_steps(part_of(word, whole));
        const std::size_t open = text.find('(');
        if (open == std::string_view::npos || !text.ends_with(')')) {
            return error("a load needs its address in parentheses")
                .at(part_of(word, text))
                .hint("write it as in +8($arg1)");
        }
        std::string digits(text.substr(0, open));
        if (digits.size() > 1 && digits[1] == 'u') digits.erase(1, 1);  // all is user memory here
        const auto offset = parse_number(digits);
        // The kernel would cut a wider offset to 32 bits without a word.
        if (!offset || !std::in_range<std::int32_t>(static_cast<std::int64_t>(*offset))) {
            return error("'{}' is not an offset that fits 32 bits", text.substr(0, open))
                .at(part_of(word, text.substr(0, open)));
        }
        outer_offsets.push_back(static_cast<std::int32_t>(*offset));
        text = text.substr(open + 1, text.size() - open - 2);
    }
    TRY_ASSIGN(RawFetch fetch, parse_base(word, text));
    if (fetch.base == Base::comm && !outer_offsets.empty()) return RawFetch{};
    fetch.offsets.insert(fetch.offsets.end(), outer_offsets.rbegin(), outer_offsets.rend());
    return fetch;
}

Result<Cast> parse_cast(const Span& word, std::string_view text) {
    Cast cast{.span = part_of(word, text)};
    if (const std::size_t open = text.find('['); open != std::string_view::npos) {
        const auto count = parse_unsigned(text.substr(open + 1, text.size() - open - 2));
        if (!text.ends_with(']') || !count || *count == 0 || *count > max_array_count) {
            return error("an array's length must be a number from 1 to {}", max_array_count)
                .at(part_of(word, text.substr(open)));
        }
        cast.count = *count;
        text = text.substr(0, open);
    }
    TRY(parse_element_type(text, cast));
    if (cast.count && cast.kind == Cast::Kind::bits) {
        return error("there are no arrays of bit-fields").at(cast.span);
    }
    return cast;
}

}  // namespace upc::spec
