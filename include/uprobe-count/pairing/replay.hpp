// Feeds recordings to sinks, through the same pipeline as a live run.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/pairing/pipeline.hpp"
#include "uprobe-count/recording/reader.hpp"

namespace upc::pairing {

// Every part of every recording, one after another. Stops early once all sinks are finished.
Result<> replay(std::span<const std::string> directories, Consumers& consumers);

// One part, which may still be growing. The consumers must outlive it.
class PartReplay {
public:
    // Begins the part. What read() will give is fixed from here on, whatever happens to the files.
    static Result<std::unique_ptr<PartReplay>> open(const std::string& part_directory,
                                                    Consumers& consumers);
    // It goes on from the consumers' `own` checkpoint, or else from any folded one.
    static Result<std::unique_ptr<PartReplay>> open(recording::Snapshot snapshot,
                                                    Consumers& consumers,
                                                    std::optional<recording::Checkpoint> own = {});
    PartReplay(const PartReplay&) = delete;
    PartReplay& operator=(const PartReplay&) = delete;
    ~PartReplay();

    // Hands the sinks what happened up to that time.
    Result<> read(std::uint64_t until_ns = UINT64_MAX);
    // Passes over the pages that are there now.
    void skip();
    // Takes in what has been added. A snapshot must have only the facts that are new.
    Result<> refresh(recording::Snapshot later);
    // Ends the part. Read the rest first.
    void finish();

    // These two are of what has been read, and the second lacks the question and the figures.
    [[nodiscard]] std::map<std::uint32_t, std::uint64_t> offsets() const;
    recording::Checkpoint checkpoint();

private:
    struct Contents;
    PartReplay();
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::pairing
