// Reads one CPU's pages as they leave the kernel, for what a writer must know at once: who ran, and
// how often. It neither merges nor pairs.
#pragma once

#include "uprobe-count/recording/events.hpp"
#include "uprobe-count/recording/pages.hpp"

namespace upc::recording {

class Skimmer {
public:
    static Result<Skimmer> create(const model::Part& part);
    // Call it after the part has gained formats.
    Result<> update(const model::Part& part) { return layouts_.update(part.formats); }

    // Leaves out gaps, damage, and events that the part does not describe.
    template <class Take>
    void skim(Bytes pages, Take take) {
        batch_.pages.assign(pages.begin(), pages.end());
        decoder_.split(batch_);
        for (const RecordPlace& place : batch_.records) {
            if (place.is_gap()) continue;
            const Bytes bytes = batch_.bytes_of(place);
            const EventLayout* const layout = layouts_.of(bytes);
            if (layout == nullptr || bytes.size() < layout->fixed_bytes) continue;
            take(EventRecord{*layout, bytes, place.time_ns});
        }
    }

    // The pages of the last skim(), split into records.
    [[nodiscard]] const PageBatch& batch() const { return batch_; }

private:
    explicit Skimmer(PageDecoder decoder) : decoder_(std::move(decoder)) {}

    PageDecoder decoder_;
    EventLayouts layouts_;
    PageBatch batch_;
};

}  // namespace upc::recording
