// The records of one rank, from the hub that owns the probes of its job.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hub_messages.hpp"
#include "record_source.hpp"
#include "uprobe-count/install/session.hpp"
#include "uprobe-count/process/launcher.hpp"
#include "uprobe-count/process/private_copies.hpp"
#include "uprobe-count/recording/skimmer.hpp"
#include "uprobe-count/recording/transfer.hpp"

namespace upc::runs {

// Where a hub goes away before the rank has started, the error has this number. Try another.
constexpr int hub_is_gone = ECONNRESET;

class HubClient final : public RecordSource {
public:
    HubClient(Channel channel, process::JobRank job_rank, RecordConsumer& consumer);
    // The last rank waits for the probes to be removed, even if it never started.
    ~HubClient() override;

    // Waits until the hub has its probes in, and gives the planner's warnings.
    Result<std::vector<Diagnostic>> await_offer();
    // These are for after that.
    [[nodiscard]] const tracefs::Instance& instance() const { return session_->instance(); }
    [[nodiscard]] const std::string& marker() const { return marker_; }
    // Null if there are none.
    Result<std::shared_ptr<const process::PrivateCopies>> take_copies();
    // Waits until the command is in the pid filter, and gives its id there. Without an id, the
    // command must have written the marker.
    Result<std::int32_t> join(std::optional<std::int32_t> id);
    // Whether no other rank was admitted before this one.
    [[nodiscard]] bool is_first() const { return is_first_; }

    Result<> start() override;
    [[nodiscard]] std::vector<int> descriptors() const override { return {channel_.descriptor()}; }
    bool advance() override;
    void finish() override;
    Result<> remove_probes() override;
    [[nodiscard]] bool has_failed() const override { return has_failed_; }
    [[nodiscard]] std::optional<Diagnostic> slowdown_warning() const override { return slowdown_; }

private:
    // Takes messages until it has had one of this kind. False if the hub has gone or has failed,
    // or has been silent for that long. A signal that asks to stop shortens the time.
    bool await(MessageKind kind, std::uint64_t patience_ns = UINT64_MAX);
    // Takes those that have been received, but none after one of this kind.
    void take_messages(MessageKind last);
    Result<> take(MessageReader& message);
    Result<> take_manifest(std::string_view manifest);
    void take_pages(MessageReader& message);
    [[nodiscard]] Diagnostic why_not_started() const;
    void remove_what_the_hub_left() const;

    Channel channel_;
    process::JobRank job_rank_;
    std::set<MessageKind> heard_;
    std::optional<Diagnostic> failure_;
    std::optional<recording::EncodedPlan> next_plan_;
    std::vector<Diagnostic> plan_warnings_;
    std::string group_;
    std::string marker_;
    std::optional<tracefs::Tracefs> tracefs_;
    std::optional<install::Session> session_;  // the hub's, which this only looks at
    std::int32_t root_ = 0;
    bool is_first_ = false;
    std::optional<recording::Skimmer> skimmer_;  // while the consumer listens
    bool has_finished_ = false;
    bool has_failed_ = false;
    bool has_given_up_ = false;  // on a hub that may still be there
    std::optional<Diagnostic> slowdown_;
    Result<> removal_;
};

}  // namespace upc::runs
