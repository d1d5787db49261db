#include "plan_output.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "terminal.hpp"
#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/install/installation.hpp"

namespace upc::cli {
namespace {

// A real group's name ends in a random number.
constexpr std::string_view dry_run_group = "upc_dry";
constexpr std::size_t max_aligned_name = 48;

std::string comment(std::string_view text) {
    return fmt::format("# {}\n", printable(text));
}

std::string what_it_does(const model::Row& row) {
    const bool is_timed =
        (row.kind == model::Row::Kind::function || row.call) && row.untimed_reason.empty();
    std::string text = is_timed ? "timed" : "counted";
    if (row.span)
        text = "spans " + std::string(trim(row.definition.substr(row.definition.find('=') + 1)));
    if (!row.value_keys.empty())
        text += (row.span ? ", carries " : ", reads ") + join(row.value_keys, " ");
    if (!row.filter.empty()) text += ", where " + row.filter;
    if (!row.location.empty()) text += fmt::format("  ({})", row.location);
    return text;
}

std::vector<std::string> remarks_on(const model::Row& row) {
    std::vector<std::string> remarks = row.notes;
    if (!row.untimed_reason.empty()) remarks.push_back("not timed: " + row.untimed_reason);
    return remarks;
}

std::vector<DryRunEvent> define_events(const model::Plan& plan,
                                       std::span<const install::ProbedFile> files) {
    std::vector<DryRunEvent> events;
    const model::Generation all = {.sites = install::sites_from(plan, 0)};
    for (const install::PackedEvent& packed : install::pack(plan, all, dry_run_group)) {
        DryRunEvent event = {.name = fmt::format("{}/{}", dry_run_group, packed.name),
                             .filter = install::event_filter(plan, packed)};
        for (const auto& [tag, index] : packed.sites) {
            const model::Site& site = plan.sites[index];
            const std::string& path = files[site.binary].kernel_path();
            event.sites.push_back(
                {&site, install::define_site(backends::machine_of(plan), dry_run_group, packed.name,
                                             path, site, tag)
                            .text});
        }
        events.push_back(std::move(event));
    }
    return events;
}

std::string describe_event(const model::Plan& plan, const DryRunEvent& event) {
    std::string text;
    for (const auto& [site, line] : event.sites) {
        text += "\n" + comment(fmt::format("{}: {} ({})", site->label, site->instruction,
                                           name_of(site->kind)));
        for (const model::Action& action : site->actions) {
            text +=
                comment(fmt::format("  {} {}{}{}", name_of(action.kind), plan.rows[action.row].name,
                                    action.reason.empty() ? "" : ": ", action.reason));
        }
        text += line + "\n";
    }
    if (!event.filter.empty()) text += comment("filter of " + event.name + ": " + event.filter);
    return text;
}

std::string describe_rest(const model::Plan& plan) {
    std::string text;
    for (const model::Row& row : plan.rows) {
        for (const std::string& remark : remarks_on(row)) text += comment(row.name + ": " + remark);
    }
    for (const auto& [name, reason] : plan.skipped) {
        text += comment(fmt::format("skipped {}: {}", name, reason));
    }
    return text.empty() ? text : "\n" + text;
}

std::string and_more(std::size_t count, std::size_t limit) {
    return count > limit ? fmt::format("  and {} more\n", format_count(count - limit)) : "";
}

}  // namespace

Result<> print_dry_run(const model::Plan& plan, bool as_json) {
    std::vector<install::ProbedFile> files;
    std::string text;
    for (const model::ProbedBinary& binary : plan.binaries) {
        TRY_ASSIGN(install::ProbedFile file, install::ProbedFile::open(binary));
        const bool by_name = file.kernel_path() == binary.path;
        text +=
            comment(by_name ? binary.path : binary.path + ", held open as " + file.kernel_path());
        files.push_back(std::move(file));
    }
    const std::vector<DryRunEvent> events = define_events(plan, files);
    if (as_json) {
        print(stdout, dry_run_json(plan, events));
        return {};
    }
    text += comment(fmt::format("{}: {} in {}", plural(plan.rows.size(), "probe"),
                                plural(plan.sites.size(), "site"), plural(events.size(), "event")));
    for (const DryRunEvent& event : events) text += describe_event(plan, event);
    print(stdout, text + describe_rest(plan));
    return {};
}

std::string list_rows(const model::Plan& plan, std::span<const model::RowIndex> rows,
                      std::size_t limit) {
    std::map<std::string_view, std::vector<const model::Row*>> by_binary;
    std::size_t width = 0;
    for (const model::RowIndex index : rows.first(std::min(rows.size(), limit))) {
        const model::Row& row = plan.rows[index];
        by_binary[plan.binaries[row.binary].path].push_back(&row);
        if (row.name.size() <= max_aligned_name) width = std::max(width, row.name.size());
    }
    std::string text;
    for (const auto& [path, its_rows] : by_binary) {
        text += printable(path) + "\n";
        for (const model::Row* row : its_rows) {
            text += fmt::format("  {:{}}  {}\n", printable(row->name), width,
                                printable(what_it_does(*row)));
            for (const std::string& remark : remarks_on(*row)) {
                text += fmt::format("  {:{}}  {}\n", "", width, printable(remark));
            }
        }
    }
    return text + and_more(rows.size(), limit);
}

std::string list_skipped(std::span<const model::Skipped> skipped, std::size_t limit) {
    if (skipped.empty()) return "";
    std::string text = "Skipped:\n";
    for (const auto& [name, reason] : skipped.first(std::min(skipped.size(), limit))) {
        text += fmt::format("  {}: {}\n", printable(name), printable(reason));
    }
    return text + and_more(skipped.size(), limit);
}

std::string name_of(model::Site::Kind kind) {
    constexpr std::array names = {"emulated", "single-stepped", "return probe"};
    return names.at(static_cast<std::size_t>(kind));
}

std::string name_of(model::Action::Kind kind) {
    switch (kind) {
    case model::Action::Kind::enter: return "entry of";
    case model::Action::Kind::leave: return "exit of";
    case model::Action::Kind::hit: return "hit of";
    case model::Action::Kind::loop_back: return "loop back in";
    case model::Action::Kind::tail_jump: return "tail jump to";
    case model::Action::Kind::bypass: return "way around";
    }
    return "";
}

std::string name_of(admin::DoctorCheck::Status status) {
    constexpr std::array names = {"ok", "warning", "failed", "skipped"};
    return names.at(static_cast<std::size_t>(status));
}

}  // namespace upc::cli
