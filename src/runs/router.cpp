#include "router.hpp"

#include <algorithm>

namespace upc::runs {
namespace {

using EventKind = recording::EventLayout::Kind;

// Each batch ends with a part-filled page for each CPU, so small ones would waste the disk.
constexpr std::size_t urgent_bytes = 256U << 10U;
// The records of one visit of the sampler lie closer together than this, and its visits further.
constexpr std::uint64_t sample_spacing_ns = 1'000'000;
constexpr int max_ancestors = 1000;

// A record of no event, which readers skip. A gap lasts from the record before it to the one after
// it, and a rank may have none of its own near either end.
constexpr std::string_view filler_record("\0\0\0\0\0\0\0\0", recording::common_header_bytes);

}  // namespace

Result<> Router::update(const model::Part& part) {
    if (part.cost_sampling) sampler_ = part.cost_sampling->tid;
    return layouts_.update(part.formats);
}

void Router::add(std::uint32_t cpu, const recording::PageBatch& batch) {
    if (batch.records.empty()) return;
    if (cpu >= sampling_.size()) sampling_.resize(cpu + 1);
    auto copy = std::make_unique<recording::PageBatch>(batch);
    copy->cpu = cpu;
    merger_.add(std::move(copy));
}

void Router::release(std::uint64_t until_ns) {
    std::unique_ptr<recording::PageBatch> finished;
    for (pairing::Merger::Item item; (item = merger_.next(until_ns, finished)).batch != nullptr;) {
        if (item.place->is_gap()) {
            route_gap(item);
            continue;
        }
        const Bytes bytes = item.batch->bytes_of(*item.place);
        const recording::EventLayout* const layout = layouts_.of(bytes);
        if (layout != nullptr && bytes.size() >= layout->fixed_bytes) {
            route(item.batch->cpu, {*layout, bytes, item.place->time_ns});
        } else if (text_of(bytes).find(rank_marker_prefix) != std::string_view::npos) {
            markers_.emplace_back(recording::thread_id_of(bytes), text_of(bytes));
        }
    }
}

void Router::route(std::uint32_t cpu, const recording::EventRecord& record) {
    const EventKind kind = record.layout.kind;
    if (kind == EventKind::sched_switch || kind == EventKind::sched_waking) {
        const StreamId first = known_owner(record.id(0));
        put(first, cpu, record);
        const StreamId next = kind == EventKind::sched_switch ? known_owner(record.id(2)) : first;
        if (next != first) put(next, cpu, record);
        return;
    }
    if (record.tid() == sampler_) return route_sample(cpu, record);
    // A thread that calls exec has just taken the id of its process's first thread, which has
    // ended.
    const StreamId id = find_owner(kind == EventKind::exec ? record.id(1) : record.tid());
    put(id, cpu, record);
    if (kind != EventKind::probe) return follow_task(record, id);
    Stream* const stream = find_stream(id);
    if (sampler_ && stream != nullptr &&
        !std::exchange(lane_of(*stream, cpu).awaits_sample, true)) {
        sampling_[cpu].next.push_back(id);
    }
}

void Router::follow_task(const recording::EventRecord& record, StreamId stream) {
    switch (record.layout.kind) {
    case EventKind::new_task: owners_[record.id(0)] = {stream, record.time_ns}; break;
    case EventKind::exit: owners_.erase(record.id(0)); break;
    case EventKind::exec:
        if (record.id(0) == record.id(1)) break;
        owners_.erase(record.id(1));
        owners_[record.id(0)] = {stream, record.time_ns};
        break;
    default: return;
    }
    if (Stream* const open = find_stream(stream)) open->has_task_news = true;
}

void Router::route_sample(std::uint32_t cpu, const recording::EventRecord& record) {
    if (record.layout.kind != EventKind::probe) return;
    Sampling& sampling = sampling_[cpu];
    if (record.time_ns > std::exchange(sampling.last_ns, record.time_ns) + sample_spacing_ns) {
        sampling.present = std::exchange(sampling.next, {});
        for (const StreamId id : sampling.present) {
            if (Stream* const stream = find_stream(id)) lane_of(*stream, cpu).awaits_sample = false;
        }
    }
    for (const StreamId id : sampling.present) put(id, cpu, record);
}

// Nothing tells whose records were lost, so every rank has the gap.
void Router::route_gap(const pairing::Merger::Item& gap) {
    has_seen_loss_ = true;
    const bool is_last = gap.place == &gap.batch->records.back();
    const std::uint64_t end_ns = (is_last ? gap.place : gap.place + 1)->time_ns;
    for (const std::unique_ptr<Stream>& stream : streams_) {
        if (!stream) continue;
        Lane& lane = lane_of(*stream, gap.batch->cpu);
        if (stream->is_dropping) {
            lane.dropped_until_ns = end_ns;
            continue;
        }
        pack(lane, gap.place->time_ns, filler_record);
        end_gap(lane, end_ns);
    }
}

Router::StreamId Router::known_owner(std::int32_t tid) const {
    const auto found = owners_.find(tid);
    return found == owners_.end() ? no_stream : found->second.stream;
}

Router::StreamId Router::find_owner(std::int32_t tid) {
    if (const auto known = owners_.find(tid); known != owners_.end()) return known->second.stream;
    if (!has_seen_loss_) return no_stream;
    std::optional<std::int32_t> ancestor = find_parent_(tid);
    for (int left = max_ancestors; left > 0 && ancestor && !owners_.contains(*ancestor); --left) {
        ancestor = find_parent_(*ancestor);
    }
    const StreamId stream = ancestor ? known_owner(*ancestor) : no_stream;
    owners_[tid] = {stream};
    return stream;
}

Router::Stream* Router::find_stream(StreamId stream) {
    return stream < streams_.size() ? streams_[stream].get() : nullptr;
}

Router::Lane& Router::lane_of(Stream& stream, std::uint32_t cpu) {
    if (cpu >= stream.lanes.size()) stream.lanes.resize(cpu + 1);
    if (!stream.lanes[cpu])
        (stream.lanes[cpu] = std::make_unique<Lane>())->last_ns = stream.start_ns;
    return *stream.lanes[cpu];
}

void Router::put(StreamId stream, std::uint32_t cpu, const recording::EventRecord& record) {
    Stream* const open = find_stream(stream);
    if (open == nullptr) return;
    Lane& lane = lane_of(*open, cpu);
    if (open->is_dropping) {
        ++open->dropped;
        lane.dropped_until_ns = record.time_ns;
    } else if (record.bytes.size() > recording::RingPages::max_record_bytes) {
        ++open->dropped;
        end_gap(lane, record.time_ns);
    } else {
        pack(lane, record.time_ns, text_of(record.bytes));
        open->unsent_bytes += record.bytes.size();
    }
}

// No two get the same time, since a reader takes a page that is no later than the last for damage.
void Router::pack(Lane& lane, std::uint64_t time_ns, std::string_view record) {
    lane.last_ns = std::max(time_ns, lane.last_ns + 1);
    lane.packer.add(lane.last_ns, record);
}

void Router::end_gap(Lane& lane, std::uint64_t time_ns) {
    lane.packer.mark_lost(0);
    pack(lane, time_ns, filler_record);
}

Router::StreamId Router::open(std::int32_t root, std::uint64_t now_ns) {
    const auto stream = static_cast<StreamId>(streams_.size());
    streams_.push_back(std::make_unique<Stream>(Stream{.start_ns = now_ns}));
    owners_[root] = {stream, now_ns};
    return stream;
}

void Router::set_dropping(StreamId stream, bool is_dropping) {
    if (std::exchange(streams_[stream]->is_dropping, is_dropping) == is_dropping) return;
    for (const std::unique_ptr<Lane>& lane : streams_[stream]->lanes) {
        if (!lane || !lane->dropped_until_ns) continue;
        end_gap(*lane, *std::exchange(lane->dropped_until_ns, std::nullopt));
    }
}

bool Router::is_urgent(StreamId stream) const {
    return streams_[stream]->has_task_news || streams_[stream]->unsent_bytes >= urgent_bytes;
}

std::vector<Router::CpuPages> Router::take_pages(StreamId stream) {
    Stream& open = *streams_[stream];
    open.has_task_news = false;
    open.unsent_bytes = 0;
    std::vector<CpuPages> all;
    for (std::uint32_t cpu = 0; cpu < open.lanes.size(); ++cpu) {
        Lane* const lane = open.lanes[cpu].get();
        if (lane == nullptr) continue;
        lane->packer.end_page();
        if (!lane->pages.empty()) all.push_back({cpu, std::exchange(lane->pages, {})});
    }
    return all;
}

std::optional<std::int32_t> Router::marker_writer(std::string_view marker) const {
    for (const auto& [tid, record] : markers_) {
        if (record.find(marker) != std::string::npos) return tid;
    }
    return std::nullopt;
}

std::vector<std::int32_t> Router::threads_of(StreamId stream, std::uint64_t born_before_ns) const {
    std::vector<std::int32_t> threads;
    for (const auto& [tid, owner] : owners_) {
        if (owner.stream == stream && owner.born_ns < born_before_ns) threads.push_back(tid);
    }
    return threads;
}

}  // namespace upc::runs
