#pragma once

#include <vector>

#include "uprobe-count/elf/file.hpp"

namespace upc::dwarf {

// libelf before 0.189 unpacks zlib's sections and not zstd's. This unpacks those and hands them to
// libelf, which points into `storage` from then on.
Result<> unpack_zstd_sections(const elf::File& file, std::vector<std::vector<char>>& storage);

}  // namespace upc::dwarf
