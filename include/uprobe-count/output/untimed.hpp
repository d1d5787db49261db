#pragma once

#include <string_view>

#include "uprobe-count/pairing/call.hpp"

namespace upc::output {

// Why a call has no duration. Empty for the outcomes that need no explaining.
inline std::string_view why_untimed(const pairing::Call& call, const model::Plan& plan) {
    using Outcome = pairing::Call::Outcome;
    const bool may_have_ended = !plan.rows[call.row].untimed_reason.empty();
    switch (call.outcome) {
    case Outcome::abandoned: return may_have_ended ? "exit not seen" : "never returned";
    case Outcome::unfinished: return may_have_ended ? "exit not seen" : "still open";
    case Outcome::lost: return "events lost";
    case Outcome::evicted: return "too many open calls";
    default: return {};
    }
}

}  // namespace upc::output
