#pragma once

#include <string_view>

#include "uprobe-count/analysis/call.hpp"

namespace upc::output {

// Why a call has no duration. Empty for the outcomes that need no explaining.
inline std::string_view why_untimed(analysis::Call::Outcome outcome) {
    using Outcome = analysis::Call::Outcome;
    switch (outcome) {
    case Outcome::abandoned: return "never returned";
    case Outcome::unfinished: return "still open";
    case Outcome::lost: return "events lost";
    case Outcome::evicted: return "too many open calls";
    default: return {};
    }
}

}  // namespace upc::output
