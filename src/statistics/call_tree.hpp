#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/statistics/accumulator.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

// Sums calls by their chain of probed callers, over all parts.
class CallTree {
public:
    void begin_part() { nodes_of_paths_.assign(1, 0); }
    // `function_of` gives, for a row of this part, a number that is the same in all parts.
    void add(const pairing::Call& call, const pairing::PartState& state,
             const std::function<std::uint32_t(model::RowIndex)>& function_of);

    // The stored form names a function by a row of the part, and `row_of` gives one for each.
    void store(recording::Archive& archive, std::span<const model::RowIndex> row_of);
    // `rows` has the function of each row, and whether its calls are selected.
    void resume(recording::Archive& archive, std::span<const std::pair<std::uint32_t, bool>> rows);

    [[nodiscard]] std::uint64_t calls_left_out() const { return calls_left_out_; }
    // `describe` gives the node for a function's sums, but for its depth.
    [[nodiscard]] std::vector<TreeNode> nodes(
        bool raw, const std::function<TreeNode(std::uint32_t, const Accumulator&)>& describe) const;

private:
    struct Node {
        std::uint32_t parent = 0;
        std::uint32_t function = 0;
        Accumulator sums;
    };

    std::uint32_t child(std::uint32_t parent, std::uint32_t function);

    std::vector<Node> nodes_ =
        std::vector<Node>(1);  // the first is the root, and a parent comes before its children
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> children_;
    std::vector<std::uint32_t> nodes_of_paths_;
    std::uint64_t calls_left_out_ = 0;
};

}  // namespace upc::statistics
