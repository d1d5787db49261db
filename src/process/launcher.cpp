// Launchers nest, and each passes on the variables of those around it: mpirun in a Slurm shell
// gives every rank SLURM_PROCID=0. So the innermost launcher is found first, and only its variables
// count.
#include "uprobe-count/process/launcher.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::process {
namespace {

// Slurm's batch, extern and interactive steps have ids from here up.
constexpr std::uint64_t first_special_step = 0xfffffff0;

// Each member lists variables, of which the first that is set counts.
struct Launcher {
    enum class Kind : std::uint8_t { mpirun, hydra, process_manager, slurm };

    Kind kind;
    std::string_view rank;
    std::string_view ranks;
    std::string_view local_ranks;
    std::string_view job;
};

// From the innermost outwards. Slurm itself may be the process manager behind PMIx and PMI.
constexpr std::array<Launcher, 5> launchers = {{
    {Launcher::Kind::mpirun, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE", "PMIX_NAMESPACE OMPI_MCA_ess_base_jobid"},
    {Launcher::Kind::hydra, "PMI_ID PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", "PMI_KVSNAME"},
    {Launcher::Kind::process_manager, "PMIX_RANK", "PMI_SIZE SLURM_STEP_NUM_TASKS SLURM_NTASKS",
     "SLURM_STEP_TASKS_PER_NODE", "PMIX_NAMESPACE"},
    {Launcher::Kind::process_manager, "PMI_RANK", "PMI_SIZE SLURM_STEP_NUM_TASKS SLURM_NTASKS",
     "SLURM_STEP_TASKS_PER_NODE", "PMI_KVSNAME PMI_JOBID"},
    {Launcher::Kind::slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS SLURM_NTASKS",
     "SLURM_STEP_TASKS_PER_NODE", ""},
}};

std::string_view first_value(std::string_view environment, std::string_view names) {
    for (const std::string_view name : split(names, ' ')) {
        const std::string_view value = trim(variable_in(environment, name).value_or(""));
        if (!value.empty()) return value;
    }
    return {};
}

// Slurm counts tasks as "4(x2),3", so only the leading digits are taken.
std::optional<std::uint64_t> first_number(std::string_view environment, std::string_view names) {
    const std::string_view value = first_value(environment, names);
    const auto number = parse_unsigned(value.substr(0, value.find_first_of("(,")));
    return number && *number <= INT32_MAX ? number : std::nullopt;
}

Ancestry ancestry_of(std::int32_t pid) {
    std::optional<ProcessStatus> status = status_of(pid);
    Ancestry ancestry = {.has_terminal = status && status->has_terminal};
    while (status && status->parent > 0) {
        pid = status->parent;
        status = status_of(pid);
        const std::string command = read_proc(pid, "cmdline");
        const std::vector<std::string_view> words = split(command, '\0');
        ancestry.ancestors.push_back({fmt::format("{}@{}", pid, status ? status->start_ticks : 0),
                                      {words.begin(), words.end()}});
    }
    return ancestry;
}

const Ancestry::Process* find_ancestor(const Ancestry& ancestry, std::string_view program) {
    const auto found = std::ranges::find_if(ancestry.ancestors, [&](const auto& process) {
        return !process.arguments.empty() && process.arguments[0].find(program) != program.npos;
    });
    return found == ancestry.ancestors.end() ? nullptr : &*found;
}

// A batch script and an interactive shell have SLURM_PROCID=0 too, though they are no ranks.
bool is_slurm_shell(std::string_view environment, const AncestryReader& read_ancestry) {
    if (first_number(environment, "SLURM_PROCID") != 0U) return false;
    const auto step = parse_unsigned(first_value(environment, "SLURM_STEP_ID"));
    if (step ? *step >= first_special_step : variable_in(environment, "ENVIRONMENT") == "BATCH") {
        return true;
    }
    if (!variable_in(environment, "SLURM_PTY_PORT")) return false;
    // The tasks of an srun that was typed in such a shell may inherit that variable.
    const Ancestry ancestry = read_ancestry();
    return ancestry.has_terminal || find_ancestor(ancestry, "slurmstepd") == nullptr;
}

const Launcher* find_launcher(std::string_view environment, const AncestryReader& ancestry) {
    for (const Launcher& launcher : launchers) {
        if (!first_number(environment, launcher.rank)) continue;
        if (launcher.kind == Launcher::Kind::hydra &&
            !first_number(environment, launcher.local_ranks)) {
            continue;
        }
        const std::string_view slurm_job = first_value(environment, "SLURM_JOB_ID");
        const bool is_slurms =
            launcher.kind == Launcher::Kind::slurm ||
            (launcher.kind == Launcher::Kind::process_manager && !slurm_job.empty() &&
             first_value(environment, launcher.job).find(slurm_job) != slurm_job.npos);
        if (!is_slurms || !is_slurm_shell(environment, ancestry)) return &launcher;
    }
    return nullptr;
}

// Hydra, the launcher of MPICH and its descendants, tells the job's name only over the PMI socket,
// and a rank that speaks there must then finalize. But all ranks of a machine descend from one
// proxy, and all proxies of a job have the address of its mpirun on their command lines.
std::string hydra_job(const JobRank& job_rank, const Ancestry& ancestry) {
    const Ancestry::Process* const proxy = find_ancestor(ancestry, "pmi_proxy");
    if (proxy == nullptr) return {};
    std::string job = "hydra";
    const std::vector<std::string>& words = proxy->arguments;
    for (std::size_t index = 1; index < words.size(); ++index) {
        if (words[index - 1] == "--control-port" || words[index - 1] == "--pgid") {
            job += " " + words[index];
        }
    }
    // A port comes round again, and at once where a firewall allows only a few.
    if (job_rank.ranks && job_rank.ranks == job_rank.local_ranks) {
        return job + " " + proxy->identity;
    }
    return job == "hydra" ? "" : fmt::format("{} of {}", job, job_rank.ranks.value_or(0));
}

std::string slurm_step(std::string_view environment) {
    std::string job(first_value(environment, "SLURM_JOB_ID"));
    const std::string_view step = first_value(environment, "SLURM_STEP_ID");
    return job.empty() || step.empty() ? job : job.append(".").append(step);
}

}  // namespace

std::optional<std::string_view> variable_in(std::string_view environment, std::string_view name) {
    for (const std::string_view entry : split(environment, '\0')) {
        if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) {
            return entry.substr(name.size() + 1);
        }
    }
    return std::nullopt;
}

std::string own_environment() {
    std::string environment;
    for (char** entry = environ; *entry != nullptr; ++entry) environment.append(*entry) += '\0';
    return environment;
}

std::optional<JobRank> job_rank_in(std::string_view environment, const AncestryReader& ancestry) {
    const Launcher* const launcher = find_launcher(environment, ancestry);
    if (launcher == nullptr) return std::nullopt;
    JobRank job_rank = {
        .rank = static_cast<std::int64_t>(*first_number(environment, launcher->rank)),
        .job = std::string(first_value(environment, launcher->job)),
        .ranks = first_number(environment, launcher->ranks),
        .local_ranks = first_number(environment, launcher->local_ranks)};
    if (job_rank.job.empty() && launcher->kind == Launcher::Kind::hydra) {
        job_rank.job = hydra_job(job_rank, ancestry());
    }
    if (job_rank.job.empty()) job_rank.job = slurm_step(environment);
    if (job_rank.job.empty()) {
        // At least a job of another size is then not taken for the same.
        job_rank.job = fmt::format("unnamed of {}", job_rank.ranks.value_or(0));
        job_rank.job_is_named = false;
    }
    return job_rank;
}

std::optional<JobRank> own_job_rank() {
    return job_rank_in(own_environment(), [] { return ancestry_of(::getpid()); });
}

std::optional<std::int64_t> rank_of(std::int32_t pid) {
    const std::string environment = read_proc(pid, "environ");
    const Launcher* const launcher = find_launcher(environment, [pid] { return ancestry_of(pid); });
    if (launcher == nullptr) return std::nullopt;
    return static_cast<std::int64_t>(*first_number(environment, launcher->rank));
}

}  // namespace upc::process
