// From the words that the user typed to the rows that they ask for.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "span_requests.hpp"
#include "uprobe-count/plan/planner.hpp"
#include "uprobe-count/resolve/target.hpp"
#include "uprobe-count/spec/probe.hpp"
#include "uprobe-count/values/planner.hpp"

namespace upc::plan {

// A row to be. Probes that find the same code make one.
struct RowRequest {
    resolve::Target target;
    std::vector<spec::Argument> arguments;
    std::string definition;
    Span span;
    bool is_exact = false;  // named, so failing to probe it is an error
    bool count_only = false;
    bool bounds_span = false;  // so every hit is needed, and in Go its goroutine
    bool is_only_span_end = false;
};

struct RowRequests {
    std::vector<RowRequest> rows;
    std::vector<model::Skipped> skipped;
    std::vector<Span> strict_arguments;  // those of exact probes, which must be readable somewhere
};

Result<RowRequests> read_row_requests(resolve::Binary& binary, values::Planner& values,
                                      std::span<const spec::Word> words,
                                      std::span<EndRequest* const> ends, const Request& request);

}  // namespace upc::plan
