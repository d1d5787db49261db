// A recorded stack holds only so many frames, so those of a call and of its callee begin at
// different places. Drawn as they are, the callee would stand beside its caller, whose width would
// be its self time alone. So a call hangs below its host, the probed call that it is inside, by the
// frames that lie between the two. Only a call with no host starts from its outermost frame.
#include "uprobe-count/statistics/stack_tree.hpp"

#include <algorithm>

namespace upc::statistics {
namespace {

struct Link {
    std::string_view name;
    const model::StackFrame* frame = nullptr;
};

// Without its line or address, so that all the calls from one function add up.
std::string_view name_in_tree(const model::StackFrame& frame) {
    if (!frame.function.empty()) return frame.function;
    if (frame.binary.empty()) return "[unknown]";
    return std::string_view(frame.binary).substr(frame.binary.rfind('/') + 1);
}

// Innermost first. A line or a return is a frame of its own, inside its function.
std::vector<Link> links_of(const pairing::Call& call, const model::Row& row) {
    std::vector<Link> links;
    const bool has_frames = call.stack != nullptr && !call.stack->frames.empty();
    if (!has_frames || row.kind != model::Row::Kind::function) links.push_back({row.name});
    if (has_frames) {
        for (const auto& frame : call.stack->frames) {
            if (frame->follows_gap) links.push_back({StackTree::gap});
            links.push_back({name_in_tree(*frame), frame.get()});
        }
    } else if (call.stack != nullptr && call.stack->caller) {
        links.push_back({name_in_tree(*call.stack->caller), call.stack->caller.get()});
    }
    return links;
}

// A row's name may go on with a signature, template arguments or a file.
bool is_same_function(std::string_view host, std::string_view frame) {
    return host.starts_with(frame) &&
           (host.size() == frame.size() ||
            std::string_view("(<@").find(host[frame.size()]) != host.npos);
}

}  // namespace

void StackTree::preview(const model::Part& part) {
    has_stacks_ |= model::records_callers(part.plan);
}

Result<> StackTree::begin_part(const pairing::PartState& state) {
    state_ = &state;
    has_stacks_ |= model::records_callers(state.part->plan);
    hosts_.clear();
    open_.clear();
    return {};
}

StackTree::NodeIndex StackTree::child(NodeIndex parent, std::string_view name) {
    if (const auto known = children_.find({parent, name}); known != children_.end()) {
        return known->second;
    }
    if (nodes_[parent].name == overflow) return parent;
    if (nodes_.size() > max_nodes_ && name != overflow) return child(parent, overflow);
    const Node& made = nodes_.emplace_back(Node{parent, std::string(name)});
    return children_[{parent, made.name}] = nodes_.size() - 1;
}

StackTree::NodeIndex StackTree::place(const pairing::Call& call) {
    const model::Row& row = state_->part->plan.rows[call.row];
    const std::vector<Link> links = links_of(call, row);
    const auto hang = [&](NodeIndex node, std::vector<Link>::const_iterator past) {
        while (past != links.begin()) node = child(node, (--past)->name);
        return node;
    };
    const bool has_frames = call.stack != nullptr && !call.stack->frames.empty();
    const bool is_whole = has_frames && call.stack->stopped.empty();

    // The latest call at that depth may be another fiber's.
    const std::vector<Host>& hosts = hosts_[call.thread_key()];
    if (call.depth == 0 || call.depth > hosts.size() ||
        (call.path != 0 && hosts[call.depth - 1].path != state_->paths[call.path].parent)) {
        const bool is_cut = !is_whole && (has_frames || call.depth != 0);
        return hang(is_cut ? child(0, gap) : 0, links.end());
    }
    const Host& host = hosts[call.depth - 1];
    if (links.size() == 1) return hang(host.node, links.end());
    const auto own = std::find_if(links.begin() + 1, links.end(), [&](const Link& link) {
        return is_same_function(nodes_[host.node].name, link.name);
    });
    if (own != links.end()) return hang(host.node, own);

    // After a tail jump the host's frame is gone, but the place that called it is still there. The
    // same place may also call again further in, which only a whole stack or the frame rules out.
    const auto beyond =
        std::ranges::find(links.begin() + 1, links.end(), host.caller, &Link::frame);
    const bool shares_frame =
        call.frame_address == host.frame_address || row.kind != model::Row::Kind::function;
    if (host.caller != nullptr && beyond != links.end() && (is_whole || shares_frame)) {
        return hang(host.node, beyond);
    }
    return hang(is_whole ? 0 : child(host.node, gap), links.end());
}

void StackTree::on_entry(const pairing::Call& call) {
    if (!has_stacks_) return;
    const NodeIndex node = open_[call.id] = place(call);
    if (state_->part->plan.rows[call.row].span) return;  // it has no frame for others to hang by
    std::vector<Host>& hosts = hosts_[call.thread_key()];
    if (hosts.size() <= call.depth) hosts.resize(call.depth + 1);
    hosts[call.depth] = {node, call.path, call.frame_address,
                         call.stack != nullptr ? call.stack->caller.get() : nullptr};
}

void StackTree::on_held(const pairing::Call& call) {
    if (has_stacks_ && !call.announced) open_[call.id] = place(call);
}

void StackTree::on_call(const pairing::Call& call) {
    if (!has_stacks_) return;
    const auto entered = open_.extract(call.id);

    nodes_[entered ? entered.mapped() : place(call)].sums.add(call);
}

std::vector<TreeNode> StackTree::nodes(const Report& report) const {
    const bool is_whole = report.has_all_records();
    std::vector<TreeNode> listed;
    // For each level, the next of its children to list.
    std::vector waiting = {std::pair(NodeIndex{0}, children_.begin())};
    while (!waiting.empty()) {
        auto& [parent, next] = waiting.back();
        if (next == children_.end() || next->first.first != parent) {
            waiting.pop_back();
            continue;
        }
        const NodeIndex index = (next++)->second;
        const Node& node = nodes_[index];
        listed.push_back(
            {.name = node.name,
             .depth = static_cast<std::uint32_t>(waiting.size() - 1),
             .summary = node.sums.summary(report.selection.raw, {is_whole, is_whole})});
        waiting.emplace_back(index, children_.lower_bound({index, {}}));
    }
    return listed;
}

}  // namespace upc::statistics
