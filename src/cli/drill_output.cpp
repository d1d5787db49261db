#include "drill_output.hpp"

#include <array>
#include <cmath>

#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/json.hpp"
#include "uprobe-count/output/table.hpp"

namespace upc::cli {
namespace {

using drill::Ending;

std::string as_percent(double share) {
    return fmt::format("{:.0f}%", 100 * share);
}

std::vector<std::string> cells_of(const drill::Step& step, std::size_t depth, bool with_split) {
    const auto part = [&](std::uint64_t pairing::TimeSplit::*member) {
        if (!step.split || step.total_ns == 0) return std::string("-");
        return as_percent(static_cast<double>(*step.split.*member) /
                          static_cast<double>(step.total_ns));
    };
    std::vector<std::string> cells = {
        as_percent(step.share), depth == 0 ? "" : as_percent(step.share_of_caller),
        step.calls == 0 ? "-" : output::aligned_duration(step.total_ns / step.calls)};
    if (with_split) {
        cells.insert(cells.end(),
                     {part(&pairing::TimeSplit::running_ns), part(&pairing::TimeSplit::blocked_ns),
                      part(&pairing::TimeSplit::waiting_ns)});
    }
    cells.push_back(std::string(2 * depth, ' ') + printable(step.name));
    cells.push_back(printable(step.location));
    return cells;
}

std::string path_table(const drill::Finding& finding, std::FILE* stream) {
    const bool with_split = finding.path.front().split.has_value();
    output::Table table{{{"SHARE"}, {"OF CALLER", false, 1}, {"MEAN", false, 2}}};
    if (with_split) {
        table.columns.insert(table.columns.end(),
                             {{"RUNNING"}, {"BLOCKED"}, {"WAITING", false, 3}});
    }
    table.columns.insert(table.columns.end(), {{"NAME", true}, {"LINE", true}});
    for (const drill::Step& step : finding.path) {
        table.rows.push_back(cells_of(step, table.rows.size(), with_split));
    }
    for (const drill::Step& callee : finding.callees) {
        table.rows.push_back(cells_of(callee, finding.path.size(), with_split));
    }
    return table.render(terminal_columns(stream), wants_colour(stream));
}

std::string conclusion_of(const drill::Finding& finding) {
    const std::string& name = finding.path.back().name;
    const std::string own = finding.own_share ? as_percent(*finding.own_share) + " of its" : "the";
    const std::string file(file_name_of(finding.library));
    switch (finding.ending) {
    case Ending::not_called: return name + " did not run while it was watched.";
    case Ending::unfinished:
        return fmt::format("The run ended before the calls that {} makes were measured in full.",
                           name);
    case Ending::itself: return fmt::format("{} spends {} time in its own code.", name, own);
    case Ending::waits: return fmt::format("The time is spent waiting in {}.", name);
    case Ending::spread:
        return fmt::format(
            "{} spreads its time: no callee has most of it, and its own code has {}.", name,
            as_percent(finding.own_share.value_or(0)));
    case Ending::library:
        return file.empty() ? fmt::format("The time goes to {}, in a library.", name)
                            : fmt::format("The time goes to {}, in {}. To follow it: --into {}",
                                          name, file, shell_quote(file));
    case Ending::unseen:
        return fmt::format("The time goes to {}, and cannot be followed: {}.", name,
                           finding.reason);
    }
    return {};
}

model::Value share_value(double share) {
    return {.kind = model::Value::Kind::floating, .floating = std::round(share * 1e4) / 1e4};
}

void write_steps(output::JsonOut& json, std::span<const drill::Step> steps) {
    json.open('[');
    for (const drill::Step& step : steps) {
        json.line().open('{').member("name", step.name).member("share", share_value(step.share));
        json.member("share_of_caller", share_value(step.share_of_caller));
        json.member("location", output::or_null(step.location));
        json.member("calls", step.calls).member("total_ns", step.total_ns);
        const auto part = [&](std::uint64_t pairing::TimeSplit::*member) {
            return step.split ? std::optional(*step.split.*member) : std::nullopt;
        };
        json.member("running_ns", part(&pairing::TimeSplit::running_ns));
        json.member("blocked_ns", part(&pairing::TimeSplit::blocked_ns));
        json.member("waiting_ns", part(&pairing::TimeSplit::waiting_ns)).close('}');
    }
    json.close(']');
}

}  // namespace

std::string finding_text(const drill::Finding& finding, std::FILE* stream) {
    std::string text =
        finding.ending == Ending::not_called ? "" : path_table(finding, stream) + "\n";
    text += printable(conclusion_of(finding)) + "\n";
    for (const std::string& note : finding.notes) text += printable(note) + "\n";
    if (finding.overhead_ns == 0) return text;
    return text + fmt::format("The probes cost about {} in {}.\n",
                              format_duration(finding.overhead_ns),
                              format_duration(finding.elapsed_ns));
}

std::string finding_json(const drill::Finding& finding) {
    constexpr auto endings = std::to_array<std::string_view>(
        {"not_called", "unfinished", "itself", "waits", "spread", "library", "unseen"});
    std::string text;
    output::JsonOut json(text);
    write_steps(json.open('{').member("schema", 1).key("path"), finding.path);
    json.member("ending", endings.at(static_cast<std::size_t>(finding.ending)));
    json.member("complete", finding.ending > Ending::unfinished);
    json.member("reason", output::or_null(finding.reason));
    json.member("library", output::or_null(finding.library)).key("own_share");
    finding.own_share ? json.value(share_value(*finding.own_share)) : json.null();
    write_steps(json.key("callees"), finding.callees);
    json.key("notes").array(finding.notes);
    json.member("elapsed_ns", finding.elapsed_ns).member("overhead_ns", finding.overhead_ns);
    return text + "}\n";
}

}  // namespace upc::cli
