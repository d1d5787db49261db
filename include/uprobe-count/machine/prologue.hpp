#pragma once

#include <cstdint>
#include <map>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/model/location.hpp"

namespace upc::machine {

// What a function's first instructions will store in its frame, in terms of the registers at its
// entry. DWARF often gives a parameter's place in the frame alone; this tells where it arrives.
class Spills {
public:
    // Follows the code up to its first jump or call.
    explicit Spills(Bytes code);

    // The first bytes to be stored from `offset` to the %sp of the entry. The rest are not set yet.
    [[nodiscard]] model::Location at(std::int64_t offset, std::uint64_t size_bytes) const;

private:
    std::map<std::int64_t, model::Fragment> first_stored_;  // byte by byte
};

}  // namespace upc::machine
