#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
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
    bool renames_callers = false;         // the walker looks past wrappers of the reader's own

    // Whether there are sinks, and none has a use for further calls.
    [[nodiscard]] bool finished() const;
};

// A call that began before its probes went in.
struct RunningCall {
    model::RowIndex row = 0;
    std::optional<model::LinkAddress> returns_to;  // which of the row's calls it is; see CallSite
    std::int32_t tid = 0;
    std::uint64_t goroutine = 0;
    std::uint64_t frame_address = 0;
    std::uint64_t return_address = 0;  // 0 if it is not known
    bool is_blocked = false;
};

// The one way from a part's raw pages to calls, for live runs and recordings alike: decode, merge
// the CPUs by time, pair. It makes no system calls.
class Pipeline {
public:
    // The part and the consumers must outlive the pipeline. `directory`: see PartState.
    static Result<std::unique_ptr<Pipeline>> create(const model::Part& part, Consumers& consumers,
                                                    std::string directory = {},
                                                    std::optional<Resumption> resumed = {});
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

    // For a reader that cannot wait for calls to return. Each time is the latest that was released.
    // An adopted call is timed from then on, so its duration is only a lower bound.
    void adopt(const RunningCall& call, std::uint64_t time_ns);
    // Adopts a call of the row, which is the only named function, when that is seen to make a call.
    void adopt_callers_as(model::RowIndex row);
    // Gives each call that is running, with its times so far.
    void visit_open_calls(std::uint64_t time_ns, const std::function<void(const Call&)>& visit);

    // All that is open after the last release, for a checkpoint.
    std::string store();
    // Takes that in, after the tasks and before any page. False if it is damaged.
    [[nodiscard]] bool restore(std::string_view stored);
    void note_missing_pages();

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
