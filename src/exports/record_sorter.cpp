#include "record_sorter.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "uprobe-count/base/bytes.hpp"

namespace upc::exports {
namespace {

// The merge holds a piece of every run at once, so larger ones cost memory. Smaller ones cost more
// reads.
constexpr std::size_t piece_bytes = 16U << 10U;
constexpr const char* scratch_name = "the scratch file of the export";

}  // namespace

// Reads one run of the scratch file, where each record follows its Held.
class RecordSorter::Run {
public:
    Run(int file, std::uint64_t begin, std::uint64_t end) : file_(file), next_(begin), end_(end) {}

    // False at the end of the run.
    Result<bool> advance() {
        if (buffer_.size() - at_ < sizeof(Held) + max_record_bytes && next_ < end_) TRY(refill());
        if (at_ == buffer_.size()) return false;
        head_ = load<Held>(bytes_of(buffer_).data() + at_);
        at_ += sizeof(Held) + head_.size_bytes;
        return true;
    }
    [[nodiscard]] const Key& key() const { return head_.key; }
    [[nodiscard]] std::string_view record() const {
        return std::string_view(buffer_).substr(at_ - head_.size_bytes, head_.size_bytes);
    }

private:
    Result<> refill() {
        buffer_.erase(0, std::exchange(at_, 0));
        const std::size_t kept = buffer_.size();
        const std::size_t wanted = std::min<std::uint64_t>(piece_bytes, end_ - next_);
        buffer_.resize(kept + wanted);
        const ssize_t got = ::pread(file_, &buffer_[kept], wanted, static_cast<off_t>(next_));
        if (got != static_cast<ssize_t>(wanted)) {
            const int cause = got < 0 ? errno : EIO;
            return system_error(cause, fmt::format("cannot read {}", scratch_name));
        }
        next_ += wanted;
        return {};
    }

    int file_;
    std::uint64_t next_;
    std::uint64_t end_;
    std::string buffer_;
    std::size_t at_ = 0;
    Held head_;
};

Result<> RecordSorter::add(const Key& key, std::string_view record) {
    held_.push_back({key, static_cast<std::uint32_t>(bytes_.size()),
                     static_cast<std::uint32_t>(record.size())});
    bytes_ += record;
    return bytes_.size() + held_.size() * sizeof(Held) < run_bytes_ ? Result<>() : spill();
}

Result<> RecordSorter::spill() {
    std::ranges::stable_sort(held_, {}, &Held::key);
    std::string piece;
    for (const Held& held : held_) {
        piece.append(reinterpret_cast<const char*>(&held), sizeof held);
        piece.append(bytes_, held.offset, held.size_bytes);
        if (piece.size() < 4 * piece_bytes && &held != &held_.back()) continue;
        TRY(write_all(scratch_.get(), piece, scratch_name));
        piece.clear();
    }
    const std::uint64_t begin = run_ends_.empty() ? 0 : run_ends_.back();
    run_ends_.push_back(begin + bytes_.size() + held_.size() * sizeof(Held));
    held_.clear();
    bytes_.clear();
    return {};
}

Result<> RecordSorter::merge(const Receiver& receive) {
    std::vector<Run> runs;
    runs.reserve(run_ends_.size());
    std::vector<Run*> heap;
    std::uint64_t begin = 0;
    for (const std::uint64_t end : run_ends_) {
        Run& run = runs.emplace_back(scratch_.get(), std::exchange(begin, end), end);
        TRY_ASSIGN(const bool has_record, run.advance());
        if (has_record) heap.push_back(&run);
    }
    const auto later = [](const Run* left, const Run* right) { return right->key() < left->key(); };
    std::ranges::make_heap(heap, later);
    while (!heap.empty()) {
        std::ranges::pop_heap(heap, later);
        Run& first = *heap.back();
        receive(first.key(), first.record());
        TRY_ASSIGN(const bool has_record, first.advance());
        has_record ? void(std::ranges::push_heap(heap, later)) : heap.pop_back();
    }
    return {};
}

Result<> RecordSorter::drain(const Receiver& receive) {
    if (!run_ends_.empty()) {
        TRY(spill());
        return merge(receive);
    }
    std::ranges::stable_sort(held_, {}, &Held::key);
    for (const Held& held : held_) {
        receive(held.key, std::string_view(bytes_).substr(held.offset, held.size_bytes));
    }
    return {};
}

}  // namespace upc::exports
