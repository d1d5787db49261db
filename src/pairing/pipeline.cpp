#include "uprobe-count/pairing/pipeline.hpp"

#include <linux/sched.h>

#include <algorithm>
#include <deque>
#include <set>

#include "nesting.hpp"
#include "pairer.hpp"
#include "sequencer.hpp"
#include "stored_state.hpp"
#include "uprobe-count/recording/validate.hpp"

namespace upc::pairing {
namespace {

using recording::EventLayout;
using Activity = ThreadState::Activity;

// The bits of sched_switch's prev_state that name a kind of sleep. Above them is "preempted".
constexpr std::uint64_t sleeping_states = 0xff;

// A hit writes the newer generation's record first. So once a thread has one of those, each later
// record of the site from an older generation is a second copy.
bool is_second_copy(model::SiteIndex site, std::uint32_t generation, ThreadState& thread) {
    std::uint32_t& newest = thread.generations[site];
    newest = std::max(newest, generation);
    return generation < newest;
}

}  // namespace

void pack(recording::Archive& archive, SiteTally& site) {
    archive(site.records, site.cost_ns);
}

void pack(recording::Archive& archive, LossGap& gap) {
    archive(gap.cpu, gap.begin_ns, gap.lost_events);
}

struct Pipeline::Contents {
    Contents(const model::Part& read, Consumers& receivers)
        : part(read),
          consumers(receivers),
          sequencer(layouts, table),
          reader(part),
          threads(part.origin.rank),
          nesting(Nesting::make(consumers, table, state)),
          nesting_alone{{nesting.get()}},
          pairer(state, table, threads, reader, nesting ? nesting_alone : consumers) {
        state.part = &part;
        state.selector = &consumers.selector;
    }

    Result<> load_part();
    void take(const RecordBatch& batch);
    void take_until(std::uint64_t until_ns);

    void on_probe(const MergedRecord& record);

    void on_other(const MergedRecord& record);
    void on_task(const recording::EventRecord& record);
    void on_scheduler(const recording::EventRecord& record);
    void end_thread(std::int32_t tid);
    void begin_gap(const MergedRecord& mark);
    void end_gap(std::uint32_t cpu, std::uint64_t time_ns);
    void pack_state(recording::Archive& archive);

    const model::Part& part;
    Consumers& consumers;
    PartState state;
    recording::EventLayouts layouts;
    SiteTable table;
    Sequencer sequencer;
    RecordBatch released;  // the last one of take_until(), which uses its storage again
    ValueReader reader;
    ThreadTable threads;
    std::unique_ptr<Nesting> nesting;  // may be null
    Consumers nesting_alone;
    Pairer pairer;
    StackWalker* walker = nullptr;  // only if the part records callers
    std::deque<model::Backtrace> resumed_stacks;
    std::uint64_t released_ns = 0;
    std::set<std::uint32_t> cpus_after_gap;  // that have had no probe record since
    std::size_t pauses_passed = 0;
    bool finished = false;
};

Result<> Pipeline::Contents::load_part() {
    TRY(recording::validate(part));
    TRY(layouts.update(part.formats));
    state.has_scheduler_events = layouts.has(EventLayout::Kind::sched_switch);
    state.sites.resize(part.plan.sites.size());
    identify_new_rows(part, state.identities);
    reader.update();
    state.lacks_types = state.recorded() && !reader.has_all_types();
    walker = model::records_callers(part.plan) ? consumers.walker.get() : nullptr;
    pairer.use_walker(walker);
    reader.use_walker(walker);
    TRY(table.update(part));
    pairer.update_spans();
    if (nesting) TRY(nesting->update_part());
    return consumers.selector.use_part(part);
}

void Pipeline::Contents::on_probe(const MergedRecord& record) {
    if (!state.open_gaps.empty()) end_gap(record.cpu, record.time_ns);
    const bool follows_gap = !cpus_after_gap.empty() && cpus_after_gap.erase(record.cpu) != 0;
    threads.advance(record.time_ns);
    ThreadState& thread = threads.get(record.tid, record.time_ns);
    if (record.shared_generation != MergedRecord::not_shared &&
        is_second_copy(record.site->original, record.shared_generation, thread)) {
        return pairer.on_second_copy(record, thread);
    }
    thread.activity = Activity::running;
    SiteTally& site = state.sites[record.site->index];
    ++site.records;
    site.cost_ns += record.cost.total_ns();
    pairer.on_hit(record, thread, follows_gap);
}

void Pipeline::Contents::on_other(const MergedRecord& record) {
    if (record.is_gap()) return begin_gap(record);
    end_gap(record.cpu, record.time_ns);
    const EventLayout* const layout = record.layout;
    if (layout == nullptr) return;
    threads.advance(record.time_ns);
    if (record.size < layout->fixed_bytes || layout->kind == EventLayout::Kind::probe) {
        ++state.damaged;
    } else if (layout->kind >= EventLayout::Kind::sched_switch) {
        on_scheduler({*layout, record.bytes(), record.time_ns});
    } else {
        on_task({*layout, record.bytes(), record.time_ns});
    }
}

void Pipeline::Contents::take(const RecordBatch& batch) {
    table.update_stops(part);
    state.damaged += batch.damaged_pages;
    for (const MergedRecord& record : batch.records) {
        while (pauses_passed < part.pauses_ns.size() &&
               part.pauses_ns[pauses_passed] < record.time_ns)
            begin_gap({.time_ns = part.pauses_ns[pauses_passed++], .cpu = record.cpu});
        record.site == nullptr ? on_other(record) : on_probe(record);
    }
    if (!batch.records.empty())
        state.last_ns = std::max(state.last_ns, batch.records.back().time_ns);
    if (batch.complete_until_ns.value_or(UINT64_MAX) != UINT64_MAX)
        released_ns = std::max(released_ns, *batch.complete_until_ns);
}

void Pipeline::Contents::take_until(std::uint64_t until_ns) {
    do {
        sequencer.fill(released, std::min(until_ns, state.usable_until_ns()));
        take(released);
    } while (!released.complete_until_ns);
}

void Pipeline::Contents::on_task(const recording::EventRecord& record) {
    const std::uint64_t time_ns = record.time_ns;
    if (walker != nullptr)
        walker->on_kernel_event(record, threads.get(record.tid(), time_ns).process);
    if (record.layout.kind == EventLayout::Kind::other) return;
    const std::int32_t tid = record.id(0);
    switch (record.layout.kind) {
    case EventLayout::Kind::new_task: {
        end_thread(tid);  // an earlier one of that id, whose exit was not seen
        const ThreadState& parent = threads.get(record.tid(), time_ns);
        const bool same_process = (record.number(2) & CLONE_THREAD) != 0;
        if (pairer.spans() != nullptr && !same_process) pairer.spans()->end_process(tid);
        threads.spawn(parent, tid, same_process).identity.comm = record.name(1);
        break;
    }
    case EventLayout::Kind::rename: threads.get(tid, time_ns).identity.comm = record.name(1); break;
    case EventLayout::Kind::exec: {
        // Whichever thread calls exec takes the id of its process.
        if (record.id(1) != tid) {
            const std::optional<std::int64_t> rank =
                threads.get(record.id(1), time_ns).identity.rank;
            end_thread(record.id(1));
            threads.get(tid, time_ns).identity.rank = rank;
        }
        ThreadState& thread = threads.get(tid, time_ns);
        pairer.end_thread(thread);
        pairer.end_process(thread.process);
        if (pairer.spans() != nullptr) pairer.spans()->end_process(thread.process);
        thread.identity.pid = thread.process = tid;
        break;
    }
    case EventLayout::Kind::exit: {
        const ThreadState* const thread = threads.find(tid);
        const std::int32_t process = thread != nullptr ? thread->process : tid;
        end_thread(tid);
        if (pairer.spans() != nullptr) pairer.spans()->on_task_exit(tid, process, threads);
        break;
    }
    default: break;
    }
}

void Pipeline::Contents::end_thread(std::int32_t tid) {
    ThreadState* const thread = threads.find(tid);
    if (thread == nullptr) return;
    pairer.end_thread(*thread);
    // Go's main thread never ends before its process.
    if (thread->process == tid) pairer.end_process(tid);
    threads.remove(tid);
}

void Pipeline::Contents::on_scheduler(const recording::EventRecord& record) {
    const std::uint64_t time_ns = record.time_ns;
    ThreadState* const thread = threads.find(record.id(0));
    if (record.layout.kind == EventLayout::Kind::sched_waking) {
        if (thread != nullptr && thread->activity == Activity::blocked) {
            thread->change_activity(Activity::waiting, time_ns);
        }
        return;
    }
    if (thread != nullptr) {
        const bool sleeps = (record.number(1) & sleeping_states) != 0;
        thread->activity = Activity::running;
        thread->change_activity(sleeps ? Activity::blocked : Activity::waiting, time_ns);
    }
    if (ThreadState* const next = threads.find(record.id(2))) {
        next->change_activity(Activity::running, time_ns);
    }
}

void Pipeline::Contents::begin_gap(const MergedRecord& mark) {
    const std::uint32_t cpu = mark.cpu;
    auto gap = std::ranges::find(state.open_gaps, cpu, &LossGap::cpu);
    if (gap == state.open_gaps.end()) {
        // The mark has the time of its CPU's last record, but nothing is missing before a release.
        const std::uint64_t begin_ns = std::max(mark.time_ns, released_ns);
        gap = state.open_gaps.insert(gap, {.cpu = cpu, .begin_ns = begin_ns});
        pairer.begin_gap(cpu);
    }
    gap->lost_events += mark.size;
    state.marked_lost_events += mark.size;
    ++state.gaps;
}

void Pipeline::Contents::end_gap(std::uint32_t cpu, std::uint64_t time_ns) {
    const auto gap = std::ranges::find(state.open_gaps, cpu, &LossGap::cpu);
    if (gap == state.open_gaps.end()) return;
    gap->end_ns = time_ns;
    gap->begin_ns = std::min(gap->begin_ns, time_ns);
    if (walker != nullptr) walker->on_gap();
    for (CallSink* sink : consumers.sinks) sink->on_gap(*gap);
    state.open_gaps.erase(gap);
    pairer.end_gap();
    cpus_after_gap.insert(cpu);
}

void Pipeline::Contents::pack_state(recording::Archive& archive) {
    archive(state.sites, state.partly_timed, state.with_unseen_ends, state.with_undecided_calls,
            state.last_ns, state.gaps, state.open_gaps, state.marked_lost_events, state.damaged,
            state.lacks_pages, cpus_after_gap, pauses_passed, released_ns, sequencer);
    archive.require(state.sites.size() <= part.plan.sites.size());
    state.sites.resize(part.plan.sites.size());
    // The stored threads know better than the facts that were due by then.
    threads.advance(state.last_ns);
    StoredState stored{archive, state, layouts, consumers.sinks, resumed_stacks};
    pairer.pack_state(stored);
}

bool Consumers::finished() const {
    return !sinks.empty() && std::ranges::all_of(sinks, &CallSink::finished);
}

Pipeline::Pipeline(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}

Pipeline::~Pipeline() = default;

Result<std::unique_ptr<Pipeline>> Pipeline::create(const model::Part& part, Consumers& consumers,
                                                   std::string directory,
                                                   std::optional<Resumption> resumed) {
    TRY(recording::validate(part));
    auto contents = std::make_unique<Contents>(part, consumers);
    contents->state.directory = std::move(directory);
    contents->state.resumed = std::move(resumed);
    TRY(contents->load_part());
    if (consumers.walker) TRY(consumers.walker->begin_part(contents->state));
    for (CallSink* sink : contents->consumers.sinks) TRY(sink->begin_part(contents->state));
    return std::unique_ptr<Pipeline>(new Pipeline(std::move(contents)));
}

Result<> Pipeline::update() {
    Contents& own = *contents_;
    TRY(own.load_part());
    if (own.consumers.walker) TRY(own.consumers.walker->update_part());
    for (CallSink* sink : own.consumers.sinks) TRY(sink->update_part());
    return {};
}

void Pipeline::add_pages(std::uint32_t cpu, const recording::PageBatch& pages) {
    std::unique_ptr<recording::PageBatch> batch = contents_->sequencer.spare_batch();
    *batch = pages;
    batch->cpu = cpu;
    contents_->sequencer.add(std::move(batch));
}

void Pipeline::add_tasks(std::span<const model::TaskFact> tasks) {
    contents_->threads.add_facts(tasks, contents_->state.last_ns);
}

void Pipeline::add_mappings(std::span<const model::Mapping> mappings) {
    if (contents_->walker != nullptr) contents_->walker->add_mappings(mappings);
}

void Pipeline::adopt(const RunningCall& call, std::uint64_t time_ns) {
    contents_->pairer.adopt(call, time_ns);
}

void Pipeline::adopt_callers_as(model::RowIndex row) {
    contents_->pairer.adopt_callers_as(row);
}

void Pipeline::visit_open_calls(std::uint64_t time_ns,
                                const std::function<void(const Call&)>& visit) {
    contents_->pairer.visit_open_calls(time_ns, visit);
}

std::string Pipeline::store() {
    recording::Archive archive;
    contents_->pack_state(archive);
    return archive.take_bytes();
}

bool Pipeline::restore(std::string_view stored) {
    recording::Archive archive(stored);
    contents_->pack_state(archive);
    return archive.is_sound();
}

void Pipeline::note_missing_pages() {
    contents_->state.lacks_pages = true;
}

Sequencer& Pipeline::sequencer() {
    return contents_->sequencer;
}

void Pipeline::take(const RecordBatch& batch) {
    contents_->take(batch);
    if (!batch.complete_until_ns) return;
    for (CallSink* sink : contents_->consumers.sinks) sink->on_progress(*batch.complete_until_ns);
}

void Pipeline::release(std::uint64_t until_ns) {
    contents_->take_until(until_ns);
    for (CallSink* sink : contents_->consumers.sinks) sink->on_progress(until_ns);
}

void Pipeline::finish() {
    Contents& own = *contents_;
    if (std::exchange(own.finished, true)) return;
    own.take_until(UINT64_MAX);
    while (!own.state.open_gaps.empty())
        own.end_gap(own.state.open_gaps.front().cpu, own.state.last_ns);
    own.pairer.end_all(Call::Outcome::unfinished);
    for (CallSink* sink : own.consumers.sinks) sink->end_part();
}

const PartState& Pipeline::state() const {
    return contents_->state;
}

}  // namespace upc::pairing
