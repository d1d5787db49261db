#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/machine/kernel_text.hpp"
#include "uprobe-count/perf/events.hpp"

namespace upc::perf {
namespace {

// The kernel allows 63 and 32. The rest is room for "__return" and a number.
constexpr std::size_t max_event_name = 48;
constexpr std::size_t max_field_name = 28;

bool is_word_character(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

// "shop::submit(int)" becomes "shop_submit_int".
std::string as_identifier(std::string_view text, std::size_t max_length) {
    std::string name;
    bool after_gap = false;
    for (const char c : text) {
        if (is_word_character(c) && after_gap && !name.empty()) name += '_';
        after_gap = !is_word_character(c);
        if (!after_gap) name += c;
    }
    if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0) name.insert(0, "_");
    return name.substr(0, max_length);
}

std::string group_of(const spec::Point& point, const model::ProbedBinary& binary,
                     const model::Row& row) {
    if (!point.group.empty()) return point.group;
    if (row.kind == model::Row::Kind::usdt) {
        return as_identifier(point.provider.empty() ? row.name.substr(0, row.name.find(':'))
                                                    : "sdt_" + point.provider,
                             max_event_name);
    }
    const std::string file = std::filesystem::path(binary.path).filename();
    return ("probe_" + std::string(file.begin(), std::ranges::find_if_not(file, is_word_character)))
        .substr(0, max_event_name);
}

std::string event_of(const spec::Point& point, const model::Row& row) {
    const std::string_view suffix = row.kind == model::Row::Kind::returns ? "__return" : "";
    if (!point.event.empty()) return point.event + std::string(suffix);
    if (point.kind == spec::Point::Kind::address)
        return fmt::format("abs_{:x}", point.offset.value_or(0));
    std::string_view name = point.is_glob || point.function.empty() ? row.name : point.function;
    if (name.ends_with("%return")) name.remove_suffix(std::string_view("%return").size());
    if (point.kind == spec::Point::Kind::usdt) name.remove_prefix(name.rfind(':') + 1);
    const bool is_relative =
        point.kind == spec::Point::Kind::function && !point.is_glob && point.line > 0U;
    return fmt::format("{}{}{}", as_identifier(name, max_event_name),
                       is_relative ? fmt::format("_L{}", point.line.value_or(0)) : "", suffix);
}

// perf names a field after its last member, and the kernel's own fetches by their position.
std::string field_name_of(std::string_view key, std::size_t position) {
    const std::size_t member = key.find_last_of(".>");
    if (member != std::string_view::npos) key.remove_prefix(member + 1);
    if (key.empty() || !(is_word_character(key[0]) || key[0] == '*'))
        return fmt::format("arg{}", position + 1);
    return as_identifier(key.substr(0, key.find_first_of("[@")), max_field_name);
}

template <class IsTaken>
std::string first_free(const std::string& name, IsTaken is_taken) {
    std::string free = name;
    for (int number = 1; is_taken(free); ++number) free = fmt::format("{}_{}", name, number);
    return free;
}

PerfSite site_of(const machine::Machine& machine, const model::Site& site,
                 const model::Action& action, const model::Row& row) {
    PerfSite made{site.kind == model::Site::Kind::returning,
                  fmt::format("{:#x}", site.offset.value),
                  {},
                  fmt::format("{}: {}", site.label, action.reason)};
    if (site.semaphore) made.place += fmt::format("({:#x})", site.semaphore->value);
    std::set<std::string> names = {"common_type", "common_flags", "common_pid", "common_tgid"};
    for (const model::ActionValue& value : action.values) {
        if (!value.recipe.unavailable.empty() || value.recipe.pieces.empty()) continue;
        const std::string name =
            first_free(field_name_of(row.value_keys[value.key], value.key),
                       [&](const std::string& one) { return !names.insert(one).second; });
        const model::Fetch& fetch = site.fields[action.inputs[value.recipe.pieces[0].input]];
        made.fields.emplace_back(name, fetch);
        made.arguments +=
            fmt::format(" {}={}", name, kernel_argument(machine, fetch, site.address));
    }
    return made;
}

bool has_same_shape(const PerfSite& a, const PerfSite& b) {
    return a.on_return == b.on_return &&
           std::ranges::equal(a.fields, b.fields, [](const auto& x, const auto& y) {
               return x.first == y.first && kernel_type(x.second) == kernel_type(y.second);
           });
}

// The kernel refuses two like sites in one event, and unlike shapes too.
void add_site(std::vector<PerfEvent>& of_row, const PerfEvent& blank, PerfSite site) {
    auto event = std::ranges::find_if(of_row, [&](const PerfEvent& one) {
        return has_same_shape(one.sites.front(), site) &&
               std::ranges::count(one.sites, site.place, &PerfSite::place) == 0;
    });
    if (event == of_row.end()) {
        event = of_row.insert(event, blank);
        for (const auto& field : site.fields)
            event->subject += (&field == site.fields.data() ? " with " : " ") + field.first;
    }
    event->sites.push_back(std::move(site));
}

}  // namespace

std::string PerfEvent::definition(const PerfSite& site, std::string_view path) const {
    return fmt::format("{}:{}/{} {}:{}{}", site.on_return ? 'r' : 'p', group, name, path,
                       site.place, site.arguments);
}

Result<std::vector<PerfEvent>> make_perf_events(const model::Plan& plan, const spec::Point& point,
                                                std::vector<Diagnostic>& warnings) {
    std::vector<std::vector<PerfEvent>> by_row(plan.rows.size());
    for (const model::Site& site : plan.sites) {
        for (const model::Action& action : site.actions) {
            const model::Row& row = plan.rows[action.row];
            if (action.kind == model::Action::Kind::loop_back) {
                warnings.push_back(
                    error("{} begins with a loop, so its event fires on every round", row.name)
                        .hint("`uprobe-count run` counts its calls exactly"));
                continue;
            }
            if (action.kind != model::Action::Kind::hit) {
                return error("an event at the return of {} cannot hold its parameters or locals",
                             row.name)
                    .at(point.span)
                    .hint(
                        "add a second event at its entry, or use `uprobe-count run`, which pairs "
                        "the two");
            }
            if (action.condition) {
                return error("{} has no instruction that an event could sit on", row.name)
                    .at(point.span)
                    .hint("`uprobe-count run` can count it");
            }
            const model::ProbedBinary& binary = plan.binaries[row.binary];
            add_site(by_row[action.row],
                     {group_of(point, binary, row), event_of(point, row), binary,
                      point.event.empty() ? row.name : site.label},
                     site_of(backends::machine_of(plan), site, action, row));
        }
    }
    std::vector<PerfEvent> events;
    for (std::size_t row = 0; row < by_row.size(); ++row) {
        events.insert(events.end(), by_row[row].begin(), by_row[row].end());
        for (const std::string& note : plan.rows[row].notes)
            warnings.push_back(error("{}: {}", plan.rows[row].name, note));
    }
    for (const model::Skipped& skipped : plan.skipped)
        warnings.push_back(error("skipped {}: {}", skipped.name, skipped.reason));
    return events;
}

Result<> choose_free_names(std::vector<PerfEvent>& events, std::vector<ListedEvent> existing,
                           bool force) {
    std::set<std::pair<std::string, std::string>> taken;
    for (ListedEvent& event : existing)
        taken.emplace(std::move(event.group), std::move(event.name));
    for (const PerfEvent& event : events) {
        if (force || !taken.contains({event.group, event.name})) continue;
        return error("event \"{}:{}\" already exists", event.group, event.name)
            .hint(fmt::format("remove it with `uprobe-count probe -d {}:{}`", event.group,
                              event.name))
            .hint("or add another beside it with -f, or name this one: NAME=PROBE");
    }
    for (PerfEvent& event : events) {
        // These would collide with the control files in the group's directory.
        event.name = first_free(event.name, [&](const std::string& name) {
            return name == "enable" || name == "filter" || !taken.emplace(event.group, name).second;
        });
    }
    return {};
}

}  // namespace upc::perf
