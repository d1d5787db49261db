#include "uprobe-count/control/launcher.hpp"

#include <unistd.h>

#include <initializer_list>

#include "uprobe-count/base/text.hpp"

namespace upc::control {
namespace {

using Names = std::initializer_list<std::string_view>;

// Slurm counts tasks as "4(x2),3", so only the leading digits are taken.
std::optional<std::uint64_t> first_number(std::string_view environment, Names names) {
    for (const std::string_view name : names) {
        const std::string_view value = trim(variable_in(environment, name).value_or(""));
        const auto number = parse_unsigned(value.substr(0, value.find_first_of("(,")));
        if (number && *number <= INT32_MAX) return number;
    }
    return std::nullopt;
}

// A batch script has SLURM_PROCID=0 too, though it is no task of any step.
bool is_batch_script(std::string_view environment) {
    return variable_in(environment, "ENVIRONMENT") == "BATCH" &&
           !variable_in(environment, "SLURM_STEP_ID");
}

std::string job_in(std::string_view environment) {
    for (const std::string_view name :
         {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_KVSNAME", "PMI_JOBID"}) {
        const std::string_view job = variable_in(environment, name).value_or("");
        if (!job.empty()) return std::string(job);
    }
    std::string job(variable_in(environment, "SLURM_JOB_ID").value_or(""));
    if (job.empty()) return "unnamed";
    if (const auto step = variable_in(environment, "SLURM_STEP_ID")) job.append(".").append(*step);
    return job;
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

std::optional<Placement> placement_in(std::string_view environment) {
    // An MPI launcher inside a Slurm job knows best: Slurm's tasks are then only its daemons.
    std::optional<std::uint64_t> rank =
        first_number(environment, {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"});
    if (!rank && !is_batch_script(environment)) rank = first_number(environment, {"SLURM_PROCID"});
    if (!rank) return std::nullopt;
    return Placement{
        .rank = static_cast<std::int64_t>(*rank),
        .job = job_in(environment),
        .ranks = first_number(environment, {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}),
        .local_ranks = first_number(environment, {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                                                  "SLURM_STEP_TASKS_PER_NODE"})};
}

std::optional<Placement> own_placement() {
    std::string environment;
    for (char** entry = environ; *entry != nullptr; ++entry) environment.append(*entry) += '\0';
    return placement_in(environment);
}

}  // namespace upc::control
