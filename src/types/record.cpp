#include "record.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "uprobe-count/model/location.hpp"

namespace upc::types {
namespace {

using model::Operation;
using model::Value;

constexpr std::uint64_t page_bytes = 4096;

// Whether a byte in the page of the first character is not zero, which proves that page readable.
bool page_has_data(std::string_view window, std::size_t lead_bytes, std::uint64_t address) {
    const std::uint64_t into_page = address % page_bytes;
    const std::size_t first = lead_bytes - std::min<std::uint64_t>(lead_bytes, into_page);
    const std::size_t end = lead_bytes + (page_bytes - into_page);
    return window.substr(first, end - first).find_first_not_of('\0') != std::string_view::npos;
}

// Of a word that runs on into an unreadable page, arm64's copy_from_user() gives the first byte at
// most. This is how many characters are certain, if a word may have been cut so.
std::optional<std::size_t> count_before_cut_word(std::string_view characters, std::uint64_t address,
                                                 bool ends_at_nul) {
    const std::size_t in_page = page_bytes - address % page_bytes;
    const std::size_t word = in_page / 8 * 8;
    if (word == in_page || word >= characters.size() ||
        characters.substr(word + 1, 7).find_first_not_of('\0') != std::string_view::npos)
        return std::nullopt;
    const std::size_t count = word + (characters[word] != '\0' ? 1 : 0);
    // A C string has ended by the last readable byte.
    return count + (ends_at_nul ? 1 : 0) < in_page ? std::optional(count) : std::nullopt;
}

Value string_value(std::string_view characters, std::size_t limit_bytes, bool goes_on) {
    return {.kind = goes_on ? Value::Kind::truncated_string : Value::Kind::string,
            .text = std::string(characters.substr(0, limit_bytes))};
}

bool is_zero(const Record& record, std::uint64_t input) {
    return input < record.inputs.size() &&
           text_of(record.inputs[input]).find_first_not_of('\0') == std::string_view::npos;
}

bool rests_on_zero(const Record& record, const model::Formula& formula) {
    return std::ranges::any_of(formula, [&](const model::FormulaStep& step) {
        return step.operation == Operation::input && is_zero(record, step.operand);
    });
}

bool rests_on_zero(const Record& record, const model::StringRecipe& text) {
    return rests_on_zero(record, text.address) || rests_on_zero(record, text.length);
}

bool rests_on_zero(const Record& record, const model::ValuePiece& piece) {
    return piece.source == model::ValuePiece::Source::input ? is_zero(record, piece.input)
                                                            : rests_on_zero(record, piece.formula);
}

bool rests_on_zero(const Record& record, const model::Recipe& recipe) {
    const auto does = [&](const auto& part) { return rests_on_zero(record, part); };
    return std::ranges::any_of(recipe.pieces, does) || std::ranges::any_of(recipe.strings, does) ||
           std::ranges::any_of(recipe.guards, does, &model::Guard::pointer) ||
           std::ranges::any_of(recipe.dimensions, does, &model::Dimension::count);
}

// The kernel follows a tagged pointer only in a thread that has called
// prctl(PR_SET_TAGGED_ADDR_CTRL), and otherwise records zeros. So anything else is true.
std::optional<std::string> first_broken(const Record& record, const auto& recipe) {
    for (const model::Guard& guard : recipe.guards) {
        const std::optional<std::uint64_t> pointer = record.evaluate(guard.pointer);
        if (!pointer) return Record::damaged;
        if (!guard.reason.empty()) {
            if (*pointer == 0) return record.reason_of(guard);
        } else if (*pointer == 0) {
            // What is read through a wild pointer is 0 too.
            return fmt::format("{} is NULL{}", guard.name,
                               &guard == recipe.guards.data() ? "" : " or unreadable");
        } else if (!record.may_be_mapped(*pointer)) {
            return fmt::format("{} is a bad pointer ({:#x})", guard.name, *pointer);
        } else if ((*pointer & record.tag_mask) != 0 && rests_on_zero(record, recipe)) {
            return fmt::format("0 or unreadable, since {} is a tagged pointer ({:#x})", guard.name,
                               *pointer);
        }
    }
    return std::nullopt;
}

}  // namespace

// Linux maps nothing in the first page.
bool Record::may_be_mapped(std::uint64_t address) const {
    address &= ~tag_mask;
    return address >= page_bytes && address < user_space_end;
}

std::optional<std::uint64_t> Record::evaluate(const model::Formula& formula) const {
    std::array<std::uint64_t, 64> stack;  // NOLINT(cppcoreguidelines-pro-type-member-init): hot
    std::size_t size = 0;
    for (const auto& [operation, operand] : formula) {
        std::optional<std::uint64_t> result;
        if (operation == Operation::constant) {
            result = operand;
        } else if (operation == Operation::load_bias) {
            result = load_bias;
        } else if (operation == Operation::input) {
            if (operand < inputs.size()) result = load_unsigned(inputs[operand]);
        } else if (operation == Operation::select && size >= 3) {
            size -= 3;
            result = stack[size] != 0 ? stack[size + 1] : stack[size + 2];
        } else if (size >= 2) {
            size -= 2;
            result = model::compute(operation, stack[size], stack[size + 1]);
        }
        if (!result || size == stack.size()) return std::nullopt;
        stack[size++] = *result;
    }
    return size == 1 ? std::optional(stack[0]) : std::nullopt;
}

std::string Record::reason_of(const model::Guard& guard) const {
    std::string reason = guard.reason;
    std::size_t at = 0;
    for (const model::Formula& formula : guard.numbers) {
        const std::optional<std::uint64_t> number = evaluate(formula);
        at = reason.find("{}", at);
        if (!number || at == std::string::npos) return damaged;
        reason.replace(at, 2, std::to_string(static_cast<std::int64_t>(*number)));
    }
    return reason;
}

std::optional<std::string> Record::broken(const model::Recipe& recipe) const {
    return first_broken(*this, recipe);
}

Value Record::text(const model::StringRecipe& text) const {
    if (auto why = first_broken(*this, text)) return unavailable(std::move(*why));
    std::string window;
    for (const std::uint32_t input : text.inputs) {
        if (input >= inputs.size()) return unavailable(damaged);
        window += text_of(inputs[input]);
    }
    if (text.address.empty()) {
        if (window.empty()) return unavailable("unreadable");
        return string_value(window, window.find('\0'), false);
    }

    const auto address = evaluate(text.address);
    const auto length = text.length.empty() ? std::nullopt : evaluate(text.length);
    if (!address || length.has_value() == text.length.empty() ||
        window.size() < std::uint64_t{text.lead_bytes} + text.limit_bytes) {
        return unavailable(damaged);
    }
    if (length == 0) return {.kind = Value::Kind::string};
    if (*address == 0) return {.kind = Value::Kind::null_string};
    if (!may_be_mapped(*address)) return unavailable(fmt::format("unreadable at {:#x}", *address));

    const bool is_readable = page_has_data(window, text.lead_bytes, *address) ||
                             std::ranges::any_of(text.mapped, [&](const model::MappedRange& range) {
                                 const auto begin = evaluate(range.begin);
                                 return begin && *address - *begin < range.size_bytes;
                             });
    if (!is_readable) {
        return unavailable(fmt::format("unreadable, or only zeros, at {}{:#x}",
                                       (*address & tag_mask) != 0 ? "the tagged address " : "",
                                       *address));
    }
    const std::string_view characters = std::string_view(window).substr(text.lead_bytes);
    const std::uint64_t size = length.value_or(characters.find('\0'));
    const auto certain =
        may_cut_words ? count_before_cut_word(characters, *address, !length) : std::nullopt;
    if (certain && *certain < text.limit_bytes && *certain < size + (length ? 0 : 1))
        return string_value(characters, *certain, true);
    return string_value(characters, std::min<std::uint64_t>(size, text.limit_bytes),
                        size > text.limit_bytes);
}

}  // namespace upc::types
