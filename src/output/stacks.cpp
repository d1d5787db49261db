#include "uprobe-count/output/stacks.hpp"

#include <algorithm>

#include "report_parts.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/table.hpp"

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

// A probe set counts calls whose records were overwritten, and their callers are not known.
std::uint64_t calls_without_record(const ReportRow& row, std::span<const StackLine> entries) {
    std::uint64_t recorded = 0;
    for (const StackLine& entry : entries) recorded += entry.calls;
    return row.calls - std::min(row.calls, recorded);
}

void write_figures(JsonOut& json, const StackLine& figures, bool raw) {
    const auto time = [&](pairing::Elapsed elapsed, std::uint64_t divisor = 1) {
        return figures.timed == 0 ? std::nullopt : std::optional(elapsed.shown_ns(raw) / divisor);
    };
    json.member("calls", figures.calls).member("timed", figures.timed);
    json.member("total_ns", time(figures.total)).member("self_ns", time(figures.self));
    json.member("mean_ns", time(figures.sum, figures.timed)).member("max_ns", time(figures.max));
}

// What is printed for the callers of one row, or for its stacks.
struct Listing {
    const ReportRow& row;
    std::span<const StackLine> entries;
    bool of_stacks = false;
    bool raw = false;
    bool calls_exact = has_exact_calls(row, entries);

    [[nodiscard]] std::vector<std::string> labels(const StackLine& entry) const {
        if (entry.is_rest) return {"<others, past the limit>"};
        if (of_stacks) return lines_of(entry.backtrace);
        const Backtrace& stack = entry.backtrace;
        return {
            printable(stack.caller ? stack.caller->text() : "<unknown: " + stack.stopped + ">")};
    }

    [[nodiscard]] std::vector<std::string> cells(const StackLine& entry) const {
        const std::string calls = (calls_exact ? "" : ">=") + format_count(entry.calls);
        if (entry.timed == 0) return {"-", "-", calls};
        const std::uint64_t mean_ns = entry.sum.shown_ns(raw) / entry.timed;
        if (!raw && entry.sum.shown_ns(raw) < entry.resolution_ns) {
            return {marked_duration(0, entry.resolution_ns, !row.times_exact),
                    "<" + aligned_duration(entry.resolution_ns / entry.timed), calls};
        }
        return {marked_duration(entry.total.shown_ns(raw), 0, !row.times_exact),
                aligned_duration(mean_ns), calls};
    }

    [[nodiscard]] std::string text(const ReportStyle& style) const {
        const std::size_t limit = style.all_rows ? SIZE_MAX : of_stacks ? max_stacks : max_callers;
        const std::size_t shown = std::min(limit, entries.size());
        Table table{{{"TOTAL"}, {"MEAN"}, {"CALLS"}, {of_stacks ? "STACK" : "CALLER", true}}};
        for (const StackLine& entry : entries.first(shown)) {
            std::vector<std::string> figures = cells(entry);
            for (std::string& label : labels(entry)) {
                table.rows.push_back(std::exchange(figures, {"", "", ""}));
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
        const std::uint64_t calls = calls_without_record(row, entries);
        return calls == 0 ? "" : fmt::format("and {} with no record\n", plural(calls, "call"));
    }
};

}  // namespace

bool has_exact_calls(const ReportRow& row, std::span<const StackLine> entries) {
    return row.calls_exact && calls_without_record(row, entries) == 0;
}

std::vector<std::string> frame_texts(const Backtrace& stack) {
    std::vector<std::string> texts;
    for (const auto& frame : stack.frames) {
        texts.push_back(frame->text() + (frame->is_inlined ? " [inlined]" : "") +
                        (frame->follows_gap ? " [frames may be missing above]" : ""));
    }
    return texts;
}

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

void write_stack_figures(JsonOut& json, const ReportRow& row, bool raw) {
    const auto write = [&](std::string_view key, const std::vector<StackLine>& entries) {
        if (entries.empty()) return;
        const bool calls_exact = has_exact_calls(row, entries);
        json.key(key).open('[');
        for (const StackLine& entry : entries) {
            const auto& caller = entry.backtrace.caller;
            json.open('{');
            if (&entries == &row.stacks) {
                write_stack(json, entry.backtrace);
            } else {
                write_stack(json, {.caller = caller});
                write_frame(json, caller ? *caller : StackFrame());
            }
            if (entry.is_rest) json.member("other_keys", true);
            write_figures(json, entry, raw);
            json.member("calls_exact", calls_exact).member("times_exact", row.times_exact);
            json.close('}');
        }
        json.close(']');
    };
    write("callers", row.callers);
    write("stacks", row.stacks);
}

std::string stack_tables(const statistics::Report& report, const ReportStyle& style,
                         std::span<const ReportRow* const> rows) {
    if (style.callers == ReportStyle::Callers::hidden) return {};
    const bool raw = report.selection.raw;
    const std::vector<std::string> titles =
        row_titles(rows, report.query, style, std::string_view("Callers of :").size());
    const bool is_split_already = std::ranges::count(report.query.by, "caller") != 0;
    std::string out;
    std::size_t count = 0;
    for (std::size_t index = 0; index < rows.size(); ++index) {
        const ReportRow* row = rows[index];
        const bool lists_callers = !row->callers.empty() && !is_split_already;
        if (!lists_callers && row->stacks.empty()) continue;
        if (style.callers == ReportStyle::Callers::mentioned) {
            return wrapped("\nThe callers are left out; --all shows them.\n", style.columns);
        }
        if (++count > max_rows && !style.all_rows) continue;
        const std::string& title = titles[index];
        if (lists_callers) {
            out += fmt::format("\nCallers of {}:\n{}", title,
                               Listing{*row, row->callers, false, raw}.text(style));
        }
        if (!row->stacks.empty()) {
            out += fmt::format("\nStacks of {}:\n{}", title,
                               Listing{*row, row->stacks, true, raw}.text(style));
        }
    }
    if (count <= max_rows || style.all_rows) return out;
    return out + fmt::format("\nThe callers of {} are left out; --all shows them.\n",
                             plural(count - max_rows, "more probe"));
}

std::string with_stacks(const std::string& table, std::span<const statistics::SlowCall> calls,
                        std::optional<std::size_t> columns) {
    constexpr std::size_t indent = 10;
    const std::vector<std::string_view> lines = split(table, '\n');
    std::string out;
    for (std::size_t index = 0; index < lines.size(); ++index) {
        std::string line(lines[index]);
        if (index >= 1 && index <= calls.size() && calls[index - 1].stack) {
            const Backtrace& stack = *calls[index - 1].stack;
            append_stack(line, stack, indent);
            if (columns && stack.frames.empty() && width_of(line) > *columns) {
                line.insert(lines[index].size(), "\n" + std::string(indent - 2, ' '));
            }
        }
        out += line + '\n';
    }
    return out;
}

}  // namespace upc::output
