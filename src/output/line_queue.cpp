#include "line_queue.hpp"

#include <algorithm>

namespace upc::output {
namespace {

// With lower limits, more calls are split into two lines. With higher ones, a long call holds back
// more output, and the memory for it.
constexpr std::size_t max_waiting_lines = 1U << 15U;
constexpr std::size_t max_waiting_bytes = 16U << 20U;
// Room for the usual line, so that it is allocated once.
constexpr std::size_t usual_line_bytes = 100;

}  // namespace

LineQueue::Line& LineQueue::push(std::uint64_t id, std::uint64_t time_ns) {
    while (lines_.size() == max_waiting_lines || closed_bytes_ > max_waiting_bytes) print_first();
    if (id == 0 && !lines_.empty()) id = lines_.back().id;
    Line& line = lines_.emplace_back(Line{.id = id, .time_ns = time_ns});
    line.text.reserve(usual_line_bytes);
    return line;
}

LineQueue::Line* LineQueue::find(std::uint64_t id) {
    const auto line = std::ranges::lower_bound(lines_, id, {}, &Line::id);
    return line != lines_.end() && line->id == id && line->open ? &*line : nullptr;
}

void LineQueue::close(Line& line) {
    line.open = false;
    closed_bytes_ += line.text.size();
    if (!lines_.front().open) print_first();
}

void LineQueue::hurry(std::uint64_t time_ns) {
    while (!lines_.empty() && lines_.front().time_ns < time_ns) print_first();
}

void LineQueue::print_first() {
    do {
        const Line& line = lines_.front();
        if (!line.open) closed_bytes_ -= line.text.size();
        if (!line.text.empty()) {
            out_.text().append(line.text).append(line.open ? " ...\n" : "\n");
            out_.wrote();
        }
        lines_.pop_front();
    } while (!lines_.empty() && !lines_.front().open);
}

}  // namespace upc::output
