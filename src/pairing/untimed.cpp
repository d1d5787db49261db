#include "uprobe-count/pairing/untimed.hpp"

namespace upc::pairing {
namespace {

struct Wording {
    std::string_view label;
    std::string_view phrase;
    std::string_view of_value;
};

Wording wording_of(Call::Outcome outcome) {
    switch (outcome) {
    case Call::Outcome::open: return {"", "", "the call has not returned yet"};
    case Call::Outcome::hit: return {"", "", "the return of this call is not probed"};
    case Call::Outcome::returned: return {"", "", "it cannot be read where this call returned"};
    case Call::Outcome::abandoned:
        return {"never returned", "never returned (an exception, longjmp, exit or exec)",
                "the call never returned"};
    case Call::Outcome::unfinished:
        return {"still open", "had not returned when the records end",
                "the call had not returned when the records end"};
    case Call::Outcome::lost:
        return {"events lost", "not timed, since events were lost",
                "records were lost during the call"};
    case Call::Outcome::evicted:
        return {"too many open calls", "not timed, since too many were open at once",
                "too many calls were open at once"};
    case Call::Outcome::disturbed:
        return {"probes were changed", "not timed, since other probes were being taken out",
                "other probes were being taken out during the call"};
    }
    return {};
}

// What has no phrase here is among the remarks on the span's row.
Wording span_wording_of(Call::Outcome outcome) {
    switch (outcome) {
    case Call::Outcome::hit: return {"key not read"};
    case Call::Outcome::abandoned: return {"key began again"};
    case Call::Outcome::unfinished: return {"still open", "had not ended when the records end"};
    case Call::Outcome::evicted: return {"too many open spans"};
    default: return wording_of(outcome);
    }
}

bool saw_no_exit(Call::Outcome outcome) {
    return outcome == Call::Outcome::abandoned || outcome == Call::Outcome::unfinished;
}

// Some exits of such a row are not probed, so a call without one may well have returned.
bool may_have_left_unseen(Call::Outcome outcome, const model::Row& row) {
    return saw_no_exit(outcome) && !row.untimed_reason.empty();
}

}  // namespace

std::string_view untimed_label(const Call& call, const model::Plan& plan) {
    if (plan.rows[call.row].span) return span_wording_of(call.outcome).label;
    return may_have_left_unseen(call.outcome, plan.rows[call.row]) ? "exit not seen"
                                                                   : wording_of(call.outcome).label;
}

std::string untimed_phrase(Call::Outcome outcome, const model::Row& row, bool was_stopped) {
    if (row.span) {
        const bool was_cut_off = was_stopped && outcome == Call::Outcome::unfinished;
        return was_cut_off ? "had not ended when a probe was stopped"
                           : std::string(span_wording_of(outcome).phrase);
    }
    if (may_have_left_unseen(outcome, row) ||
        (outcome == Call::Outcome::hit && !row.untimed_reason.empty())) {
        return "not timed: " + row.untimed_reason;
    }
    if (was_stopped && saw_no_exit(outcome)) return "had not returned when the probe was stopped";
    return std::string(wording_of(outcome).phrase);
}

std::string_view why_no_exit_value(Call::Outcome outcome, const model::Row& row) {
    return may_have_left_unseen(outcome, row) ? row.untimed_reason : wording_of(outcome).of_value;
}

}  // namespace upc::pairing
