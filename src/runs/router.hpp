// Sorts the records of one instance into a stream for each rank, by the thread that made them.
// Makes no system calls.
//
// A thread belongs to the rank of the thread that started it. That record may lie on another CPU,
// so the CPUs are merged by time first. Each rank's records are then packed into pages again, which
// its tool reads and stores as it would the kernel's.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "uprobe-count/pairing/merger.hpp"
#include "uprobe-count/recording/events.hpp"
#include "uprobe-count/recording/ring_pages.hpp"

namespace upc::runs {

// What the markers of Router::marker_writer() begin with.
constexpr std::string_view rank_marker_prefix = "uprobe-count: a rank starts: ";

class Router {
public:
    using StreamId = std::uint32_t;
    // A thread's process or, of a process's first thread, the parent. Nothing if that is unknown.
    using ParentFinder = std::function<std::optional<std::int32_t>(std::int32_t tid)>;

    struct CpuPages {
        std::uint32_t cpu = 0;
        std::string pages;
    };

    // `find_parent` is asked about a thread whose start may be among lost records.
    explicit Router(ParentFinder find_parent) : find_parent_(std::move(find_parent)) {}

    // Call it at first, and after the part has gained formats.
    Result<> update(const model::Part& part);
    void add(std::uint32_t cpu, const recording::PageBatch& batch);
    // Sorts the records up to a time, of which every CPU's pages must have been added.
    void release(std::uint64_t until_ns);

    // For a process that has made no record yet, and for all that it starts.
    StreamId open(std::int32_t root, std::uint64_t now_ns);
    void close(StreamId stream) { streams_[stream].reset(); }
    // While its reader is too far behind, a stream drops its records, and then marks the gap.
    void set_dropping(StreamId stream, bool is_dropping);
    std::uint64_t take_dropped(StreamId stream) {
        return std::exchange(streams_[stream]->dropped, 0);
    }
    // Whether its reader should not wait for more: it has much, or a task has started or ended.
    [[nodiscard]] bool is_urgent(StreamId stream) const;
    std::vector<CpuPages> take_pages(StreamId stream);

    // The thread that wrote this to the instance's trace_marker.
    [[nodiscard]] std::optional<std::int32_t> marker_writer(std::string_view marker) const;
    // Its threads that began before that time, and have not been seen to end.
    [[nodiscard]] std::vector<std::int32_t> threads_of(StreamId stream,
                                                       std::uint64_t born_before_ns) const;
    [[nodiscard]] bool has_seen_loss() const { return has_seen_loss_; }

private:
    static constexpr StreamId no_stream = UINT32_MAX;

    // A stream's records from one CPU.
    struct Lane {
        std::string pages;
        recording::RingPages packer{pages};
        std::uint64_t last_ns = 0;
        std::optional<std::uint64_t> dropped_until_ns;
        bool awaits_sample = false;
    };
    struct Stream {
        std::uint64_t start_ns = 0;
        std::vector<std::unique_ptr<Lane>> lanes;  // by CPU
        std::size_t unsent_bytes = 0;
        bool has_task_news = false;
        bool is_dropping = false;
        std::uint64_t dropped = 0;
    };
    struct Owner {
        StreamId stream = no_stream;
        std::uint64_t born_ns = 0;
    };
    // A sample of the probes' cost goes to the streams that have hit probes there since the last.
    struct Sampling {
        std::vector<StreamId> present;
        std::vector<StreamId> next;
        std::uint64_t last_ns = 0;
    };

    void route(std::uint32_t cpu, const recording::EventRecord& record);
    void route_sample(std::uint32_t cpu, const recording::EventRecord& record);
    void route_gap(const pairing::Merger::Item& gap);
    void follow_task(const recording::EventRecord& record, StreamId stream);
    [[nodiscard]] StreamId known_owner(std::int32_t tid) const;
    StreamId find_owner(std::int32_t tid);
    // Null for one that is closed, and for no_stream.
    Stream* find_stream(StreamId stream);
    void put(StreamId stream, std::uint32_t cpu, const recording::EventRecord& record);
    static Lane& lane_of(Stream& stream, std::uint32_t cpu);
    static void pack(Lane& lane, std::uint64_t time_ns, std::string_view record);
    static void end_gap(Lane& lane, std::uint64_t time_ns);

    ParentFinder find_parent_;
    recording::EventLayouts layouts_;
    std::optional<std::int32_t> sampler_;
    pairing::Merger merger_;
    std::unordered_map<std::int32_t, Owner> owners_;
    std::vector<std::unique_ptr<Stream>> streams_;
    std::vector<Sampling> sampling_;  // by CPU
    std::vector<std::pair<std::int32_t, std::string>> markers_;
    bool has_seen_loss_ = false;
};

}  // namespace upc::runs
