// Where to count the calls of a function, or the runs of any other instruction.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "motion.hpp"

namespace upc::plan {

struct EntryRequest {
    std::vector<model::Fetch> fetches;
    std::optional<LinkAddress> read_at;  // where they hold, if not at the first instruction
    bool is_timed = false;
    bool is_go = false;
    bool keep_stack = false;     // so that an r: can share the instruction
    bool unconditional = false;  // not on a jump that only sometimes means a call
};

struct EntrySite {
    CandidateSite candidate;
    std::vector<CandidateSite> loop_backs;  // jumps that make the site fire again within one call
    bool is_after_effect = false;           // fetched memory may have been changed by then
};

// Fails with the reason.
Result<EntrySite> choose_entry(const Code& code, const Body& body, const EntryRequest& request);

// A probe that fires when the jump is taken. Nothing if it cannot be probed.
std::optional<CandidateSite> candidate_on_jump(const Instruction& jump, FetchNeeds needs);

struct Hit {
    std::vector<CandidateSite> candidates;
    bool is_after_effect = false;
    bool is_earlier = false;  // the sites come before the instruction
};

// Sites of which one fires each time that `node` runs: preferably before it has any effect.
Result<Hit> choose_hit(const Body& body, NodeIndex node, const FetchNeeds& needs,
                       const MotionLimit& limit);

}  // namespace upc::plan
