#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/code_file.hpp"
#include "uprobe-count/model/part.hpp"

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

// The pages of one CPU, as they were when it was opened.
struct PageFile {
    std::uint32_t cpu = 0;
    std::string path;
    Descriptor file;  // closed if the limit on open files is near; read() then opens it by its path
    std::uint64_t inode = 0;
    std::uint64_t size_bytes = 0;  // of its whole pages

    // Fills `into`, which comes back shorter at the end of the file, and if the file has been cut
    // or replaced since.
    Result<> read(std::uint64_t offset, std::vector<std::uint8_t>& into) const;
};

// In order of CPU.
Result<std::vector<PageFile>> open_pages(const std::string& part_directory,
                                         std::uint32_t page_bytes);

// A part at one moment. Nothing that is appended or removed later changes what it holds.
struct Snapshot {
    std::string directory;
    model::Part part;
    StoredFacts facts;
    std::vector<PageFile> pages;
};

// `part` is from read_part(), or from the part's writer, which may know more than it could store.
Result<Snapshot> take_snapshot(const std::string& part_directory, model::Part part,
                               std::uint64_t facts_offset = 0);

// The size of the whole pages of all CPUs.
Result<std::uint64_t> page_bytes_in(const std::string& part_directory, std::uint32_t page_bytes);

}  // namespace upc::recording
