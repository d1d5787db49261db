#include "uprobe-count/output/top.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "report_parts.hpp"
#include "sums.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/report.hpp"
#include "uprobe-count/output/table.hpp"

namespace upc::output {
namespace {

using statistics::CallRate;
using statistics::ReportRow;
using statistics::Time;
using Look = ScreenLine::Look;

constexpr std::size_t max_search_bytes = 200;
// Less than this is all given to the table.
constexpr std::size_t least_height_with_footer = 7;

struct TopRow {
    const ReportRow& row;
    const CallRate& rate;
};

TopRow row_at(const statistics::LiveStatistics& live, std::size_t index, bool overall) {
    return {live.report.rows[index], (overall ? live.overall : live.recent)[index]};
}

struct TopCell {
    std::optional<double> number;  // to sort by
    std::string text = "-";
};

TopCell rate_cell(const TopRow& row) {
    if (!row.rate.calls_per_second) return {};
    const double rate = *row.rate.calls_per_second;
    const std::string text =
        rate > 0 && rate < 9.95 ? fmt::format("{:.2g}", rate) : format_count(std::llround(rate));
    return {rate, std::string(row.rate.summary.calls().mark()) + text};
}

TopCell calls_cell(const TopRow& row) {
    return {row.row.summary.calls().value, count_cell(row.row.summary.calls())};
}

// Sums are always those since the start.
template <Time Which>
TopCell top_time_cell(const TopRow& row) {
    const bool is_sum = Which == Time::total || Which == Time::self;
    const auto time = (is_sum ? row.row.summary : row.rate.summary).time(Which);
    return time ? TopCell{time->value, time_cell(time)} : TopCell();
}

TopCell top_name_cell(const TopRow& row) {
    const char* const state = row.row.restarted ? " (restarted)" : " (stopped)";
    return {.text = printable(row.row.name) + (row.row.stopped_after_ns ? state : "")};
}

struct TopColumn {
    std::string_view name;
    char key;
    std::string_view heading;
    std::size_t width;  // the least, so that the table does not shake as its numbers change
    int dispensable;
    TopCell (*cell)(const TopRow&);

    [[nodiscard]] bool is_name() const { return name == "name"; }
};

constexpr auto top_columns = std::to_array<TopColumn>({
    {"rate", 'r', "CALLS/S", 9, 0, rate_cell},
    {"mean", 'm', "MEAN", 8, 0, top_time_cell<Time::mean>},
    {"p99", 'p', "P99", 8, 1, top_time_cell<Time::p99>},
    {"max", 'x', "MAX", 8, 5, top_time_cell<Time::max>},
    {"calls", 'c', "CALLS", 9, 2, calls_cell},
    {"total", 't', "TOTAL", 8, 3, top_time_cell<Time::total>},
    {"self", 's', "SELF", 8, 4, top_time_cell<Time::self>},
    {"name", 'n', "NAME", 0, 0, top_name_cell},
});

Table empty_table(std::size_t sort_column, bool reversed) {
    Table table;
    for (const TopColumn& column : top_columns) {
        const bool sorts = &column == &top_columns.at(sort_column);
        const bool is_name = column.is_name();
        const std::string_view arrow = !sorts ? "" : reversed != is_name ? "^" : "v";
        table.columns.push_back(
            {fmt::format("{:>{}}", std::string(arrow).append(column.heading), column.width),
             is_name, sorts ? 0 : column.dispensable});
    }
    return table;
}

bool contains(std::string_view text, std::string_view part) {
    const auto lower = [](unsigned char c) { return std::tolower(c); };
    return part.empty() || !std::ranges::search(text, part, {}, lower, lower).empty();
}

std::string clock_text(std::uint64_t nanoseconds) {
    const std::uint64_t seconds = nanoseconds / 1'000'000'000;
    return fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace

std::vector<std::string> TopView::column_names() {
    std::vector<std::string> names;
    for (const TopColumn& column : top_columns) names.emplace_back(column.name);
    return names;
}

TopView::TopView(std::string subject, const std::string& sort, std::string quit_label)
    : subject_(std::move(subject)), quit_label_(std::move(quit_label)) {
    const auto* chosen = std::ranges::find(top_columns, sort, &TopColumn::name);
    if (chosen != top_columns.end()) sort_column_ = chosen - top_columns.begin();
}

void TopView::show(statistics::LiveStatistics live) {
    if (!paused_) live_ = std::move(live);
}

void TopView::sort_by(std::size_t column) {
    reversed_ = column == sort_column_ && !reversed_;
    sort_column_ = column;
    first_row_ = 0;
}

void TopView::edit_search(KeyPress key) {
    first_row_ = 0;
    searching_ = key != KeyPress::enter && key != KeyPress::escape;
    if (key == KeyPress::escape) search_.clear();
    if (key == KeyPress::backspace) {
        while (!search_.empty() && (search_.back() & 0xc0) == 0x80) search_.pop_back();
        if (!search_.empty()) search_.pop_back();
    } else if (key >= KeyPress{' '} && search_.size() < max_search_bytes) {
        search_ += static_cast<char>(key);
    }
}

bool TopView::press(KeyPress key) {
    const auto* column =
        std::ranges::find(top_columns, key, [](auto& each) { return KeyPress{each.key}; });
    if (key >= KeyPress::up) {
        if (key == KeyPress::up) first_row_ -= std::min<std::size_t>(first_row_, 1);
        if (key == KeyPress::down) ++first_row_;
        if (key == KeyPress::page_up) first_row_ -= std::min(first_row_, page_rows_);
        if (key == KeyPress::page_down) first_row_ += page_rows_;
        if (key == KeyPress::home) first_row_ = 0;
        if (key == KeyPress::end) first_row_ = live_.report.rows.size();
    } else if (searching_ || key == KeyPress::escape) {
        edit_search(key);
    } else if (column != top_columns.end()) {
        sort_by(column - top_columns.begin());
    } else {
        overall_ ^= key == KeyPress{'a'};
        paused_ ^= key == KeyPress{' '};
        searching_ = key == KeyPress{'/'};
        return key != KeyPress{'q'} && key != KeyPress{'Q'};
    }
    return true;
}

std::vector<std::size_t> TopView::ordered_rows() const {
    const std::vector<ReportRow>& all = live_.report.rows;
    const TopColumn& column = top_columns.at(sort_column_);
    std::vector<std::size_t> rows;
    std::vector<std::optional<double>> numbers(all.size());
    for (std::size_t index = 0; index < all.size(); ++index) {
        if (!contains(all[index].name, search_)) continue;
        rows.push_back(index);
        numbers[index] = column.cell(row_at(live_, index, overall_)).number;
    }
    // Rows without the number come last in either direction.
    std::ranges::stable_sort(rows, [&](std::size_t left, std::size_t right) {
        if (numbers[left].has_value() != numbers[right].has_value())
            return numbers[left].has_value();
        if (reversed_) std::swap(left, right);
        if (column.is_name()) return all[left].name < all[right].name;
        return std::pair(numbers[left], all[left].summary.calls().value) >
               std::pair(numbers[right], all[right].summary.calls().value);
    });
    return rows;
}

std::string TopView::title(std::size_t rows) const {
    std::string text = fmt::format("{}{}  {}", paused_ ? "PAUSED  " : "",
                                   clock_text(live_.elapsed_ns), plural(rows, "probe"));
    if (rows > page_rows_) {
        text += fmt::format(" ({} to {})", format_count(first_row_ + 1),
                            format_count(first_row_ + page_rows_));
    }
    if (!search_.empty()) text += fmt::format(" with '{}'", printable(search_));
    return text + (overall_ ? "  since the start  " : "  last interval  ") + printable(subject_);
}

std::vector<ScreenLine> TopView::footer(std::size_t width, const std::string& message) const {
    std::vector<ScreenLine> lines;
    const std::vector<Diagnostic> warnings = report_warnings(live_.report);
    if (!warnings.empty()) lines.push_back({printable(warnings.front().message), Look::warning});
    if (!message.empty()) lines.push_back({"> " + printable(message), Look::faint});
    if (searching_) {
        lines.push_back({"find: " + printable(search_) + "_", Look::title});
        return lines;
    }
    std::string keys = "q " + quit_label_;
    for (const std::string_view more : {"r m p x c t s n sort", "/ find",
                                        overall_ ? "a interval" : "a all time", "space pause"}) {
        if (keys.size() + 2 + more.size() <= width) keys.append("  ").append(more);
    }
    lines.push_back({std::move(keys), Look::faint});
    return lines;
}

std::vector<ScreenLine> TopView::lines(std::size_t width, std::size_t height,
                                       const std::string& message) {
    std::vector<ScreenLine> below;
    if (height >= least_height_with_footer) below = footer(width, message);
    const std::vector<std::size_t> rows = ordered_rows();
    page_rows_ = std::max<std::size_t>(height - below.size(), 3) - 2;
    first_row_ = std::min(first_row_, rows.size() - std::min(rows.size(), page_rows_));

    Table table = empty_table(sort_column_, reversed_);
    for (const std::string& sum : live_.report.query.sums)
        table.columns.insert(table.columns.end() - 1, {printable(statistics::sum_label(sum))});
    for (std::size_t at = first_row_; at < std::min(rows.size(), first_row_ + page_rows_); ++at) {
        const TopRow row = row_at(live_, rows[at], overall_);
        std::vector<std::string>& cells = table.rows.emplace_back();
        for (const TopColumn& column : top_columns) cells.push_back(column.cell(row).text);
        for (const statistics::SumSummary& sum : row.row.sums)
            cells.insert(cells.end() - 1, sum_cell(sum));
    }
    std::vector<ScreenLine> lines = {{title(rows.size()), Look::title}};
    const std::string text = table.render(width, false);
    for (const std::string_view line : split(text, '\n')) {
        lines.push_back({std::string(line), lines.size() == 1 ? Look::heading : Look::plain});
    }
    lines.resize(height - below.size());
    lines.insert(lines.end(), below.begin(), below.end());
    return lines;
}

}  // namespace upc::output
