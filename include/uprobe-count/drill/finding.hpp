// Where the time of a function went, ready to print.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/pairing/call.hpp"

namespace upc::drill {

// The calls that one function made of another, while they were measured.
struct Step {
    std::string name;
    std::string location;        // of the call that took most; for the first step, of the function
    double share = 1;            // of the first step's time
    double share_of_caller = 1;  // of the step before
    std::uint64_t calls = 0;     // that returned
    std::uint64_t total_ns = 0;  // with those that had not
    std::optional<pairing::TimeSplit> split;
};

enum class Ending : std::uint8_t {
    not_called,
    unfinished,  // the run ended first
    itself,
    waits,
    spread,
    library,
    unseen,  // what the last function does cannot be probed
};

struct Finding {
    std::vector<Step> path;
    Ending ending = Ending::not_called;
    std::string reason;               // why it is unseen
    std::string library;              // that holds the last function, if that is known
    std::optional<double> own_share;  // of the last function's time, outside the calls it makes
    std::vector<Step> callees;        // its heaviest
    std::vector<std::string> notes;
    std::uint64_t elapsed_ns = 0;
    std::uint64_t overhead_ns = 0;  // what the probes cost, summed over all threads
};

}  // namespace upc::drill
