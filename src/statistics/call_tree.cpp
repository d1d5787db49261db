#include "call_tree.hpp"

#include <algorithm>

namespace upc::statistics {

void CallTree::add(const pairing::Call& call, const pairing::PartState& state,
                   const std::function<std::uint32_t(model::RowIndex)>& function_of) {
    if (call.path == 0) {
        ++calls_left_out_;
        return;
    }
    while (nodes_of_paths_.size() <= call.path) {
        const pairing::CallPath& path = state.paths[nodes_of_paths_.size()];
        const Node fresh{nodes_of_paths_[path.parent], function_of(path.row)};
        const auto [child, added] =
            children_.try_emplace({fresh.parent, fresh.function}, nodes_.size());
        if (added) nodes_.push_back(fresh);
        nodes_of_paths_.push_back(child->second);
    }
    Node& node = nodes_[nodes_of_paths_[call.path]];
    ++node.calls;
    node.timed += call.timed();
    node.total += call.duration;
    node.self += call.self;
    if (call.off_cpu) node.off_cpu = node.off_cpu.value_or(pairing::OffCpu()) + *call.off_cpu;
    if (const auto& calibration = state.part->calibration; calibration && call.timed()) {
        node.resolution_ns += calibration->resolution_after(call.duration.correction_ns());
    }
}

std::vector<TreeNode> CallTree::nodes(
    bool raw, const std::function<TreeNode(std::uint32_t)>& describe) const {
    // A caller that was never timed weighs what its callees do.
    std::vector<std::uint64_t> weight_ns(nodes_.size());
    std::vector<std::vector<std::uint32_t>> children(nodes_.size());
    for (std::uint32_t index = nodes_.size() - 1; index > 0; --index) {
        const Node& node = nodes_[index];
        if (node.calls == 0 && children[index].empty()) continue;
        weight_ns[index] = std::max(weight_ns[index], node.total.shown_ns(raw));
        weight_ns[node.parent] += weight_ns[index];
        children[node.parent].push_back(index);
    }
    std::vector<TreeNode> listed;
    std::vector<std::pair<std::uint32_t, std::uint32_t>> waiting = {{0, 0}};
    while (!waiting.empty()) {
        const auto [index, level] = waiting.back();
        waiting.pop_back();
        std::ranges::stable_sort(children[index], {},
                                 [&](std::uint32_t child) { return weight_ns[child]; });
        for (const std::uint32_t child : children[index]) waiting.emplace_back(child, level + 1);
        if (index == 0) continue;
        const Node& node = nodes_[index];
        TreeNode& shown = listed.emplace_back(describe(node.function));
        shown.depth = level - 1;
        shown.calls = node.calls;
        shown.timed = node.timed;
        shown.total = node.total;
        shown.self = node.self;
        shown.resolution_ns = node.resolution_ns;
        shown.off_cpu = node.off_cpu;
    }
    return listed;
}

}  // namespace upc::statistics
