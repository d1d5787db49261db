#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "site_table.hpp"
#include "uprobe-count/pairing/call_expression.hpp"
#include "uprobe-count/pairing/pipeline.hpp"

namespace upc::pairing {

// Stands between the pairer and the sinks where a call depends on those around it, for outer() and
// for Selection::with_children. It is given every call, and applies the selection itself.
class Nesting final : public CallSink {
public:
    // Of the calls that wait to learn whether one around them is selected. Each takes some 700
    // bytes beside its records.
    static constexpr std::size_t max_waiting_calls = 200'000;
    static constexpr std::size_t max_waiting_bytes = 64U << 20U;

    // Null if the consumers ask for neither.
    static std::unique_ptr<Nesting> make(const Consumers& consumers, const SiteTable& table,
                                         PartState& state);
    Nesting(const Consumers& consumers, const SiteTable& table, PartState& state);
    ~Nesting() override;

    [[nodiscard]] SinkNeeds needs() const override { return needs_; }
    Result<> begin_part(const PartState& /*state*/) override { return update_part(); }
    Result<> update_part() override;
    void on_entry(const Call& call) override;
    void on_call(const Call& call) override;
    void on_withdrawn(std::uint64_t id) override;

private:
    enum class Verdict : std::uint8_t { undecided, kept, dropped };
    struct Node;
    using NodePointer = std::shared_ptr<Node>;

    NodePointer begin(Call& call);
    void find_enclosing(const Call& call);
    void offer_values(Node& node, const Call& call);
    void await_selection(const NodePointer& node, const Call& call, std::optional<bool> passes);
    NodePointer close(std::uint64_t id);
    [[nodiscard]] NodePointer nearest_of_row(const Node& node) const;

    void select(const NodePointer& node, Call& call);
    void lose_chance(const NodePointer& node);
    void decide(const NodePointer& node, bool is_kept);
    void conclude(Node& node);
    void make_room();
    void deliver_with_claims(Node& node, Call& call) const;
    void deliver(const Call& call, bool is_selected) const;

    const Consumers& consumers_;
    const SiteTable& table_;
    PartState& state_;
    SinkNeeds needs_;
    std::vector<CallSink*> entry_sinks_;
    std::vector<CallExpression> outer_operands_;  // one for each of SinkNeeds::outer

    std::map<std::uint64_t, NodePointer> open_;  // by id
    // The spans that hold a thread's calls, by row, the innermost last.
    std::map<ThreadKey, std::map<model::RowIndex, std::vector<NodePointer>>> spans_;
    std::vector<NodePointer> enclosing_;  // of the call in hand
    std::size_t waiting_calls_ = 0;
    std::size_t waiting_bytes_ = 0;
};

}  // namespace upc::pairing
