// A call lies inside the call and the spans that were open on its thread when it began.
//
// What outer() reads is decoded once, as the enclosing call begins, and shared with those inside.
//
// Children are harder, since they end before anybody knows whether their caller was slow. So a call
// has chances of being kept: its own test, and each undecided call or span around it. One that ends
// with chances left is copied, and waits. Reading the records twice would need no copies, but a
// live run cannot do that.
#include "nesting.hpp"

#include <algorithm>

#include "open_calls.hpp"

namespace upc::pairing {
namespace {

// A call with all that it pointed to in the pipeline's buffers.
struct WaitingCall {
    explicit WaitingCall(const Call& ended)
        : call(ended),
          thread(*ended.thread),
          entry(ended.entry.bytes.begin(), ended.entry.bytes.end()),
          exit(ended.exit.bytes.begin(), ended.exit.bytes.end()) {
        call.thread = &thread;
        call.entry.bytes = entry;
        call.exit.bytes = exit;
    }

    [[nodiscard]] std::size_t size_bytes() const { return entry.size() + exit.size(); }

    Call call;
    Thread thread;
    std::vector<std::uint8_t> entry;
    std::vector<std::uint8_t> exit;
};

void count_child(std::vector<ChildCalls>& children, const Call& call) {
    auto same = std::ranges::find(children, call.row, &ChildCalls::row);
    if (same == children.end()) same = children.insert(same, {call.row});
    ++same->calls;
    same->timed += call.timed();
    same->time += call.duration;
    same->resolution_ns += call.resolution_ns.value_or(0);
}

}  // namespace

struct Nesting::Node {
    std::uint64_t id = 0;
    std::uint64_t parent_id = 0;
    model::RowIndex row = 0;
    std::optional<ThreadKey> held_thread;  // of a span that holds that thread's calls
    std::vector<OuterValue> outer;
    std::vector<OuterValue> offered;  // to the calls inside it

    std::uint64_t nearest_id = 0;  // of the innermost call or span around it
    std::vector<ChildCalls> child_calls;

    Verdict verdict = Verdict::undecided;
    bool may_be_selected = false;  // by its own test
    bool has_ended = false;
    bool lost_children = false;
    std::uint32_t chances = 0;
    std::vector<NodePointer> children;  // that have a chance through it
    std::unique_ptr<WaitingCall> waiting;

    // The pairer's own claims are gone by the time that a waiting call is delivered.
    std::vector<Claim> claims;
    std::weak_ptr<Node> recursion;  // the nearest of its row around it

    [[nodiscard]] bool is_decided() const { return verdict != Verdict::undecided; }
};

std::unique_ptr<Nesting> Nesting::make(const Consumers& consumers, const SiteTable& table,
                                       PartState& state) {
    auto made = std::make_unique<Nesting>(consumers, table, state);
    if (made->needs_.outer.empty() && !consumers.selector.selection().with_children) return nullptr;
    return made;
}

Nesting::Nesting(const Consumers& consumers, const SiteTable& table, PartState& state)
    : consumers_(consumers),
      table_(table),
      state_(state),
      needs_{.entries = true, .values = true, .outer = consumers.selector.outer_uses()} {
    for (CallSink* sink : consumers.sinks) {
        const SinkNeeds needs = sink->needs();
        if (needs.entries) entry_sinks_.push_back(sink);
        needs_.paths |= needs.paths;
        needs_.outer.insert(needs_.outer.end(), needs.outer.begin(), needs.outer.end());
    }
}

// From the outermost in, since freeing a deep recursion by its root would recurse as deeply.
Nesting::~Nesting() {
    for (const auto& [id, node] : open_) {
        std::vector<NodePointer> left = std::move(node->children);
        while (!left.empty()) {
            const NodePointer next = std::move(left.back());
            left.pop_back();
            std::ranges::move(std::exchange(next->children, {}), std::back_inserter(left));
        }
    }
}

Result<> Nesting::update_part() {
    outer_operands_.clear();
    for (const filter::Condition& use : needs_.outer) {
        outer_operands_.emplace_back(use.operands.front(), state_.part->plan,
                                     state_.selection().raw, filter::Use::key);
    }
    return {};
}

// Spans of one row lie inside each other, so the innermost stands for them all.
void Nesting::find_enclosing(const Call& call) {
    enclosing_.clear();
    if (const auto parent = open_.find(call.parent_id); parent != open_.end())
        enclosing_.push_back(parent->second);
    const auto spans = spans_.find(call.thread_key());
    if (spans == spans_.end()) return;
    for (const auto& [row, nested] : spans->second) enclosing_.push_back(nested.back());
}

Nesting::NodePointer Nesting::begin(Call& call) {
    find_enclosing(call);
    auto node =
        std::make_shared<Node>(Node{.id = call.id, .parent_id = call.parent_id, .row = call.row});
    node->outer.resize(outer_operands_.size());
    for (const NodePointer& around : enclosing_) {
        node->nearest_id = std::max(node->nearest_id, around->id);
        for (std::size_t index = 0; index < around->offered.size(); ++index) {
            if (around->offered[index].call_id > node->outer[index].call_id)
                node->outer[index] = around->offered[index];
        }
    }
    call.outer = node->outer;
    const bool is_open = call.outcome == Call::Outcome::open;
    const CallExpression* const filter = table_.rows[call.row].filter.get();
    const std::optional<bool> passes =
        filter != nullptr && is_open ? filter->holds_from_entry(call) : true;
    if (is_open) {
        // A span may end before this call does, so only a call's values are passed on.
        const auto parent = open_.find(call.parent_id);
        if (parent != open_.end() && !call.encloses_thread) node->offered = parent->second->offered;
        if (passes != false) offer_values(*node, call);
    }
    if (state_.selection().with_children) await_selection(node, call, passes);
    return node;
}

void Nesting::offer_values(Node& node, const Call& call) {
    node.offered.resize(outer_operands_.size());
    for (std::size_t index = 0; index < outer_operands_.size(); ++index) {
        if (!outer_operands_[index].applies_to(call.row)) continue;
        model::Value value = outer_operands_[index].evaluate(call);
        value.name = needs_.outer[index].name;
        node.offered[index] = {call.id, std::make_shared<const model::Value>(std::move(value))};
    }
}

// `passes`: whether the filter of its row will let it count, where that is known.
void Nesting::await_selection(const NodePointer& node, const Call& call,
                              std::optional<bool> passes) {
    const Selector& selector = consumers_.selector;
    const std::optional<bool> selected = call.outcome == Call::Outcome::open
                                             ? selector.accepts_from_entry(call)
                                             : selector.accepts(call);
    const auto is_kept = [](const NodePointer& around) { return around->verdict == Verdict::kept; };
    if ((selected == true && passes == true) || std::ranges::any_of(enclosing_, is_kept)) {
        node->verdict = Verdict::kept;
        return;
    }
    node->may_be_selected = selected != false && passes != false;
    node->chances = node->may_be_selected ? 1 : 0;
    for (const NodePointer& around : enclosing_) {
        if (around->is_decided() || around->lost_children) continue;
        std::vector<NodePointer>& children = around->children;
        for (; !children.empty() && children.back()->is_decided(); --waiting_calls_)
            children.pop_back();
        children.push_back(node);
        ++waiting_calls_;
        ++node->chances;
    }
    if (node->chances == 0) node->verdict = Verdict::dropped;
}

void Nesting::on_entry(const Call& call) {
    Call own = call;
    const NodePointer node = open_[call.id] = begin(own);
    if (call.encloses_thread) {
        node->held_thread = call.thread_key();
        spans_[*node->held_thread][call.row].push_back(node);
    }
    for (CallSink* sink : entry_sinks_) sink->on_entry(own);
}

// Null for a call that was not announced.
Nesting::NodePointer Nesting::close(std::uint64_t id) {
    const auto entry = open_.extract(id);
    if (!entry) return nullptr;
    const NodePointer& node = entry.mapped();
    if (!node->held_thread) return node;
    auto& rows = spans_[*node->held_thread];
    std::vector<NodePointer>& nested = rows[node->row];
    nested.erase(std::ranges::lower_bound(nested, id, {}, &Node::id));
    if (nested.empty()) rows.erase(node->row);
    if (rows.empty()) spans_.erase(*node->held_thread);
    return node;
}

Nesting::NodePointer Nesting::nearest_of_row(const Node& node) const {
    if (node.held_thread) {
        const auto rows = spans_.find(*node.held_thread);
        if (rows == spans_.end() || !rows->second.contains(node.row)) return nullptr;
        return rows->second.at(node.row).back();
    }
    auto around = open_.find(node.parent_id);
    while (around != open_.end() && around->second->row != node.row)
        around = open_.find(around->second->parent_id);
    return around == open_.end() ? nullptr : around->second;
}

void Nesting::on_call(const Call& call) {
    Call own = call;
    NodePointer node = close(call.id);
    if (!node) node = begin(own);
    own.outer = node->outer;
    if (!state_.selection().with_children) return deliver(own, consumers_.selector.accepts(own));
    select(node, own);
    if (waiting_calls_ > max_waiting_calls || waiting_bytes_ > max_waiting_bytes) make_room();
}

void Nesting::select(const NodePointer& node, Call& call) {
    if (const auto nearest = open_.find(node->nearest_id); nearest != open_.end())
        count_child(nearest->second->child_calls, call);
    call.children = node->child_calls;
    if (call.claims != nullptr) node->recursion = nearest_of_row(*node);
    if (!node->is_decided() && node->may_be_selected)
        consumers_.selector.accepts(call) ? decide(node, true) : lose_chance(node);
    node->has_ended = true;
    if (node->is_decided()) {
        deliver_with_claims(*node, call);
        return conclude(*node);
    }
    node->waiting = std::make_unique<WaitingCall>(call);
    waiting_bytes_ += node->waiting->size_bytes();
    for (CallSink* sink : entry_sinks_) sink->on_held(call);
}

// The calls inside it are then as if inside its caller.
void Nesting::on_withdrawn(std::uint64_t id) {
    for (CallSink* sink : entry_sinks_) sink->on_withdrawn(id);
    const NodePointer node = close(id);
    if (!node || !state_.selection().with_children) return;
    if (!node->claims.empty() || !node->children.empty()) node->recursion = nearest_of_row(*node);
    if (!node->is_decided() && node->may_be_selected) lose_chance(node);
    node->has_ended = true;
    if (node->is_decided()) conclude(*node);
}

void Nesting::lose_chance(const NodePointer& node) {
    if (--node->chances == 0) decide(node, false);
}

// And all that this decides inside it, callees first. They may nest deeper than our own stack can.
void Nesting::decide(const NodePointer& node, bool is_kept) {
    node->verdict = is_kept ? Verdict::kept : Verdict::dropped;
    if (node->children.empty() && !node->lost_children && !node->has_ended) return;
    std::vector<std::pair<NodePointer, std::size_t>> path = {{node, 0}};
    while (!path.empty()) {
        Node& last = *path.back().first;
        if (const std::size_t next = path.back().second++; next < last.children.size()) {
            const NodePointer child = last.children[next];
            if (child->is_decided() || (!is_kept && --child->chances != 0)) continue;
            child->verdict = node->verdict;
            path.emplace_back(child, 0);
            continue;
        }
        waiting_calls_ -= std::exchange(last.children, {}).size();
        state_.lacks_children |= is_kept && last.lost_children;
        if (last.has_ended) conclude(last);
        path.pop_back();
    }
}

// It has ended, and is decided.
void Nesting::conclude(Node& node) {
    if (const std::unique_ptr<WaitingCall> waiting = std::move(node.waiting)) {
        waiting_bytes_ -= waiting->size_bytes();
        deliver_with_claims(node, waiting->call);
    }
    if (const NodePointer outer = node.recursion.lock()) merge_claims(outer->claims, node.claims);
}

// The calls that have been open longest stop collecting: they are mostly `main` and event loops.
void Nesting::make_room() {
    for (const auto& [id, node] : open_) {
        if (waiting_calls_ <= max_waiting_calls / 2 && waiting_bytes_ <= max_waiting_bytes / 2)
            return;
        const std::vector<NodePointer> children = std::exchange(node->children, {});
        waiting_calls_ -= children.size();
        for (const NodePointer& child : children) {
            if (child->is_decided()) continue;
            node->lost_children = true;
            lose_chance(child);
        }
    }
}

void Nesting::deliver_with_claims(Node& node, Call& call) const {
    call.claims = node.claims.empty() && node.recursion.expired() ? nullptr : &node.claims;
    deliver(call, node.verdict == Verdict::kept);
}

void Nesting::deliver(const Call& call, bool is_selected) const {
    for (CallSink* sink : consumers_.sinks)
        is_selected ? sink->on_call(call) : sink->on_unselected(call);
}

}  // namespace upc::pairing
