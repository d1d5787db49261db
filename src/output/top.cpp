#include "uprobe-count/output/top.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/report.hpp"
#include "uprobe-count/output/table.hpp"

namespace upc::output {
namespace {

using statistics::CallRate;
using statistics::ReportRow;
using Look = ScreenLine::Look;
using TopFigure = std::optional<double>;

constexpr std::size_t max_search_bytes = 200;
// Less than this is all given to the table.
constexpr std::size_t least_height_with_footer = 7;

struct Line {
    const ReportRow& row;
    const CallRate& pace;
    const statistics::Times* times;
    bool rate_exact;
    bool max_exact;
};

Line line_of(const statistics::LiveStatistics& figures, std::size_t index, bool overall) {
    const ReportRow& row = figures.report.rows[index];
    return {row, (overall ? figures.overall : figures.recent)[index],
            row.times(figures.report.selection.raw),
            overall ? row.calls_exact : !figures.lost_recently,
            overall ? row.times_exact : !figures.lost_recently};
}

template <auto Member>
TopFigure paced(const Line& line) {
    return line.pace.*Member;
}

template <std::uint64_t statistics::Times::*Member>
TopFigure summed(const Line& line) {
    return line.times == nullptr ? TopFigure() : TopFigure(line.times->*Member);
}

TopFigure calls(const Line& line) {
    return line.row.calls;
}

std::string rate_text(const Line& line, double rate) {
    const std::string text =
        rate > 0 && rate < 9.95 ? fmt::format("{:.2g}", rate) : format_count(std::llround(rate));
    return line.rate_exact ? text : ">=" + text;
}

std::string calls_text(const Line& line, double /*calls*/) {
    return (line.row.calls_exact ? "" : ">=") + format_count(line.row.calls);
}

std::string call_time_text(const Line& line, double time_ns) {
    return marked_duration(std::llround(time_ns), line.pace.resolution_ns, false);
}

std::string max_time_text(const Line& line, double time_ns) {
    return marked_duration(std::llround(time_ns), line.pace.resolution_ns, !line.max_exact);
}

std::string summed_time_text(const Line& line, double time_ns) {
    const bool too_short = line.row.below_resolution;
    return marked_duration(std::llround(time_ns),
                           too_short ? line.pace.resolution_ns * line.row.timed : 0,
                           !line.row.times_exact);
}

struct TopColumn {
    std::string_view name;
    char key;
    std::string_view heading;
    std::size_t width;  // the least, so that the table does not shake as its figures change
    int dispensable;
    TopFigure (*figure)(const Line&);
    std::string (*text)(const Line&, double);
};

constexpr auto top_columns = std::to_array<TopColumn>({
    {"rate", 'r', "CALLS/S", 9, 0, paced<&CallRate::calls_per_second>, rate_text},
    {"mean", 'm', "MEAN", 8, 0, paced<&CallRate::mean_ns>, call_time_text},
    {"p99", 'p', "P99", 8, 1, paced<&CallRate::p99_ns>, call_time_text},
    {"max", 'x', "MAX", 8, 5, paced<&CallRate::max_ns>, max_time_text},
    {"calls", 'c', "CALLS", 9, 2, calls, calls_text},
    {"total", 't', "TOTAL", 8, 3, summed<&statistics::Times::total_ns>, summed_time_text},
    {"self", 's', "SELF", 8, 4, summed<&statistics::Times::self_ns>, summed_time_text},
    {"name", 'n', "NAME", 0, 0, nullptr, nullptr},
});

std::string cell(const TopColumn& column, const Line& line) {
    if (column.figure == nullptr) {
        if (!line.row.stopped_after_ns) return printable(line.row.name);
        return printable(line.row.name) + (line.row.restarted ? " (restarted)" : " (stopped)");
    }
    const TopFigure figure = column.figure(line);
    return figure ? column.text(line, *figure) : "-";
}

Table empty_table(std::size_t sort_column, bool reversed) {
    Table table;
    for (const TopColumn& column : top_columns) {
        const bool sorts = &column == &top_columns.at(sort_column);
        const bool is_name = column.figure == nullptr;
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

void TopView::show(statistics::LiveStatistics figures) {
    if (!paused_) figures_ = std::move(figures);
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
        if (key == KeyPress::end) first_row_ = figures_.report.rows.size();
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
    const std::vector<ReportRow>& all = figures_.report.rows;
    const TopColumn& column = top_columns.at(sort_column_);
    std::vector<std::size_t> rows;
    std::vector<TopFigure> figures(all.size());
    for (std::size_t index = 0; index < all.size(); ++index) {
        if (!contains(all[index].name, search_)) continue;
        rows.push_back(index);
        if (column.figure != nullptr)
            figures[index] = column.figure(line_of(figures_, index, overall_));
    }
    // Rows without the figure come last in either direction.
    std::ranges::stable_sort(rows, [&](std::size_t left, std::size_t right) {
        if (figures[left].has_value() != figures[right].has_value())
            return figures[left].has_value();
        if (reversed_) std::swap(left, right);
        if (column.figure == nullptr) return all[left].name < all[right].name;
        return std::pair(figures[left], all[left].calls) >
               std::pair(figures[right], all[right].calls);
    });
    return rows;
}

std::string TopView::title(std::size_t rows) const {
    std::string text = fmt::format("{}{}  {}", paused_ ? "PAUSED  " : "",
                                   clock_text(figures_.elapsed_ns), plural(rows, "probe"));
    if (rows > page_rows_) {
        text += fmt::format(" ({} to {})", format_count(first_row_ + 1),
                            format_count(first_row_ + page_rows_));
    }
    if (!search_.empty()) text += fmt::format(" with '{}'", printable(search_));
    return text + (overall_ ? "  since the start  " : "  last interval  ") + printable(subject_);
}

std::vector<ScreenLine> TopView::footer(std::size_t width, const std::string& message) const {
    std::vector<ScreenLine> lines;
    const std::vector<Diagnostic> warnings = report_warnings(figures_.report);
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
    for (std::size_t at = first_row_; at < std::min(rows.size(), first_row_ + page_rows_); ++at) {
        const Line line = line_of(figures_, rows[at], overall_);
        std::vector<std::string>& cells = table.rows.emplace_back();
        for (const TopColumn& column : top_columns) cells.push_back(cell(column, line));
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
