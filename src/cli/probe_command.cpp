#include "probe_command.hpp"

#include <algorithm>
#include <iterator>
#include <memory>

#include "discovery.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/perf/events.hpp"
#include "uprobe-count/plan/planner.hpp"
#include "uprobe-count/spec/name_filter.hpp"
#include "variable_listing.hpp"

namespace upc::cli {
namespace {

using perf::ListedEvent;
using perf::PerfEvent;

struct PerfSettings {
    BinaryOptions binary;
    std::vector<std::string> deletions;
    std::string line_range;
    std::string vars_point;
    std::string filter;
    std::string max_probes;
    std::string target_pid;
    std::string kernel_file;
    bool list = false;
    bool funcs = false;
    bool externs = false;
    bool no_inlines = false;
    bool no_demangle = false;
    bool dry_run = false;
    bool force = false;
    bool quiet = false;
    bool verbose = false;
    bool ignored = false;

    // As perf does, this tells what it did on stderr.
    void say(const std::string& line) const {
        if (!quiet) print(stderr, printable(line) + "\n");
    }
};

struct Definition {
    std::string binary;
    std::string text;
};

// The operands, sorted out. Each -x holds for the probes after it.
struct PerfWords {
    std::string binary;  // the last that was named
    std::vector<Definition> definitions;
    std::vector<std::string> loose;
    bool only_print = false;
};

PerfWords sort_operands(const std::vector<Operand>& operands) {
    PerfWords words;
    for (const Operand& operand : operands) {
        const bool is_leading_path = operand.option.empty() && words.binary.empty() &&
                                     words.loose.empty() && operand.text.starts_with('/');
        if (operand.option.ends_with("exec") || is_leading_path) {
            words.binary = operand.text;
        } else if (operand.option.empty()) {
            words.loose.push_back(operand.text);
        } else {
            words.only_print |= operand.option.ends_with("definition");
            words.definitions.push_back({words.binary, operand.text});
        }
    }
    return words;
}

Diagnostic not_for_the_kernel() {
    return error("no program was named, and uprobe-count does not probe the kernel")
        .hint("name a program or library with -x PATH")
        .hint("for the kernel and its modules, use `perf probe`")
        .usage();
}

Result<std::vector<PerfEvent>> plan_events(const PerfSettings& settings,
                                           const Definition& definition, bool only_print) {
    if (definition.binary.empty()) return not_for_the_kernel();
    TRY_ASSIGN(const spec::Probe probe, spec::parse_probe({definition.text}));
    plan::Request request{.binaries = {{definition.binary, {{definition.text}}}},
                          .open = settings.binary.open_options(),
                          .count_only = true,
                          .standalone = true};
    if (settings.no_inlines) request.find.inlines = false;
    if (!settings.target_pid.empty())
        request.open.search.root = fmt::format("/proc/{}/root", settings.target_pid);
    request.values.typed_fields = true;
    request.is_dry_run = settings.dry_run || only_print;
    TRY_ASSIGN(plan::Planned outcome, plan::make_plan(request));
    Result<std::vector<PerfEvent>> events =
        perf::make_perf_events(outcome.plan, probe.point, outcome.warnings);
    if (!settings.quiet) print_warnings(outcome.warnings);
    const std::optional<std::uint64_t> limit = parse_unsigned(settings.max_probes);
    if (limit && outcome.plan.sites.size() > *limit) {
        return error("the probe has {}, more than --max-probes allows",
                     plural(outcome.plan.sites.size(), "site"))
            .at(probe.point.span)
            .hint("raise the limit, or narrow the probe");
    }
    return events;
}

void announce(const PerfSettings& settings, const std::vector<PerfEvent>& events) {
    settings.say(fmt::format("{} new event{}:", settings.dry_run ? "Would add" : "Added",
                             events.size() == 1 ? "" : "s"));
    for (const PerfEvent& event : events) {
        settings.say(fmt::format("  {:<20} (on {} in {})", event.group + ":" + event.name,
                                 event.subject, event.binary.path));
        for (const perf::PerfSite& site : event.sites) {
            if (settings.verbose)
                settings.say(fmt::format("    {}  # {}", event.definition(site, event.binary.path),
                                         site.reason));
        }
    }
    if (settings.dry_run || settings.quiet || events.empty()) return;
    print(stderr, fmt::format("\nRecord it with:\n\n\tperf record -e {}:{} -aR sleep 1\n\n",
                              events.back().group, events.back().name));
}

Result<> add_events(const PerfSettings& settings, const PerfWords& words) {
    std::vector<PerfEvent> events;
    for (Definition definition : words.definitions) {
        if (definition.binary.empty()) definition.binary = words.binary;
        TRY_ASSIGN(std::vector<PerfEvent> more,
                   plan_events(settings, definition, words.only_print));
        std::ranges::move(more, std::back_inserter(events));
    }
    std::vector<ListedEvent> existing;
    if (!words.only_print) {
        const Result<std::vector<ListedEvent>> listed = perf::list_perf_events();
        if (!listed && !settings.dry_run) return listed.take_error();
        if (listed) existing = *listed;
    }
    TRY(perf::choose_free_names(events, std::move(existing), settings.force));
    if (words.only_print) {
        for (const PerfEvent& event : events) {
            for (const perf::PerfSite& site : event.sites)
                print(stdout, printable(event.definition(site, event.binary.path)) + "\n");
        }
        return {};
    }
    if (!settings.dry_run) TRY(perf::define_perf_events(events));
    announce(settings, events);
    return {};
}

Result<std::vector<ListedEvent>> events_matching(const std::string& filter) {
    TRY_ASSIGN(const std::vector<ListedEvent> all, perf::list_perf_events());
    std::vector<ListedEvent> found;
    for (const ListedEvent& event : all) {
        TRY_ASSIGN(const bool passes,
                   spec::passes_name_filter(
                       filter, [&](const std::string& glob) { return event.matches(glob); }));
        if (passes) found.push_back(event);
    }
    return found;
}

Result<> delete_events(const PerfSettings& settings, const std::string& filter, bool must_match) {
    TRY_ASSIGN(const std::vector<ListedEvent> events, events_matching(filter));
    if (events.empty() && must_match) {
        return error("no event matches '{}'", filter).hint("`uprobe-count probe -l` lists them");
    }
    for (const ListedEvent& event : events) {
        if (!settings.dry_run) TRY(perf::remove_perf_event(event));
        settings.say(fmt::format("{} event: {}:{}", settings.dry_run ? "Would remove" : "Removed",
                                 event.group, event.name));
    }
    return {};
}

Result<> list_events(const std::string& filter) {
    TRY_ASSIGN(const std::vector<ListedEvent> events, events_matching(filter));
    for (const ListedEvent& event : events) {
        const std::string fields =
            event.field_names.empty() ? "" : " with " + join(event.field_names, " ");
        print(stdout,
              printable(fmt::format("  {:<20} (on {}{}{})", event.group + ":" + event.name,
                                    event.place, event.on_return ? "%return" : "", fields)) +
                  "\n");
    }
    return {};
}

Result<bool> is_wanted(const std::string& filter, const std::string& name) {
    return spec::passes_name_filter(
        filter, [&](const std::string& glob) { return glob_matches(glob, name); });
}

Result<> list_functions(const PerfSettings& settings, resolve::Binary& binary,
                        const std::string& filter) {
    TRY_ASSIGN(const auto functions, resolve::list_functions(binary, "*", false));
    for (const resolve::ListedFunction& function : functions) {
        if (function.kind == resolve::ListedFunction::Kind::usdt) continue;
        for (const std::string& name :
             settings.no_demangle ? function.symbols : std::vector{function.probe}) {
            TRY_ASSIGN(const bool passes, is_wanted(filter, name));
            if (passes) print(stdout, printable(name) + "\n");
        }
    }
    return {};
}

Result<> show(const PerfSettings& settings, const PerfWords& words, const std::string& filter) {
    if (words.binary.empty()) return not_for_the_kernel();
    TRY_ASSIGN(const std::unique_ptr<resolve::Binary> binary,
               open_and_announce(words.binary, settings.binary));
    if (settings.funcs) {
        const std::string_view by_default = settings.no_demangle ? "!_* | _Z* | _R*" : "!_*";
        TRY(list_functions(settings, *binary, filter.empty() ? std::string(by_default) : filter));
    } else if (!settings.line_range.empty()) {
        TRY_ASSIGN(const auto listings, resolve::list_lines(*binary, settings.line_range));
        print(stdout, format_source(listings));
    } else {
        TRY_ASSIGN(auto listings,
                   list_variables(*binary, settings.vars_point, {}, settings.externs));
        const std::string wanted = filter.empty() ? "*" : filter;
        TRY(is_wanted(wanted, ""));
        for (VariableListing& listing : listings) {
            std::erase_if(listing.variables,
                          [&](const auto& variable) { return !*is_wanted(wanted, variable.name); });
        }
        print(stdout, format_places(listings));
    }
    if (!settings.quiet) print_warnings(binary->take_warnings());
    return {};
}

Result<> act_as_perf_probe(const PerfSettings& settings, const Invocation& invocation) {
    if (!settings.kernel_file.empty()) return not_for_the_kernel();
    for (const std::string& number : {settings.max_probes, settings.target_pid}) {
        if (!number.empty() && !parse_unsigned(number))
            return error("'{}' is not a number", number).usage();
    }
    PerfWords words = sort_operands(invocation.operands);
    const std::string loose = join(words.loose, " ");
    if (settings.list) return list_events(loose.empty() ? "*" : loose);
    if (settings.funcs || !settings.line_range.empty() || !settings.vars_point.empty()) {
        return show(settings, words, loose.empty() ? settings.filter : loose);
    }
    if (!loose.empty()) words.definitions.push_back({words.binary, loose});
    if (words.definitions.empty() && settings.deletions.empty()) {
        return error("nothing to do")
            .hint("to add an event: uprobe-count probe -x PATH FUNCTION")
            .usage();
    }
    for (const std::string& filter : settings.deletions)
        TRY(delete_events(settings, filter, words.definitions.empty()));
    return words.definitions.empty() ? Result<>() : add_events(settings, words);
}

// perf lets two of its flags carry a value, which then becomes an operand here.
void respell(std::vector<std::string>& words) {
    for (std::size_t i = 0; i < words.size(); ++i) {
        for (const std::string_view flag : {"--list=", "--funcs="}) {
            if (!words[i].starts_with(flag)) continue;
            words.push_back(words[i].substr(flag.size()));
            words[i].resize(flag.size() - 1);
        }
    }
}

std::vector<Option> options_of(PerfSettings& settings) {
    return {
        {"-x,--exec", "PATH", "the program or library to probe", InOrder()},
        {"-a,--add", "PROBE", "define an event", InOrder()},
        {"-D,--definition", "PROBE", "print its uprobe_events lines instead", InOrder()},
        {"-d,--del", "[GROUP:]EVENT", "delete the events that match", &settings.deletions},
        {"-l,--list", "", "list the events, or those that match the operand", &settings.list},
        {"-L,--line", "RANGE", "show the lines that can be probed", &settings.line_range},
        {"-V,--vars", "POINT", "show the variables at a point", &settings.vars_point},
        {"-F,--funcs", "", "list the functions", &settings.funcs},
        {"--filter", "FILTER", "for -F and -V: globs joined by |, & and !", &settings.filter},
        {"--externs", "", "with -V, show globals too", &settings.externs},
        {"--no-inlines", "", "leave out inlined copies", &settings.no_inlines},
        {"--no-demangle", "", "with -F, print the linker's names", &settings.no_demangle},
        {"--demangle", "", "the default", &settings.ignored},
        {"--max-probes", "NUMBER", "refuse a probe with more sites than this",
         &settings.max_probes},
        {"--target-ns", "PID", "find files as this process sees them", &settings.target_pid},
        {"-s,--source", "DIR", "the same as --source-dir", &settings.binary.source_dir},
        {"-k,-m,--vmlinux,--module", "PATH", "refused: use perf probe for the kernel",
         &settings.kernel_file},
        {"-f,--force", "", "add an event even if its name is taken, as NAME_1", &settings.force},
        {"-n,--dry-run", "", "change nothing", &settings.dry_run},
        {"-q,--quiet", "", "print only errors", &settings.quiet},
        {"-v,--verbose", "", "show each line, and why its site was chosen", &settings.verbose},
    };
}

}  // namespace

Command probe_command() {
    const auto settings = std::make_shared<PerfSettings>();
    Command command{
        .name = "probe",
        .summary = "make events for perf record or trace-cmd, with perf probe's command line",
        .synopsis = "[OPTIONS] [PROBE]",
        .description =
            "Defines events under perf's names (probe_BINARY:FUNCTION), with a typed field for "
            "each value, at the same safe and cheap instructions that `add` would choose. They "
            "stay until they are deleted with -d. The events of runs and probe sets are never "
            "listed or deleted. The kernel alone fills these events, so a value behind a bad "
            "pointer is not marked as unavailable.",
        .options = options_of(*settings),
        .examples = {{"uprobe-count probe -x ./server 'handle req->id'",
                      "make probe_server:handle"},
                     {"uprobe-count probe -x ./server -L handle", "show its lines"},
                     {"uprobe-count probe -d 'probe_server:*'", "delete its events"}},
        .run = [settings](const Invocation& invocation) -> Result<int> {
            TRY(act_as_perf_probe(*settings, invocation));
            return 0;
        }};
    command.respell = respell;
    settings->binary.declare(command.options);
    return command;
}

}  // namespace upc::cli
