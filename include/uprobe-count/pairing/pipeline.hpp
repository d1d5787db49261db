#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/pairing/selector.hpp"
#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/pairing/span_rows.hpp"
#include "uprobe-count/pairing/stack_walker.hpp"
#include "uprobe-count/recording/pages.hpp"

namespace upc::pairing {

class Sequencer;
struct RecordBatch;

// What becomes of the calls, of one part or of several in a row.
struct Consumers {
    std::vector<CallSink*> sinks;
    Selector selector;
    std::unique_ptr<StackWalker> walker;  // without one, calls have no stacks
    ReaderSpans spans;                    // which a replay adds to each part

    // Whether there are sinks, and none has a use for further calls.
    [[nodiscard]] bool finished() const;
};

// The one way from a part's raw pages to calls, for live runs and recordings alike: decode, merge
// the CPUs by time, pair. It makes no system calls.
class Pipeline {
public:
    // The part and the consumers must outlive the pipeline. `directory`: see PartState.
    static Result<std::unique_ptr<Pipeline>> create(const model::Part& part, Consumers& consumers,
                                                    std::string directory = {});
    Pipeline(const Pipeline&) = delete;
    Pipeline& operator=(const Pipeline&) = delete;
    ~Pipeline();

    // Call it after changing the part's plan, formats or generations, before the next release.
    Result<> update();

    // Pages that have been split, in the order in which that CPU gave them. They are copied.
    void add_pages(std::uint32_t cpu, const recording::PageBatch& pages);
    void add_tasks(std::span<const model::TaskFact> tasks);
    void add_mappings(std::span<const model::Mapping> mappings);

    // Hands the sinks what happened up to a time, of which every CPU's pages must have been added.
    void release(std::uint64_t until_ns);
    // Releases the rest, ends the calls that are open, and ends the part.
    void finish();

    // add_pages() and release() in two halves, which may run at once on two threads.
    Sequencer& sequencer();
    void take(const RecordBatch& batch);

    [[nodiscard]] const PartState& state() const;

private:
    struct Contents;
    explicit Pipeline(std::unique_ptr<Contents> contents);
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::pairing
