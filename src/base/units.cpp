#include "uprobe-count/base/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <span>

#include "uprobe-count/base/text.hpp"

namespace upc {
namespace {

struct Unit {
    std::string_view name;
    std::uint64_t scale;
};

constexpr std::uint64_t second_ns = 1'000'000'000;

std::optional<std::uint64_t> parse_scaled(std::string_view text, std::span<const Unit> units,
                                          std::uint64_t bare_scale) {
    text = trim(text);
    double number = 0;
    const char* end = text.data() + text.size();
    const auto [stop, failure] =
        std::from_chars(text.data(), end, number, std::chars_format::fixed);
    if (failure != std::errc() || !(number >= 0)) return std::nullopt;
    const std::string suffix = lower_case(trim(std::string_view(stop, end - stop)));
    const auto unit = std::ranges::find(units, suffix, &Unit::name);
    if (!suffix.empty() && unit == units.end()) return std::nullopt;
    const double scaled = number * static_cast<double>(suffix.empty() ? bare_scale : unit->scale);
    if (scaled >= 0x1p63) return std::nullopt;
    return std::llround(scaled);
}

}  // namespace

std::string with_separators(std::string number) {
    const std::size_t first = number.starts_with('-') ? 1 : 0;
    for (std::size_t at = std::min(number.find('.'), number.size()); at > first + 3;)
        number.insert(at -= 3, 1, ',');
    return number;
}

std::string format_count(std::uint64_t count) {
    return with_separators(std::to_string(count));
}

// Without floating point, whose formatting would take a third of the time of a trace.
std::string format_duration(std::uint64_t nanoseconds) {
    static constexpr std::array<std::string_view, 4> units = {" ns", " us", " ms", " s"};
    constexpr unsigned max_dropped = 9;
    std::uint64_t digits = nanoseconds;
    unsigned dropped = 0;
    for (std::uint64_t rest = nanoseconds; digits >= 1000 && dropped < max_dropped; ++dropped) {
        digits = rest / 10 + (rest % 10 >= 5 ? 1 : 0);
        rest /= 10;
    }
    const fmt::format_int number(digits);
    std::string text(number.data(), number.size());
    if (dropped % 3 != 0) text.insert(dropped % 3, 1, '.');
    text += units.at((dropped + 2) / 3);
    return text;
}

std::string format_typed_duration(std::uint64_t nanoseconds) {
    static constexpr auto units = std::to_array<Unit>({{"h", 3600 * second_ns},
                                                       {"m", 60 * second_ns},
                                                       {"s", second_ns},
                                                       {"ms", 1'000'000},
                                                       {"us", 1000}});
    for (const auto& [name, scale] : units) {
        if (nanoseconds % scale == 0) return fmt::format("{}{}", nanoseconds / scale, name);
    }
    return fmt::format("{}ns", nanoseconds);
}

std::string format_time_of_day(std::uint64_t since_1970_ns, unsigned decimals) {
    const auto seconds = static_cast<std::time_t>(since_1970_ns / second_ns);
    std::tm local{};
    ::localtime_r(&seconds, &local);
    std::array<char, 32> text{};
    std::strftime(text.data(), text.size(), "%F %T", &local);
    const std::string fraction = fmt::format(".{:09}", since_1970_ns % second_ns);
    return text.data() + fraction.substr(0, decimals == 0 ? 0 : 1 + decimals);
}

std::string format_size(std::uint64_t bytes) {
    if (bytes < 1024) return fmt::format("{} B", bytes);
    auto value = static_cast<double>(bytes) / 1024;
    for (const std::string_view unit : {"KiB", "MiB", "GiB"}) {
        if (value < 1024) return fmt::format("{:.1f} {}", value, unit);
        value /= 1024;
    }
    return fmt::format("{:.1f} TiB", value);
}

std::optional<std::uint64_t> parse_duration(std::string_view text, std::uint64_t bare_unit_ns) {
    static constexpr auto units = std::to_array<Unit>({
        {"ns", 1},
        {"us", 1000},
        {"µs", 1000},
        {"ms", 1'000'000},
        {"s", second_ns},
        {"sec", second_ns},
        {"m", 60 * second_ns},
        {"min", 60 * second_ns},
        {"h", 3600 * second_ns},
        {"d", 24 * 3600 * second_ns},
    });
    return parse_scaled(text, units, bare_unit_ns);
}

std::optional<std::uint64_t> parse_size(std::string_view text, std::uint64_t bare_unit_bytes) {
    static constexpr auto units = std::to_array<Unit>({
        {"b", 1},
        {"k", 1U << 10U},
        {"kb", 1U << 10U},
        {"kib", 1U << 10U},
        {"m", 1U << 20U},
        {"mb", 1U << 20U},
        {"mib", 1U << 20U},
        {"g", 1U << 30U},
        {"gb", 1U << 30U},
        {"gib", 1U << 30U},
    });
    return parse_scaled(text, units, bare_unit_bytes);
}

std::optional<double> parse_percentage(std::string_view text) {
    text = trim(text);
    if (text.ends_with('%')) text = trim(text.substr(0, text.size() - 1));
    if (text.starts_with('+')) text.remove_prefix(1);
    double percent = 0;
    const auto [stop, failure] = std::from_chars(text.data(), text.data() + text.size(), percent);
    if (failure != std::errc() || stop != text.data() + text.size() || !(percent >= 0))
        return std::nullopt;
    return percent;
}

std::uint64_t monotonic_ns() {
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * second_ns + now.tv_nsec;
}

}  // namespace upc
