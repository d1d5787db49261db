#include "isolation.hpp"

#include <algorithm>
#include <filesystem>

#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/process/bystanders.hpp"

namespace upc::runs {
namespace {

// A copy hides only the one name.
bool has_other_names(const model::ProbedBinary& binary) {
    std::error_code failure;
    return std::filesystem::hard_link_count(binary.open_path, failure) > 1 && !failure;
}

void warn_of_bystanders(plan::Planned& planned, const model::ProbedBinary& binary,
                        std::span<const std::int32_t> traced, Diagnostic reason) {
    std::optional<std::string> cost = process::describe_bystanders(binary, traced);
    if (!cost) return;
    reason.notes.insert(reason.notes.begin(), std::exchange(reason.message, *std::move(cost)));
    planned.warnings.push_back(std::move(reason));
}

Result<> do_without_isolation(plan::Planned& planned, const RunRequest& request) {
    const Diagnostic reason = error("a process that is already running cannot get a private copy");
    if (request.isolation == Isolation::all) {
        return error("--isolate cannot be used with -p")
            .note(reason.message)
            .hint("leave --isolate out, or let `run` start the program")
            .usage();
    }
    std::vector<std::int32_t> traced = request.pids;
    if (request.with_children) {
        std::ranges::copy(descendants_of(request.pids), std::back_inserter(traced));
    }
    for (const model::ProbedBinary& binary : planned.plan.binaries) {
        warn_of_bystanders(planned, binary, traced, reason);
    }
    return {};
}

std::vector<model::ProbedBinary*> choose_binaries(plan::Planned& planned, Isolation isolation) {
    std::vector<model::ProbedBinary*> chosen;
    for (model::ProbedBinary& binary : planned.plan.binaries) {
        if (isolation != Isolation::all && !process::is_installed_library(binary)) continue;
        if (isolation != Isolation::all && has_other_names(binary)) {
            warn_of_bystanders(planned, binary, {},
                               error("it has hard links, which would not lead to a private copy")
                                   .hint("if the command uses only this name, add --isolate"));
            continue;
        }
        chosen.push_back(&binary);
    }
    return chosen;
}

void note_other_names(model::Plan& plan) {
    for (std::uint32_t index = 0; index < plan.binaries.size(); ++index) {
        if (!plan.binaries[index].copy || !has_other_names(plan.binaries[index])) continue;
        for (model::Row& row : plan.rows) {
            if (row.binary != index) continue;
            row.notes.emplace_back(
                "under --isolate, calls by way of its file's hard links are missed");
        }
    }
}

Diagnostic why_not_isolated(const Diagnostic& cause) {
    Diagnostic problem = error("the command cannot get a private copy: {}", cause.message);
    if (cause.error_number == EPERM) {
        problem.hints.emplace_back("that takes root, and in a container CAP_SYS_ADMIN");
    }
    return std::move(problem).hint(
        "you can copy the file yourself, probe the copy, and have the command use that (for a "
        "library, with LD_LIBRARY_PATH)");
}

}  // namespace

Result<> isolate(plan::Planned& planned, RunRequest& request) {
    if (request.isolation == Isolation::none) return {};
    if (!request.launch) return do_without_isolation(planned, request);
    const std::vector<model::ProbedBinary*> chosen = choose_binaries(planned, request.isolation);
    if (chosen.empty()) return {};
    Result<process::PrivateCopies> copies = process::PrivateCopies::make(chosen);
    if (copies) {
        request.launch->copies = std::make_shared<process::PrivateCopies>(*std::move(copies));
        note_other_names(planned.plan);
        return {};
    }
    Diagnostic problem = why_not_isolated(copies.error());
    if (request.isolation == Isolation::all) {
        for (const model::ProbedBinary* const binary : chosen) {
            const std::optional<std::string> cost = process::describe_bystanders(*binary, {});
            if (cost) problem.notes.push_back("without --isolate, " + *cost);
        }
        return problem;
    }
    for (const model::ProbedBinary* const binary : chosen) {
        warn_of_bystanders(planned, *binary, {}, problem);
    }
    return {};
}

}  // namespace upc::runs
