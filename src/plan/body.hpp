#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "code.hpp"

namespace upc::plan {

using NodeIndex = std::uint32_t;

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
    NodeIndex entry = 0;
    std::vector<Node> nodes;  // by address
    std::vector<NodeIndex> cases;
    std::vector<TailJump> tail_jumps;
    bool shares_code = false;       // some of it also runs for calls of another function
    bool has_hidden_cases = false;  // an indirect jump leads to code that is not among the nodes

    [[nodiscard]] const Instruction& at(NodeIndex index) const { return nodes[index].instruction; }
    [[nodiscard]] std::optional<NodeIndex> find(LinkAddress address) const;
    [[nodiscard]] std::vector<NodeIndex> successors(NodeIndex index) const;
    // The instruction that always runs next, if nothing else leads to it.
    [[nodiscard]] std::optional<NodeIndex> sole_successor(NodeIndex index) const;
    // What runs at or after `starts`, on paths that end before any of `barriers`.
    [[nodiscard]] std::vector<bool> reachable(std::span<const NodeIndex> starts,
                                              std::span<const NodeIndex> barriers = {}) const;
    [[nodiscard]] bool is_in_loop(NodeIndex index) const;
};

// Fails, with the reason, where the function cannot be decoded with certainty.
Result<Body> decode_body(const Code& code, LinkAddress entry);

// Keeps the bodies that were last asked for, in bounded memory.
class Bodies {
public:
    explicit Bodies(const Code& code) : code_(code) {}

    [[nodiscard]] const Code& code() const { return code_; }
    Result<std::shared_ptr<const Body>> at(LinkAddress entry);

private:
    const Code& code_;
    std::unordered_map<std::uint64_t, std::shared_ptr<const Body>> kept_;
    std::size_t kept_nodes_ = 0;
};

}  // namespace upc::plan
