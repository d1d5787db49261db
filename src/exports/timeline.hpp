#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "uprobe-count/model/part.hpp"

namespace upc::exports {

// Puts parts from several machines on one clock, and keeps their ids apart. Records count time from
// their machine's boot, so machines are aligned by their wall clocks. With one, nothing changes.
class Timeline {
public:
    // Every part must be added before the first is used, unless there is only one.
    void add(const model::Origin& origin) { machine_of(origin); }
    void use(const model::Origin& origin);

    [[nodiscard]] std::uint32_t machine() const { return machine_; }
    [[nodiscard]] bool has_several_machines() const { return machines_.size() > 1; }
    [[nodiscard]] std::uint64_t time_ns(std::uint64_t recorded_ns) const {
        return recorded_ns + shift_ns_;
    }
    // The same from the start of the earliest part. What came before that lies at 0.
    [[nodiscard]] std::uint64_t since_start_ns(std::uint64_t recorded_ns) const {
        return time_ns(recorded_ns) - std::min(time_ns(recorded_ns), start_ns_);
    }
    [[nodiscard]] std::uint64_t start_wall_ns() const { return start_wall_ns_; }
    // Of a process or a thread.
    [[nodiscard]] std::int64_t id(std::int32_t recorded) const {
        return recorded + ids_of_a_machine * machine_;
    }

private:
    // Above the kernel's limit of 2^22, and round, so that the true id can still be read.
    static constexpr std::int64_t ids_of_a_machine = 10'000'000;

    struct Machine {
        std::string host;
        std::uint64_t boot_wall_ns = 0;
        std::uint64_t start_ns = 0;  // of its earliest part
    };

    std::uint32_t machine_of(const model::Origin& origin);

    std::vector<Machine> machines_;
    std::uint32_t machine_ = 0;
    std::uint64_t shift_ns_ = 0;
    std::uint64_t start_ns_ = 0;
    std::uint64_t start_wall_ns_ = 0;
};

}  // namespace upc::exports
