#include "uprobe-count/output/table.hpp"

#include <algorithm>
#include <array>

#include "uprobe-count/base/units.hpp"

namespace upc::output {
namespace {

constexpr std::size_t gap = 2;
// Columns are dropped to give a name this much room, and no name is cut to less than the second.
constexpr std::size_t wanted_text_width = 28;
constexpr std::size_t min_text_width = 12;
constexpr std::size_t readable_text_width = 20;

// A width of 0 leaves the column out.
void fit(const std::vector<Table::Column>& columns, std::vector<std::size_t>& widths,
         std::size_t room) {
    const auto needed = [&](std::size_t text_width) {
        std::size_t sum = 0;
        for (std::size_t index = 0; index < widths.size(); ++index) {
            if (widths[index] == 0) continue;
            sum +=
                gap + (columns[index].left ? std::min(widths[index], text_width) : widths[index]);
        }
        return sum;
    };
    while (needed(wanted_text_width) > room + gap) {
        std::size_t worst = 0;
        const auto rank = [&](std::size_t at) {
            return widths[at] == 0 ? 0 : columns[at].dispensable;
        };
        for (std::size_t index = 0; index < widths.size(); ++index) {
            if (rank(index) > rank(worst)) worst = index;
        }
        if (rank(worst) == 0) break;
        widths[worst] = 0;
    }
    const int lowest = std::ranges::min(columns, {}, &Table::Column::dispensable).dispensable;
    for (int rank = lowest; rank < 0 && needed(readable_text_width) > room + gap; ++rank) {
        for (std::size_t index = 0; index < widths.size(); ++index) {
            if (columns[index].dispensable == rank) widths[index] = 0;
        }
    }
    std::size_t text_width = std::max(room, min_text_width);
    while (text_width > min_text_width && needed(text_width) > room + gap) --text_width;
    for (std::size_t index = 0; index < widths.size(); ++index) {
        if (columns[index].left) widths[index] = std::min(widths[index], text_width);
    }
}

std::vector<std::vector<std::string>> fitted_rows(const Table& table,
                                                  std::span<const std::size_t> widths) {
    std::vector<std::vector<std::string>> rows = table.rows;
    for (std::size_t index = 0; index < widths.size(); ++index) {
        if (!table.columns[index].left || widths[index] == 0) continue;
        std::vector<std::string> cells;
        for (const auto& row : rows) cells.push_back(index < row.size() ? row[index] : "");
        cells = shortened_apart(cells, widths[index]);
        for (std::size_t at = 0; at < rows.size(); ++at) {
            if (index < rows[at].size()) rows[at][index] = std::move(cells[at]);
        }
    }
    return rows;
}

}  // namespace

std::string aligned_duration(std::uint64_t nanoseconds) {
    const std::string text = format_duration(nanoseconds);
    return text.ends_with(" s") ? text + " " : text;
}

void append_clock(std::string& out, std::uint64_t since_start_ns) {
    constexpr std::size_t min_width = 11;
    std::array<char, 24> text;
    text.fill(' ');
    std::size_t begin = text.size();
    std::uint64_t rest = since_start_ns / 1000;
    for (int decimal = 0; decimal < 6; ++decimal, rest /= 10) {
        text[--begin] = static_cast<char>('0' + rest % 10);
    }
    text[--begin] = '.';
    do {
        text[--begin] = static_cast<char>('0' + rest % 10);
    } while ((rest /= 10) != 0);
    begin = std::min(begin, text.size() - min_width);
    out.append(&text[begin], text.size() - begin);
}

std::string Table::render(std::optional<std::size_t> width, bool colour) const {
    std::vector<std::string> headings;
    std::vector<std::size_t> widths;
    for (const Column& column : columns) {
        headings.push_back(column.heading);
        widths.push_back(std::max(width_of(column.heading), column.min_width));
    }
    for (const std::vector<std::string>& row : rows) {
        for (std::size_t index = 0; index < row.size(); ++index) {
            widths[index] = std::max(widths[index], width_of(row[index]));
        }
    }
    std::vector<std::vector<std::string>> fitted;
    if (width && !columns.empty()) {
        fit(columns, widths, *width);
        fitted = fitted_rows(*this, widths);
    }

    std::string out;
    const auto append_row = [&](const std::vector<std::string>& row) {
        const std::size_t begin = out.size();
        for (std::size_t index = 0; index < row.size(); ++index) {
            if (widths[index] == 0) continue;
            const std::string cell = shortened(row[index], widths[index]);
            const std::size_t padding = widths[index] - width_of(cell);
            if (!columns[index].left) out.append(padding, ' ');
            out += cell;
            if (index + 1 < row.size()) out.append(gap + (columns[index].left ? padding : 0), ' ');
        }
        while (out.size() > begin && out.back() == ' ') out.pop_back();
    };
    if (colour) out += "\x1b[1m";
    append_row(headings);
    out += colour ? "\x1b[0m\n" : "\n";
    for (const std::vector<std::string>& row : fitted.empty() ? rows : fitted) {
        append_row(row);
        out += '\n';
    }
    return out;
}

}  // namespace upc::output
