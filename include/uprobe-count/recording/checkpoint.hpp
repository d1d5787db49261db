// A checkpoint holds all that a reader knew at one moment of a part, so that another can go on from
// there without the pages before it.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::recording {

// The one at which every reader of a part begins, since the pages before it may be gone.
constexpr const char* folded_checkpoint = "folded";

struct Checkpoint {
    std::uint64_t start_ns = 0;  // of the part, which a reset changes
    std::uint64_t until_ns = 0;  // it covers the records up to this time
    // By CPU, the place of the first record that it does not cover.
    std::map<std::uint32_t, std::uint64_t> offsets;
    model::RowIndex first_own_span = 0;  // the place of the rows of its reader's spans
    std::string question;                // that its figures answer
    std::string pairing;                 // the calls and spans that were open
    std::string figures;                 // of those that had ended
};

// A checkpoint as it was when it was opened.
struct CheckpointFile {
    std::string path;
    Descriptor file;
    std::uint64_t modified_ns = 0;

    [[nodiscard]] Result<Checkpoint> read() const;
};

// By name.
Result<std::map<std::string, CheckpointFile>> open_checkpoints(const std::string& part_directory);

}  // namespace upc::recording
