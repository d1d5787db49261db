#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "probe_options.hpp"
#include "uprobe-count/runs/run.hpp"

namespace upc::cli {

Option buffer_size_option(std::string& size);
// Nothing for an empty string.
Result<std::optional<std::uint64_t>> parse_buffer_size(const std::string& size);

Option keep_option(std::string& size, std::string_view default_size);
// Nothing for an empty string, and 0 for "all".
Result<std::optional<std::uint64_t>> parse_keep(const std::string& size);

struct PlannedRun {
    plan::Planned outcome;
    runs::RunRequest request;
};

struct UnplannedRun {
    runs::Planning planning;
    runs::RunRequest request;
};

// The options and operands of a command that traces a program or attaches to one.
struct RunOptions {
    ProbeOptions probes;
    std::vector<std::string> pids;
    bool children = false;
    std::string duration;
    std::string directory;
    bool force = false;
    bool as_root = false;
    bool isolate = false;
    bool no_isolate = false;
    std::string buffer_size;
    std::string keep;
    std::string max_overhead;
    bool no_cost_sampling = false;

    // The options point into this object, which must not move afterwards.
    void declare(std::vector<Option>& options);
    // Reads the command line. Its `announce` prints the planner's warnings, and which file a bare
    // name was taken to mean. A dry run needs no command, even for a library. With all the
    // command's options, ranks get a key by which to share their probes.
    [[nodiscard]] Result<UnplannedRun> read(const Invocation& invocation, bool dry_run,
                                            std::span<const Option> all_options = {}) const;
    // That, and then plans in this process. It changes nothing that another process can see.
    [[nodiscard]] Result<PlannedRun> plan(const Invocation& invocation, bool dry_run) const;
};

}  // namespace upc::cli
