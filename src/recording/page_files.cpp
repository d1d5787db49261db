#include "uprobe-count/recording/page_files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <map>

#include "layout.hpp"
#include "limits.hpp"

namespace upc::recording {
namespace {

// Gives how many bytes it got.
Result<std::size_t> read_segment(const PageSegment& segment, std::uint64_t offset,
                                 std::span<std::uint8_t> into) {
    into = into.first(std::min<std::uint64_t>(into.size(), segment.end - offset));
    if (segment.file) return read_at(segment.file, segment.path, offset - segment.begin, into);
    const Result<Descriptor> again = open_regular(segment.path);
    if (!again && again.error().error_number != ENOENT) return again.error();
    if (!again || status_of(*again).st_ino != segment.inode) return std::size_t{0};
    return read_at(*again, segment.path, offset - segment.begin, into);
}

}  // namespace

std::string pages_name(SegmentName segment) {
    const std::string place = segment.begin == 0 ? "" : fmt::format(".{}", segment.begin);
    return fmt::format("{}{}{}{}", pages_prefix, segment.cpu, place, pages_suffix);
}

std::optional<SegmentName> parse_pages_name(std::string_view name) {
    constexpr std::uint64_t max_begin = std::uint64_t{1} << 62U;
    if (const auto cpu = number_in(name, pages_prefix, pages_suffix)) return SegmentName{*cpu, 0};
    const std::size_t dot = std::min(name.find('.'), name.size());
    const std::optional<std::uint64_t> cpu = number_in(name.substr(0, dot), pages_prefix);
    const std::uint64_t begin = number_in(name.substr(dot), ".", pages_suffix).value_or(0);
    if (!cpu || begin == 0 || begin > max_begin) return std::nullopt;
    return SegmentName{*cpu, begin};
}

Result<> PageFile::read(std::uint64_t offset, std::vector<std::uint8_t>& into) const {
    std::size_t filled = 0;
    for (auto segment = std::ranges::upper_bound(segments, offset, {}, &PageSegment::end);
         segment != segments.end() && filled < into.size(); ++segment) {
        if (offset + filled < segment->begin || offset + filled >= segment->end) break;
        TRY_ASSIGN(const std::size_t got,
                   read_segment(*segment, offset + filled, std::span(into).subspan(filled)));
        filled += got;
    }
    into.resize(filled);
    return {};
}

std::uint64_t PageFile::time_before(std::uint64_t offset, const PageDecoder& decoder) const {
    PageBatch page{.pages = std::vector<std::uint8_t>(decoder.page_bytes())};
    if (offset < page.pages.size() || !read(offset - page.pages.size(), page.pages)) return 0;
    decoder.split(page);
    return page.records.empty() ? 0 : page.records.back().time_ns;
}

Result<std::vector<PageFile>> open_pages(const std::string& part_directory,
                                         std::uint32_t page_bytes) {
    TRY_ASSIGN(const Descriptor directory, open_file(part_directory, O_RDONLY | O_DIRECTORY));
    TRY_ASSIGN(const std::vector<std::string> names, names_in(directory.get(), part_directory));
    std::map<std::uint32_t, std::vector<PageSegment>> by_cpu;
    for (const std::string& name : names) {
        const std::optional<SegmentName> parsed = parse_pages_name(name);
        if (!parsed) continue;
        const std::string path = part_directory + "/" + name;
        if (parsed->cpu >= max_cpus)
            return error("{} is past the limit of {} CPUs", path, max_cpus);
        if (parsed->begin % page_bytes != 0) return error("{} does not begin with a page", path);
        Result<Descriptor> file = open_regular(path);
        if (!file && file.error().error_number == ENOENT) continue;  // its writer has folded it
        if (!file) return file.take_error();
        const struct stat status = status_of(*file);
        if (!may_keep_open(*file)) file->close();
        by_cpu[parsed->cpu].push_back({parsed->begin,
                                       parsed->begin + status.st_size - status.st_size % page_bytes,
                                       path, *std::move(file), status.st_ino});
    }
    std::vector<PageFile> files;
    for (auto& [cpu, segments] : by_cpu) {
        std::ranges::sort(segments, {}, &PageSegment::begin);
        for (std::size_t next = 1; next < segments.size(); ++next)
            segments[next - 1].end = std::min(segments[next - 1].end, segments[next].begin);
        files.push_back({cpu, std::move(segments)});
    }
    return files;
}

std::uint64_t written_bytes(std::span<const PageFile> files) {
    std::uint64_t bytes = 0;
    for (const PageFile& file : files) bytes += file.end();
    return bytes;
}

std::uint64_t kept_bytes(std::span<const PageFile> files) {
    std::uint64_t bytes = 0;
    for (const PageFile& file : files) bytes += file.end() - file.begin();
    return bytes;
}

}  // namespace upc::recording
