#include "slice_stacks.hpp"

#include <algorithm>

namespace upc::exports {

SliceStacks::Stack& SliceStacks::unwind_to(Track track, std::uint32_t depth) {
    Stack& stack = stacks_[track];
    while (!stack.empty() && stack.back()->depth >= depth) {
        Open& top = *stack.back();
        stack.pop_back();
        top.aside = true;
        if (!stack.empty()) stack.back()->seen_ns = std::max(stack.back()->seen_ns, top.seen_ns);
    }
    return stack;
}

void SliceStacks::open(std::uint64_t id, Track track, std::uint32_t depth, std::uint64_t time_ns) {
    unwind_to(track, depth).push_back(&(open_[id] = {track, depth, time_ns}));
}

void SliceStacks::note(Track track, std::uint32_t depth, std::uint64_t time_ns) {
    // A hit does not say which frame it is in, so it sets nothing aside.
    const Stack& stack = stacks_[track];
    if (!stack.empty() && stack.back()->depth < depth) stack.back()->seen_ns = time_ns;
}

SliceStacks::Slice SliceStacks::returned(std::uint64_t id, std::uint64_t time_ns) {
    Open& call = open_[id];
    const Slice slice{call.track, time_ns, !call.aside};
    call.seen_ns = time_ns;
    forget(id);
    return slice;
}

SliceStacks::Slice SliceStacks::never_returned(std::uint64_t id, std::uint64_t open_until_ns) {
    Open& call = open_[id];
    if (!call.aside) {
        Open& innermost = *stacks_[call.track].back();
        innermost.seen_ns = std::max(innermost.seen_ns, open_until_ns);
        unwind_to(call.track, call.depth);
    }
    const Slice slice{call.track, call.seen_ns};
    open_.erase(id);
    return slice;
}

void SliceStacks::forget(std::uint64_t id) {
    const auto call = open_.find(id);
    if (call == open_.end()) return;
    if (!call->second.aside) unwind_to(call->second.track, call->second.depth);
    open_.erase(call);
}

}  // namespace upc::exports
