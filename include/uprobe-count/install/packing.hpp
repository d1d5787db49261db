// From sites to the kernel's events. Nothing here makes a system call.
//
// Disabling an event waits for a grace period, however many sites it has. So sites whose records
// have the same shape share one event, and each records a constant, its tag, to tell them apart.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/machine/machine.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::install {

struct TaggedSite {
    std::uint32_t tag = 0;
    model::SiteIndex site = 0;
};

struct PackedEvent {
    std::string name;
    std::vector<TaggedSite> sites;  // in order of definition, which uprobe_profile keeps
};

// The part's next generation, of these sites. It is not yet added to the part.
model::Generation next_generation(const model::Part& part, std::vector<model::SiteIndex> sites);
// The sites of the plan from `first` on.
std::vector<model::SiteIndex> sites_from(const model::Plan& plan, std::size_t first);

// What the names of a group's events begin with. uprobe_profile shows no groups.
std::string event_prefix(std::string_view group);
// The same arguments always give the same events.
std::vector<PackedEvent> pack(const model::Plan& plan, const model::Generation& generation,
                              std::string_view group);

// A line for uprobe_events.
struct DefinitionLine {
    std::string text;
    std::vector<std::size_t> fetch_columns;  // where each field's fetch begins
};

// Whether a definition can hold the path. The kernel has no quoting.
bool is_expressible(std::string_view path);
DefinitionLine define_site(const machine::Machine& machine, std::string_view group,
                           std::string_view event, std::string_view path, const model::Site& site,
                           std::uint32_t tag);

// The sites' filters as one for the event, or nothing. Those that don't fit are left out.
std::string event_filter(const model::Plan& plan, const PackedEvent& event);

// The plan without these rows, and without the sites that only they needed.
model::Plan without_rows(model::Plan plan, std::span<const model::RowIndex> rows);
// For each row, whether it still counts.
std::vector<bool> live_rows(const model::Part& part);
// The indexes of those that do.
std::vector<model::RowIndex> rows_counting(const model::Part& part);

}  // namespace upc::install
