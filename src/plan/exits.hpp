// Where the calls of a function end, for when `r:` is not used.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "motion.hpp"

namespace upc::plan {

// A function and all that its tail jumps lead to. A call ends at a `ret` of any of them.
struct Route {
    struct Stage {
        LinkAddress function;
        std::shared_ptr<const Body> body;
    };

    // A tail jump that is not followed, so that its target's other callers pay nothing.
    struct Cut {
        std::size_t stage = 0;
        NodeIndex jump = 0;
        LinkAddress target;  // 0 where it is in another file or behind a pointer
    };

    std::vector<Stage> stages;         // the function itself first
    std::string unresolved_tail_call;  // why some calls end where no probe can be, if they may
    std::vector<Cut> cuts;

    [[nodiscard]] std::vector<LinkAddress> functions() const;  // sorted
    // Those, and the functions that they call without a frame of their own. Sorted.
    [[nodiscard]] std::vector<LinkAddress> at_same_frame(const code::Code& code) const;
    // Whether an exit may also fire for a call that did not begin at the function.
    [[nodiscard]] bool shares_exits() const;
    // Then the trap of an r: would keep the store from ever succeeding.
    [[nodiscard]] bool returns_into_exclusive_sequence() const;
};

// With 0 in `cut_off`, the jumps that cannot be followed are cuts too.
Result<Route> follow_tail_jumps(Bodies& bodies, LinkAddress function,
                                const std::set<LinkAddress>& cut_off = {});

struct Exit {
    CandidateSite candidate;
    std::size_t stage = 0;
    LinkAddress ret;
    std::optional<LinkAddress> cut_target;  // if it is on a tail jump instead
};

struct Exits {
    std::vector<Exit> found;
    std::string missing;  // why some calls end unseen, if they may

    [[nodiscard]] bool are_cheap() const;
    // Whether all calls end at probes on `ret`s of the function's own that the kernel emulates.
    [[nodiscard]] bool are_cheap_returns(const Route& route) const;
    // Whether a call pays for one emulated hit at most, which cannot be bettered.
    [[nodiscard]] bool are_ideal(const Route& route) const;
};

// `fetches` hold at a `ret`. No exit comes before `entry`.
Exits choose_exits(const Route& route, const std::vector<model::Fetch>& fetches,
                   std::optional<LinkAddress> entry);

// The function's own `ret` instructions and no others.
Exits plain_exits(const Route& route, const std::vector<model::Fetch>& fetches);

}  // namespace upc::plan
