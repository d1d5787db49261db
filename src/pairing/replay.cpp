#include "uprobe-count/pairing/replay.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "page_source.hpp"
#include "read_ahead.hpp"
#include "uprobe-count/recording/reader.hpp"

namespace upc::pairing {
namespace {

// Below this, starting a thread takes longer than it saves.
constexpr std::uint64_t read_ahead_bytes = 2U << 20U;

Result<std::vector<std::string>> parts_of(std::span<const std::string> directories) {
    std::vector<std::string> parts;
    std::set<std::string> seen;
    for (const std::string& directory : directories) {
        TRY_ASSIGN(const std::vector<std::string> own, recording::list_parts(directory));
        std::error_code ignored;
        if (!seen.insert(std::filesystem::canonical(directory, ignored)).second) {
            return error("the recording {} is named twice, which would double its statistics",
                         directory)
                .usage();
        }
        parts.insert(parts.end(), own.begin(), own.end());
    }
    return parts;
}

}  // namespace

struct PartReplay::Contents {
    void add(const recording::StoredFacts& facts, std::vector<recording::PageFile> pages) {
        facts_offset = facts.end_offset;
        pipeline->add_tasks(facts.tasks);
        pipeline->add_mappings(facts.mappings);
        files = std::move(pages);
    }

    const Consumers* consumers = nullptr;
    model::Part part;
    std::vector<model::Row> own_spans;  // the reader's, which keep their place as the plan grows
    model::RowIndex first_own_span = 0;
    std::unique_ptr<Pipeline> pipeline;
    std::uint64_t facts_offset = 0;
    std::vector<recording::PageFile> files;
    std::map<std::uint32_t, PageSource::Position> positions;
};

PartReplay::PartReplay() : contents_(std::make_unique<Contents>()) {}

PartReplay::~PartReplay() = default;

Result<std::unique_ptr<PartReplay>> PartReplay::open(const std::string& part_directory,
                                                     Consumers& consumers) {
    TRY_ASSIGN(model::Part part, recording::read_part(part_directory));
    TRY_ASSIGN(recording::Snapshot snapshot,
               recording::take_snapshot(part_directory, std::move(part)));
    return open(std::move(snapshot), consumers);
}

Result<std::unique_ptr<PartReplay>> PartReplay::open(recording::Snapshot snapshot,
                                                     Consumers& consumers) {
    std::unique_ptr<PartReplay> replay(new PartReplay());
    Contents& own = *replay->contents_;
    own.consumers = &consumers;
    own.part = std::move(snapshot.part);
    const std::vector<model::Row>& rows = own.part.plan.rows;
    own.first_own_span = rows.size();
    TRY(consumers.spans.add_to(own.part));
    own.own_spans.assign(rows.begin() + own.first_own_span, rows.end());
    TRY_ASSIGN(own.pipeline, Pipeline::create(own.part, consumers, snapshot.directory));
    own.add(snapshot.facts, std::move(snapshot.pages));
    return replay;
}

Result<> PartReplay::read(std::uint64_t until_ns) {
    Contents& own = *contents_;
    TRY_ASSIGN(auto decoder,
               recording::PageDecoder::create(own.part.header_page, own.part.page_bytes));
    Pipeline& pipeline = *own.pipeline;
    const std::uint64_t usable_ns = std::min(until_ns, pipeline.state().usable_until_ns());
    PageSource source(std::exchange(own.files, {}), own.positions, std::move(decoder),
                      own.part.page_bytes, usable_ns);
    const auto fill = [&](RecordBatch& batch) { return source.fill(pipeline.sequencer(), batch); };
    const auto take = [&](const RecordBatch& batch) {
        pipeline.take(batch);
        return !own.consumers->finished();
    };
    TRY(pass_batches(fill, take, source.unread_bytes() >= read_ahead_bytes));
    // A live display goes on, even while no more records can be used.
    if (usable_ns < until_ns && until_ns != UINT64_MAX) pipeline.release(until_ns);
    return {};
}

void PartReplay::skip() {
    for (const recording::PageFile& file : contents_->files) {
        contents_->positions[file.cpu].offset = file.size_bytes;
    }
}

Result<> PartReplay::refresh(recording::Snapshot later) {
    Contents& own = *contents_;
    if (later.part.origin.start_ns != own.part.origin.start_ns ||
        later.part.plan.sites.size() < own.part.plan.sites.size() ||
        later.part.plan.rows.size() + own.own_spans.size() < own.part.plan.rows.size()) {
        return error("{} was replaced while it was being read", own.pipeline->state().directory);
    }
    own.part = std::move(later.part);
    model::insert_rows(own.part, own.first_own_span, own.own_spans);
    TRY(own.pipeline->update());
    own.add(later.facts, std::move(later.pages));
    return {};
}

void PartReplay::finish() {
    contents_->pipeline->finish();
}

Result<> replay(std::span<const std::string> directories, Consumers& consumers) {
    TRY_ASSIGN(const std::vector<std::string> parts, parts_of(directories));
    const auto wants_preview = [](const CallSink* sink) { return sink->needs().preview; };
    if (parts.size() > 1 && (consumers.selector.has_condition() || !consumers.spans.empty() ||
                             std::ranges::any_of(consumers.sinks, wants_preview))) {
        for (const std::string& directory : parts) {
            TRY_ASSIGN(model::Part part, recording::read_part(directory));
            consumers.spans.preview(part);
            consumers.selector.preview(part);
            for (CallSink* sink : consumers.sinks) sink->preview(part);
        }
    }
    for (const std::string& directory : parts) {
        if (consumers.finished()) break;
        TRY_ASSIGN(const auto part, PartReplay::open(directory, consumers));
        TRY(part->read());
        part->finish();
    }
    return {};
}

}  // namespace upc::pairing
