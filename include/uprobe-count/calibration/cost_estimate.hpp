// From timed calls of probed routines to the cost of each kind of site. Makes no system calls.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "uprobe-count/model/calibration.hpp"

namespace upc::calibration {

// How one routine is probed.
enum class Trial : std::uint8_t {
    bare,       // not at all, which gives the cost of reading the clock
    emulated,   // one site
    stepped,    // an emulated site and one on `ret`
    loading,    // an emulated site that reads memory many times
    returning,  // an emulated site and `r:`
};
constexpr std::size_t trial_count = 5;

// The clock just before and after one call.
struct TimedCall {
    Trial trial = Trial::bare;
    std::uint64_t start_ns = 0;
    std::uint64_t end_ns = 0;
    bool is_warm_up = false;  // it only counts for the share of interrupts
};

// The reads of memory that the trials' sites make.
struct TrialLoads {
    std::uint32_t plain = 0;    // the `p:` site of every trial but `loading`
    std::uint32_t loading = 0;  // the site of `loading`
    std::uint32_t on_return = 0;
};

// `timestamps_ns` are the times of the calls' records, in order; calls whose records are missing
// are left out. A kind that was not tried costs 0. Nothing if one that was has too few calls left.
std::optional<model::Calibration> estimate_costs(std::span<const TimedCall> calls,
                                                 std::span<const std::uint64_t> timestamps_ns,
                                                 const TrialLoads& loads);

}  // namespace upc::calibration
