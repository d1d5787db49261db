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
        Node fresh{nodes_of_paths_[path.parent], function_of(path.row)};
        const auto [child, added] =
            children_.try_emplace({fresh.parent, fresh.function}, nodes_.size());
        if (added) nodes_.push_back(std::move(fresh));
        nodes_of_paths_.push_back(child->second);
    }
    nodes_[nodes_of_paths_[call.path]].sums.add(call);
}

std::vector<TreeNode> CallTree::nodes(
    bool raw, const std::function<TreeNode(std::uint32_t, const Accumulator&)>& describe) const {
    // A caller that was never timed weighs what its callees do.
    std::vector<std::uint64_t> weight_ns(nodes_.size());
    std::vector<std::vector<std::uint32_t>> children(nodes_.size());
    for (std::uint32_t index = nodes_.size() - 1; index > 0; --index) {
        const Node& node = nodes_[index];
        if (node.sums.calls() == 0 && children[index].empty()) continue;
        weight_ns[index] = std::max(weight_ns[index], node.sums.total_ns(raw));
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
        listed.emplace_back(describe(node.function, node.sums)).depth = level - 1;
    }
    return listed;
}

}  // namespace upc::statistics
