// Events as perf probe makes them: named after the function, with a typed field for each value,
// not enabled, and the user's until they delete them. perf record and trace-cmd do the rest.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/spec/probe.hpp"

namespace upc::perf {

struct PerfSite {
    bool on_return = false;
    std::string place;  // "0x1139", with any semaphore
    std::vector<std::pair<std::string, model::Fetch>> fields;
    std::string reason;
    std::string arguments;  // the fields as the definition has them: " NAME=FETCH:TYPE ..."
};

struct PerfEvent {
    std::string group;
    std::string name;
    model::ProbedBinary binary;
    std::string subject;  // "parse with len"
    std::vector<PerfSite> sites;

    [[nodiscard]] std::string definition(const PerfSite& site, std::string_view path) const;
};

// The events of one probe, from its standalone plan. What a reader of them must know is added to
// `warnings`.
Result<std::vector<PerfEvent>> make_perf_events(const model::Plan& plan, const spec::Point& point,
                                                std::vector<Diagnostic>& warnings);

// An event in uprobe_events, whoever made it.
struct ListedEvent {
    std::string group;
    std::string name;
    std::string place;  // of its first site: "/bin/app:0x1139"
    bool on_return = false;
    std::vector<std::string> field_names;

    // A pattern is [GROUP:]EVENT with wildcards.
    [[nodiscard]] bool matches(std::string_view pattern) const;
};

// Leaves out the events of this tool's own runs and probe sets.
std::vector<ListedEvent> parse_listed_events(std::string_view uprobe_events);
Result<std::vector<ListedEvent>> list_perf_events();

// Gives each event a name that is free, as perf does: parse, parse_1, ... A name that exists
// already is an error unless `force` is set.
Result<> choose_free_names(std::vector<PerfEvent>& events, std::vector<ListedEvent> existing,
                           bool force);

// Defines all or none.
Result<> define_perf_events(const std::vector<PerfEvent>& events);
Result<> remove_perf_event(const ListedEvent& event);

}  // namespace upc::perf
