#pragma once

#include <cstdint>

#include "uprobe-count/model/part.hpp"
#include "uprobe-count/recording/writer.hpp"

namespace upc::folding {

struct Folded {
    std::uint64_t kept_bytes = 0;  // of the pages that are left
    std::uint64_t until_ns = 0;    // the records up to then are folded; 0 if it dropped nothing
};

// If the part's pages take more than Part::keep_bytes, turns the oldest records into stored figures
// and drops them. The part must have been saved, with every record up to `complete_until_ns`.
// Whenever it fails or is killed, each record is still counted exactly once.
Result<Folded> fold(recording::Writer& writer, const model::Part& part,
                    std::uint64_t complete_until_ns);

}  // namespace upc::folding
