#include "open_calls.hpp"

#include <algorithm>

namespace upc::pairing {
namespace {

// Each switch between fibers walks this far. Callers beyond it are resumed when they return.
constexpr std::size_t max_resumed_callers = 64;

void park_top(CallStack& call_stack) {
    OpenCall& call = *call_stack.top;
    call_stack.top = call.below.get();
    call.parked = true;
    call.crossed = true;
    hand_on(call);
}

void move_to(OpenCall& call, CallStack& call_stack) {
    if (call.call_stack == &call_stack) return;
    call.at_entry = call_stack.sums - (call.call_stack->sums - call.at_entry);
    --call.call_stack->open_calls;
    ++call_stack.open_calls;
    call.call_stack = &call_stack;
}

void restore(OpenCall& call, CallStack& call_stack, std::size_t callers_left) {
    OpenCall* const caller = call.caller.get();
    if (caller != nullptr && caller->parked && callers_left > 0) {
        restore(*caller, call_stack, callers_left - 1);
    } else if (caller != nullptr && !caller->parked && caller->call_stack == &call_stack) {
        while (call_stack.top != nullptr && call_stack.top != caller) park_top(call_stack);
    } else {
        park_deeper(call_stack, call.frame.address);
    }
    move_to(call, call_stack);
    call.parked = false;
    call.below = CallLink::to(call_stack.top);
    call_stack.top = &call;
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

void park_deeper(CallStack& call_stack, std::uint64_t frame_address) {
    while (call_stack.top != nullptr && call_stack.top->frame.address < frame_address)
        park_top(call_stack);
}

void park(OpenCall& call) {
    while (!call.parked && call.call_stack->top != nullptr) park_top(*call.call_stack);
    call.parked = true;
}

void resume(OpenCall& call, CallStack& call_stack) {
    if (call.parked || call.call_stack != &call_stack) {
        park(call);
        restore(call, call_stack, max_resumed_callers);
    }
    while (call_stack.top != nullptr && call_stack.top != &call) park_top(call_stack);
}

void hand_on(OpenCall& call) {
    if (OpenCall* const caller = call.caller.get(); caller != nullptr && call.crossed) {
        caller->crossed = true;
        caller->handed += call.handed - call.handed_on;
        call.handed_on = call.handed;
    }
    if (OpenCall* const outer = call.outer.get()) merge_claims(outer->claims, call.claims);
}

void merge_claims(std::vector<Claim>& outer, std::vector<Claim>& inner) {
    if (outer.size() < inner.size()) outer.swap(inner);
    for (const Claim& claim : inner) {
        const auto same = std::ranges::find(outer, claim.group, &Claim::group);
        if (same == outer.end()) {
            outer.push_back(claim);
        } else {
            same->time += claim.time;
            same->off_cpu = same->off_cpu + claim.off_cpu;
        }
    }
    inner.clear();
}

}  // namespace upc::pairing
