#include "line_queue.hpp"

namespace upc::output {
namespace {

constexpr std::size_t max_waiting_bytes = 16U << 20U;
// A slot keeps its storage for the next line, unless the whole ring could then grow too big.
constexpr std::size_t max_kept_bytes = 512;

}  // namespace

LineQueue::Line& LineQueue::push(std::uint64_t id, std::uint64_t time_ns) {
    while (size_ == max_lines || (size_ != 0 && closed_bytes_ > max_waiting_bytes)) {
        print_first();
        print_closed();
    }
    if (size_ == 0) first_ = 0;  // so that the same few slots stay in the cache
    if (id == 0 && size_ != 0) id = at(size_ - 1).id;
    if (first_ + size_ == ring_.size() && ring_.size() < max_lines) ring_.emplace_back();
    Line& line = at(size_++);
    line.id = id;
    line.time_ns = time_ns;
    line.open = true;
    line.text.clear();
    return line;
}

LineQueue::Line* LineQueue::find(std::uint64_t id) {
    if (size_ == 0 || id < at(0).id) return nullptr;
    if (Line& last = at(size_ - 1); last.id == id && last.open) return &last;
    std::size_t low = 0;
    for (std::size_t high = size_ - 1; low < high;) {
        const std::size_t middle = (low + high) / 2;
        if (at(middle).id < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return at(low).id == id && at(low).open ? &at(low) : nullptr;
}

void LineQueue::close(Line& line) {
    line.open = false;
    closed_bytes_ += line.text.size();
    print_closed();
}

void LineQueue::hurry(std::uint64_t time_ns) {
    while (size_ != 0 && at(0).time_ns < time_ns) {
        print_first();
        print_closed();
    }
}

void LineQueue::print_first() {
    Line& line = at(0);
    if (!line.open) closed_bytes_ -= line.text.size();
    if (!line.text.empty()) {
        out_.text() += line.text;
        if (line.open) out_.text() += " ...";
        out_.text() += '\n';
        out_.wrote();
    }
    if (line.text.capacity() > max_kept_bytes) std::string().swap(line.text);
    first_ = (first_ + 1) % max_lines;
    --size_;
}

void LineQueue::print_closed() {
    while (size_ != 0 && !at(0).open) print_first();
}

}  // namespace upc::output
