#include "stacks.hpp"

#include <algorithm>

#include "report_parts.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/table.hpp"
#include "uprobe-count/output/value.hpp"

namespace upc::output {
namespace {

using model::Backtrace;
using model::StackFrame;
using statistics::ReportRow;
using statistics::StackLine;

// Without --all.
constexpr std::size_t max_rows = 20;
constexpr std::size_t max_callers = 10;
constexpr std::size_t max_stacks = 5;

std::vector<std::string> lines_of(const Backtrace& stack) {
    std::vector<std::string> lines;
    for (const std::string& frame : frame_texts(stack)) {
        lines.push_back(fmt::format("#{:<2} {}", lines.size(), printable(frame)));
    }
    if (!stack.stopped.empty()) lines.push_back("... " + printable(stack.stopped));
    return lines;
}

void write_frame(JsonOut& json, const StackFrame& frame) {
    json.member("function", or_null(frame.function)).member("file", or_null(frame.file));
    json.member("line", frame.line == 0 ? std::nullopt : std::optional(frame.line));
    json.member("binary", or_null(frame.binary));
    if (frame.address) json.member("address", fmt::format("{:#x}", *frame.address));
    if (frame.is_inlined) json.member("inlined", true);
    if (frame.follows_gap) json.member("follows_gap", true);
}

// What is printed for the callers of one row, or for its stacks.
struct Listing {
    const statistics::StackTable& stacks;
    bool of_stacks = false;

    [[nodiscard]] std::vector<std::string> labels(const StackLine& entry) const {
        if (entry.is_rest) return {"<others, past the limit>"};
        if (of_stacks) return lines_of(entry.backtrace);
        const Backtrace& stack = entry.backtrace;
        return {
            printable(stack.caller ? stack.caller->text() : "<unknown: " + stack.stopped + ">")};
    }

    [[nodiscard]] std::string text(const ReportStyle& style) const {
        const std::span entries = stacks.lines;
        const std::size_t limit = style.all_rows ? SIZE_MAX : of_stacks ? max_stacks : max_callers;
        const std::size_t shown = std::min(limit, entries.size());
        Table table{{{"TOTAL"}, {"MEAN"}, {"CALLS"}, {of_stacks ? "STACK" : "CALLER", true}}};
        for (const StackLine& entry : entries.first(shown)) {
            std::vector<std::string> cells = {
                time_cell(entry.summary.time(statistics::Time::total)),
                time_cell(entry.summary.time(statistics::Time::mean)),
                count_cell(entry.summary.calls())};
            for (std::string& label : labels(entry)) {
                table.rows.push_back(std::exchange(cells, {"", "", ""}));
                table.rows.back().push_back(std::move(label));
            }
        }
        std::string out =
            table.render(of_stacks ? std::nullopt : style.columns, style.colour) + notes();
        if (shown == entries.size()) return out;
        return out + fmt::format(
                         "and {}; --all shows them\n",
                         plural(entries.size() - shown, of_stacks ? "more stack" : "more caller"));
    }

    [[nodiscard]] std::string notes() const {
        const std::uint64_t calls = stacks.calls_without_record;
        return calls == 0 ? "" : fmt::format("and {} with no record\n", plural(calls, "call"));
    }
};

}  // namespace

void append_stack(std::string& line, const Backtrace& stack, std::size_t indent) {
    if (stack.frames.empty()) {
        line += "  from " + printable(stack.caller_text());
        return;
    }
    for (const std::string& frame : lines_of(stack)) line.append("\n").append(indent, ' ') += frame;
}

void write_stack(JsonOut& json, const Backtrace& stack) {
    json.member("caller", stack.caller ? std::optional(stack.caller->text()) : std::nullopt);
    if (stack.frames.empty()) return;
    json.key("stack").open('[');
    for (const auto& frame : stack.frames) {
        write_frame(json.open('{'), *frame);
        json.close('}');
    }
    json.close(']').member("stack_stopped", or_null(stack.stopped));
}

void write_stack_tables(JsonOut& json, const ReportRow& row) {
    using enum statistics::Time;
    const auto write = [&](std::string_view key, const std::vector<StackLine>& entries) {
        if (entries.empty()) return;

        json.key(key).open('[');
        for (const StackLine& entry : entries) {
            const auto& caller = entry.backtrace.caller;
            json.open('{');
            if (&entries == &row.stacks.lines) {
                write_stack(json, entry.backtrace);
            } else {
                write_stack(json, {.caller = caller});
                write_frame(json, caller ? *caller : StackFrame());
            }
            if (entry.is_rest) json.member("other_keys", true);
            const statistics::CallSummary& summary = entry.summary;
            json.member("calls", summary.calls().value).member("timed", summary.timed());
            write_chosen_times(json, summary, {total, self, mean, max});
            json.member("calls_exact", summary.coverage().all_calls)
                .member("times_exact", summary.coverage().all_times);
            json.close('}');
        }
        json.close(']');
    };
    write("callers", row.callers.lines);
    write("stacks", row.stacks.lines);
}

std::string stack_tables(const statistics::Report& report, const ReportStyle& style,
                         std::span<const ReportRow* const> rows) {
    if (style.callers == ReportStyle::Callers::hidden) return {};

    const std::vector<std::string> titles =
        row_titles(rows, report.query, style, std::string_view("Callers of :").size());
    const bool is_split_already = std::ranges::count(report.query.by, "caller") != 0;
    std::string out;
    std::size_t count = 0;
    for (std::size_t index = 0; index < rows.size(); ++index) {
        const ReportRow* row = rows[index];
        const bool lists_callers = !row->callers.lines.empty() && !is_split_already;
        if (!lists_callers && row->stacks.lines.empty()) continue;
        if (style.callers == ReportStyle::Callers::mentioned) {
            return wrapped("\nThe callers are left out; --all shows them.\n", style.columns);
        }
        if (++count > max_rows && !style.all_rows) continue;
        const std::string& title = titles[index];
        if (lists_callers) {
            out += fmt::format("\nCallers of {}:\n{}", title,
                               Listing{row->callers, false}.text(style));
        }
        if (!row->stacks.lines.empty()) {
            out +=
                fmt::format("\nStacks of {}:\n{}", title, Listing{row->stacks, true}.text(style));
        }
    }
    if (count <= max_rows || style.all_rows) return out;
    return out + fmt::format("\nThe callers of {} are left out; --all shows them.\n",
                             plural(count - max_rows, "more probe"));
}

std::string with_stack(std::string_view line, const std::optional<Backtrace>& stack,
                       std::optional<std::size_t> columns) {
    constexpr std::size_t indent = 10;
    std::string out(line);
    if (stack) {
        append_stack(out, *stack, indent);
        if (columns && stack->frames.empty() && width_of(out) > *columns)
            out.insert(line.size(), "\n" + std::string(indent - 2, ' '));
    }
    return out + '\n';
}

}  // namespace upc::output
