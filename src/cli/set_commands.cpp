// add, list, del and reset.
#include <cstdlib>

#include "option_values.hpp"
#include "plan_output.hpp"
#include "probing_commands.hpp"
#include "run_options.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/process/bystanders.hpp"
#include "uprobe-count/process/child.hpp"

namespace upc::cli {
namespace {

// What `add` and `del` show of a long list; `list` shows all.
constexpr std::size_t few_rows = 20;

struct SetFlags {
    std::string set;
    std::string format;

    std::vector<Option> options() {
        return {
            {"--set", "NAME", "the probe set (default: UPROBE_COUNT_SET, or \"default\")", &set},
            format_option(format)};
    }

    // Another command on the same set, as the user would have to type it.
    [[nodiscard]] std::string command(std::string_view words) const {
        return fmt::format("{}uprobe-count {}{}", process::sudo_caller() ? "sudo " : "", words,
                           set.empty() ? "" : " --set " + std::string(trim(set)));
    }

    [[nodiscard]] int show(const std::string& name, const sets::SetView& view,
                           std::string_view text,
                           std::span<const model::Skipped> skipped = {}) const {
        print_warnings(view.warnings);
        for (const std::string& warning : view.part.warnings) print_warning({.message = warning});
        print(stdout, format == "json" ? set_json(name, view, skipped) : text);
        return 0;
    }
};

struct AddFlags : SetFlags {
    ProbeOptions probes;
    std::string buffer_size;
    std::string keep;
    bool dry_run = false;
    bool off_cpu = false;
};

struct DelFlags : SetFlags {
    bool all = false;
};

Result<int> add(const AddFlags& flags, const Invocation& invocation) {
    TRY_ASSIGN(const std::string name, sets::choose_set_name(flags.set));
    TRY_ASSIGN(const auto buffer_bytes, parse_buffer_size(flags.buffer_size));
    TRY_ASSIGN(const auto keep_bytes, parse_keep(flags.keep));
    TRY_ASSIGN(plan::Request request, flags.probes.request(invocation.operands));
    request.is_dry_run = flags.dry_run;
    if (request.exits == plan::ExitPolicy::in_callers) {
        return error("--exits=callers needs all the probes at once, and a set may get more later")
            .hint("use `run`, with -p PID for a running process")
            .usage();
    }
    TRY_ASSIGN(plan::Planned outcome, plan::make_plan(request));
    print_warnings(outcome.warnings);
    if (flags.dry_run) {
        TRY(print_dry_run(outcome.plan, flags.format == "json"));
        return 0;
    }
    const std::vector<model::Skipped> skipped = outcome.plan.skipped;
    for (const model::ProbedBinary& binary : outcome.plan.binaries) {
        const std::optional<std::string> cost = process::describe_bystanders(binary, {});
        if (cost) print(stderr, printable(*cost) + ".\n");
    }
    TRY_ASSIGN(const sets::SetView view,
               sets::add_to_set({name, print_warning}, std::move(outcome.plan),
                                {buffer_bytes, flags.off_cpu, keep_bytes}));
    return flags.show(
        name, view,
        fmt::format("Added {} to the set '{}'.\n{}{}\nRun the program, then:  {}\n"
                    "To take the probes out: {}\n",
                    plural(view.rows.size(), "probe"), name,
                    list_rows(view.part.plan, view.rows, few_rows), list_skipped(skipped, few_rows),
                    flags.command("report"), flags.command("del --all")),
        skipped);
}

Result<int> list(const SetFlags& flags) {
    TRY_ASSIGN(const std::string name, sets::choose_set_name(flags.set));
    TRY_ASSIGN(const sets::SetView view, sets::inspect_set({name, print_warning}));
    const std::string text = view.rows.empty()
                                 ? fmt::format("The set '{}' has no probes. To add some: {}\n",
                                               name, flags.command("add BINARY FUNCTION"))
                                 : list_rows(view.part.plan, view.rows, view.rows.size());
    return flags.show(name, view, text, view.part.plan.skipped);
}

Result<int> del(const DelFlags& flags, const Invocation& invocation) {
    if (flags.all != invocation.operands.empty()) {
        return error("give either the probes to delete or --all")
            .hint("to see them: " + flags.command("list"))
            .usage();
    }
    TRY_ASSIGN(const std::string name, sets::choose_set_name(flags.set));
    std::vector<std::string> patterns;
    for (const Operand& operand : invocation.operands) patterns.push_back(operand.text);
    TRY_ASSIGN(const sets::SetView view,
               flags.all ? sets::end_set({name, print_warning})
                         : sets::delete_from_set({name, print_warning}, patterns));
    std::string text =
        fmt::format("Deleted {} from the set '{}'.\n", plural(view.rows.size(), "probe"), name);
    if (!flags.all) text += list_rows(view.part.plan, view.rows, few_rows);
    if (!view.rows.empty())
        text += fmt::format("To see the statistics: {}\n", flags.command("report"));
    return flags.show(name, view, text);
}

Result<int> reset(const SetFlags& flags) {
    TRY_ASSIGN(const std::string name, sets::choose_set_name(flags.set));
    TRY_ASSIGN(const sets::SetView view, sets::reset_set({name, print_warning}));
    return flags.show(name, view,
                      fmt::format("The statistics of the set '{}' have been reset.\n", name));
}

}  // namespace

Command add_command() {
    const auto flags = std::make_shared<AddFlags>();
    Command command = {
        .name = "add",
        .summary = "probe every process that runs a binary, until the probes are deleted",
        .synopsis = "[OPTIONS] BINARY PROBE...",
        .description =
            "Adds probes to a probe set, which lives in the kernel with no daemon. They see every "
            "process that runs BINARY, now or later. `report` and `trace` show what they saw.\n\n"
            "A later `add` joins the set and keeps its statistics. The first one after `del --all` "
            "starts afresh. If it fails, nothing has changed.",
        .options = flags->options(),
        .examples = {{"uprobe-count add app 'sigtrap_handler:4 ctx.signal_count'",
                      "count a line, and read a global there"},
                     {"uprobe-count add --set io ./server 'read_*' -x libssl SSL_read",
                      "time functions of two binaries, in a set of their own"},
                     {"uprobe-count add ./server --span 'queue=submit..complete by job->id=id'",
                      "time each job from one function to another, on whichever thread"},
                     {"uprobe-count add --dry-run app parse",
                      "see where the probes would go, and why"}},
        .min_operands = 1,
        .run = [flags](const Invocation& invocation) { return add(*flags, invocation); }};
    command.options.push_back(
        {"-n,--dry-run", "", "only print what the kernel would be told, and why", &flags->dry_run});
    command.options.push_back(buffer_size_option(flags->buffer_size));
    command.options.push_back(keep_option(flags->keep, "a quarter of the file system"));
    command.options.push_back({"--off-cpu", "",
                               "also record the whole machine's scheduling, for `report --off-cpu`",
                               &flags->off_cpu});
    flags->probes.declare(command.options);
    return command;
}

Command list_command() {
    const auto flags = std::make_shared<SetFlags>();
    return {.name = "list",
            .summary = "show the probes of a set",
            .synopsis = "[OPTIONS]",
            .description =
                "Shows the probes that are counting, by binary. It warns if a binary has been "
                "replaced since, or if something else has removed a probe.",
            .options = flags->options(),
            .examples = {{"uprobe-count list --set io", "show the set 'io'"}},
            .max_operands = 0,
            .run = [flags](const Invocation&) { return list(*flags); }};
}

Command del_command() {
    const auto flags = std::make_shared<DelFlags>();
    Command command = {
        .name = "del",
        .summary = "stop some of a set's probes, or remove them all",
        .synopsis = "[OPTIONS] PATTERN... | --all",
        .description =
            "Stops the probes whose names, as `list` shows them, match a PATTERN. Their rows stay "
            "in the report, and the other probes miss nothing.\n\n"
            "With --all, nothing of the set is left in the kernel. It can still be reported until "
            "the next `add`.",
        .options = flags->options(),
        .examples = {{"uprobe-count del 'parse_*'", "stop some probes"},
                     {"uprobe-count del --all", "remove the whole set from the kernel"}},
        .run = [flags](const Invocation& invocation) { return del(*flags, invocation); }};
    command.options.push_back(
        {"-a,--all", "", "remove the whole set from the kernel", &flags->all});
    return command;
}

Command reset_command() {
    const auto flags = std::make_shared<SetFlags>();
    return {
        .name = "reset",
        .summary = "zero the statistics of a set",
        .synopsis = "[OPTIONS]",
        .description = "Forgets what the set has recorded. Its probes go on counting.",
        .options = flags->options(),
        .examples = {{"uprobe-count reset", "leave a program's warm-up out of the next report"}},
        .max_operands = 0,
        .run = [flags](const Invocation&) { return reset(*flags); }};
}

}  // namespace upc::cli
