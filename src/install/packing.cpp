#include "uprobe-count/install/packing.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "uprobe-count/machine/kernel_text.hpp"

namespace upc::install {
namespace {

// The kernel takes a filter of less than a page. The rest is room for a test of the thread's name.
constexpr std::size_t max_filter_text = 3900;
// A longer path would take the room that the planner counts on for fetches.
constexpr std::size_t max_path_text = 200;

bool is_return(const model::Site& site) {
    return site.kind == model::Site::Kind::returning;
}

std::string shape_of(const model::Site& site) {
    std::string shape = is_return(site) ? "r" : "p";
    for (const model::Fetch& fetch : site.fields) shape += " " + model::kernel_type(fetch);
    return shape;
}

}  // namespace

model::Generation next_generation(const model::Part& part, std::vector<model::SiteIndex> sites) {
    model::Generation next = {.sites = std::move(sites)};
    if (!part.generations.empty()) {
        next.first_tag = part.generations.back().first_tag + part.generations.back().sites.size();
    }
    return next;
}

std::vector<model::SiteIndex> sites_from(const model::Plan& plan, std::size_t first) {
    std::vector<model::SiteIndex> sites(plan.sites.size() - first);
    std::iota(sites.begin(), sites.end(), first);
    return sites;
}

std::string event_prefix(std::string_view group) {
    return fmt::format("{}_", group.substr(group.find('_') + 1));
}

std::vector<PackedEvent> pack(const model::Plan& plan, const model::Generation& generation,
                              std::string_view group) {
    std::vector<PackedEvent> events;
    std::map<std::string, std::size_t> event_of_shape;
    std::uint32_t tag = generation.first_tag;
    for (const model::SiteIndex site : generation.sites) {
        const auto [known, is_new] =
            event_of_shape.emplace(shape_of(plan.sites[site]), events.size());
        // No tag is used twice, so an event's first one makes its name unique.
        if (is_new) events.push_back({.name = event_prefix(group) + std::to_string(tag)});
        events[known->second].sites.push_back({tag++, site});
    }
    return events;
}

bool is_expressible(std::string_view path) {
    // The kernel's isspace() takes 0xa0 too, which UTF-8 text may hold.
    const auto is_plain = [](unsigned char c) { return c > ' ' && c < 0x7f && c != '#'; };
    return path.starts_with('/') && path.size() <= max_path_text &&
           std::ranges::all_of(path, is_plain);
}

DefinitionLine define_site(const machine::Machine& machine, std::string_view group,
                           std::string_view event, std::string_view path, const model::Site& site,
                           std::uint32_t tag) {
    DefinitionLine line;
    line.text = fmt::format("{}:{}/{} {}:{:#x}", is_return(site) ? 'r' : 'p', group, event, path,
                            site.offset.value);
    if (site.semaphore) line.text += fmt::format("({:#x})", site.semaphore->value);
    line.text += fmt::format(" {}=\\{}:u32", model::tag_field_name, tag);
    for (const model::Fetch& fetch : site.fields) {
        line.text += fmt::format(" f{}=", line.fetch_columns.size());
        line.fetch_columns.push_back(line.text.size());
        line.text += machine::kernel_argument(machine, fetch, site.address);
    }
    return line;
}

std::string event_filter(const model::Plan& plan, const PackedEvent& event) {
    const auto filter_of = [&](const TaggedSite& tagged) -> const std::string& {
        return plan.sites[tagged.site].kernel_filter;
    };
    std::string text;
    for (auto first = event.sites.begin(); first != event.sites.end();) {
        const std::string& filter = filter_of(*first);
        const auto end = std::find_if(first, event.sites.end(),
                                      [&](const TaggedSite& s) { return filter_of(s) != filter; });
        const std::string clause = fmt::format(
            "{}({} < {} || {} > {} || ({}))", text.empty() ? "" : " && ", model::tag_field_name,
            first->tag, model::tag_field_name, std::prev(end)->tag, filter);
        if (!filter.empty() && text.size() + clause.size() <= max_filter_text) text += clause;
        first = end;
    }
    return text;
}

model::Plan without_rows(model::Plan plan, std::span<const model::RowIndex> rows) {
    constexpr model::RowIndex gone = ~model::RowIndex{0};
    std::vector<model::RowIndex> new_index(plan.rows.size());
    for (const model::RowIndex row : rows) new_index[row] = gone;
    std::vector<model::Row> kept;
    for (std::size_t row = 0; row < plan.rows.size(); ++row) {
        if (new_index[row] == gone) continue;
        new_index[row] = kept.size();
        kept.push_back(std::move(plan.rows[row]));
    }
    plan.rows = std::move(kept);
    for (model::Site& site : plan.sites) {
        for (model::Action& action : site.actions) action.row = new_index[action.row];
        std::erase_if(site.actions, [](const model::Action& action) { return action.row == gone; });
    }
    std::erase_if(plan.sites, [](const model::Site& site) { return site.actions.empty(); });
    return plan;
}

std::vector<bool> live_rows(const model::Part& part) {
    std::vector<bool> live(part.plan.rows.size(), true);
    for (const model::StoppedRow& stopped : part.stopped) live[stopped.row] = false;
    return live;
}

std::vector<model::RowIndex> rows_counting(const model::Part& part) {
    const std::vector<bool> live = live_rows(part);
    std::vector<model::RowIndex> rows;
    for (model::RowIndex row = 0; row < live.size(); ++row) {
        if (live[row]) rows.push_back(row);
    }
    return rows;
}

}  // namespace upc::install
