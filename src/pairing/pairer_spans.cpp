// Where the pairing of calls meets that of spans.
#include <algorithm>

#include "pairer.hpp"

namespace upc::pairing {

void Pairer::update_spans() {
    const auto is_span = [](const model::Row& row) { return row.span.has_value(); };
    if (!spans_ && std::ranges::any_of(state_.part->plan.rows, is_span)) {
        needs_.values = true;
        SpanPairer::Outlets outlets{.next_id = [this] { return ++last_id_; },
                                    .path_below =
                                        [this](PathIndex parent, model::RowIndex row) {
                                            return needs_.paths ? path_below(parent, row) : 0;
                                        },
                                    .announce =
                                        [this](const Call& span) {
                                            for (CallSink* sink : entry_sinks_)
                                                sink->on_entry(span);
                                        },
                                    .deliver = [this](const Call& span) { return deliver(span); }};
        spans_ = std::make_unique<SpanPairer>(state_, *call_.reader, std::move(outlets));
    }
    if (spans_) spans_->update();
}

// The point is that of `call_`.
void Pairer::pass_to_spans(ProbeHit hit, CallStack& call_stack, bool is_return) {
    spans_->pass({.call = call_,
                  .is_return = is_return,
                  .time_ns = hit.record.time_ns,
                  .cpu = hit.record.cpu,
                  .call_stack = call_stack,
                  .process = hit.thread.process,
                  .in_gap = open_gaps_ != 0});
}

}  // namespace upc::pairing
