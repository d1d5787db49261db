#include "threads.hpp"

#include <algorithm>

namespace upc::pairing {
namespace {

// The last that is not later than the time, or else the earliest.
const model::TaskFact& nearest(const std::vector<model::TaskFact>& facts, std::uint64_t time_ns) {
    const auto later = std::ranges::upper_bound(facts, time_ns, {}, &model::TaskFact::time_ns);
    return later == facts.begin() ? *later : *std::prev(later);
}

}  // namespace

void ThreadState::change_activity(Activity next, std::uint64_t time_ns) {
    const std::uint64_t spent_ns = time_ns - std::min(time_ns, activity_since_ns);
    if (activity == Activity::blocked) call_stack.sums.off_cpu.blocked_ns += spent_ns;
    if (activity == Activity::waiting) call_stack.sums.off_cpu.waiting_ns += spent_ns;
    activity = next;
    activity_since_ns = time_ns;
}

void ThreadTable::add_facts(std::span<const model::TaskFact> facts, std::uint64_t now_ns) {
    if (facts.empty()) return;
    for (const model::TaskFact& fact : facts) {
        std::vector<model::TaskFact>& known = facts_[fact.tid];
        known.insert(std::ranges::upper_bound(known, fact.time_ns, {}, &model::TaskFact::time_ns),
                     fact);
        due_.push_back(fact);
        ThreadState* const thread = find(fact.tid);
        if (thread != nullptr && !thread->identity.pid) apply(fact, *thread);
    }
    std::ranges::sort(due_, std::greater(), &model::TaskFact::time_ns);
    apply_due_facts(now_ns);
}

void ThreadTable::apply_due_facts(std::uint64_t now_ns) {
    for (; !due_.empty() && due_.back().time_ns <= now_ns; due_.pop_back()) {
        const model::TaskFact& fact = due_.back();
        if (ThreadState* const thread = find(fact.tid)) apply(fact, *thread);
        if (!fact.rank) continue;
        ranks_[fact.pid] = *fact.rank;
        for (auto& [tid, thread] : threads_) {
            if (thread.identity.pid == fact.pid) thread.identity.rank = fact.rank;
        }
    }
    next_fact_ns_ = due_.empty() ? UINT64_MAX : due_.back().time_ns;
}

void ThreadTable::apply(const model::TaskFact& fact, ThreadState& thread) {
    if (fact.pid > 0) {
        thread.identity.pid = fact.pid;
        // Its open calls are filed under the old one.
        if (thread.call_stack.open_calls == 0) thread.process = fact.pid;
    }
    if (!fact.comm.empty()) thread.identity.comm = fact.comm;
    if (fact.rank) {
        thread.identity.rank = fact.rank;
    } else if (const auto known = ranks_.find(fact.pid); known != ranks_.end()) {
        thread.identity.rank = known->second;
    }
}

ThreadState* ThreadTable::find(std::int32_t tid) {
    const auto found = threads_.find(tid);
    return found == threads_.end() ? nullptr : &found->second;
}

ThreadState& ThreadTable::look_up(std::int32_t tid, std::uint64_t time_ns) {
    if (ThreadState* const known = find(tid)) return *known;
    if (threads_.size() >= prune_size_) forget_idle_threads();
    ThreadState& thread = threads_[tid];
    thread.identity = {.tid = tid, .rank = rank_};
    thread.process = tid;
    if (const auto facts = facts_.find(tid); facts != facts_.end()) {
        apply(nearest(facts->second, time_ns), thread);
    }
    return thread;
}

// A probe set sees no thread exit. What is forgotten here is found in the facts again.
void ThreadTable::forget_idle_threads() {
    std::erase_if(threads_, [this](const auto& entry) {
        const ThreadState& thread = entry.second;
        return thread.call_stack.is_idle() &&
               (!thread.identity.pid || facts_.contains(entry.first));
    });
    recent_ = {};
    prune_size_ = std::max(prune_size_, 2 * threads_.size());
}

ThreadState& ThreadTable::spawn(const ThreadState& parent, std::int32_t tid, bool same_process) {
    ThreadState& child = threads_[tid];
    child.identity = parent.identity;
    child.identity.tid = tid;
    child.process = same_process ? parent.process : tid;
    if (!same_process) {
        child.identity.pid = tid;
        ranks_.erase(tid);
    }
    return child;
}

void ThreadTable::remove(std::int32_t tid) {
    recent_[static_cast<std::uint32_t>(tid) % recent_.size()] = nullptr;
    threads_.erase(tid);
}

}  // namespace upc::pairing
