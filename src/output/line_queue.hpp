#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "uprobe-count/output/buffered_stream.hpp"

namespace upc::output {

// A call's line is complete only when it returns, after those of its callees, yet it must come
// before them. So lines wait here, in order of entry, behind the oldest that is still open. When
// too many wait, that one is printed as far as it goes, and its end gets a line of its own.
class LineQueue {
public:
    struct Line {
        std::uint64_t id = 0;
        std::uint64_t time_ns = 0;
        bool open = true;
        std::string text;  // without its newline; an empty line is not printed
    };

    explicit LineQueue(BufferedStream& out) : out_(out) {}

    // Empty and open. An id of 0 is for a line that no find() will ask for.
    Line& push(std::uint64_t id, std::uint64_t time_ns);
    // Null if it has been printed already.
    Line* find(std::uint64_t id);
    void close(Line& line);
    // Stops waiting for the calls that began before this time.
    void hurry(std::uint64_t time_ns);

private:
    // And the closed lines that waited for it.
    void print_first();

    BufferedStream& out_;
    std::deque<Line> lines_;
    std::size_t closed_bytes_ = 0;
};

}  // namespace upc::output
