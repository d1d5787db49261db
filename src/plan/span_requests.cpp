#include "span_requests.hpp"

#include <algorithm>
#include <set>

#include "uprobe-count/pairing/span_rows.hpp"
#include "uprobe-count/resolve/target.hpp"

namespace upc::plan {
namespace {

Result<std::vector<model::RowIndex>> planned_rows(const model::Plan& plan, const EndRequest& end) {
    const std::set<std::string_view> names(end.rows.begin(), end.rows.end());
    std::vector<model::RowIndex> rows;
    for (model::RowIndex index = 0; index < plan.rows.size(); ++index) {
        const model::Row& row = plan.rows[index];
        if (row.binary == end.binary && names.contains(row.name)) rows.push_back(index);
    }
    if (!rows.empty()) return rows;
    return error("nothing that this end of the span matches can be probed")
        .at(end.typed->point.span)
        .hint("name one function without a pattern or --exclude, to learn why");
}

}  // namespace

std::vector<EndRequest> request_ends(std::span<const spec::SpanDefinition> spans,
                                     std::span<resolve::Binary* const> binaries) {
    std::vector<EndRequest> ends;
    for (const spec::SpanDefinition& span : spans) {
        for (const spec::SpanPoint* end : {&span.from, &span.to}) {
            const auto has_it = [&](resolve::Binary* binary) {
                return resolve::names_code(*binary, end->point);
            };
            // Where none seems to, the first may have inlined it, or else says what is wrong.
            const std::size_t place = std::ranges::find_if(binaries, has_it) - binaries.begin();
            ends.push_back({end, static_cast<std::uint32_t>(place % binaries.size())});
        }
    }
    return ends;
}

Result<> add_span_rows(model::Plan& plan, std::span<const spec::SpanDefinition> spans,
                       std::span<const EndRequest> ends) {
    for (std::size_t index = 0; index < spans.size(); ++index) {
        TRY_ASSIGN(const auto from, planned_rows(plan, ends[2 * index]));
        TRY_ASSIGN(const auto to, planned_rows(plan, ends[2 * index + 1]));
        TRY_ASSIGN(model::Row row, pairing::make_span_row(plan, spans[index], from, to));
        plan.rows.push_back(std::move(row));
    }
    return {};
}

}  // namespace upc::plan
