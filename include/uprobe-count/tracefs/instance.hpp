#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/tracefs/tracefs.hpp"

struct tracefs_instance;

namespace upc::tracefs {

// The errno of enabling a probe on an instruction that the kernel won't take. libc has no name
// for it.
constexpr int unsupported_instruction = 524;

// A buffer with its own events and settings. This is only a handle: it never removes the instance
// by itself.
class Instance {
public:
    Instance(const Tracefs& tracefs, std::string name)
        : root_(tracefs.root()), name_(std::move(name)) {}

    [[nodiscard]] std::string path(std::string_view file) const;
    [[nodiscard]] bool exists() const;
    Result<std::string> read(const std::string& file) const;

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
    Result<> set_option(const std::string& option, bool on) const;
    Result<> set_recording(bool on) const;
    [[nodiscard]] bool is_recording() const;
    // Forgets the records and the count of lost ones.
    Result<> clear() const;
    // Keeps only the records of these threads, of those named before, and of what they start.
    Result<> follow(std::span<const std::int32_t> tids) const;
    Result<std::set<std::int32_t>> followed() const;

    Result<> enable(const std::string& group, const std::string& event) const;
    // Waits for a grace period.
    Result<> disable(const std::string& group, const std::string& event) const;
    Result<> set_filter(const std::string& group, const std::string& event,
                        const std::string& filter) const;
    // As "GROUP:EVENT".
    Result<std::set<std::string>> enabled_events() const;
    Result<std::string> format(const std::string& group, const std::string& event) const;

    [[nodiscard]] std::vector<std::int32_t> cpus() const;
    [[nodiscard]] std::uint32_t page_bytes() const;
    // Of all CPUs together.
    [[nodiscard]] BufferStats stats() const;
    [[nodiscard]] std::uint64_t lost_events() const { return stats().lost_events; }

private:
    // Makes a call of the library that fails with a negative number and errno.
    Result<> call(std::string_view verb, std::string_view file,
                  const std::function<int(tracefs_instance*)>& action) const;
    Result<> append(const char* file, const std::string& text) const;
    Result<> truncate(const char* file) const;
    Result<> resize(std::uint64_t bytes_per_cpu) const;

    std::string root_;
    std::string name_;
};

}  // namespace upc::tracefs
