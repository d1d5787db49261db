// What the stages of a pipeline share while they write their state to a checkpoint, or read it.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "open_calls.hpp"
#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/pairing/stored.hpp"
#include "uprobe-count/recording/events.hpp"

namespace upc::pairing {

void pack(recording::Archive& archive, RunningSums& sums);

// The functions that take a reference serve both ways, and check what they read.
struct StoredState {
    recording::Archive& archive;
    const PartState& state;
    const recording::EventLayouts& layouts;
    std::span<CallSink* const> sinks;
    std::deque<model::Backtrace>& stacks;  // owns those that are read
    std::vector<CallStack*> call_stacks;   // which the stored form names by number

    void pack_row(model::RowIndex& row) const;
    void pack_path(PathIndex& path) const;
    // A record that is read points into `bytes`.
    void pack_record(SiteRecord& record, std::vector<std::uint8_t>& bytes) const;
    void pack_stack(const model::Backtrace*& stack) const;
    void pack_claims(std::vector<Claim>& claims) const;
};

}  // namespace upc::pairing
