#include "call_tree.hpp"

#include <algorithm>

namespace upc::statistics {

std::uint32_t CallTree::child(std::uint32_t parent, std::uint32_t function) {
    const auto [found, added] = children_.try_emplace({parent, function}, nodes_.size());
    if (added) nodes_.push_back({parent, function});
    return found->second;
}

void CallTree::add(const pairing::Call& call, const pairing::PartState& state,
                   const std::function<std::uint32_t(model::RowIndex)>& function_of) {
    if (call.path == 0) {
        ++calls_left_out_;
        return;
    }
    while (nodes_of_paths_.size() <= call.path) {
        const pairing::CallPath& path = state.paths[nodes_of_paths_.size()];
        nodes_of_paths_.push_back(child(nodes_of_paths_[path.parent], function_of(path.row)));
    }
    nodes_[nodes_of_paths_[call.path]].sums.add(call);
}

void CallTree::store(recording::Archive& archive, std::span<const model::RowIndex> row_of) {
    archive(calls_left_out_);
    archive.length(nodes_.size() - 1);
    for (Node& node : std::span(nodes_).subspan(1)) {
        archive.write(row_of[node.function]);
        archive(node.parent, node.sums);
    }
}

void CallTree::resume(recording::Archive& archive,
                      std::span<const std::pair<std::uint32_t, bool>> rows) {
    calls_left_out_ += archive.read<std::uint64_t>();
    std::vector<std::uint32_t> numbers = {0};
    for (std::size_t left = archive.length(); left > 0; --left) {
        const auto row = archive.read<model::RowIndex>();
        Node stored;
        archive(stored.parent, stored.sums);
        if (!archive.require(row < rows.size() && stored.parent < numbers.size())) return;
        numbers.push_back(child(numbers[stored.parent], rows[row].first));
        if (rows[row].second) nodes_[numbers.back()].sums.merge(stored.sums);
    }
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
                                 [&](std::uint32_t each) { return weight_ns[each]; });
        for (const std::uint32_t child : children[index]) waiting.emplace_back(child, level + 1);
        if (index == 0) continue;
        const Node& node = nodes_[index];
        listed.emplace_back(describe(node.function, node.sums)).depth = level - 1;
    }
    return listed;
}

}  // namespace upc::statistics
