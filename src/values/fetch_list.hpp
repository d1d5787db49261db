#pragma once

#include <cstdint>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/machine/machine.hpp"
#include "uprobe-count/model/fetch.hpp"
#include "uprobe-count/model/location.hpp"

namespace upc::values {

// The kernel can add a constant to a register, to a fixed address or to a pointer that it loaded.
Result<model::Fetch> load_from(const model::Term& address);

// The fetches of one record. An error's message is a phrase that can follow "'x' is".
class FetchList {
public:
    explicit FetchList(const machine::Machine& machine) : machine_(&machine) {}

    // Each gives the number of the input. What was fetched before is not fetched again.
    Result<std::uint32_t> add(model::Fetch fetch);
    Result<std::uint32_t> add_memory(const model::Term& address, std::uint32_t size_bytes);
    // Any amount of memory, in the sizes that the kernel has types for.
    Result<std::vector<std::uint32_t>> add_block(const model::Term& address,
                                                 std::uint64_t size_bytes);

    [[nodiscard]] const std::vector<model::Fetch>& all() const { return fetches_; }
    // Whether something was refused for want of room.
    [[nodiscard]] bool has_overflowed() const { return has_overflowed_; }
    void truncate(std::size_t count) { fetches_.resize(count); }

private:
    const machine::Machine* machine_;
    std::vector<model::Fetch> fetches_;
    bool has_overflowed_ = false;
};

}  // namespace upc::values
