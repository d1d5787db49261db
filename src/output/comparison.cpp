#include "uprobe-count/output/comparison.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "sums.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/json.hpp"
#include "uprobe-count/output/table.hpp"

namespace upc::output {
namespace {

using statistics::Change;
using statistics::Comparison;
using statistics::Completeness;
using statistics::RowChange;
using Verdict = Change::Verdict;

constexpr int comparison_schema = 1;

std::optional<std::uint64_t> whole(std::optional<double> statistic) {
    if (!statistic) return std::nullopt;
    return static_cast<std::uint64_t>(std::clamp(std::round(*statistic), 0.0, 0x1p63));
}

std::string name_of(const RowChange& row) {
    return printable(row.binary.empty() ? row.name : fmt::format("{} [{}]", row.name, row.binary));
}

std::string number_text(std::optional<double> statistic, std::string (*format)(std::uint64_t)) {
    return statistic ? format(whole(statistic).value_or(0)) : "-";
}

std::string percent_text(double percent) {
    if (std::isinf(percent)) return "from 0";
    if (percent == 0) return "0%";
    if (std::abs(percent) < 0.1) return fmt::format("{:+.1g}%", percent);
    if (percent >= 900) return fmt::format("x{:.0f}", percent / 100 + 1);
    return fmt::format("{:+.{}f}%", percent, std::abs(percent) < 10 ? 1 : 0);
}

char mark_of(const Change& change) {
    switch (change.verdict) {
    case Verdict::noise: return change.before == change.after ? ' ' : '~';
    case Verdict::too_few: return '?';
    case Verdict::incomplete: return '!';
    default: return change.steady ? '*' : ' ';
    }
}

std::string change_text(const Change& change) {
    const std::optional<double> percent = change.percent();
    return percent ? percent_text(*percent) + mark_of(change) : "";
}

std::string margin_text(const Change& change) {
    if (!change.margin || change.before.value_or(0) == 0) return "";
    const double percent = *change.margin * 100 / change.before.value_or(1);
    return percent > 999 ? ">999%" : fmt::format("{:.{}f}%", percent, percent < 10 ? 1 : 0);
}

std::string_view presence(const RowChange& row) {
    if (!row.calls.before) return "after";
    return row.calls.after ? "both" : "before";
}

bool was_called(const RowChange& row) {
    return row.calls.before.value_or(0) + row.calls.after.value_or(0) > 0;
}

std::string sum_text(std::optional<double> number, Completeness completeness) {
    if (!number) return "-";
    const model::Value value{.kind = model::Value::Kind::floating, .floating = *number};
    return sum_cell({.sum = value, .completeness = completeness});
}

// Narrow terminals lose the statistics from before first, since the changes imply them.
Table table_of(std::span<const RowChange* const> rows, std::span<const std::string> sums) {
    const bool timed = std::ranges::any_of(
        rows, [](const RowChange* row) { return row->total_ns.before || row->total_ns.after; });
    Table table;
    if (timed) {
        table.columns = {{"TOTAL A", false, 3},
                         {"TOTAL B", false, -2},
                         {"CHANGE ", false, -2},
                         {"MEAN A", false, 4},
                         {"MEAN B"},
                         {"CHANGE "},
                         {"NOISE", false, 6}};
    }
    const int of_calls = timed ? -1 : 0;
    table.columns.insert(table.columns.end(), {{"CALLS A", false, 5},
                                               {"CALLS B", false, of_calls},
                                               {"CHANGE ", false, of_calls},
                                               {"NAME", true}});
    for (const std::string& sum : sums) {
        const std::string label = printable(statistics::sum_label(sum));
        table.columns.insert(table.columns.end() - 1,
                             {{label + " A", false, 1}, {label + " B"}, {"CHANGE "}});
    }
    for (const RowChange* row : rows) {
        std::vector<std::string>& cells = table.rows.emplace_back();
        const auto add = [&cells](const Change& change, std::string (*format)(std::uint64_t)) {
            const auto text = [&](std::optional<double> statistic, Completeness completeness) {
                std::string number = number_text(statistic, format);
                if (!statistic || completeness == Completeness::complete) return number;
                return completeness == Completeness::lower_bound
                           ? ">=" + number
                           : fmt::format("({})", trim(number));
            };
            cells.insert(cells.end(),
                         {text(change.before, change.completeness[0]),
                          text(change.after, change.completeness[1]), change_text(change)});
        };
        if (timed) {
            add(row->total_ns, aligned_duration);
            add(row->mean_ns, aligned_duration);
            cells.push_back(margin_text(row->mean_ns));
        }
        add(row->calls, format_count);
        if (!row->calls.before || !row->calls.after) {
            cells.back() = row->calls.before ? "only A " : "only B ";
        }
        for (const Change& sum : row->sums) {
            cells.insert(cells.end(), {sum_text(sum.before, sum.completeness[0]),
                                       sum_text(sum.after, sum.completeness[1]), change_text(sum)});
        }
        cells.push_back(name_of(*row));
    }
    return table;
}

std::string method_of(const Comparison& comparison) {
    const bool several_before = comparison.runs_before > 1;
    if (several_before != (comparison.runs_after > 1)) return "runs and batches of calls";
    return several_before ? "runs" : "batches of calls";
}

std::string legend(const Comparison& comparison, std::span<const RowChange* const> rows) {
    std::set<char> marks;
    for (const RowChange* row : rows) {
        marks.insert({mark_of(row->calls), mark_of(row->mean_ns), mark_of(row->total_ns)});
        for (const Change& sum : row->sums) marks.insert(mark_of(sum));
    }
    std::string text;
    if (marks.contains('~')) {
        text += fmt::format(
            "~ within noise: by Welch's test on {} at {:.0f}%, or under {:g}% of a time\n",
            method_of(comparison), statistics::comparison_confidence * 100,
            comparison.noise_floor_percent);
    }
    if (marks.contains('*')) {
        text += "* the typical call shows a change, but a few slow calls leave its size unsure\n";
    }
    if (marks.contains('?')) text += "? too few calls to tell a change from noise\n";
    if (marks.contains('!'))
        text +=
            "! not comparable: records are missing, a probe was stopped, or the filters differ\n";
    if (std::ranges::any_of(rows, [](const RowChange* row) { return row->mean_ns.is_partial(); })) {
        text += "( ) the mean of only some calls; long calls are the likeliest to be missing\n";
    }
    if (comparison.tests != 0 && (comparison.runs_before == 1 || comparison.runs_after == 1)) {
        text += "One run cannot show how runs vary; to allow for that: diff A1 A2 A3 -- B1 B2 B3\n";
    }
    return text;
}

// JsonOut has no fractions of its own.
void write_fraction(JsonOut& json, std::string_view key, std::optional<double> number) {
    json.key(key);
    if (!number || !std::isfinite(*number)) return void(json.null());
    json.value(model::Value{.kind = model::Value::Kind::floating,
                            .floating = std::round(*number * 1000) / 1000});
}

// Counts and times are whole numbers. A sum may be any.
void write_change(JsonOut& json, std::string_view key, const Change& change, bool is_sum = false) {
    static constexpr auto verdicts =
        std::to_array<std::string_view>({"none", "noise", "changed", "too_few", "incomplete"});
    const auto write_amount = [&](std::string_view name, std::optional<double> number) {
        if (!is_sum || !number) return void(json.member(name, whole(number)));
        json.member(name, model::Value{.kind = model::Value::Kind::floating, .floating = *number});
    };
    json.key(key).open('{');
    write_amount("before", change.before);
    write_amount("after", change.after);
    if (change.completeness[0] != Completeness::complete) json.member("before_exact", false);
    if (change.completeness[1] != Completeness::complete) json.member("after_exact", false);
    write_fraction(json, "percent", change.percent());
    write_amount("noise", change.margin);
    if (change.steady) write_fraction(json, "steady", std::round(*change.steady));
    json.member("verdict", verdicts.at(static_cast<std::size_t>(change.verdict))).close('}');
}

}  // namespace

std::string describe(const Excess& excess) {
    const auto format = excess.statistic == "calls" ? format_count : format_duration;
    const Change& change = *excess.change;
    return fmt::format("{}: {} rose from {} to {} ({}{}{})", name_of(*excess.row), excess.statistic,
                       number_text(change.before, format), number_text(change.after, format),
                       percent_text(change.percent().value_or(0)),
                       change.verdict == Verdict::too_few ? ", on too few calls to be sure" : "",
                       change.is_partial() ? ", of only some calls" : "");
}

std::vector<Diagnostic> untimed_warnings(const Comparison& comparison) {
    constexpr std::size_t max_named = 3;
    std::map<std::string, std::vector<std::string>> names_by_text;
    for (const RowChange& row : comparison.rows) {
        for (const std::size_t side : {0, 1}) {
            if (row.untimed_runs.at(side) == 0) continue;
            const char letter = side == 0 ? 'A' : 'B';
            const std::string text =
                (side == 0 ? row.mean_ns.before : row.mean_ns.after)
                    ? fmt::format("not timed in {} of {}, so the times are those of the rest",
                                  plural(row.untimed_runs.at(side), "run"), letter)
                    : fmt::format("called but not timed in {}, so times cannot be compared",
                                  letter);
            names_by_text[text].push_back(name_of(row));
        }
    }
    std::vector<Diagnostic> warnings;
    for (auto& [text, names] : names_by_text) {
        const std::size_t more = names.size() - std::min(names.size(), max_named);
        names.resize(names.size() - more);
        warnings.push_back(error("{}{}: {}", join(names, ", "),
                                 more == 0 ? "" : " and " + format_count(more) + " more", text));
    }
    return warnings;
}

std::string comparison_text(const Comparison& comparison, const ReportStyle& style) {
    std::vector<const RowChange*> rows;
    for (const RowChange& row : comparison.rows) {
        if (style.all_rows || was_called(row)) rows.push_back(&row);
    }
    if (rows.empty()) return "No probe was hit on either side.\n";
    std::string notes;
    if (rows.size() < comparison.rows.size()) {
        notes = fmt::format("{} had no calls; --all lists them.\n",
                            plural(comparison.rows.size() - rows.size(), "more probe"));
    }
    if (style.top && *style.top < rows.size()) {
        notes = fmt::format("--top leaves out {}.\n", plural(rows.size() - *style.top, "row"));
        rows.resize(*style.top);
    }
    notes += legend(comparison, rows);
    return table_of(rows, comparison.sums).render(style.columns, style.colour) +
           (notes.empty() ? "" : "\n") + wrapped(notes, style.columns);
}

std::string comparison_json(const Comparison& comparison, const ReportStyle& style,
                            std::span<const Excess> excesses,
                            std::span<const Diagnostic> warnings) {
    std::string out;
    JsonOut json(out);
    json.open('{').member("schema", comparison_schema);
    json.member("times", comparison.corrected ? "corrected" : "raw");
    json.member("runs_before", comparison.runs_before).member("runs_after", comparison.runs_after);
    json.key("noise").open('{').member("test", "Welch").member("samples", method_of(comparison));
    write_fraction(json, "confidence", statistics::comparison_confidence);
    write_fraction(json, "floor_percent", comparison.noise_floor_percent);
    json.member("functions_tested", comparison.tests).close('}').key("probes").open('[');
    const std::size_t shown = std::min(comparison.rows.size(), style.top.value_or(SIZE_MAX));
    for (const RowChange& row : std::span(comparison.rows).first(shown)) {
        json.line().open('{').member("name", row.name);
        if (!row.binary.empty()) json.member("binary", row.binary);
        json.member("probed", presence(row));
        json.member("times_exact", row.total_ns.completeness ==
                                       std::array{Completeness::complete, Completeness::complete});
        write_change(json, "calls", row.calls);
        write_change(json, "mean_ns", row.mean_ns);
        write_change(json, "total_ns", row.total_ns);
        if (!row.sums.empty()) {
            json.key("sums").open('{');
            for (std::size_t sum = 0; sum < row.sums.size(); ++sum)
                write_change(json, comparison.sums[sum], row.sums[sum], true);
            json.close('}');
        }
        json.close('}');
    }
    json.close(']').key("failures").open('[');
    for (const Excess& excess : excesses) {
        json.line().open('{').member("name", excess.row->name).member("figure", excess.statistic);
        json.close('}');
    }
    json.close(']').key("warnings").open('[');
    for (const Diagnostic& warning : warnings) json.value(warning.message);
    json.close(']').close('}');
    return out + '\n';
}

}  // namespace upc::output
