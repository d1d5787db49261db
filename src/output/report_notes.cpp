#include <algorithm>
#include <map>
#include <set>

#include "columns.hpp"
#include "report_parts.hpp"
#include "sums.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/table.hpp"

namespace upc::output {
namespace {

using statistics::Report;
using statistics::ReportRow;
using ShownRows = std::span<const ReportRow* const>;

constexpr std::size_t max_notes = 8;
constexpr std::size_t max_names = 3;
constexpr std::size_t max_name_width = 48;

bool has_times(const Report& report) {
    return std::ranges::any_of(report.rows, &ReportRow::was_timed);
}

bool has_all_calls(const Report& report) {
    return std::ranges::all_of(
        report.rows, [](const ReportRow& row) { return row.summary.coverage().all_calls; });
}

// Says each thing once, with the names that it is true of.
class Remarks {
public:
    // An `amount` is summed over the names, and put before the text with its noun. Spans of
    // different names count different things, and so stay apart.
    void add(std::string_view name, const std::string& text, std::uint64_t amount = 0,
             std::string_view noun = {}) {
        const auto [place, added] =
            places_.try_emplace({text, noun == "span" ? name : ""}, remarks_.size());
        if (added) remarks_.push_back({text, noun});
        Remark& remark = remarks_[place->second];
        remark.amount += amount;
        if (remark.names.insert(name).second) remark.order.push_back(name);
    }

    [[nodiscard]] std::string text(std::string_view prefix, bool all) const {
        std::string out;
        const std::size_t shown = all ? remarks_.size() : std::min(remarks_.size(), max_notes);
        for (const Remark& remark : std::span(remarks_).first(shown)) {
            const std::string amount =
                remark.amount == 0 ? "" : plural(remark.amount, remark.noun) + " ";
            out += fmt::format("{}{}: {}{}\n", prefix, names_of(remark, all), amount,
                               printable(remark.text));
        }
        if (shown == remarks_.size()) return out;
        return out + fmt::format("... and {} more; --all shows them\n", remarks_.size() - shown);
    }

    [[nodiscard]] std::vector<Diagnostic> warnings() const {
        std::vector<Diagnostic> found;
        for (const Remark& remark :
             std::span(remarks_).first(std::min(remarks_.size(), max_notes))) {
            found.push_back(error("{}: {}", names_of(remark, false), remark.text));
        }
        if (found.size() < remarks_.size()) {
            found.push_back(error("and {} more; a report with --all shows them",
                                  remarks_.size() - found.size()));
        }
        return found;
    }

private:
    struct Remark {
        std::string text;
        std::string_view noun;
        std::uint64_t amount = 0;
        std::set<std::string_view> names;
        std::vector<std::string_view> order;
    };

    static std::string names_of(const Remark& remark, bool all) {
        std::vector<std::string> names;
        for (const std::string_view name : remark.order) {
            if (names.size() == max_names && !all) break;
            names.push_back(shortened(printable(name), all ? SIZE_MAX : max_name_width));
        }
        const std::size_t more = remark.order.size() - names.size();
        return join(names, ", ") + (more == 0 ? "" : " and " + format_count(more) + " more");
    }

    std::vector<Remark> remarks_;
    std::map<std::pair<std::string, std::string_view>, std::size_t> places_;
};

void add_stop(Remarks& remarks, const ReportRow& row) {
    if (!row.stopped_after_ns) return;
    remarks.add(row.name, fmt::format("partial: stopped after {} ({})",
                                      format_duration(*row.stopped_after_ns), row.stopped_reason));
}

// Also of a span that has no row to show, as when it never began.
void add_unpaired(Remarks& remarks, const Report& report) {
    for (const statistics::SpanSummary& span : report.spans) {
        for (const std::string& remark : span.remarks()) remarks.add(span.name, remark);
    }
}

std::string row_notes(const Report& report, ShownRows shown, bool all) {
    Remarks remarks;
    for (const ReportRow* row : shown) add_stop(remarks, *row);
    // A row may be left out for having no calls only because it was stopped before its first.
    for (const ReportRow& row : report.rows) {
        if (!row.was_called() && !row.summary.coverage().all_calls) add_stop(remarks, row);
    }
    add_unpaired(remarks, report);
    for (const ReportRow* row : shown) {
        for (const auto& [calls, why, were_lost] : row->untimed) {
            if (!were_lost) remarks.add(row->name, why, calls, row->noun());
        }
        if (row->summary.below_resolution()) {
            remarks.add(row->name, "below the resolution: too short to tell from the probes' cost");
        }
        for (std::size_t sum = 0; sum < row->sums.size(); ++sum) {
            if (const std::uint64_t calls = row->sums[sum].unavailable; calls != 0)
                remarks.add(row->name, missing_values_phrase(report.query.sums[sum]), calls,
                            row->noun());
        }
        if (row->other_keys) {
            remarks.add(row->name,
                        "too many keys; the lighter ones share <other> (see --max-keys)");
        }
        for (const std::string& note : row->notes) remarks.add(row->name, note);
    }
    return remarks.text("", all);
}

std::string skipped_notes(const Report& report, bool all) {
    if (report.skipped.size() > max_names && !all) {
        return fmt::format("{} could not be probed; --all says why.\n",
                           plural(report.skipped.size(), "function"));
    }
    Remarks remarks;
    for (const model::Skipped& skipped : report.skipped) remarks.add(skipped.name, skipped.reason);
    return remarks.text("skipped ", all);
}

std::string why_empty(const Report& report) {
    if (report.origins.empty()) return {};
    if (report.answered_from_ns && report.unselected == 0) return "No single call is left.\n";
    if (report.unselected != 0) {
        return fmt::format("None of the {} fits {}.\n", plural(report.unselected, "recorded call"),
                           describe(report.selection, report.elapsed_ns));
    }
    const model::Origin& origin = report.origins.front();
    // The program may well have run the code: a note or a warning says why its hits were not seen.
    const bool may_have_missed = !has_all_calls(report) || !report.warnings.empty();
    if (report.incomplete || (may_have_missed && origin.set_name.empty()))
        return "No hit was recorded.\n";
    std::string text = "No probe was hit. ";
    const auto has_filter = [](const ReportRow& row) { return !row.filter.empty(); };
    if (std::ranges::any_of(report.rows, has_filter)) {
        return "No call passed the filter, or no probe was hit.\n";
    }
    const auto has_note = [](const ReportRow& row) { return !row.notes.empty(); };
    if (const auto noted = std::ranges::find_if(report.rows, has_note);
        noted != report.rows.end()) {
        text = fmt::format("{}: {}\n{}", printable(noted->name), printable(noted->notes.front()),
                           text);
    }
    if (!origin.set_name.empty()) {
        text += "Run the program and report again; calls count from `add` or `reset` on.\n";
    } else if (origin.command.empty()) {
        text += "The process did not run that code while it was watched.\n";
    } else {
        text += "The command did not run the probed instructions.\n";
    }
    if (report.rows.empty()) return text;
    return text + fmt::format("If it should have, check that it uses this very file: {}\n",
                              printable(report.rows.front().binary));
}

std::string loss_warning(const Report& report) {
    const bool rows_exact = !report.query.tree && has_all_calls(report);
    std::string text = fmt::format(
        "the kernel's buffer overflowed, and lost {}; {}", plural(report.lost_events, "event"),
        rows_exact ? "the calls are still exact" : "calls marked >= are lower bounds");
    const auto [calls, exact, timed] = report.timing;
    if (timed == 0) return text;
    if (exact && timed >= calls) return text + ", and none of the timed ones was lost";
    text += fmt::format(", and the times are {} ",
                        report.selection.takes_all() ? "those of" : "chosen from");
    const std::uint64_t percent = (timed * 100 + (exact ? 0 : calls - 1)) / calls;
    // Calls that were lost whole are not among `calls`, so the true share may be any.
    if (percent >= 100)
        return text + fmt::format("the {} whose records survived", plural(timed, "call"));
    return text + fmt::format("{} of {}{} ({}{}%)", format_count(timed), exact ? "" : "at least ",
                              plural(calls, "call"),
                              !exact         ? "at most "
                              : percent == 0 ? "under "
                                             : "",
                              std::max<std::uint64_t>(percent, 1));
}

std::string why_no_durations(const Report& report, const ReportStyle& style) {
    std::vector<std::string> flags;
    if (style.histograms) flags.emplace_back("--hist");
    if (report.query.slowest != 0) flags.emplace_back("--slowest");
    if (flags.empty() || has_times(report)) return {};
    return fmt::format("Nothing to show for {}: {}.\n", join(flags, " and "),
                       report.timing.calls == 0
                           ? "these probes only count, as with --count or at a line"
                           : "none of these calls was timed");
}

// A set has no process to follow the cost of a hit, which can change by half.
std::string calibration_note(const Report& report, std::span<const ReportRow* const> shown) {
    const auto is_of_set = [](const model::Origin& origin) { return !origin.set_name.empty(); };
    const auto is_mostly_cost = [](const ReportRow* row) {
        const auto mean = row->summary.time(statistics::Time::mean);
        return mean && mean->below_ns == 0 &&
               value_of(row->raw.time(statistics::Time::mean)) > 2 * mean->value;
    };
    if (std::ranges::none_of(report.origins, is_of_set)) return {};
    const auto row = std::ranges::find_if(shown, is_mostly_cost);
    if (row == shown.end()) return {};
    return fmt::format(
        "Most of the measured time of {} was the probes' cost, which a set calibrates only once; "
        "`run` follows it more closely.\n",
        printable((*row)->name));
}

std::string overhead_note(const Report& report) {
    const bool timed = has_times(report);
    if (!report.calibrated || report.overhead_ns == 0) return {};
    std::string text = "The probes cost about " + format_duration(report.overhead_ns);
    if (report.origins.size() == 1 && report.origins[0].set_name.empty()) {
        text += " in a run of " + format_duration(report.elapsed_ns);
    }
    if (!timed) return text + ".\n";
    return text + (report.selection.raw ? "; these times include it.\n"
                                        : "; times leave it out (--raw keeps it).\n");
}

}  // namespace

std::string describe(const pairing::Selection& selection, std::uint64_t elapsed_ns) {
    std::vector<std::string> flags;
    if (!selection.where.empty()) flags.emplace_back("--where");
    if (selection.unfinished) flags.emplace_back("--unfinished");
    const auto add_limit = [&](std::string_view flag, std::optional<std::uint64_t> time_ns,
                               bool is_from_end) {
        if (time_ns)
            flags.push_back(
                fmt::format("{} {}{}", flag, is_from_end ? "-" : "", format_duration(*time_ns)));
    };
    add_limit("--since", selection.since_ns, selection.since_end);
    add_limit("--until", selection.until_ns, selection.until_end);
    const std::string text = join(flags, " and ");
    if (selection.since_end || selection.since_ns.value_or(0) <= elapsed_ns) return text;
    return text + "; the records end at " + format_duration(elapsed_ns);
}

std::optional<Diagnostic> folding_warning(const Report& report) {
    if (!report.answered_from_ns) return std::nullopt;
    return error(
               "this is answered only from {} on ({} after the start), since earlier calls were "
               "folded",
               format_time_of_day(report.start_wall_ns + *report.answered_from_ns, 3),
               format_duration(*report.answered_from_ns))
        .hint(
            "the plain report, --every and --slowest cover all the time; a larger --keep keeps "
            "more calls");
}

std::vector<Diagnostic> report_warnings(const Report& report) {
    std::vector<Diagnostic> warnings;
    if (report.lost_events != 0) {
        Diagnostic& loss = warnings.emplace_back(Diagnostic{.message = loss_warning(report)});
        // A set's buffer must hold all that happens between two reports.
        constexpr std::uint64_t usual_record_bytes = 64;
        const bool is_set = !report.origins.front().set_name.empty();
        const std::uint64_t wanted_bytes =
            4 * report.buffer_bytes + (is_set ? report.lost_events * usual_record_bytes : 0);
        const std::uint64_t mebibytes = (wanted_bytes + (1U << 20U) - 1) >> 20U;
        const std::string pause =
            format_typed_duration(statistics::reading_pause_ns(report.buffer_lasts_ns));
        const std::string more_often = report.buffer_lasts_ns == 0
                                           ? "report more often, "
                                           : "report every " + pause + " or with --follow, ";
        if (report.buffer_lasts_ns != 0)
            loss.notes.push_back("the buffer filled in " + format_duration(report.buffer_lasts_ns));
        loss.hints.push_back(fmt::format("{}probe less, or use {}", is_set ? more_often : "",
                                         mebibytes == 0
                                             ? "a bigger --buffer-size"
                                             : fmt::format("--buffer-size {}M", mebibytes)));
    }
    for (const std::string& warning : report.warnings) warnings.push_back({.message = warning});
    if (std::optional<Diagnostic> folded = folding_warning(report)) warnings.push_back(*folded);
    return warnings;
}

std::vector<Diagnostic> stop_warnings(const Report& report) {
    Remarks remarks;
    for (const ReportRow& row : report.rows) add_stop(remarks, row);
    add_unpaired(remarks, report);
    return remarks.warnings();
}

std::string report_notes(const Report& report, const ReportStyle& style, ShownRows shown) {
    std::string out = row_notes(report, shown, style.all_rows);
    const std::size_t hit = std::ranges::count_if(report.rows, &ReportRow::was_called);
    const std::size_t hit_shown = std::ranges::count_if(shown, &ReportRow::was_called);
    if (hit == 0) {
        out += why_empty(report);
    } else if (report.query.tree && !report.tree.empty()) {
        if (style.top && *style.top < report.tree.size()) {
            out += fmt::format("--top leaves out {} of the tree.\n",
                               plural(report.tree.size() - *style.top, "line"));
        }
    } else if (hit_shown < hit) {
        out += fmt::format("--top leaves out {}.\n", plural(hit - hit_shown, "row"));
    } else if (shown.size() < report.rows.size() && !style.top) {
        out += fmt::format("{} had no calls; --all lists them.\n",
                           plural(report.rows.size() - shown.size(), "more probe"));
    }
    if (hit != 0) out += why_no_durations(report, style);
    out += skipped_notes(report, style.all_rows) + overhead_note(report) +
           calibration_note(report, shown);
    for (const Diagnostic& warning : report_warnings(report)) {
        out += render(warning, Severity::warning, style.colour);
    }
    return out;
}

}  // namespace upc::output
