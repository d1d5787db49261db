#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/code_file.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/recording/checkpoint.hpp"
#include "uprobe-count/recording/page_files.hpp"

namespace upc::recording {

// The directories of a recording's parts, by rank. There are none if its writer died at the very
// start.
Result<std::vector<std::string>> list_parts(const std::string& directory);

// Every index in the result is in range.
Result<model::Part> read_part(const std::string& part_directory);

struct StoredFacts {
    std::vector<model::TaskFact> tasks;
    std::vector<model::Mapping> mappings;
    std::uint64_t end_offset = 0;  // from where to read those that are added later
};

Result<StoredFacts> read_facts(const std::string& part_directory, std::uint64_t from_offset = 0);

// What its stacks need from the binaries. Fails if that was not stored.
Result<std::vector<model::CodeFile>> read_code(const std::string& part_directory);

// A part at one moment. Nothing that is appended or removed later changes what it holds.
struct Snapshot {
    std::string directory;
    model::Part part;
    StoredFacts facts;
    std::vector<PageFile> pages;
    std::map<std::string, CheckpointFile> checkpoints;
};

// `part` is from read_part(), or from the part's writer, which may know more than it could store.
Result<Snapshot> take_snapshot(const std::string& part_directory, model::Part part,
                               std::uint64_t facts_offset = 0);

}  // namespace upc::recording
