#include "uprobe-count/folding/question.hpp"

#include <algorithm>

#include "stored_question.hpp"
#include "uprobe-count/base/hash.hpp"
#include "uprobe-count/pairing/replay.hpp"
#include "uprobe-count/recording/archive.hpp"
#include "uprobe-count/stacks/tracker.hpp"
#include "uprobe-count/statistics/aggregator.hpp"

namespace upc::folding {
namespace {

// All that the figures of a remembered question depend on.
void pack_question(recording::Archive& archive, Question& question) {
    pairing::Selection& selection = question.reading.selection;
    statistics::Query& query = question.query;
    archive(query.counters, query.values, query.by, query.sums, query.max_keys, selection.where,
            selection.since_ns, selection.until_ns, selection.raw, selection.max_open_spans,
            question.reading.spans, question.reading.wrappers);
}

std::string stored_form(Question question) {
    recording::Archive archive;
    pack_question(archive, question);
    return archive.take_bytes();
}

std::string checkpoint_name(const std::string& stored) {
    const bool is_metrics = parse_question(stored).value_or(Question()).query.counters;
    return fmt::format("{}-{:016x}", is_metrics ? "metrics" : "report", fnv1a(stored));
}

// One that is damaged is as good as none: the folded checkpoint and the pages have all that it had.
std::optional<recording::Checkpoint> own_checkpoint(const recording::Snapshot& snapshot,
                                                    const std::string& stored) {
    const auto file = snapshot.checkpoints.find(checkpoint_name(stored));
    if (file == snapshot.checkpoints.end()) return std::nullopt;
    Result<recording::Checkpoint> found = file->second.read();
    if (!found || found->question != stored || !can_resume(*found, snapshot.part, snapshot.pages))
        return std::nullopt;
    return *std::move(found);
}

Result<> make_room_for_standing(recording::Writer& writer,
                                const std::map<std::string, recording::CheckpointFile>& files) {
    std::vector<std::pair<std::uint64_t, std::string>> standing;
    for (const auto& [name, file] : files) {
        if (is_standing(name)) standing.emplace_back(file.modified_ns, name);
    }
    if (standing.size() < max_standing_questions) return {};
    return writer.remove_checkpoint(std::ranges::min(standing).second);
}

}  // namespace

std::optional<Question> parse_question(std::string_view stored) {
    recording::Archive archive(stored);
    Question question;
    pack_question(archive, question);
    return archive.is_sound() ? std::optional(std::move(question)) : std::nullopt;
}

bool can_resume(const recording::Checkpoint& checkpoint, const model::Part& part,
                std::span<const recording::PageFile> pages) {
    const auto has_the_rest = [&](const recording::PageFile& file) {
        const auto known = checkpoint.offsets.find(file.cpu);
        const std::uint64_t offset = known != checkpoint.offsets.end() ? known->second : 0;
        return offset >= file.begin() && offset <= file.end();
    };
    return checkpoint.start_ns == part.origin.start_ns && std::ranges::all_of(pages, has_the_rest);
}

Result<pairing::Consumers> ReaderOptions::consumers(std::vector<pairing::CallSink*> sinks) const {
    TRY_ASSIGN(std::vector<spec::SpanDefinition> parsed, spec::parse_spans(spans));
    return pairing::Consumers{std::move(sinks), pairing::Selector(selection),
                              stacks::make_tracker(wrappers),
                              pairing::ReaderSpans(std::move(parsed)), !wrappers.empty()};
}

bool Question::is_remembered() const {
    if (query.counters) return true;
    const pairing::Selection& selection = reading.selection;
    return selection.takes_all() && !selection.with_children &&
           selection.max_open_spans == pairing::default_max_open_spans && reading.spans.empty() &&
           reading.wrappers.empty() && query.by.empty() && query.sums.empty() &&
           query.max_keys == statistics::default_max_keys && !query.tree && !query.intervals &&
           !query.batch_means && query.slowest + query.slowest_of_each == 0;
}

Result<Answer> answer(recording::Snapshot snapshot, const Question& question,
                      std::uint64_t until_ns, std::vector<pairing::CallSink*> listeners) {
    const bool is_metrics = question.query.counters;
    const bool has_ended = snapshot.part.end_ns.has_value();
    const std::string stored = stored_form(question);
    std::optional<recording::Checkpoint> earlier = own_checkpoint(snapshot, stored);
    const auto earlier_offsets = earlier ? earlier->offsets : recording::Checkpoint().offsets;

    statistics::Aggregator aggregator(question.query);
    listeners.insert(listeners.begin(), &aggregator);
    TRY_ASSIGN(pairing::Consumers consumers, question.reading.consumers(std::move(listeners)));
    TRY_ASSIGN(const auto replay,
               pairing::PartReplay::open(std::move(snapshot), consumers, std::move(earlier)));
    TRY(replay->read(until_ns));
    Answer found;
    if (is_metrics) found.report = aggregator.counters();
    if (is_metrics || replay->offsets() != earlier_offsets) {
        found.checkpoint = replay->checkpoint();
        found.checkpoint->question = stored;
        found.checkpoint->figures = aggregator.store();
    }
    if (is_metrics && !has_ended) return found;
    TRY(replay->read());
    replay->finish();
    found.report = is_metrics ? aggregator.counters() : aggregator.report();
    return found;
}

Result<> remember(recording::Writer& writer, const model::Part& part,
                  recording::Checkpoint checkpoint) {
    TRY_ASSIGN(const auto pages, recording::open_pages(writer.part_directory(), part.page_bytes));
    if (!can_resume(checkpoint, part, pages)) return {};
    const std::string name = checkpoint_name(checkpoint.question);
    if (is_standing(name)) {
        TRY_ASSIGN(const auto files, recording::open_checkpoints(writer.part_directory()));
        if (const auto file = files.find(name); file == files.end()) {
            TRY(make_room_for_standing(writer, files));
        } else if (const auto other = file->second.read(); other &&
                                                           can_resume(*other, part, pages) &&
                                                           other->until_ns > checkpoint.until_ns) {
            return {};
        }
    }
    return writer.save_checkpoint(name, std::move(checkpoint));
}

}  // namespace upc::folding
