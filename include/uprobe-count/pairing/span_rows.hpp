// Makes the row of a span from the rows of its two ends, for the planner and for readers alike.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/spec/span.hpp"

namespace upc::pairing {

// Fails if those rows do not record what the span needs.
Result<model::Row> make_span_row(const model::Plan& plan, const spec::SpanDefinition& span,
                                 std::span<const model::RowIndex> from,
                                 std::span<const model::RowIndex> to);

// Whether the row is one of those that the end names. It may still lack what the end needs.
bool is_probe_of(const model::Plan& plan, const model::SpanProbe& probe, const model::Row& row);
// Whether one of the span's ends names the row.
bool is_end_of(const model::Plan& plan, const model::Row& span, const model::Row& row);
// The values that a span which begins at this row carries.
std::vector<std::string> carried_keys(const model::Plan& plan, model::RowIndex row, bool at_return);

// The spans that a reader asks for. They are added to its own copy of each part.
class ReaderSpans {
public:
    ReaderSpans() = default;
    explicit ReaderSpans(std::vector<spec::SpanDefinition> spans) : spans_(std::move(spans)) {}

    [[nodiscard]] bool empty() const { return spans_.empty(); }
    // Adds those that fit. A span that fits one part need not fit the others.
    void preview(model::Part& part);
    // Appends their rows.
    Result<> add_to(model::Part& part) const;

private:
    std::vector<spec::SpanDefinition> spans_;
    std::set<std::string> fitting_;
};

}  // namespace upc::pairing
