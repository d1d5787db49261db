#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/machine/machine.hpp"

namespace upc::code {

using machine::Instruction;
using model::AddressRange;
using model::LinkAddress;
using NodeIndex = std::uint32_t;

// Where a call or jump leads, seen through the PLT and the GOT.
struct Destination {
    std::optional<LinkAddress> address;  // if the code is in this file
    std::string_view name;               // if it has a symbol
    bool through_loader = false;         // another file may supply it

    [[nodiscard]] bool is_known() const { return address || !name.empty(); }
};

// An instruction and the ways to and from it.
struct Node {
    Instruction instruction;
    std::optional<NodeIndex> next;      // where it falls through to
    std::optional<NodeIndex> taken;     // where it jumps to, within the body
    std::optional<NodeIndex> previous;  // what falls through to it
    std::vector<NodeIndex> jumps_in;
    bool is_switch = false;  // an indirect jump to any of Body::cases
    // Reached in a way that no edge shows: a call, an exception, a switch, another function's jump.
    bool is_entered_otherwise = false;

    // Whether it can run without the instruction before it having run.
    [[nodiscard]] bool is_join() const {
        return is_entered_otherwise || !jumps_in.empty() || !previous;
    }
};

// Control passes to another function, which returns to our caller.
struct TailJump {
    NodeIndex from = 0;
    Destination to;
};

// The instructions that a call of one function can run, .cold pieces included.
struct Body {
    const machine::Machine* machine = nullptr;
    NodeIndex entry = 0;
    std::vector<Node> nodes;  // by address
    std::vector<NodeIndex> cases;
    std::vector<TailJump> tail_jumps;
    std::vector<AddressRange> pieces;  // without the padding for a patch at their starts
    // With hidden cases, what else its pieces seem to hold. It may be data, so it is never probed.
    std::vector<Instruction> unreached;
    bool shares_code = false;       // some of it also runs for calls of another function
    bool has_hidden_cases = false;  // an indirect jump leads to code that is not among the nodes

    [[nodiscard]] const Instruction& at(NodeIndex index) const { return nodes[index].instruction; }
    [[nodiscard]] std::optional<NodeIndex> find(LinkAddress address) const;
    [[nodiscard]] std::optional<NodeIndex> ending_at(LinkAddress end) const;
    // All that may run within the range, hidden cases included.
    [[nodiscard]] std::vector<Instruction> instructions_in(AddressRange range) const;
    [[nodiscard]] std::vector<NodeIndex> successors(NodeIndex index) const;
    // The instruction that always runs next, if nothing else leads to it.
    [[nodiscard]] std::optional<NodeIndex> sole_successor(NodeIndex index) const;
    // What runs at or after `starts`, on paths that end before any of `barriers`.
    [[nodiscard]] std::vector<bool> reachable(std::span<const NodeIndex> starts,
                                              std::span<const NodeIndex> barriers = {}) const;
    [[nodiscard]] bool is_in_loop(NodeIndex index) const;
    // Whether it runs exactly once in each call that returns.
    [[nodiscard]] bool runs_once_per_call(NodeIndex index) const;
};

}  // namespace upc::code
