// What the probing commands print.
#pragma once

#include <cstdio>
#include <span>
#include <string>
#include <vector>

#include "command.hpp"
#include "uprobe-count/admin/doctor.hpp"
#include "uprobe-count/sets/set.hpp"

namespace upc::cli {

// The lines for uprobe_events, with the reasons for them as comments.
Result<> print_dry_run(const model::Plan& plan, bool as_json);

// A line for each of the rows under its binary's path, and "and N more" past the limit.
std::string list_rows(const model::Plan& plan, std::span<const model::RowIndex> rows,
                      std::size_t limit);
std::string list_skipped(std::span<const model::Skipped> skipped, std::size_t limit);

struct DryRunSite {
    const model::Site* site = nullptr;
    std::string line;
};
struct DryRunEvent {
    std::string name;  // GROUP/EVENT
    std::string filter;
    std::vector<DryRunSite> sites;
};

struct SetInKernel {
    std::string owner;
    std::string name;  // empty if it is none of this user's
};
struct CleanOutcome {
    std::vector<std::string> removed;
    std::vector<std::string> live_runs;
    std::vector<SetInKernel> sets;
};

std::string name_of(model::Site::Kind kind);
std::string name_of(model::Action::Kind kind);
std::string name_of(admin::DoctorCheck::Status status);

std::string dry_run_json(const model::Plan& plan, std::span<const DryRunEvent> events);
std::string set_json(const std::string& name, const sets::SetView& view,
                     std::span<const model::Skipped> skipped);
std::string checks_json(std::span<const admin::DoctorCheck> checks, bool ok);
std::string clean_json(const CleanOutcome& outcome);

}  // namespace upc::cli
