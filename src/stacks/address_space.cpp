#include "address_space.hpp"

namespace upc::stacks {
namespace {

// A daemon forks twice; a chain that goes on for ever must not grow for ever.
constexpr std::size_t max_ancestors = 4;
// A reading of /proc has the time at which it began. A wider margin leaves more early calls
// unnamed.
constexpr std::uint64_t reading_margin_ns = 20'000'000;

}  // namespace

AddressSpace AddressSpace::forked(std::int32_t child) const {
    AddressSpace copy = *this;
    if (copy.pids_.size() > max_ancestors) copy.pids_.erase(copy.pids_.begin() + 1);
    copy.pids_.push_back(child);
    return copy;
}

void AddressSpace::insert(Region region) {
    const model::Mapping& mapping = region.mapping;
    if (mapping.end <= mapping.begin) return;
    auto next = regions_.upper_bound(mapping.begin);
    while (next != regions_.end() && next->second.mapping.begin < mapping.end) {
        next = regions_.erase(next);
    }
    const std::uint64_t end = mapping.end;
    regions_.emplace(end, std::move(region));
}

void AddressSpace::place(const LoadedFile& loaded) {
    for (const model::CodeSegment& segment : loaded.file->facts().segments) {
        const std::uint64_t begin = loaded.bias + segment.address.value;
        insert({{.begin = begin, .end = begin + segment.size_bytes}, loaded});
    }
}

void AddressSpace::map(const model::Mapping& mapping) {
    insert({mapping});
}

// A file of that name is believed only if it has a segment that would be mapped just so.
LoadedFile AddressSpace::identify(const model::Mapping& mapping, std::uint64_t time_ns) const {
    CodeIndex* const file = mapping.path.empty() ? nullptr : files_->as_of(mapping.path, time_ns);
    if (file == nullptr) return {};
    const auto page_end = [this](std::uint64_t address) {
        return page_start(address + files_->part().memory_page_bytes - 1);
    };
    const std::uint64_t mapped_bytes = page_end(mapping.end - mapping.begin);
    for (const model::CodeSegment& segment : file->facts().segments) {
        const std::uint64_t offset = page_start(segment.offset.value);
        const std::uint64_t bytes = page_end(segment.offset.value + segment.size_bytes) - offset;
        // The loader maps a file's first segment over the room for all of them.
        if (offset == mapping.offset.value &&
            (offset == 0 ? bytes <= mapped_bytes : bytes == mapped_bytes)) {
            return {file, mapping.begin - page_start(segment.address.value)};
        }
    }
    return {};
}

// /proc was read at other times than the records were made, so only what all readings agree on
// holds.
const model::Mapping* AddressSpace::seen_at(std::uint64_t address, std::uint64_t since_ns,
                                            std::uint64_t until_ns) const {
    const model::Mapping* found = nullptr;
    for (const std::int32_t pid : pids_) {
        const auto mappings = seen_->by_process.find(pid);
        if (mappings == seen_->by_process.end()) continue;
        for (const model::Mapping& each : mappings->second) {
            if (each.time_ns < since_ns || each.time_ns > until_ns) continue;
            if (address < each.begin || address >= each.end) continue;
            if (found != nullptr && (found->path != each.path || found->begin != each.begin))
                return nullptr;
            found = &each;
        }
    }
    return found;
}

std::array<LoadedFile, 2> AddressSpace::files_around(std::uint64_t address) const {
    const auto next = regions_.upper_bound(address);
    return {next == regions_.begin() ? LoadedFile() : std::prev(next)->second.loaded,
            next == regions_.end() ? LoadedFile() : next->second.loaded};
}

LoadedFile AddressSpace::find(std::uint64_t address, std::uint64_t now_ns) {
    std::uint64_t since_ns = since_ns_;
    std::uint64_t until_ns = UINT64_MAX;
    const auto next = regions_.upper_bound(address);
    if (next != regions_.end() && next->second.mapping.begin <= address) {
        Region& region = next->second;
        if (!region.mapping.path.empty()) {
            region.loaded = identify(region.mapping, region.mapping.time_ns);
            region.mapping.path.clear();
        }
        if (region.loaded.file != nullptr) return region.loaded;
        since_ns = region.mapping.time_ns;
        // What was loaded may be unloaded, so a later look may show its successor.
        until_ns = now_ns - std::min(now_ns, reading_margin_ns);
    }
    const model::Mapping* seen = seen_at(address, since_ns, until_ns);
    if (seen == nullptr && seen_->changes_are_recorded) {
        seen = seen_at(address, since_ns, std::min(until_ns, now_ns));
    }
    if (seen == nullptr) return {};
    const LoadedFile loaded = identify(*seen, std::min(now_ns, seen->time_ns));
    if (loaded.file != nullptr) insert({{.begin = seen->begin, .end = seen->end}, loaded});
    return loaded;
}

}  // namespace upc::stacks
