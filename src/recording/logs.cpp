#include "logs.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "layout.hpp"
#include "uprobe-count/recording/page_files.hpp"

namespace upc::recording {
namespace {

// Pages are dropped a segment at a time. With fewer, each folding takes longer and leaves fewer
// calls; with more, every reader has more files to open.
constexpr std::uint64_t segments_per_cpu = 16;

}  // namespace

Result<Log> Log::open(const Directory& directory, const std::string& name, std::uint64_t unit_bytes,
                      std::uint64_t max_bytes) {
    Log log;
    log.path_ = directory.path() + "/" + name;
    TRY_ASSIGN(log.file_, directory.open_to_append(name));
    const std::uint64_t size = std::max<off_t>(0, ::lseek(log.file_.get(), 0, SEEK_END));
    log.size_bytes_ = std::min(size - size % unit_bytes, max_bytes);
    if (log.size_bytes_ != size) TRY(log.cut_back());
    return log;
}

Result<> Log::append(std::string_view data) {
    Result<> written = write_all(file_.get(), data, path_);
    if (written) {
        size_bytes_ += data.size();
    } else {
        TRY(cut_back());
    }
    return written;
}

Result<> Log::cut_back() {
    if (::ftruncate(file_.get(), static_cast<off_t>(size_bytes_)) == 0) return {};
    const int cause = errno;
    return system_error(cause, "cannot write " + path_);
}

void PageLogs::use_part(const model::Part& part) {
    page_bytes_ = part.page_bytes;
    keep_bytes_ = part.keep_bytes;
}

Result<> PageLogs::find_tails() {
    TRY_ASSIGN(const std::vector<std::string> names, directory_.names());
    for (const std::string& name : names) {
        if (const std::optional<SegmentName> segment = parse_pages_name(name)) {
            Tail& tail = tails_[segment->cpu];
            tail.begin = std::max(tail.begin, segment->begin);
        }
    }
    return {};
}

Result<> PageLogs::open_tail(std::uint32_t cpu, Tail& tail) const {
    if (tail.log) return {};
    TRY_ASSIGN(tail.log, Log::open(directory_, pages_name({cpu, tail.begin}), page_bytes_));
    return {};
}

std::uint64_t PageLogs::segment_bytes() const {
    if (keep_bytes_ == 0) return UINT64_MAX;
    return std::max(keep_bytes_ / (segments_per_cpu * tails_.size()), min_segment_bytes);
}

Result<> PageLogs::append(std::uint32_t cpu, Bytes pages) {
    if (pages.empty()) return {};
    if (tails_.empty()) TRY(find_tails());
    Tail& tail = tails_[cpu];
    TRY(open_tail(cpu, tail));
    if (tail.log->size_bytes() >= segment_bytes()) {
        tail = {tail.begin + tail.log->size_bytes()};
        TRY(open_tail(cpu, tail));
    }
    Result<> appended = tail.log->append(text_of(pages));
    if (!may_keep_open(tail.log->file())) tail.log.reset();
    return appended;
}

Result<> PageLogs::drop_before(const std::map<std::uint32_t, std::uint64_t>& offsets) {
    tails_.clear();
    TRY_ASSIGN(const std::vector<PageFile> files, open_pages(directory_.path(), page_bytes_));
    for (const PageFile& file : files) {
        const auto offset = offsets.find(file.cpu);
        for (const PageSegment& segment : file.segments) {
            if (offset == offsets.end() || segment.end > offset->second) break;
            if (&segment == &file.segments.back()) {
                if (segment.begin == segment.end) break;
                // The name of an empty one says where the CPU's pages go on.
                TRY(directory_.open_to_append(pages_name({file.cpu, segment.end})));
            }
            TRY(directory_.remove(pages_name({file.cpu, segment.begin})));
        }
    }
    return {};
}

Result<> PageLogs::clear() {
    tails_.clear();
    TRY_ASSIGN(const std::vector<std::string> names, directory_.names());
    for (const std::string& name : names) {
        if (parse_pages_name(name)) TRY(directory_.remove(name));
    }
    return {};
}

}  // namespace upc::recording
