// Which of a file's functions the other files in its processes are linked to call.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "uprobe-count/elf/file.hpp"

namespace upc::plan {

class Importers {
public:
    explicit Importers(const elf::File& file) : file_(&file) {}

    // Reads the files that the processes have loaded since it last looked.
    void look_at(std::span<const std::int32_t> pids);
    [[nodiscard]] bool want(model::LinkAddress function) const {
        return imported_.contains(function);
    }

private:
    void add(const elf::File& importer);

    const elf::File* file_;
    std::unordered_multimap<std::string_view, model::LinkAddress> exports_;  // made on first need
    std::set<std::pair<std::uint64_t, std::string>> seen_;                   // inodes and paths
    std::set<model::LinkAddress> imported_;
};

}  // namespace upc::plan
