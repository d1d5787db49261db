// Two ways in which a probe that the kernel accepts breaks a program on arm64. Both are settled
// here, for the code alone, and not by looking at the probes of a plan: a later `add`, another run
// or another user may probe the same function, and all of them must keep off the same instructions.
#include "unsafe_sites.hpp"

#include <algorithm>
#include <array>

namespace upc::code {
namespace {

using machine::Probing;

std::vector<NodeIndex> nodes_with(const Code& code, const Body& body, Instruction::Role role) {
    std::vector<NodeIndex> found;
    for (NodeIndex index = 0; index < body.nodes.size(); ++index) {
        if (code.role_of(body.at(index)) == role) found.push_back(index);
    }
    return found;
}

// What can reach one of `ends`, on paths that pass none of `barriers`.
std::vector<bool> leading_to(const Body& body, std::vector<NodeIndex> ends,
                             std::span<const NodeIndex> barriers) {
    std::vector<bool> leads(body.nodes.size());
    while (!ends.empty()) {
        const NodeIndex index = ends.back();
        ends.pop_back();
        if (leads[index] || std::ranges::binary_search(barriers, index)) continue;
        leads[index] = true;
        const Node& node = body.nodes[index];
        if (node.previous) ends.push_back(*node.previous);
        ends.insert(ends.end(), node.jumps_in.begin(), node.jumps_in.end());
        for (NodeIndex from = 0; node.is_entered_otherwise && from < body.nodes.size(); ++from) {
            if (body.nodes[from].is_switch) ends.push_back(from);
        }
    }
    return leads;
}

void forbid(Node& node, Probing reason) {
    if (node.instruction.may_be_probed()) node.instruction.probing = reason;
}

// A trap clears the exclusive monitor, so the store fails and the program tries again for ever. The
// way out of a comparison that failed leads to no store, and is safe. Where only one of the pair is
// in this function, all that lies beyond it is taken to be between them.
void mark_exclusive_sequences(const Code& code, Body& body) {
    const std::vector<NodeIndex> loads = nodes_with(code, body, Instruction::Role::load_exclusive);
    const std::vector<NodeIndex> stores =
        nodes_with(code, body, Instruction::Role::store_exclusive);
    if (loads.empty() && stores.empty()) return;
    for (const NodeIndex store : stores)
        forbid(body.nodes[store], Probing::in_exclusive_sequence);  // it may be a call of one
    std::vector<NodeIndex> ends = stores;
    for (const TailJump& jump : body.tail_jumps) {
        if (!loads.empty()) ends.push_back(jump.from);  // its target may hold another store
    }
    const std::vector<bool> before_store = leading_to(body, ends, loads);
    const auto mark = [&](const std::vector<bool>& nodes, bool only_before_store) {
        for (NodeIndex index = 0; index < nodes.size(); ++index) {
            if (!nodes[index] || (only_before_store && !before_store[index])) continue;
            // Even a return that cannot be probed anyway must tell this, which rules out an r:.
            Instruction& one = body.nodes[index].instruction;
            if (one.may_be_probed() || one.flow == Instruction::Flow::ret)
                one.probing = Probing::in_exclusive_sequence;
        }
    };
    if (loads.empty()) mark(before_store, false);
    for (const NodeIndex load : loads) {
        const std::vector<NodeIndex> next = body.successors(load);
        const bool has_store =
            std::ranges::any_of(next, [&](NodeIndex index) { return before_store[index]; });
        mark(body.reachable(next, stores), has_store);
    }
}

// Where an indirect branch may land with the return address still in its register.
std::vector<NodeIndex> landings_of(const Code& code, const Body& body) {
    const bool has_others =
        body.shares_code || std::ranges::any_of(body.nodes, [&](const Node& node) {
            return node.is_switch && !code.has_frame_at(node.instruction.address);
        });
    std::vector<NodeIndex> landings = {body.entry};
    for (NodeIndex index = 0; has_others && index < body.nodes.size(); ++index) {
        if (body.nodes[index].is_entered_otherwise) landings.push_back(index);
    }
    return landings;
}

// An indirect branch leaves a note in the processor's state, which the next instruction clears. The
// kernel's emulation does not. If it emulates everything up to the `ret`, the note is still there
// in the caller, and code that is guarded by BTI takes the return for a stray branch: SIGILL. With
// the `ret` left alone there is no such path. Newer kernels emulate nops too.
void mark_returns_after_emulation(const Code& code, Body& body) {
    if (!body.machine->checks_landing_after_emulation()) return;
    std::vector<NodeIndex> others;
    for (NodeIndex index = 0; index < body.nodes.size(); ++index) {
        const Instruction& one = body.at(index);
        const bool may_be_emulated =
            one.probing == Probing::emulated || (one.is_nop() && one.probing != Probing::rewritten);
        if (!may_be_emulated || one.flow == Instruction::Flow::call) others.push_back(index);
    }
    const std::vector<bool> emulated = body.reachable(landings_of(code, body), others);
    for (NodeIndex index = 0; index < body.nodes.size(); ++index) {
        if (!emulated[index] || body.at(index).flow != Instruction::Flow::ret) continue;
        if (!body.shares_code && !code.is_open_to_other_files(body.at(body.entry).address)) return;
        forbid(body.nodes[index], Probing::keeps_branch_type);
    }
}

}  // namespace

void mark_unsafe_sites(const Code& code, Body& body) {
    mark_exclusive_sequences(code, body);
    mark_returns_after_emulation(code, body);
}

}  // namespace upc::code
