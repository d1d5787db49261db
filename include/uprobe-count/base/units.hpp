#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace upc {

// "-1234.5" becomes "-1,234.5".
std::string with_separators(std::string number);
// "1,234,567"
std::string format_count(std::uint64_t count);
// Three significant digits: "870 ns", "1.20 us", "45.3 ms", "2.00 s".
std::string format_duration(std::uint64_t nanoseconds);
// "250ms", "90s", "5m": as one would type it.
std::string format_typed_duration(std::uint64_t nanoseconds);
// "2026-03-01 14:03:07.412", in the local time zone, with up to nine decimals.
std::string format_time_of_day(std::uint64_t since_1970_ns, unsigned decimals);
// "512 B", "4.0 MiB"
std::string format_size(std::uint64_t bytes);

// "5ms", "1.5 s", "2m" to nanoseconds. A bare number is in `bare_unit_ns`.
std::optional<std::uint64_t> parse_duration(std::string_view text, std::uint64_t bare_unit_ns);
// "64M", "512 KiB", "1g" to bytes, in powers of 1024. A bare number is in `bare_unit_bytes`.
std::optional<std::uint64_t> parse_size(std::string_view text, std::uint64_t bare_unit_bytes);

// "5", "2.5%", "+10 %". Never negative.
std::optional<double> parse_percentage(std::string_view text);

// CLOCK_MONOTONIC, which is the `mono` clock of the kernel's records.
std::uint64_t monotonic_ns();

}  // namespace upc
