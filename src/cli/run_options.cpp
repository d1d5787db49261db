#include "run_options.hpp"

#include <algorithm>

#include "option_values.hpp"
#include "run_key.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/elf/file.hpp"
#include "uprobe-count/process/processes.hpp"
#include "uprobe-count/runs/copied_code.hpp"

namespace upc::cli {
namespace {

constexpr std::uint64_t min_buffer_bytes = 4096;
constexpr std::uint64_t max_run_duration_ns = UINT64_MAX / 2;

Result<std::optional<double>> parse_percent(const std::string& typed) {
    if (typed.empty()) return std::optional<double>();
    const std::optional<double> percent = parse_percentage(typed);
    if (!percent || *percent == 0 || *percent > 1000) {
        return bad_option_value("--max-overhead", typed, "a percentage above 0 and up to 1000");
    }
    return percent;
}

Result<runs::RunRequest> request_from(const RunOptions& options) {
    runs::RunRequest request = {.directory = options.directory, .force = options.force};
    if (!options.duration.empty()) {
        request.duration_ns = parse_duration(options.duration, 1'000'000'000);
        if (request.duration_ns.value_or(0) == 0 || *request.duration_ns > max_run_duration_ns) {
            return bad_option_value("-d", options.duration, "a time, such as 10, 0.5 or 200ms");
        }
    }
    TRY_ASSIGN(request.buffer_bytes, parse_buffer_size(options.buffer_size));
    TRY_ASSIGN(const std::optional<std::uint64_t> keep_bytes, parse_keep(options.keep));
    request.keep_bytes = keep_bytes.value_or(0);
    TRY_ASSIGN(request.max_overhead_percent, parse_percent(options.max_overhead));
    TRY_ASSIGN(request.pids, process::parse_processes(options.pids));
    if (options.children && request.pids.empty()) {
        return error("--children needs -p")
            .note("the children of a command are always traced")
            .usage();
    }
    request.with_children = options.children;
    if (options.isolate && options.no_isolate)
        return error("--isolate and --no-isolate contradict").usage();
    if (options.isolate) request.isolation = runs::Isolation::all;
    if (options.no_isolate) request.isolation = runs::Isolation::none;
    request.samples_cost = !options.no_cost_sampling;
    request.job_rank = process::own_job_rank();
    if (const auto caller = process::sudo_caller()) request.owner = process::describe_user(*caller);
    return request;
}

// BINARY is sought in the current directory first, which a shell would not do for a command.
Result<std::string> find_default_program(const std::string& binary) {
    const bool is_bare = binary.find('/') == std::string::npos;
    const bool is_here = is_bare && process::find_command("./" + binary);
    return process::find_command(is_here ? "./" + binary : binary);
}

Result<> check_is_program(const model::ProbedBinary& binary) {
    TRY_ASSIGN(const std::unique_ptr<elf::File> file, elf::File::open(binary.open_path));
    if (file->is_program()) return {};
    return error("{} is a library, so it cannot be the command too", binary.path)
        .hint("name a command that uses it after --, or attach to one with -p PID")
        .usage();
}

void say_which_files(const plan::Request& request, const model::Plan& plan) {
    const auto is_bare = [](const plan::BinaryProbes& typed) {
        return typed.binary.find('/') == std::string::npos;
    };
    if (std::ranges::none_of(request.binaries, is_bare)) return;
    for (const model::ProbedBinary& binary : plan.binaries) {
        print(stderr, fmt::format("Probing {}\n", printable(binary.path)));
    }
}

}  // namespace

Option buffer_size_option(std::string& size) {
    return {"--buffer-size", "SIZE",
            "the kernel's buffer for each CPU, such as 64M; a bare number is KiB (default 16M)",
            &size};
}

Result<std::optional<std::uint64_t>> parse_buffer_size(const std::string& size) {
    if (size.empty()) return std::optional<std::uint64_t>();
    const std::optional<std::uint64_t> bytes = parse_size(size, 1024);
    if (bytes && *bytes >= min_buffer_bytes) return bytes;
    return bad_option_value("--buffer-size", size, "a size of 4K or more, such as 64M");
}

Option keep_option(std::string& size, std::string_view default_size) {
    return {"--keep", "SIZE",
            fmt::format("the most that single calls may take on disk, such as 100M; older ones are "
                        "folded into figures (default: {})",
                        default_size),
            &size};
}

Result<std::optional<std::uint64_t>> parse_keep(const std::string& size) {
    constexpr std::uint64_t min_keep_bytes = 64U << 10U;
    if (size.empty()) return std::optional<std::uint64_t>();
    if (trim(size) == "all") return std::optional<std::uint64_t>(0);
    const std::optional<std::uint64_t> bytes = parse_size(size, 1);
    if (bytes && *bytes >= min_keep_bytes) return bytes;
    return bad_option_value("--keep", size, "a size of 64K or more, such as 100M, or 'all'");
}

void RunOptions::declare(std::vector<Option>& options) {
    options.insert(
        options.end(),
        {{"-p,--pid", "PID[,PID]", "attach to running processes instead of starting one", &pids},
         {"--children", "", "with -p, also the descendants that are already running", &children},
         {"-d,--duration", "SECONDS", "stop tracing after this time", &duration},
         {"-o,--output", "DIR", "keep a recording in DIR", &directory},
         keep_option(keep, "all"),
         {"--force", "", "replace a finished recording that is in DIR", &force},
         {"--as-root", "", "under sudo, run the command as root, not as the caller", &as_root},
         {"--isolate", "",
          "give the command a private copy of each BINARY, so that no other process pays for the "
          "probes (the default for installed libraries)",
          &isolate},
         {"--no-isolate", "", "probe the files themselves", &no_isolate},
         {"--max-overhead", "PERCENT",
          "drop the hottest probes as needed to cost no more than this", &max_overhead},
         {"--no-cost-sampling", "", "start no thread that measures the probes' cost on busy CPUs",
          &no_cost_sampling},
         buffer_size_option(buffer_size)});
    probes.declare(options);
}

Result<UnplannedRun> RunOptions::read(const Invocation& invocation, bool dry_run,
                                      std::span<const Option> all_options) const {
    const std::vector<std::string> command =
        invocation.after_dashes.value_or(std::vector<std::string>());
    if (!pids.empty() && !command.empty()) {
        return error("give either -p or a command, not both").usage();
    }
    TRY_ASSIGN(runs::RunRequest request, request_from(*this));
    TRY_ASSIGN(plan::Request wanted, probes.request(invocation.operands));
    wanted.is_dry_run = dry_run;
    const std::string& first_binary = wanted.binaries.front().binary;

    // The planner says better what is wrong with a BINARY, so its error comes first.
    Result<std::string> program = std::string();
    if (!request.pids.empty()) {
        std::vector<std::int32_t> hosts = request.pids;
        if (children) std::ranges::copy(descendants_of(request.pids), std::back_inserter(hosts));
        process::look_through(hosts, wanted);
    } else {
        program = command.empty() ? find_default_program(first_binary)
                                  : process::find_command(command[0]);
        if (program) wanted.hosts = {.known = true, .programs = {*program}};
        if (program) wanted.open.search.program = *program;
    }
    const bool starts_command = request.pids.empty() && !dry_run;
    if (starts_command && program) {
        request.launch = {.program = *program,
                          .arguments = command.empty() ? std::vector{first_binary} : command,
                          .user = as_root ? std::nullopt : request.owner};
    }
    if (dry_run) request.isolation = runs::Isolation::none;

    runs::Planning planning;
    if (!all_options.empty() && runs::is_one_of_many_ranks(request)) {
        planning.key = planning_key(all_options, invocation, wanted);
    }
    const auto asked = std::make_shared<const plan::Request>(std::move(wanted));
    planning.make = [=, is_own_command = command.empty()]() -> Result<plan::Planned> {
        TRY_ASSIGN(plan::Planned outcome, plan::make_plan(*asked));
        if (starts_command && is_own_command && !outcome.plan.binaries.empty()) {
            TRY(check_is_program(outcome.plan.binaries.front()));
        }
        if (starts_command && !program) return program.error();
        return outcome;
    };
    planning.announce = [=](const model::Plan& plan, std::span<const Diagnostic> warnings) {
        // The ranks of a job would all say the same.
        if (request.job_rank && request.job_rank->rank != 0) return;
        print_warnings(warnings);
        if (request.launch)
            print_warnings(runs::foresee_copied_code(plan, request.launch->arguments));
        if (!dry_run) say_which_files(*asked, plan);
    };
    return UnplannedRun{std::move(planning), std::move(request)};
}

Result<PlannedRun> RunOptions::plan(const Invocation& invocation, bool dry_run) const {
    TRY_ASSIGN(UnplannedRun run, read(invocation, dry_run));
    TRY_ASSIGN(plan::Planned outcome, runs::plan_here(run.planning, run.request));
    return PlannedRun{std::move(outcome), std::move(run.request)};
}

}  // namespace upc::cli
