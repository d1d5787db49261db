#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/tracefs/tracefs.hpp"

namespace upc::tracefs {

// The errno of enabling a probe on an instruction that the kernel won't take. libc has no name
// for it.
constexpr int unsupported_instruction = 524;

// A buffer with its own events and settings. This is only a handle: it never removes the instance
// by itself.
class Instance {
public:
    Instance(const Tracefs& tracefs, std::string_view name);

    [[nodiscard]] std::string path(std::string_view file) const;
    [[nodiscard]] bool exists() const;

    // Fails if it exists.
    Result<> create() const;
    // Disables its events too. Fails while one of its files is open.
    Result<> remove() const;
    // For an instance that may not be removed: no events, no pid filter, next to no buffer.
    Result<> vacate() const;

    // Sets the options that readers rely on.
    Result<> prepare() const;
    // Sets the clock and the size, which empties the buffer and waits for grace periods.
    Result<> prepare_buffer(std::uint64_t bytes_per_cpu) const;
    Result<> set_option(std::string_view option) const;
    Result<> set_recording(bool on) const;
    [[nodiscard]] bool is_recording() const;
    // Forgets the records and the count of lost ones.
    Result<> clear() const;
    // Keeps only the records of these threads, of those named before, and of what they start.
    Result<> follow(std::span<const std::int32_t> tids) const;
    Result<std::set<std::int32_t>> followed() const;

    Result<> enable(std::string_view group, std::string_view event) const;
    // Waits for a grace period.
    Result<> disable(std::string_view group, std::string_view event) const;
    Result<> set_filter(std::string_view group, std::string_view event,
                        std::string_view filter) const;
    // As "GROUP:EVENT".
    Result<std::set<std::string>> enabled_events() const;
    Result<std::string> format(std::string_view group, std::string_view event) const;

    [[nodiscard]] std::vector<std::uint32_t> cpus() const;
    [[nodiscard]] std::uint32_t page_bytes() const;
    [[nodiscard]] std::uint64_t bytes_per_cpu() const;
    // Of all CPUs together.
    [[nodiscard]] BufferStats stats() const;
    [[nodiscard]] std::uint64_t lost_events() const { return stats().lost_events; }

private:
    Result<> truncate(std::string_view file) const;
    [[nodiscard]] std::uint64_t read_number(std::string_view file) const;

    std::string folder_;
};

}  // namespace upc::tracefs
