// A span brings the probes at its two ends, and its keys as their values.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/resolve/binary.hpp"
#include "uprobe-count/spec/span.hpp"

namespace upc::plan {

// One end of a span, on its way through the planning of a binary.
struct EndRequest {
    const spec::SpanPoint* typed = nullptr;
    std::uint32_t binary = 0;
    std::vector<std::string> rows;  // their names, which read_row_requests() fills in
};

// Two for each span, its beginning first. Each lies in the first binary that has its point.
std::vector<EndRequest> request_ends(std::span<const spec::SpanDefinition> spans,
                                     std::span<resolve::Binary* const> binaries);

// Once the plan has the rows of all binaries.
Result<> add_span_rows(model::Plan& plan, std::span<const spec::SpanDefinition> spans,
                       std::span<const EndRequest> ends);

}  // namespace upc::plan
