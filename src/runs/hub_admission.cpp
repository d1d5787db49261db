// Lets ranks into the hub's pid filter.
//
// Each write to the filter waits for a grace period. It also copies the list and then replaces it,
// and a thread that starts between the two is added only to the old list (event_pid_write() in
// kernel/trace/trace_events.c). So ranks that come at about the same time are admitted together,
// before any of them runs. After a write for latecomers, the others' threads are checked.
#include <algorithm>

#include "hub.hpp"
#include "tracees.hpp"
#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/process/namespaces.hpp"

namespace upc::runs {
namespace {

// After this long with no newcomer, the other ranks are late, untraced or with another hub.
constexpr std::uint64_t arrival_patience_ns = 100'000'000;
// One that has connected will join as soon as it has read the plan.
constexpr std::uint64_t preparation_patience_ns = 2'000'000'000;
// The record of a new thread comes a moment before its place in the filter.
constexpr std::uint64_t thread_start_ns = 200'000'000;

}  // namespace

std::optional<std::uint64_t> Hub::admission_time_ns() const {
    const auto has = [this](Member::State state) {
        return std::ranges::count(members_, state, &Member::state) != 0;
    };
    if (!has(Member::State::waiting)) return std::nullopt;
    if (joins_ >= expected_ranks_) return 0;
    return last_arrival_ns_ +
           (has(Member::State::preparing) ? preparation_patience_ns : arrival_patience_ns);
}

void Hub::admit() {
    const std::uint64_t now_ns = process::kernel_now_ns();
    std::vector<Member*> doubtful = members_in(Member::State::traced);
    std::erase_if(doubtful, [&](const Member* member) {
        return now_ns < member->doubtful_until_ns.value_or(now_ns) + thread_start_ns;
    });
    check_filter(doubtful);
    if (admission_time_ns().value_or(UINT64_MAX) > now_ns) return;

    const std::vector<Member*> waiting = members_in(Member::State::waiting);
    std::vector<std::int32_t> ids;
    for (Member* const member : waiting) {
        if (member->root == 0) member->root = router_.marker_writer(member->marker).value_or(0);
        if (member->root != 0) ids.push_back(member->root);
    }
    const Result<> followed = follow(ids);
    share_losses();
    for (Member* const member : waiting) {
        if (!followed || member->root == 0) {
            const Diagnostic problem = followed ? unknown_command_id() : followed.error();
            member->channel.queue(
                MessageWriter(MessageKind::failure).diagnostics({&problem, 1}).done());
            member->state = Member::State::preparing;
            continue;
        }
        if (!first_rank_) first_rank_ = member->rank;
        member->stream = router_.open(member->root, process::kernel_now_ns());
        member->state = Member::State::traced;
        member->channel.queue(
            MessageWriter(MessageKind::admission).number(member->root).number(*first_rank_).done());
        member->channel.flush();
    }
    poll_timer_ = PollTimer();
}

Result<> Hub::follow(std::span<const std::int32_t> ids) {
    if (ids.empty()) return {};
    TRY(controller_->session().instance().follow(ids));
    for (Member* const member : members_in(Member::State::traced)) {
        member->doubtful_until_ns = process::kernel_now_ns();
    }
    return {};
}

void Hub::check_filter(std::span<Member* const> members) {
    const auto is_doubtful = [](const Member* member) {
        return member->stream && member->doubtful_until_ns;
    };
    if (std::ranges::none_of(members, is_doubtful) || controller_->has_failed()) return;
    // In this order, since a thread's last record comes before it leaves the filter.
    const Result<std::set<std::int32_t>> followed = controller_->session().instance().followed();
    if (!followed || !controller_->drain()) return;
    std::vector<std::int32_t> running;
    for (Member* const member : members) {
        if (!is_doubtful(member)) continue;
        const std::uint64_t until_ns = *std::exchange(member->doubtful_until_ns, std::nullopt);
        for (const std::int32_t tid : router_.threads_of(*member->stream, until_ns)) {
            if (followed->contains(tid)) continue;
            if (process::in_initial_pid_namespace() && process_of(tid)) {
                running.push_back(tid);
            } else if (router_.has_seen_loss()) {
                continue;  // of its end, perhaps
            }
            member->channel.queue(
                MessageWriter(MessageKind::alert)
                    .text("a thread began just as another rank was joining, and the kernel "
                          "missed its calls for a while")
                    .number(1)
                    .done());
        }
    }
    (void)follow(running);
}

}  // namespace upc::runs
