#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/output/fitting.hpp"

namespace upc::output {

// Columns of printable text, aligned and fitted to a terminal.
struct Table {
    struct Column {
        std::string heading;
        bool left = false;  // text, which may be shortened; otherwise numbers
        // Where the table is too wide, the columns with the highest go first. 0 always stays.
        // Those below 0 go only if text would be unreadable: the lowest first, and equals together.
        int dispensable = 0;
        std::size_t min_width = 0;
    };

    std::vector<Column> columns;
    std::vector<std::vector<std::string>> rows;

    [[nodiscard]] std::string render(std::optional<std::size_t> width, bool colour) const;
};

// A duration whose digits line up with those of others in a column.
std::string aligned_duration(std::uint64_t nanoseconds);
// "  1.234567": seconds since the start.
void append_clock(std::string& out, std::uint64_t since_start_ns);

}  // namespace upc::output
