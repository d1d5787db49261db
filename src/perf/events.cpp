#include "uprobe-count/perf/events.hpp"

#include <algorithm>
#include <cerrno>
#include <set>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/install/probed_file.hpp"
#include "uprobe-count/tracefs/tracefs.hpp"

namespace upc::perf {
namespace {

// Runs and probe sets name their groups so.
constexpr std::string_view own_prefix = "upc_";

Diagnostic explain_refusal(const tracefs::Tracefs& kernel, const PerfSite& site,
                           const std::string& line, Diagnostic failure) {
    const std::optional<tracefs::LoggedError> logged = kernel.logged_error(line);
    if (!logged) return std::move(failure).note("the definition was: " + line);
    Diagnostic problem = error("the kernel refused the event: {}", logged->message)
                             .at({line, logged->column, logged->column + 1});
    for (const auto& [name, field] : site.fields) {
        if (line.find(fmt::format(" {}=", name)) > logged->column || !field.source) continue;
        problem.span = field.source;
        problem.notes = field.notes_if_refused;
        problem.hints = field.hints_if_refused;
    }
    return problem;
}

Result<> define(const tracefs::Tracefs& kernel, const PerfEvent& event) {
    if (event.group.starts_with(own_prefix)) {
        return error("group names that begin with '{}' are kept for runs and probe sets",
                     own_prefix)
            .hint("choose another group");
    }
    TRY_ASSIGN(const install::ProbedFile file, install::ProbedFile::open(event.binary));
    for (const PerfSite& site : event.sites) {
        const std::string line = event.definition(site, file.kernel_path());
        if (const Result<> defined = kernel.define(line); !defined)
            return explain_refusal(kernel, site, line, defined.error());
    }
    return {};
}

}  // namespace

bool ListedEvent::matches(std::string_view pattern) const {
    const bool has_group = pattern.find(':') != std::string_view::npos;
    return glob_matches(std::string(pattern), has_group ? group + ":" + name : name);
}

std::vector<ListedEvent> parse_listed_events(std::string_view uprobe_events) {
    std::vector<ListedEvent> events;
    std::set<std::string_view> seen;
    for (const std::string_view line : split(uprobe_events, '\n')) {
        const std::vector<std::string_view> words = split(line, ' ');
        if (words.size() < 2 || words[0].size() < 2) continue;
        const std::string_view full_name = words[0].substr(2);
        const std::size_t slash = full_name.find('/');
        if (slash == std::string_view::npos || full_name.starts_with(own_prefix) ||
            !seen.insert(full_name).second)
            continue;
        ListedEvent event{std::string(full_name.substr(0, slash)),
                          std::string(full_name.substr(slash + 1)), std::string(words[1]),
                          line[0] == 'r'};
        for (const std::string_view field : std::span(words).subspan(2)) {
            event.field_names.emplace_back(field.substr(0, field.find('=')));
        }
        events.push_back(std::move(event));
    }
    return events;
}

Result<std::vector<ListedEvent>> list_perf_events() {
    TRY_ASSIGN(const std::string root, tracefs::locate());
    TRY_ASSIGN(const std::string listing, read_file(root + "/uprobe_events", 1U << 30U));
    return parse_listed_events(listing);
}

Result<> define_perf_events(const std::vector<PerfEvent>& events) {
    TRY_ASSIGN(const tracefs::Tracefs kernel, tracefs::Tracefs::open());
    for (auto event = events.begin(); event != events.end(); ++event) {
        const Result<> defined = define(kernel, *event);
        if (defined) continue;
        Diagnostic problem = defined.take_error();
        for (const PerfEvent& made : std::span(events.begin(), event + 1)) {
            if (made.group.starts_with(own_prefix)) continue;
            if (const Result<> removed = kernel.remove_event(made.group, made.name); !removed) {
                problem.notes.push_back(removed.error().message);
            }
        }
        return problem;
    }
    return {};
}

Result<> remove_perf_event(const ListedEvent& event) {
    TRY_ASSIGN(const tracefs::Tracefs kernel, tracefs::Tracefs::open());
    const Result<> removed = kernel.remove_event(event.group, event.name);
    if (removed || removed.error().error_number != EBUSY) return removed;
    return error("{}:{} is in use", event.group, event.name)
        .hint("stop what records it, or disable it, and try again");
}

}  // namespace upc::perf
