#include "patches.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "uprobe-count/base/file.hpp"

namespace upc::plan {
namespace {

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

Patches::Patches(const resolve::Binary& binary, const model::FileIdentity& probed)
    : file_(binary.file()), code_(binary.code()) {
    for (const std::int32_t process : all_processes()) {
        std::int32_t pid = process;
        std::vector<FileMapping> mappings = mappings_of(pid);
        if (mappings.empty() && threads_of(process).size() > 1) {
            pid = living_thread(process);
            mappings = mappings_of(pid);
        }
        for (const FileMapping& mapping : mappings) {
            if (maps_code_of(pid, mapping, probed.device, probed.inode)) examine(pid, mapping);
        }
    }
}

void Patches::examine(std::int32_t pid, const FileMapping& mapping) {
    if (processes_.empty() || processes_.back() != pid) processes_.push_back(pid);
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
    const Bytes breakpoint = file_.machine().breakpoint();
    const Bytes stored = file_.image().subspan(file_offset, memory.size());
    for (std::size_t i = 0; i < memory.size(); ++i) {
        // Other tracers' breakpoints are no patch: the kernel shares them with ours.
        if (memory[i] == stored[i] || memory[i] == breakpoint[i % breakpoint.size()]) continue;
        changed_.try_emplace(file_offset + i, pid);
    }
}

std::optional<Patch> Patches::seen_in(AddressRange range) const {
    if (changed_.empty() && writable_.empty()) return std::nullopt;
    const std::optional<model::FileOffset> start = file_.file_offset(range.begin);
    if (!start) return std::nullopt;
    const std::uint64_t end = start->value + range.size();
    for (auto byte = changed_.lower_bound(start->value);
         byte != changed_.end() && byte->first < end; ++byte) {
        const LinkAddress address = range.begin + (byte->first - start->value);
        if (!code_.is_rewritten({address, address + 1})) return Patch{byte->second, address};
    }
    for (const auto& [pid, mapping] : writable_) {
        if (mapping.offset < end && start->value < mapping.offset + (mapping.end - mapping.begin)) {
            return Patch{.pid = pid, .address = range.begin, .is_only_writable = true};
        }
    }
    return std::nullopt;
}

Result<> Patches::check(AddressRange range) const {
    if (file_.is_writable(range.begin)) {
        return error("its code is in a writable segment, where the kernel puts no breakpoints")
            .hint("probe a caller, or link the code into a read-only segment");
    }
    const std::optional<Patch> patch = seen_in(range);
    if (!patch) return {};
    if (patch->is_only_writable) {
        return error(
                   "process {} has made its code writable, so the kernel would put no "
                   "breakpoint there",
                   patch->pid)
            .hint("probe a function elsewhere in the file, or a copy of the file");
    }
    return error("process {} has patched its code at {:#x}, and a probe could corrupt that",
                 patch->pid, patch->address.value)
        .hint("probe a caller, or the code that the patch leads to");
}

}  // namespace upc::plan
