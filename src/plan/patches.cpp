#include "patches.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "uprobe-count/base/file.hpp"

namespace upc::plan {
namespace {

constexpr std::uint8_t breakpoint_byte = 0xcc;

// /proc/PID/maps gives another device than stat does on overlayfs and btrfs.
bool maps_file(std::int32_t pid, const FileMapping& mapping, const model::FileIdentity& file) {
    if (!mapping.executable || mapping.inode != file.inode) return false;
    struct stat found = {};
    return mapping.deleted ||
           ::stat((proc_path(pid, "root") + mapping.path).c_str(), &found) != 0 ||
           found.st_dev == file.device;
}

// By an entry of /proc/PID/pagemap. Only a page that was written to has left the page cache.
bool is_private_copy(std::uint64_t entry) {
    constexpr std::uint64_t present_or_swapped = 3ULL << 62U;
    constexpr std::uint64_t of_a_file = 1ULL << 61U;
    return (entry & present_or_swapped) != 0 && (entry & of_a_file) == 0;
}

template <class Element>
bool read_at(const Descriptor& file, std::uint64_t index, std::vector<Element>& into) {
    const std::size_t bytes = into.size() * sizeof(Element);
    return ::pread(file.get(), into.data(), bytes, static_cast<off_t>(index * sizeof(Element))) ==
           static_cast<ssize_t>(bytes);
}

}  // namespace

Patches::Patches(const elf::File& file) : file_(file) {
    add_xray_sleds();
    add_text_relocations();
    std::ranges::sort(expected_);
    for (const std::int32_t process : all_processes()) {
        std::int32_t pid = process;
        std::vector<FileMapping> mappings = mappings_of(pid);
        if (mappings.empty() && threads_of(process).size() > 1) {
            pid = living_thread(process);
            mappings = mappings_of(pid);
        }
        for (const FileMapping& mapping : mappings) {
            if (maps_file(pid, mapping, file.identity())) examine(pid, mapping);
        }
    }
}

// An entry holds a sled's address, its function's, and three bytes of which the last is a version.
void Patches::add_xray_sleds() {
    constexpr std::size_t entry_bytes = 32;
    constexpr std::size_t version_offset = 18;
    constexpr std::uint8_t first_relative_version = 2;
    constexpr std::uint64_t sled_bytes = 11;
    for (const elf::Section& map : file_.sections()) {
        if (map.name != "xray_instr_map") continue;
        for (std::size_t at = 0; at + entry_bytes <= map.bytes.size(); at += entry_bytes) {
            const LinkAddress entry = map.range.begin + at;
            const LinkAddress sled = map.bytes[at + version_offset] >= first_relative_version
                                         ? entry + load<std::uint64_t>(&map.bytes[at])
                                         : file_.pointer_at(entry).value_or(LinkAddress());
            expected_.push_back({sled, sled + sled_bytes});
        }
    }
}

void Patches::add_text_relocations() {
    const std::span<const elf::Relocation> all = file_.relocations();
    for (const elf::Section& section : file_.sections()) {
        if (!section.is_code) continue;
        for (auto one =
                 std::ranges::lower_bound(all, section.range.begin, {}, &elf::Relocation::slot);
             one != all.end() && one->slot < section.range.end; ++one) {
            expected_.push_back({one->slot, one->slot + sizeof(std::uint64_t)});
        }
    }
}

void Patches::examine(std::int32_t pid, const FileMapping& mapping) {
    if (mapping.writable) writable_.emplace_back(pid, mapping);
    const auto page_bytes = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
    const Result<Descriptor> memory = open_file(proc_path(pid, "mem"), O_RDONLY);
    if (!memory || mapping.offset >= file_.image().size()) return;
    const std::uint64_t size =
        std::min(mapping.end - mapping.begin, file_.image().size() - mapping.offset);
    std::vector<std::uint64_t> entries((size + page_bytes - 1) / page_bytes);
    const Result<Descriptor> page_map = open_file(proc_path(pid, "pagemap"), O_RDONLY);
    const bool knows_pages = page_map && read_at(*page_map, mapping.begin / page_bytes, entries);
    std::vector<std::uint8_t> page(page_bytes);
    for (std::size_t index = 0; index < entries.size(); ++index) {
        if (knows_pages && !is_private_copy(entries[index])) continue;
        const std::uint64_t start = index * page_bytes;
        if (!read_at(*memory, mapping.begin + start, page)) return;
        compare(pid, mapping.offset + start, Bytes(page).first(std::min(page_bytes, size - start)));
    }
}

void Patches::compare(std::int32_t pid, std::uint64_t file_offset, Bytes memory) {
    const Bytes stored = file_.image().subspan(file_offset, memory.size());
    for (std::size_t i = 0; i < memory.size(); ++i) {
        // Other tracers' breakpoints are no patch: the kernel shares them with ours.
        if (memory[i] == stored[i] || memory[i] == breakpoint_byte) continue;
        changed_.try_emplace(file_offset + i, pid);
    }
}

bool Patches::are_expected_in(AddressRange range) const {
    const auto first = std::ranges::upper_bound(expected_, range.begin, {}, &AddressRange::end);
    return first != expected_.end() && first->begin < range.end;
}

std::optional<Patch> Patches::seen_in(AddressRange range) const {
    if (changed_.empty() && writable_.empty()) return std::nullopt;
    const std::optional<model::FileOffset> start = file_.file_offset(range.begin);
    if (!start) return std::nullopt;
    const std::uint64_t end = start->value + range.size();
    for (auto byte = changed_.lower_bound(start->value);
         byte != changed_.end() && byte->first < end; ++byte) {
        const LinkAddress address = range.begin + (byte->first - start->value);
        if (!are_expected_in({address, address + 1})) return Patch{byte->second, address};
    }
    for (const auto& [pid, mapping] : writable_) {
        if (mapping.offset < end && start->value < mapping.offset + (mapping.end - mapping.begin)) {
            return Patch{.pid = pid, .address = range.begin, .is_only_writable = true};
        }
    }
    return std::nullopt;
}

}  // namespace upc::plan
