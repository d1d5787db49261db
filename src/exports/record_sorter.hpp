#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/file.hpp"

namespace upc::exports {

// Sorts more records than fit in memory: sorted runs go to a scratch file, and are merged.
class RecordSorter {
public:
    struct Key {
        std::uint32_t machine = 0;
        std::uint32_t cpu = 0;
        std::uint64_t time_ns = 0;
        std::uint64_t order = 0;  // among those of one time

        auto operator<=>(const Key&) const = default;
    };
    using Receiver = std::function<void(const Key&, std::string_view record)>;

    // Smaller runs are more, and each takes a buffer in the merge.
    static constexpr std::size_t default_run_bytes = 16U << 20U;
    static constexpr std::size_t max_record_bytes = 4096;

    explicit RecordSorter(Descriptor scratch, std::size_t run_bytes = default_run_bytes)
        : scratch_(std::move(scratch)), run_bytes_(run_bytes) {}

    Result<> add(const Key& key, std::string_view record);
    // Hands over all records, in order. Nothing may be added afterwards.
    Result<> drain(const Receiver& receive);

private:
    struct Held {
        Key key;
        std::uint32_t offset = 0;
        std::uint32_t size_bytes = 0;
    };
    class Run;

    Result<> spill();
    Result<> merge(const Receiver& receive);

    Descriptor scratch_;
    std::size_t run_bytes_;
    std::vector<Held> held_;
    std::string bytes_;
    std::vector<std::uint64_t> run_ends_;  // offsets in the scratch file
};

}  // namespace upc::exports
