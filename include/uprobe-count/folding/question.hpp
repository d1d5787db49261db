// A question that is asked of a probe set again and again keeps a checkpoint of its own, and so
// reads only the records that have come since.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/pairing/pipeline.hpp"
#include "uprobe-count/recording/reader.hpp"
#include "uprobe-count/recording/writer.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::folding {

// Beyond this many, the metrics that were asked for longest ago are forgotten.
constexpr std::size_t max_standing_questions = 16;

// Which calls a reader sees in the records.
struct ReaderOptions {
    pairing::Selection selection;
    std::vector<std::string> spans;  // the reader's own, as typed
    std::vector<std::string> wrappers;

    [[nodiscard]] Result<pairing::Consumers> consumers(std::vector<pairing::CallSink*> sinks) const;
};

struct Question {
    ReaderOptions reading;
    statistics::Query query;

    // The plain report is, and so are metrics, whose counters must outlast the calls.
    [[nodiscard]] bool is_remembered() const;
};

struct Answer {
    statistics::Report report;
    std::optional<recording::Checkpoint> checkpoint;  // to remember(), unless nothing is new
};

// For a question that is remembered. The snapshot must have every record up to `until_ns`. Metrics
// end there, since what later records mean may still change. `listeners` see only the new calls.
Result<Answer> answer(recording::Snapshot snapshot, const Question& question,
                      std::uint64_t until_ns, std::vector<pairing::CallSink*> listeners = {});

// Does nothing if a reset, a folding or another reader has made the checkpoint useless.
Result<> remember(recording::Writer& writer, const model::Part& part,
                  recording::Checkpoint checkpoint);

}  // namespace upc::folding
