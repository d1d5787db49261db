// Where a call through a pointer leads, by the record of its site.
#pragma once

#include <cstdint>

#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/recording/events.hpp"

namespace upc::recording {

struct CalledPointer {
    std::uint64_t address = 0;  // in the process
    bool is_slot = false;       // the record has only the place of the pointer in its table
    std::uint64_t bias = 0;     // of the site's file

    // As CallEdge::pointers has it. For the site's own file it is the same in every process.
    [[nodiscard]] std::uint64_t key() const { return address - bias; }
};

// The action has `call` and `inputs`, and the record has all the fields of its site.
CalledPointer called_pointer(const model::Site& site, const model::Action& action,
                             const EventRecord& record);

}  // namespace upc::recording
