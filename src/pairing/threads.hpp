#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "open_calls.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/pairing/call.hpp"

namespace upc::pairing {

struct ThreadState {
    enum class Activity : std::uint8_t { running, blocked, waiting };

    Thread identity;
    // Equal for threads that are known to share their memory. Where the pid is unknown it is the
    // thread's own id, so that nothing is paired with another thread's calls.
    std::int32_t process = 0;
    CallStack call_stack;
    Activity activity = Activity::running;
    std::uint64_t activity_since_ns = 0;
    std::uint64_t last_hit_ns = 0;
    // For the sites that several generations share, the newest that this thread has hit.
    std::unordered_map<model::SiteIndex, std::uint32_t> generations;

    void change_activity(Activity next, std::uint64_t time_ns);
};

// Who each thread is. Records hold its id alone; the rest comes from the kernel's task events and
// from facts that the writer read in /proc, usually a little after the thread's first records.
class ThreadTable {
public:
    explicit ThreadTable(std::optional<std::int64_t> rank) : rank_(rank) {}

    void add_facts(std::span<const model::TaskFact> facts, std::uint64_t now_ns);
    // Applies the facts whose time has come.
    void advance(std::uint64_t now_ns) {
        if (now_ns >= next_fact_ns_) apply_due_facts(now_ns);
    }

    ThreadState* find(std::int32_t tid);
    // Adds it if it is new.
    ThreadState& get(std::int32_t tid, std::uint64_t time_ns) {
        ThreadState*& recent = recent_[static_cast<std::uint32_t>(tid) % recent_.size()];
        if (recent == nullptr || recent->identity.tid != tid) recent = &look_up(tid, time_ns);
        return *recent;
    }
    // No idle thread is forgotten while so many more are added.
    void hold_at_least(std::size_t more) {
        prune_size_ = std::max(prune_size_, threads_.size() + more + 1);
    }
    // The id must not be in the table.
    ThreadState& spawn(const ThreadState& parent, std::int32_t tid, bool same_process);
    // It must have no open calls.
    void remove(std::int32_t tid);

    std::unordered_map<std::int32_t, ThreadState>& all() { return threads_; }

private:
    ThreadState& look_up(std::int32_t tid, std::uint64_t time_ns);
    void apply(const model::TaskFact& fact, ThreadState& thread);
    void apply_due_facts(std::uint64_t now_ns);
    void forget_idle_threads();

    std::optional<std::int64_t> rank_;  // of the whole part
    std::unordered_map<std::int32_t, ThreadState> threads_;
    std::array<ThreadState*, 256> recent_{};
    std::size_t prune_size_ = 50'000;
    std::unordered_map<std::int32_t, std::vector<model::TaskFact>> facts_;  // by tid
    std::vector<model::TaskFact> due_;                                      // the latest first
    std::uint64_t next_fact_ns_ = UINT64_MAX;
    std::unordered_map<std::int32_t, std::int64_t> ranks_;  // by pid
};

}  // namespace upc::pairing
