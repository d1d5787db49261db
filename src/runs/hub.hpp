// One process that owns the probes for all the ranks of a job on one machine.
//
// With a tool for each rank, every hit would run every tool's handler. Sharing only the events is
// not enough: each instance that has them enabled still adds to a hit, and takes grace periods to
// remove. So the hub plans once and has the only controller. It sends each rank's tool the records
// of that rank's threads, and that tool does the rest of a run as if it had read them itself.
//
// The hub is no rank's tool, since any of those may end early or be killed. It never waits for one.
// hub_start.cpp makes the process, and hub_admission.cpp lets ranks into the pid filter.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "controller.hpp"
#include "hub_messages.hpp"
#include "orphans.hpp"
#include "poll_timer.hpp"
#include "router.hpp"
namespace upc::runs {

// A connection to the hub of this job and these probes, which is started if there is none. Nothing
// if that cannot be had. The process must have no other thread, and hold no signals back.
std::optional<Channel> connect_to_hub(const Planning& planning, const RunRequest& request);

// The process at the other end of a Unix socket, if it has this process's user.
std::optional<pid_t> peer_of_own_user(const Descriptor& socket);

class Hub final : RecordConsumer {
public:
    // The request is that of the rank that started it.
    Hub(Descriptor listener, RunRequest request);

    // Returns when its last rank has gone, and the probes with it.
    void run(const Planning& planning);

private:
    struct Member {
        enum class State : std::uint8_t {
            preparing,  // it has the offer
            waiting,    // for the pid filter
            traced,
            dismissed,  // it has all its records
            released,
        };

        Channel channel;
        std::string marker;
        std::optional<pid_t> group;  // of processes, if Hydra has made its tool the first of one
        State state = State::preparing;
        std::int32_t root = 0;
        std::int64_t rank = 0;
        bool wants_to_finish = false;
        std::optional<Router::StreamId> stream;
        Channel::SharedBytes plan;  // the last that it was sent, and likewise
        Channel::SharedBytes manifest;
        std::uint64_t delivered_ns = 0;
        bool is_behind = false;  // so far that its records are dropped
        std::uint64_t lost_events = 0;
        // Until when the pid filter may have missed the start of one of its threads.
        std::optional<std::uint64_t> doubtful_until_ns;
    };

    Result<> trace(const Planning& planning);
    void serve(const Descriptor& signals);
    void send_last_records();
    std::vector<Member*> accept_members();
    void make_offer(Member& member);
    void hear(Member& member);
    void dismiss(std::span<Member* const> members);
    void release(Member& member, std::span<const Diagnostic> failures);
    void share_losses();
    void send_part(Member& member);
    void deliver(Member& member);
    void flush(Member& member);
    void forget_the_departed();
    void wait(std::vector<int> readers);
    std::vector<Member*> members_in(Member::State state);
    [[nodiscard]] bool has_active_members() const;

    [[nodiscard]] std::optional<std::uint64_t> admission_time_ns() const;
    void admit();
    Result<> follow(std::span<const std::int32_t> ids);
    void check_filter(std::span<Member* const> members);

    void on_kernel_event(const recording::EventRecord& /*record*/) override {}
    void on_pages(std::uint32_t cpu, const recording::PageBatch& batch) override;
    void on_progress(std::uint64_t time_ns) override;
    Result<> on_part_changed() override;
    void on_alert(const std::string& warning) override;
    void on_warning(const Diagnostic& warning) override;

    Descriptor listener_;
    RunRequest request_;
    std::uint64_t expected_ranks_;
    bool is_under_hydra_;
    std::vector<Diagnostic> plan_warnings_;
    Controller* controller_ = nullptr;  // while the probes are in
    Router router_;
    Orphans orphans_;
    PollTimer poll_timer_;
    std::list<Member> members_;
    std::uint64_t connections_ = 0;
    std::uint64_t joins_ = 0;
    std::uint64_t last_arrival_ns_ = 0;
    std::optional<std::int64_t> first_rank_;
    std::uint64_t complete_before_ns_ = 0;
    std::uint64_t shared_losses_ = 0;
    // The part as messages. They are made when somebody needs them, so that changes add up.
    Channel::SharedBytes plan_;
    Channel::SharedBytes manifest_;
    bool is_plan_stale_ = true;
    bool is_manifest_stale_ = true;
};

}  // namespace upc::runs
