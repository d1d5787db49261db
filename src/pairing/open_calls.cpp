#include "open_calls.hpp"

#include <algorithm>

namespace upc::pairing {
namespace {

// Each switch between fibers walks this far. Callers beyond it are resumed when they return.
constexpr std::size_t max_resumed_callers = 64;

void park_top(Strand& strand) {
    OpenCall& call = *strand.top;
    strand.top = call.below.get();
    call.parked = true;
    call.crossed = true;
    hand_on(call);
}

void move_to(OpenCall& call, Strand& strand) {
    if (call.strand == &strand) return;
    call.at_entry = strand.meters - (call.strand->meters - call.at_entry);
    --call.strand->open_calls;
    ++strand.open_calls;
    call.strand = &strand;
}

void restore(OpenCall& call, Strand& strand, std::size_t callers_left) {
    OpenCall* const caller = call.caller.get();
    if (caller != nullptr && caller->parked && callers_left > 0) {
        restore(*caller, strand, callers_left - 1);
    } else if (caller != nullptr && !caller->parked && caller->strand == &strand) {
        while (strand.top != nullptr && strand.top != caller) park_top(strand);
    } else {
        park_deeper(strand, call.frame.address);
    }
    move_to(call, strand);
    call.parked = false;
    call.below = CallLink::to(strand.top);
    strand.top = &call;
}

}  // namespace

std::vector<OpenCall*> OpenCalls::all() {
    std::vector<OpenCall*> calls;
    calls.reserve(size_);
    for (OpenCall& call : storage_) {
        if (calls.size() == size_) break;
        if (call.id != 0) calls.push_back(&call);
    }
    std::ranges::sort(calls, std::greater(), &OpenCall::id);
    return calls;
}

void park_deeper(Strand& strand, std::uint64_t frame_address) {
    while (strand.top != nullptr && strand.top->frame.address < frame_address) park_top(strand);
}

void park(OpenCall& call) {
    while (!call.parked && call.strand->top != nullptr) park_top(*call.strand);
    call.parked = true;
}

void resume(OpenCall& call, Strand& strand) {
    if (call.parked || call.strand != &strand) {
        park(call);
        restore(call, strand, max_resumed_callers);
    }
    while (strand.top != nullptr && strand.top != &call) park_top(strand);
}

void hand_on(OpenCall& call) {
    if (OpenCall* const caller = call.caller.get(); caller != nullptr && call.crossed) {
        caller->crossed = true;
        caller->handed += call.handed - call.handed_on;
        call.handed_on = call.handed;
    }
    OpenCall* const outer = call.outer.get();
    if (outer == nullptr) return;
    if (outer->claims.size() < call.claims.size()) outer->claims.swap(call.claims);
    for (const Claim& claim : call.claims) {
        const auto same = std::ranges::find(outer->claims, claim.group, &Claim::group);
        if (same == outer->claims.end()) {
            outer->claims.push_back(claim);
        } else {
            same->time += claim.time;
            same->off_cpu = same->off_cpu + claim.off_cpu;
        }
    }
    call.claims.clear();
}

}  // namespace upc::pairing
