// A span can be followed only while all its probes count. They may be stopped, and in a probe set
// they may be added at different times, or replaced by others of the same name.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "uprobe-count/model/part.hpp"

namespace upc::pairing {

// A time during which the same rows served as a span's ends.
struct SpanWindow {
    std::uint64_t begin_ns = 0;
    std::uint64_t end_ns = UINT64_MAX;
    std::vector<model::RowIndex> from;
    std::vector<model::RowIndex> to;
    model::RowIndex ended_by = 0;  // the row that was stopped at `end_ns`
};

// In order of time.
std::vector<SpanWindow> span_windows(const model::Part& part, model::RowIndex span);

// The first time, since the part's start, at which it stopped for the sake of one of its probes.
std::optional<model::StoppedRow> forced_stop(const model::Part& part, model::RowIndex span,
                                             const std::vector<SpanWindow>& windows);

}  // namespace upc::pairing
