#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/pairing/sink.hpp"

namespace upc::pairing {

class Sequencer;
struct RecordBatch;

// The one way from a part's raw pages to calls, for live runs and recordings alike: decode, merge
// the CPUs by time, pair. It makes no system calls.
class Pipeline {
public:
    // The part and the sinks must outlive the pipeline. `recorded`: see PartState.
    static Result<std::unique_ptr<Pipeline>> create(const model::Part& part,
                                                    std::vector<CallSink*> sinks,
                                                    bool recorded = false);
    Pipeline(const Pipeline&) = delete;
    Pipeline& operator=(const Pipeline&) = delete;
    ~Pipeline();

    // Call it after changing the part's plan, formats or generations, before the next release.
    Result<> update();

    // Whole pages, in the order in which that CPU gave them. They are copied.
    void add_pages(std::uint32_t cpu, Bytes pages);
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
