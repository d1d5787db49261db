// Why a call has no duration, in the words of every view.
#pragma once

#include <string>
#include <string_view>

#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/pairing/call.hpp"

namespace upc::pairing {

// Beside one call: "never returned". Empty for the outcomes that need no explaining.
std::string_view untimed_label(const Call& call, const model::Plan& plan);
// After a number of calls: "had not returned when the records end". May be empty too.
std::string untimed_phrase(Call::Outcome outcome, const model::Row& row, bool was_stopped);
// In the place of a value that is read at the exit.
std::string_view why_no_exit_value(Call::Outcome outcome, const model::Row& row);

}  // namespace upc::pairing
