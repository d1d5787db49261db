#pragma once

#include <cstdint>

#include "uprobe-count/model/backtrace.hpp"
#include "uprobe-count/pairing/call.hpp"

namespace upc::statistics {

// The calls of one row that had one caller, or one stack.
struct StackLine {
    model::Backtrace backtrace;
    bool is_rest = false;  // instead: all that came after the limit was reached
    std::uint64_t calls = 0;
    std::uint64_t timed = 0;
    pairing::Elapsed total;  // a recursive call adds to it once
    pairing::Elapsed sum;    // of all timed calls, for the mean
    pairing::Elapsed self;
    pairing::Elapsed max;
    std::uint64_t resolution_ns = 0;  // of the corrected sum
};

}  // namespace upc::statistics
