// The two sides of a run: one owns the probes and reads the kernel's buffers, and the other makes
// statistics and a recording of what was read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/recording/events.hpp"
#include "uprobe-count/recording/pages.hpp"

namespace upc::runs {

// None of these may block.
class RecordConsumer {
public:
    RecordConsumer() = default;
    RecordConsumer(const RecordConsumer&) = delete;
    RecordConsumer& operator=(const RecordConsumer&) = delete;
    virtual ~RecordConsumer() = default;

    // A record of one of the kernel's own events, just before the pages that hold it.
    virtual void on_kernel_event(const recording::EventRecord& record) = 0;
    virtual void on_pages(std::uint32_t cpu, const recording::PageBatch& batch) = 0;
    // Every CPU's records from before this time have been handed over.
    virtual void on_progress(std::uint64_t time_ns) = 0;
    // The part has changed in a way that must be known before more pages are read.
    virtual Result<> on_part_changed() = 0;
    // As RunListener::alert and RunListener::warn.
    virtual void on_alert(const std::string& warning) = 0;
    virtual void on_warning(const Diagnostic& warning) = 0;
};

class RecordSource {
public:
    RecordSource(const RecordSource&) = delete;
    RecordSource& operator=(const RecordSource&) = delete;
    virtual ~RecordSource() = default;

    [[nodiscard]] model::Part& part() { return part_; }
    // Adds a warning to the part, once, and has the consumer show it now.
    void alert(std::string warning);

    // From now on, no call is missed.
    virtual Result<> start() = 0;
    // When one of these is readable, advance() has something to do. They may change with each call
    // of that, and may be -1.
    [[nodiscard]] virtual std::vector<int> descriptors() const = 0;
    // Hands over what has been recorded, and looks after the probes. Call it ten times a second or
    // more. False once the tracing has to end.
    virtual bool advance() = 0;
    // Lets a pending Ctrl-Z act. advance() does that too.
    virtual void obey_suspension() {}
    // Hands over the last records, and completes the part.
    virtual void finish() = 0;
    // Takes a few grace periods.
    virtual Result<> remove_probes() = 0;

    // Whether the kernel's buffers could not be read to the end.
    [[nodiscard]] virtual bool has_failed() const = 0;
    [[nodiscard]] virtual std::optional<Diagnostic> slowdown_warning() const = 0;

protected:
    // The consumer must outlive the source. It hears nothing before start().
    explicit RecordSource(RecordConsumer& consumer) : consumer_(consumer) {}

    RecordConsumer& consumer_;
    model::Part part_;
};

}  // namespace upc::runs
