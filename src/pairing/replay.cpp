#include "uprobe-count/pairing/replay.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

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

Result<std::optional<recording::Checkpoint>> folded_in(const recording::Snapshot& snapshot) {
    const auto file = snapshot.checkpoints.find(recording::folded_checkpoint);
    if (file == snapshot.checkpoints.end()) return std::optional<recording::Checkpoint>();
    TRY_ASSIGN(std::optional<recording::Checkpoint> found, file->second.read());
    if (found->start_ns != snapshot.part.origin.start_ns) found.reset();
    return found;
}

// A part whose writer was killed does not say how far it goes.
Result<> find_end(model::Part& part, std::span<const recording::PageFile> pages) {
    if (part.end_ns || part.complete_before_ns) return {};
    TRY_ASSIGN(const auto decoder,
               recording::PageDecoder::create(part.header_page, part.page_bytes));
    std::uint64_t last_ns = part.origin.start_ns;
    for (const recording::PageFile& file : pages)
        last_ns = std::max(last_ns, file.time_before(file.end(), decoder));
    part.complete_before_ns = last_ns;
    return {};
}

}  // namespace

struct PartReplay::Contents {
    void add(const recording::StoredFacts& facts, std::vector<recording::PageFile> pages) {
        facts_offset = facts.end_offset;
        pipeline->add_tasks(facts.tasks);
        pipeline->add_mappings(facts.mappings);
        files = std::move(pages);
        for (const recording::PageFile& file : files) {
            PageSource::Position& position = positions[file.cpu];
            if (position.offset >= file.begin()) continue;
            position = {.offset = file.begin(), .follows_hole = true};
            pipeline->note_missing_pages();
        }
    }

    const Consumers* consumers = nullptr;
    model::Part part;
    std::vector<model::Row> own_spans;  // the reader's, which keep their place as the plan grows
    model::RowIndex first_own_span = 0;
    std::unique_ptr<Pipeline> pipeline;
    std::uint64_t facts_offset = 0;
    std::uint64_t read_until_ns = 0;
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
                                                     Consumers& consumers,
                                                     std::optional<recording::Checkpoint> from) {
    std::unique_ptr<PartReplay> replay(new PartReplay());
    Contents& own = *replay->contents_;
    own.consumers = &consumers;
    Resumption::Kind kind = Resumption::Kind::own;
    if (!from) {
        TRY_ASSIGN(from, folded_in(snapshot));
        const bool has_same_calls = consumers.spans.empty() && !consumers.renames_callers;
        kind = has_same_calls ? Resumption::Kind::folded : Resumption::Kind::other_calls;
    }
    own.part = std::move(snapshot.part);
    const Selection& selection = consumers.selector.selection();
    if (selection.since_end || selection.until_end) TRY(find_end(own.part, snapshot.pages));

    std::vector<model::Row>& rows = own.part.plan.rows;
    const std::size_t recorded_rows = rows.size();
    TRY(consumers.spans.add_to(own.part));
    own.own_spans.assign(rows.begin() + recorded_rows, rows.end());
    rows.resize(recorded_rows);
    own.first_own_span = recorded_rows;
    if (from && kind == Resumption::Kind::own)
        own.first_own_span = std::min(own.first_own_span, from->first_own_span);
    model::insert_rows(own.part, own.first_own_span, own.own_spans);

    std::optional<Resumption> resumed;
    if (from) {
        resumed = {kind, from->until_ns, std::move(from->figures)};
        own.read_until_ns = from->until_ns;
        for (const auto& [cpu, offset] : from->offsets) own.positions[cpu].offset = offset;
    }
    TRY_ASSIGN(own.pipeline,
               Pipeline::create(own.part, consumers, snapshot.directory, std::move(resumed)));
    own.pipeline->add_tasks(std::exchange(snapshot.facts.tasks, {}));
    if (from && !own.pipeline->restore(from->pairing))
        return error("a checkpoint in {} does not fit its plan", snapshot.directory);
    own.add(snapshot.facts, std::move(snapshot.pages));
    return replay;
}

Result<> PartReplay::read(std::uint64_t until_ns) {
    Contents& own = *contents_;
    TRY_ASSIGN(auto decoder,
               recording::PageDecoder::create(own.part.header_page, own.part.page_bytes));
    Pipeline& pipeline = *own.pipeline;
    const std::uint64_t usable_ns = std::min(until_ns, pipeline.state().usable_until_ns());
    own.read_until_ns = std::max(own.read_until_ns, usable_ns);
    PageSource source(own.files, own.positions, std::move(decoder), own.part.page_bytes, usable_ns);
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
        contents_->positions[file.cpu].offset = file.end();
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

std::map<std::uint32_t, std::uint64_t> PartReplay::offsets() const {
    const Merger& merger = contents_->pipeline->sequencer().merger();
    std::map<std::uint32_t, std::uint64_t> found;
    for (const auto& [cpu, position] : contents_->positions)
        found[cpu] = merger.next_offset(cpu).value_or(position.offset);
    return found;
}

recording::Checkpoint PartReplay::checkpoint() {
    return {.start_ns = contents_->part.origin.start_ns,
            .until_ns = contents_->read_until_ns,
            .offsets = offsets(),
            .first_own_span = contents_->first_own_span,
            .pairing = contents_->pipeline->store()};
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
