#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "code_files.hpp"

namespace upc::stacks {

// What was read in /proc.
struct SeenMappings {
    std::unordered_map<std::int32_t, std::vector<model::Mapping>> by_process;
    bool changes_are_recorded = false;  // so a reading holds until a record says otherwise
};

// A file at its place in a process.
struct LoadedFile {
    CodeIndex* file = nullptr;
    std::uint64_t bias = 0;  // an address in the process less the link address
    bool is_proven = false;  // by the process's own memory; otherwise only a name says so
};

// Which file lies where in one process, as far as the records so far tell.
class AddressSpace {
public:
    AddressSpace(CodeFiles& files, const SeenMappings& seen, std::int32_t pid,
                 std::uint64_t since_ns)
        : files_(&files), seen_(&seen), pids_{pid}, since_ns_(since_ns) {}

    [[nodiscard]] AddressSpace forked(std::int32_t child) const;
    [[nodiscard]] std::uint64_t page_start(std::uint64_t address) const {
        return address - address % files_->part().memory_page_bytes;
    }

    void place(const LoadedFile& loaded);
    // Code was mapped there just now. The path is empty if it is not known.
    void map(const model::Mapping& mapping);
    // Without a file if it is not known.
    LoadedFile find(std::uint64_t address, std::uint64_t now_ns);
    // Those whose code lies next below and above. If any file's data is there, it is one of theirs.
    [[nodiscard]] std::array<LoadedFile, 2> files_around(std::uint64_t address) const;

private:
    struct Region {
        model::Mapping mapping;  // its path is cleared once it has been tried
        LoadedFile loaded;
    };

    void insert(Region region);
    [[nodiscard]] LoadedFile identify(const model::Mapping& mapping, std::uint64_t time_ns) const;
    [[nodiscard]] const model::Mapping* seen_at(std::uint64_t address, std::uint64_t since_ns,
                                                std::uint64_t until_ns) const;

    CodeFiles* files_;
    const SeenMappings* seen_;
    std::vector<std::int32_t> pids_;  // its own, and those that it was forked from
    std::uint64_t since_ns_;
    std::map<std::uint64_t, Region> regions_;  // by end
};

}  // namespace upc::stacks
