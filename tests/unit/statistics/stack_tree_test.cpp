#include "uprobe-count/statistics/stack_tree.hpp"

#include <fmt/ranges.h>
#include <gtest/gtest.h>

namespace upc::statistics {
namespace {

using Lines = std::vector<std::string>;

// Gives a tree the entries of calls, each of which is counted at once.
class Grower {
public:
    explicit Grower(std::size_t max_nodes = StackTree::default_max_nodes) : tree_(max_nodes) {
        part_.plan.binaries.emplace_back().capture.callers = true;
        EXPECT_TRUE(tree_.begin_part(state_));
    }

    // The names are innermost first. Gives the call's path, for the calls inside it.
    pairing::PathIndex enter(const Lines& names, pairing::PathIndex host = 0,
                             bool is_whole = false) {
        model::Backtrace stack{.stopped = is_whole ? "" : "too deep"};
        for (const std::string& name : names) {
            auto& frame = frames_[name];
            if (!frame) frame = std::make_shared<model::StackFrame>(model::StackFrame{name});
            stack.frames.push_back(frame);
        }
        stack.caller = stack.frames[1];
        const auto row = static_cast<model::RowIndex>(part_.plan.rows.size());
        part_.plan.rows.push_back({.name = names[0]});
        state_.paths.push_back({host, row});
        pairing::Call call{.id = row + 1,
                           .row = row,
                           .thread = &thread_,
                           .path = row + 1,
                           .frame_address = 9000 - row,
                           .stack = &stack};
        for (; host != 0; host = state_.paths[host].parent) ++call.depth;
        tree_.on_entry(call);
        tree_.on_call(call);
        return call.path;
    }

    [[nodiscard]] Lines chains() const {
        Lines found;
        Lines chain;
        for (const TreeNode& node : tree_.nodes({})) {
            chain.resize(node.depth);
            chain.push_back(node.name);
            if (node.summary.calls().value != 0)
                found.push_back(
                    fmt::format("{} {}", fmt::join(chain, ";"), node.summary.calls().value));
        }
        return found;
    }

private:
    model::Part part_;
    pairing::PartState state_{.part = &part_, .paths = {{}}};
    pairing::Thread thread_;
    std::map<std::string, std::shared_ptr<model::StackFrame>> frames_;
    StackTree tree_;
};

TEST(StackTree, ARecursionThroughAnUnprobedFunctionKeepsIt) {
    Grower tree;
    const auto outer = tree.enter({"f", "g", "main"});
    tree.enter({"f", "g", "f"}, outer);
    tree.enter({"f", "g"}, outer);
    EXPECT_EQ(tree.chains(),
              (Lines{"...;main;g;f 1", "...;main;g;f;...;g;f 1", "...;main;g;f;g;f 1"}));
}

TEST(StackTree, AHostThatJumpedAwayIsFoundByItsCaller) {
    Grower tree;
    const auto host = tree.enter({"jumper", "main"}, 0, true);
    tree.enter({"leaf", "target", "main"}, host, true);
    EXPECT_EQ(tree.chains(), (Lines{"main;jumper 1", "main;jumper;target;leaf 1"}));
}

TEST(StackTree, ACallIsNotHungBelowAnotherFibers) {
    Grower tree;
    const auto first = tree.enter({"read", "one"}, 0, true);
    tree.enter({"write", "two"}, 0, true);
    tree.enter({"leaf", "read"}, first);
    EXPECT_EQ(tree.chains(), (Lines{"...;read;leaf 1", "one;read 1", "two;write 1"}));
}

TEST(StackTree, PastItsLimitNoCallIsLost) {
    Grower tree(2);
    for (const char* name : {"a", "b", "c", "a"}) tree.enter({"leaf", name}, 0, true);
    EXPECT_EQ(tree.chains(), (Lines{"[too many stacks] 2", "a;leaf 2"}));
}

}  // namespace
}  // namespace upc::statistics
