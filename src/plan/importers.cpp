#include "importers.hpp"

#include "uprobe-count/base/proc.hpp"

namespace upc::plan {

void Importers::look_at(std::span<const std::int32_t> pids) {
    for (const std::int32_t pid : pids) {
        for (const FileMapping& mapping : mappings_of(pid)) {
            if (!mapping.executable || !seen_.emplace(mapping.inode, mapping.path).second) continue;
            const auto importer = elf::File::open(proc_path(pid, "root") + mapping.path);
            if (importer) add(**importer);
        }
    }
}

void Importers::add(const elf::File& importer) {
    if (exports_.empty()) {
        for (const elf::Symbol& symbol : file_->symbols()) {
            if (symbol.is_code() && !symbol.is_local) exports_.emplace(symbol.name, symbol.address);
        }
    }
    for (const std::string_view name : importer.imports()) {
        for (auto [one, end] = exports_.equal_range(name); one != end; ++one) {
            imported_.insert(one->second);
        }
    }
}

}  // namespace upc::plan
