#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/statistics/accumulator.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

// The call tree with the unprobed functions that recorded callers and stacks show between the
// probed ones. It needs a stack walker, and does nothing if no part records callers.
class StackTree final : public pairing::CallSink {
public:
    // Each takes about 150 bytes. Past it, a new chain ends in the frame `overflow`.
    static constexpr std::size_t default_max_nodes = 400'000;
    static constexpr std::string_view overflow = "[too many stacks]";
    static constexpr std::string_view gap = "...";  // frames may be missing here

    explicit StackTree(std::size_t max_nodes = default_max_nodes) : max_nodes_(max_nodes) {}

    [[nodiscard]] bool has_stacks() const { return has_stacks_; }
    // Depth first, for the report of the same calls. An unprobed function has no calls.
    [[nodiscard]] std::vector<TreeNode> nodes(const Report& report) const;

    [[nodiscard]] pairing::SinkNeeds needs() const override {
        return {.entries = true, .preview = true, .paths = true};
    }
    void preview(const model::Part& part) override;
    Result<> begin_part(const pairing::PartState& state) override;
    void on_entry(const pairing::Call& call) override;
    void on_withdrawn(std::uint64_t id) override { open_.erase(id); }
    void on_held(const pairing::Call& call) override;
    void on_call(const pairing::Call& call) override;
    void on_unselected(const pairing::Call& call) override { open_.erase(call.id); }

private:
    using NodeIndex = std::uint32_t;

    struct Node {
        NodeIndex parent = 0;
        std::string name;
        Accumulator sums;
    };
    // A probed call that others may be inside.
    struct Host {
        NodeIndex node = 0;
        pairing::PathIndex path = 0;
        std::uint64_t frame_address = 0;
        const model::StackFrame* caller = nullptr;
    };

    NodeIndex place(const pairing::Call& call);
    NodeIndex child(NodeIndex parent, std::string_view name);

    std::size_t max_nodes_;
    bool has_stacks_ = false;
    const pairing::PartState* state_ = nullptr;
    std::deque<Node> nodes_ = std::deque<Node>(1);  // the first is the root
    std::map<std::pair<NodeIndex, std::string_view>, NodeIndex> children_;
    std::map<pairing::ThreadKey, std::vector<Host>> hosts_;  // the latest call at each depth
    std::unordered_map<std::uint64_t, NodeIndex> open_;      // by the call's id
};

}  // namespace upc::statistics
