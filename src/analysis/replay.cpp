#include "uprobe-count/analysis/replay.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "page_source.hpp"
#include "read_ahead.hpp"
#include "uprobe-count/analysis/pipeline.hpp"
#include "uprobe-count/analysis/stack_walker.hpp"
#include "uprobe-count/recording/reader.hpp"

namespace upc::analysis {
namespace {

// Below this, starting a thread takes longer than it saves.
constexpr std::uint64_t read_ahead_bytes = 2U << 20U;

bool all_finished(const std::vector<CallSink*>& sinks) {
    return std::ranges::all_of(sinks, &CallSink::finished);
}

Result<std::vector<std::string>> parts_of(std::span<const std::string> folders) {
    std::vector<std::string> parts;
    std::set<std::string> seen;
    for (const std::string& folder : folders) {
        TRY_ASSIGN(const std::vector<std::string> own, recording::list_parts(folder));
        std::error_code ignored;
        if (!seen.insert(std::filesystem::canonical(folder, ignored)).second) {
            return error("the recording {} is named twice, which would double its figures", folder)
                .usage();
        }
        parts.insert(parts.end(), own.begin(), own.end());
    }
    return parts;
}

}  // namespace

struct PartReplay::Contents {
    Result<> open_files() {
        TRY_ASSIGN(const recording::Facts facts, recording::read_facts(folder, facts_offset));
        facts_offset = facts.end_offset;
        pipeline->add_tasks(facts.tasks);
        pipeline->add_mappings(facts.mappings);
        TRY_ASSIGN(files, recording::open_pages(folder, part.page_bytes));
        return {};
    }

    std::string folder;
    std::vector<CallSink*> sinks;
    model::Part part;
    std::unique_ptr<Pipeline> pipeline;
    std::uint64_t facts_offset = 0;
    std::vector<recording::PageFile> files;
    std::map<std::uint32_t, std::uint64_t> offsets;
};

PartReplay::PartReplay() : contents_(std::make_unique<Contents>()) {}

PartReplay::~PartReplay() = default;

Result<std::unique_ptr<PartReplay>> PartReplay::open(const std::string& part_folder,
                                                     const std::vector<CallSink*>& sinks) {
    std::unique_ptr<PartReplay> replay(new PartReplay());
    Contents& own = *replay->contents_;
    own.folder = part_folder;
    own.sinks = sinks;
    TRY_ASSIGN(own.part, recording::read_part(part_folder));
    if (StackWalker* const walker = StackWalker::among(sinks)) walker->use_folder(part_folder);
    TRY_ASSIGN(own.pipeline, Pipeline::create(own.part, sinks, true));
    TRY(own.open_files());
    return replay;
}

Result<> PartReplay::read(std::uint64_t until_ns) {
    Contents& own = *contents_;
    TRY_ASSIGN(auto decoder,
               recording::PageDecoder::create(own.part.header_page, own.part.page_bytes));
    PageSource source(std::exchange(own.files, {}), own.offsets, std::move(decoder),
                      own.part.page_bytes, until_ns);
    Pipeline& pipeline = *own.pipeline;
    const auto fill = [&](Stretch& stretch) { return source.fill(pipeline.sequencer(), stretch); };
    const auto take = [&](const Stretch& stretch) {
        pipeline.take(stretch);
        return !all_finished(own.sinks);
    };
    return pass_stretches(fill, take, source.unread_bytes() >= read_ahead_bytes);
}

void PartReplay::skip() {
    for (const recording::PageFile& file : contents_->files) {
        contents_->offsets[file.cpu] = file.size_bytes;
    }
}

Result<bool> PartReplay::refresh() {
    Contents& own = *contents_;
    TRY_ASSIGN(model::Part part, recording::read_part(own.folder));
    if (part.origin.start_ns != own.part.origin.start_ns ||
        part.plan.sites.size() < own.part.plan.sites.size() ||
        part.plan.rows.size() < own.part.plan.rows.size()) {
        return false;
    }
    own.part = std::move(part);
    TRY(own.pipeline->update());
    TRY(own.open_files());
    return true;
}

void PartReplay::finish() {
    contents_->pipeline->finish();
}

Result<> replay(std::span<const std::string> folders, const std::vector<CallSink*>& sinks) {
    TRY_ASSIGN(const std::vector<std::string> parts, parts_of(folders));
    const auto wants_preview = [](const CallSink* sink) { return sink->needs().preview; };
    if (parts.size() > 1 && std::ranges::any_of(sinks, wants_preview)) {
        for (const std::string& folder : parts) {
            TRY_ASSIGN(const model::Part part, recording::read_part(folder));
            for (CallSink* sink : sinks) sink->preview(part);
        }
    }
    for (const std::string& folder : parts) {
        if (all_finished(sinks)) break;
        TRY_ASSIGN(const auto part, PartReplay::open(folder, sinks));
        TRY(part->read());
        part->finish();
    }
    return {};
}

}  // namespace upc::analysis
