#include "uprobe-count/analysis/pipeline.hpp"

#include <linux/sched.h>

#include <algorithm>
#include <deque>
#include <set>

#include "merger.hpp"
#include "pairer.hpp"
#include "uprobe-count/recording/limits.hpp"
#include "uprobe-count/recording/pages.hpp"
#include "uprobe-count/recording/validate.hpp"

namespace upc::analysis {
namespace {

using recording::EventLayout;
using Activity = ThreadState::Activity;

constexpr std::size_t prefetch_bytes = 1024;
// The bits of sched_switch's prev_state that name a kind of sleep. Above them is "preempted".
constexpr std::uint64_t sleeping_states = 0xff;

// A hit writes the newer generation's record first. So once a thread has one of those, each later
// record of the site from an older generation is a second copy.
[[gnu::noinline]] bool is_second_copy(const Tag& tag, ThreadState& thread) {
    std::uint32_t& newest = thread.generations[tag.site->index];
    newest = std::max(newest, tag.generation);
    return tag.generation < newest;
}

// The fields of one of the kernel's own events, by their place in EventLayout::Kind's lists.
struct KernelRecord {
    const EventLayout& layout;
    Bytes bytes;

    [[nodiscard]] std::uint64_t number(std::size_t index) const {
        return layout.fields[index].number(bytes);
    }
    [[nodiscard]] std::int32_t id(std::size_t index) const {
        return static_cast<std::int32_t>(number(index));
    }
    [[nodiscard]] std::string_view name(std::size_t index) const {
        const std::string_view text = text_of(layout.fields[index].bytes(bytes));
        return text.substr(0, text.find('\0'));
    }
};

// What a record is. Only a whole record of a known probe has all three.
struct Meaning {
    const EventLayout* layout = nullptr;
    const Tag* tag = nullptr;
    const SiteSteps* site = nullptr;
};

}  // namespace

struct Pipeline::Contents {
    Contents(const model::Part& read, std::vector<CallSink*> receivers,
             recording::PageDecoder pages)
        : part(read),
          sinks(std::move(receivers)),
          decoder(std::move(pages)),
          reader(part),
          threads(part.origin.rank),
          pairer(state, table, threads, reader, sinks) {
        state.part = &part;
    }

    Result<> load_part();
    void take_until(std::uint64_t until_ns);
    [[nodiscard]] Meaning look_up(const Merger::Item& item) const;
    void on_probe(const Merger::Item& item, const Meaning& meaning);
    void on_other(const Merger::Item& item, const EventLayout* layout);
    void on_task(const KernelRecord& record, std::uint64_t time_ns);
    void on_scheduler(const KernelRecord& record, std::uint64_t time_ns);
    void end_thread(std::int32_t tid);
    void begin_gap(std::uint32_t cpu, const recording::RecordPlace& mark);
    [[gnu::noinline]] bool leave_gap_behind(std::uint32_t cpu) {
        return cpus_after_gap.erase(cpu) != 0;
    }
    void end_gap(std::uint32_t cpu, std::uint64_t time_ns);

    const model::Part& part;
    std::vector<CallSink*> sinks;
    recording::PageDecoder decoder;
    PartState state;
    std::deque<EventLayout> layouts;
    std::vector<const EventLayout*> layout_by_id;
    SiteTable table;
    ValueReader reader;
    ThreadTable threads;
    Merger merger;
    std::array<Meaning, Merger::max_items> meanings;
    Pairer pairer;
    StackWalker* walker = nullptr;  // only if the part records callers
    std::vector<Gap> open_gaps;
    std::set<std::uint32_t> cpus_after_gap;  // that have had no probe record since
    bool finished = false;
};

Result<> Pipeline::Contents::load_part() {
    TRY(recording::validate(part));
    for (std::size_t index = layouts.size(); index < part.formats.size(); ++index) {
        TRY_ASSIGN(EventLayout parsed, recording::parse_event_format(part.formats[index]));
        const EventLayout& layout = layouts.emplace_back(std::move(parsed));
        if (layout.id >= layout_by_id.size()) layout_by_id.resize(layout.id + 1);
        layout_by_id[layout.id] = &layout;
        if (layout.kind == EventLayout::Kind::sched_switch) state.has_scheduler_events = true;
    }
    state.site_records.resize(part.plan.sites.size());
    reader.update();
    walker = model::records_callers(part.plan) ? StackWalker::among(sinks) : nullptr;
    pairer.use_walker(walker);
    return table.update(part);
}

[[gnu::always_inline]] inline Meaning Pipeline::Contents::look_up(const Merger::Item& item) const {
    if (item.place->is_gap()) return {};
    const Bytes bytes = item.batch->bytes_of(*item.place);
    // The pages were read on another core, and are in its cache.
    __builtin_prefetch(bytes.data() +
                       std::min(prefetch_bytes, item.batch->pages.size() - item.place->offset));
    const std::uint16_t id = recording::event_id_of(bytes);
    const EventLayout* const layout = id < layout_by_id.size() ? layout_by_id[id] : nullptr;
    if (layout == nullptr || layout->kind != EventLayout::Kind::probe ||
        bytes.size() < layout->fixed_bytes) {
        return {layout};
    }
    const std::uint64_t number = layout->tag.number(bytes);
    const Tag* const tag = number < table.tags.size() ? &table.tags[number] : nullptr;
    if (tag == nullptr || tag->site == nullptr || layout->fields.size() < tag->site->field_count) {
        return {layout};
    }
    return {layout, tag, tag->site};
}

[[gnu::always_inline]] inline void Pipeline::Contents::on_probe(const Merger::Item& item,
                                                                const Meaning& meaning) {
    const std::uint64_t time_ns = item.place->time_ns;
    const std::uint32_t cpu = item.batch->cpu;
    const Bytes bytes = item.batch->bytes_of(*item.place);
    if (!open_gaps.empty()) end_gap(cpu, time_ns);
    const bool follows_gap = !cpus_after_gap.empty() && leave_gap_behind(cpu);
    threads.advance(time_ns);
    ThreadState& thread = threads.get(recording::thread_id_of(bytes), time_ns);
    if (time_ns < meaning.tag->shared_until_ns && is_second_copy(*meaning.tag, thread)) return;
    thread.activity = Activity::running;
    ++state.site_records[meaning.site->index];
    pairer.on_hit({*meaning.site, *meaning.layout, bytes, thread, time_ns, cpu, follows_gap});
}

[[gnu::noinline]] void Pipeline::Contents::on_other(const Merger::Item& item,
                                                    const EventLayout* layout) {
    const recording::RecordPlace& place = *item.place;
    if (place.is_gap()) return begin_gap(item.batch->cpu, place);
    end_gap(item.batch->cpu, place.time_ns);
    if (layout == nullptr) return;
    threads.advance(place.time_ns);
    const Bytes bytes = item.batch->bytes_of(place);
    if (bytes.size() < layout->fixed_bytes || layout->kind == EventLayout::Kind::probe) {
        ++state.damaged;
    } else if (layout->kind >= EventLayout::Kind::sched_switch) {
        on_scheduler({*layout, bytes}, place.time_ns);
    } else {
        on_task({*layout, bytes}, place.time_ns);
    }
}

// Looking a record up is a chain of loads. In a loop of their own the chains overlap, and no
// mispredicted branch of the pairer's has to wait for one.
void Pipeline::Contents::take_until(std::uint64_t until_ns) {
    table.update_stops(part);
    for (std::span<const Merger::Item> items; !(items = merger.next(until_ns)).empty();) {
        for (std::size_t i = 0; i < items.size(); ++i) meanings[i] = look_up(items[i]);
        for (std::size_t i = 0; i < items.size(); ++i) {
            const Meaning& meaning = meanings[i];
            meaning.site != nullptr ? on_probe(items[i], meaning)
                                    : on_other(items[i], meaning.layout);
        }
        state.last_ns = std::max(state.last_ns, items.back().place->time_ns);
    }
}

[[gnu::noinline]] void Pipeline::Contents::on_task(const KernelRecord& record,
                                                   std::uint64_t time_ns) {
    if (walker != nullptr) {
        const ThreadState& thread = threads.get(recording::thread_id_of(record.bytes), time_ns);
        walker->on_kernel_event(record.bytes, thread.process, time_ns);
    }
    if (record.layout.kind == EventLayout::Kind::other) return;
    const std::int32_t tid = record.id(0);
    switch (record.layout.kind) {
    case EventLayout::Kind::new_task: {
        end_thread(tid);  // an earlier one of that id, whose exit was not seen
        const ThreadState& parent = threads.get(recording::thread_id_of(record.bytes), time_ns);
        const bool same_process = (record.number(2) & CLONE_THREAD) != 0;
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
        thread.identity.pid = thread.process = tid;
        break;
    }
    default: end_thread(tid);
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

[[gnu::noinline]] void Pipeline::Contents::on_scheduler(const KernelRecord& record,
                                                        std::uint64_t time_ns) {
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

[[gnu::noinline]] void Pipeline::Contents::begin_gap(std::uint32_t cpu,
                                                     const recording::RecordPlace& mark) {
    auto gap = std::ranges::find(open_gaps, cpu, &Gap::cpu);
    if (gap == open_gaps.end()) {
        gap = open_gaps.insert(gap, {.cpu = cpu, .begin_ns = mark.time_ns});
        pairer.begin_gap(cpu);
    }
    gap->lost_events += mark.offset;
    state.marked_lost_events += mark.offset;
    ++state.gaps;
}

[[gnu::noinline]] void Pipeline::Contents::end_gap(std::uint32_t cpu, std::uint64_t time_ns) {
    const auto gap = std::ranges::find(open_gaps, cpu, &Gap::cpu);
    if (gap == open_gaps.end()) return;
    gap->end_ns = time_ns;
    for (CallSink* sink : sinks) sink->on_gap(*gap);
    open_gaps.erase(gap);
    pairer.end_gap();
    cpus_after_gap.insert(cpu);
}

Pipeline::Pipeline(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}

Pipeline::~Pipeline() = default;

Result<std::unique_ptr<Pipeline>> Pipeline::create(const model::Part& part,
                                                   std::vector<CallSink*> sinks, bool recorded) {
    std::erase(sinks, nullptr);
    TRY(recording::validate(part));
    TRY_ASSIGN(auto decoder, recording::PageDecoder::create(part.header_page, part.page_bytes));
    auto contents = std::make_unique<Contents>(part, std::move(sinks), std::move(decoder));
    contents->state.recorded = recorded;
    TRY(contents->load_part());
    for (CallSink* sink : contents->sinks) TRY(sink->begin_part(contents->state));
    return std::unique_ptr<Pipeline>(new Pipeline(std::move(contents)));
}

Result<> Pipeline::update() {
    Contents& own = *contents_;
    TRY_ASSIGN(own.decoder,
               recording::PageDecoder::create(own.part.header_page, own.part.page_bytes));
    TRY(own.load_part());
    for (CallSink* sink : own.sinks) TRY(sink->update_part());
    return {};
}

void Pipeline::add_pages(std::uint32_t cpu, Bytes pages) {
    if (pages.empty()) return;
    std::unique_ptr<recording::PageBatch> batch = contents_->merger.take_spent();
    if (!batch) batch = std::make_unique<recording::PageBatch>();
    batch->cpu = cpu;
    batch->pages.assign(pages.begin(), pages.end());
    contents_->decoder.split(*batch);
    contents_->state.damaged += batch->damaged_pages;
    contents_->merger.add(std::move(batch));
}

std::unique_ptr<recording::PageBatch> Pipeline::add_batch(
    std::unique_ptr<recording::PageBatch> batch) {
    contents_->state.damaged += batch->damaged_pages;
    contents_->merger.add(std::move(batch));
    return contents_->merger.take_spent();
}

void Pipeline::add_tasks(std::span<const model::TaskFact> tasks) {
    contents_->threads.add_facts(tasks, contents_->state.last_ns);
}

void Pipeline::add_mappings(std::span<const model::Mapping> mappings) {
    if (contents_->walker != nullptr) contents_->walker->add_mappings(mappings);
}

void Pipeline::release(std::uint64_t until_ns) {
    Contents& own = *contents_;
    own.take_until(until_ns);
    for (CallSink* sink : own.sinks) sink->on_progress(until_ns);
}

void Pipeline::finish() {
    Contents& own = *contents_;
    if (std::exchange(own.finished, true)) return;
    own.take_until(UINT64_MAX);
    while (!own.open_gaps.empty()) own.end_gap(own.open_gaps.front().cpu, own.state.last_ns);
    own.pairer.end_all(Call::Outcome::unfinished);
    for (CallSink* sink : own.sinks) sink->end_part();
}

const PartState& Pipeline::state() const {
    return contents_->state;
}

}  // namespace upc::analysis
