// The probes in a function that see its calls begin and end.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "return_sites.hpp"
#include "uprobe-count/resolve/callees.hpp"

namespace upc::plan {

// A call instruction or a tail jump.
struct OutgoingCall {
    NodeIndex node = 0;
    bool is_tail = false;
    std::optional<resolve::Callee> callee;  // nothing for a call through a pointer
    model::CallSite site;                   // without the caller's frame
    // One of these fires just before each call. Their fetches tell a pointer's target. None if the
    // call cannot be probed.
    std::vector<CandidateSite> starts;
    std::optional<ReturnSites> end;
};

// The probes that the function has for other rows.
struct Neighbours {
    std::optional<LinkAddress> entry;  // no call may begin before it
    std::set<LinkAddress> probed;      // where one more action costs no further hit
    bool has_hits = false;
};

std::vector<OutgoingCall> find_calls(resolve::Binary& binary, const Body& body,
                                     Neighbours neighbours);

// Whether the probes on the call's return point may fire many times for one call.
bool ends_in_other_loop(const Body& body, const OutgoingCall& call);

// Even a call that is never made may have one, on the way around it.
bool has_probe_in_loop(const Body& body, const OutgoingCall& call);

}  // namespace upc::plan
