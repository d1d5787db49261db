// doctor, clean and delegate.
#include <algorithm>

#include "option_values.hpp"
#include "plan_output.hpp"
#include "probing_commands.hpp"
#include "terminal.hpp"
#include "uprobe-count/admin/delegation.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/install/session.hpp"
#include "uprobe-count/process/signals.hpp"
#include "uprobe-count/sets/set_store.hpp"

namespace upc::cli {
namespace {

struct DelegateFlags {
    std::string instances;
    bool undo = false;
};

int doctor(bool as_json) {
    const std::vector<admin::DoctorCheck> checks = admin::examine_machine();
    const bool ok = std::ranges::count(checks, admin::DoctorCheck::Status::failed,
                                       &admin::DoctorCheck::status) == 0;
    std::string text;
    for (const admin::DoctorCheck& check : checks) {
        text += fmt::format("{:8} {:14} {}\n", name_of(check.status), check.name,
                            printable(check.detail));
        for (const std::string& fix : check.fixes) {
            text += fmt::format("{:23} fix: {}\n", "", printable(fix));
        }
    }
    text += ok ? "\nReady to trace.\n" : "\nCannot trace yet.\n";
    print(stdout, as_json ? checks_json(checks, ok) : text);
    return ok ? 0 : status_failure;
}

std::vector<SetInKernel> sets_in(const tracefs::Tracefs& tracefs) {
    const std::vector<sets::KnownSet> known = sets::known_sets();
    std::vector<SetInKernel> sets;
    for (const std::string& owner : install::owners(tracefs, install::set_prefix)) {
        const auto ours = std::ranges::find_if(
            known, [&](const sets::KnownSet& set) { return owner.starts_with(set.owner); });
        sets.push_back({owner, ours != known.end() ? ours->name : ""});
    }
    return sets;
}

Result<> remove_orphan(const tracefs::Tracefs& tracefs, const std::string& owner) {
    const std::vector<SetInKernel> sets = sets_in(tracefs);
    const auto set = std::ranges::find(sets, owner, &SetInKernel::owner);
    std::optional<install::Session> session = install::Session::find(tracefs, owner);
    if (set == sets.end() || !session) {
        return error("the kernel has no such probe set")
            .at({owner, 0, owner.size()})
            .hint("`uprobe-count clean` lists those that it has");
    }
    if (set->name.empty()) return session->release();
    return error("{} is your set '{}'", owner, set->name)
        .hint("this removes it and keeps its statistics: uprobe-count del --all --set " +
              set->name);
}

std::string describe(const CleanOutcome& outcome) {
    std::string text = outcome.removed.empty() ? "Nothing to remove.\n" : "";
    for (const std::string& owner : outcome.removed) {
        text += fmt::format("Removed {}\n", printable(owner));
    }
    for (const std::string& owner : outcome.live_runs) {
        text += fmt::format("Kept {}: a run in progress\n", printable(owner));
    }
    for (const auto& [owner, name] : outcome.sets) {
        text += printable(name.empty()
                              ? fmt::format("Kept {0}: a probe set that is not yours; if it is "
                                            "nobody's: uprobe-count clean {0}",
                                            owner)
                              : fmt::format("Kept {}: your probe set '{}'", owner, name)) +
                "\n";
    }
    return text;
}

Result<int> clean(const Invocation& invocation, bool as_json) {
    TRY_ASSIGN(const tracefs::Tracefs tracefs, tracefs::Tracefs::open());
    const process::HeldSignals held;
    CleanOutcome outcome;
    for (const Operand& operand : invocation.operands) {
        TRY(remove_orphan(tracefs, operand.text));
        outcome.removed.push_back(operand.text);
    }
    const install::Leftovers leftovers = install::remove_dead_runs(tracefs);
    outcome.removed.insert(outcome.removed.end(), leftovers.dead.begin(), leftovers.dead.end());
    outcome.live_runs = leftovers.live;
    outcome.sets = sets_in(tracefs);
    print(stdout, as_json ? clean_json(outcome) : describe(outcome));
    std::ranges::for_each(leftovers.failures, print_error);
    return leftovers.failures.empty() ? 0 : status_failure;
}

Result<int> delegate(const DelegateFlags& flags, const Invocation& invocation) {
    if (flags.undo) {
        TRY_ASSIGN(const bool undone, admin::undo_delegation());
        print(stdout, undone ? "The delegation is undone.\n" : "Nothing was delegated.\n");
        return 0;
    }
    if (invocation.operands.empty()) return error("name the GROUP, or give --undo").usage();
    TRY_ASSIGN(
        const std::uint64_t wanted,
        count_from("--instances", flags.instances, admin::default_pool_size, admin::max_pool_size));
    const std::string& group = invocation.operands.front().text;
    TRY_ASSIGN(const std::size_t pool, admin::delegate(group, wanted));
    print(stdout,
          fmt::format("Members of {} can now trace until the next boot, up to {} at a time.\n"
                      "This is close to root: they can probe any program, root's too, and "
                      "read its memory.\n"
                      "To undo it: sudo uprobe-count delegate --undo\n",
                      printable(group), plural(pool, "run")));
    return 0;
}

}  // namespace

Command doctor_command() {
    const auto format = std::make_shared<std::string>();
    return {
        .name = "doctor",
        .summary = "check that this machine can trace, and say how to fix it",
        .synopsis = "[OPTIONS]",
        .description =
            "Checks the kernel, tracefs, permissions, lockdown and leftovers, and fires one real "
            "probe on a file of its own. Each failure comes with its fix, and makes the exit "
            "status 1.",
        .options = {format_option(*format)},
        .examples = {{"uprobe-count doctor", "see whether this user can trace here"}},
        .max_operands = 0,
        .run = [format](const Invocation&) -> Result<int> { return doctor(*format == "json"); }};
}

Command clean_command() {
    const auto format = std::make_shared<std::string>();
    return {
        .name = "clean",
        .summary = "remove the probes that killed runs left in the kernel",
        .synopsis = "[OPTIONS] [SET_OWNER...]",
        .description =
            "Removes the events and instances of runs whose process is gone. It never touches a "
            "run in progress, a probe set, or another tool's events.\n\n"
            "A set whose directory was lost cannot be reached by `del`. Give the name that `clean` "
            "lists for it to remove it.",
        .options = {format_option(*format)},
        .examples = {{"uprobe-count clean", "tidy up after a job was killed"}},
        .run = [format](const Invocation& words) { return clean(words, *format == "json"); }};
}

Command delegate_command() {
    const auto flags = std::make_shared<DelegateFlags>();
    return {
        .name = "delegate",
        .summary = "let the members of a group trace without sudo",
        .synopsis = "[OPTIONS] GROUP | --undo",
        .description =
            "Run once by root, it lets GROUP read tracefs and define probes, and makes a pool "
            "of trace instances for its members. That lasts until the next boot; the systemd "
            "unit uprobe-count-delegate@GROUP repeats it.\n\n"
            "This is close to root. A member can probe any program on the machine, root's too, "
            "read its memory and make it crash.",
        .options = {{"--instances", "N",
                     "how many runs and sets there may be at a time (default 8)",
                     &flags->instances},
                    {"--undo", "", "take the permission away and remove the pool", &flags->undo}},
        .examples = {{"sudo uprobe-count delegate --instances 64 tracers",
                      "allow 64 runs, jobs and probe sets at a time"},
                     {"sudo uprobe-count delegate --undo", "put things back"}},
        .max_operands = 1,
        .run = [flags](const Invocation& invocation) { return delegate(*flags, invocation); }};
}

}  // namespace upc::cli
