#include "uprobe-count/code/body.hpp"

#include <algorithm>
#include <array>

namespace upc::code {

std::optional<NodeIndex> Body::find(LinkAddress address) const {
    const auto found = std::ranges::lower_bound(
        nodes, address, {}, [](const Node& node) { return node.instruction.address; });
    if (found == nodes.end() || found->instruction.address != address) return std::nullopt;
    return found - nodes.begin();
}

std::optional<NodeIndex> Body::ending_at(LinkAddress end) const {
    const auto after = std::ranges::lower_bound(
        nodes, end, {}, [](const Node& node) { return node.instruction.address; });
    if (after == nodes.begin() || after[-1].instruction.end() != end) return std::nullopt;
    return after - nodes.begin() - 1;
}

std::vector<Instruction> Body::instructions_in(AddressRange range) const {
    std::vector<Instruction> found;
    for (auto node = std::ranges::lower_bound(
             nodes, range.begin, {}, [](const Node& one) { return one.instruction.address; });
         node != nodes.end() && node->instruction.address < range.end; ++node) {
        found.push_back(node->instruction);
    }
    for (const Instruction& instruction : unreached) {
        if (range.contains(instruction.address)) found.push_back(instruction);
    }
    return found;
}

std::vector<NodeIndex> Body::successors(NodeIndex index) const {
    const Node& node = nodes[index];
    if (node.is_switch) return cases;
    std::vector<NodeIndex> found;
    if (node.next) found.push_back(*node.next);
    if (node.taken) found.push_back(*node.taken);
    return found;
}

std::optional<NodeIndex> Body::sole_successor(NodeIndex index) const {
    const Node& node = nodes[index];
    if (node.instruction.flow == Instruction::Flow::conditional_jump) return std::nullopt;
    const std::optional<NodeIndex> next = node.next ? node.next : node.taken;
    if (!next || nodes[*next].is_entered_otherwise) return std::nullopt;
    const std::size_t ways_in = nodes[*next].jumps_in.size() + (nodes[*next].previous ? 1 : 0);
    return ways_in == 1 ? next : std::nullopt;
}

std::vector<bool> Body::reachable(std::span<const NodeIndex> starts,
                                  std::span<const NodeIndex> barriers) const {
    std::vector<bool> seen(nodes.size());
    for (const NodeIndex barrier : barriers) seen[barrier] = true;
    std::vector<NodeIndex> pending(starts.begin(), starts.end());
    bool cases_added = false;
    while (!pending.empty()) {
        std::optional<NodeIndex> index = pending.back();
        pending.pop_back();
        for (; index && !seen[*index]; index = nodes[*index].next) {
            seen[*index] = true;
            const Node& node = nodes[*index];
            if (node.taken) pending.push_back(*node.taken);
            if (node.is_switch && !std::exchange(cases_added, true)) {
                pending.insert(pending.end(), cases.begin(), cases.end());
            }
        }
    }
    for (const NodeIndex barrier : barriers) seen[barrier] = false;
    return seen;
}

bool Body::runs_once_per_call(NodeIndex index) const {
    const std::vector<bool> before = reachable(std::array{entry}, std::array{index});
    for (NodeIndex other = 0; other < nodes.size(); ++other) {
        const bool leaves = at(other).flow == Instruction::Flow::ret ||
                            (at(other).is_jump() && !nodes[other].taken);
        if (before[other] && other != index && leaves) return false;
    }
    return nodes[entry].jumps_in.empty() && !is_in_loop(index);
}

bool Body::is_in_loop(NodeIndex index) const {
    return reachable(successors(index))[index];
}

}  // namespace upc::code
