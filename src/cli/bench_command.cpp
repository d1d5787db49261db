#include <array>
#include <cmath>

#include "option_values.hpp"
#include "probing_commands.hpp"
#include "terminal.hpp"
#include "uprobe-count/admin/benchmark.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/json.hpp"
#include "uprobe-count/output/table.hpp"

namespace upc::cli {
namespace {

constexpr std::uint64_t duration_unit_ns = 1'000'000'000;
constexpr std::uint64_t default_duration_ns = duration_unit_ns / 2;
constexpr std::uint64_t max_duration_ns = 60 * duration_unit_ns;
// By Site::Kind.
constexpr std::array site_kinds = {"emulated", "stepped", "returning"};

struct BenchFlags {
    std::string format;
    std::string duration;
};

std::uint64_t whole(double nanoseconds) {
    return std::llround(nanoseconds);
}

// To two digits, since the cost is known no better.
std::uint64_t calls_in_one_percent(double cost_ns) {
    const double calls = duration_unit_ns / 100.0 / cost_ns;
    const double unit = std::pow(10, std::max(std::floor(std::log10(calls)) - 1, 0.0));
    return whole(std::round(calls / unit) * unit);
}

std::vector<std::string> cells_of(const admin::BenchmarkRow& row) {
    if (!row.time) return {"-", "-", "-", row.description};
    const admin::CallTime& time = *row.time;
    const double spread = (time.upper_quartile_ns - time.lower_quartile_ns) / 2 / time.median_ns;
    return {output::aligned_duration(whole(time.median_ns)), fmt::format("{:.0f}%", 100 * spread),
            row.name == "none" ? "-" : format_count(calls_in_one_percent(time.median_ns)),
            row.description};
}

std::string as_text(const admin::Benchmark& benchmark) {
    output::Table table = {.columns = {{"per call"},
                                       {.heading = "+/-", .dispensable = 2},
                                       {.heading = "calls/s at 1%", .dispensable = 1},
                                       {.heading = "probe", .left = true}}};
    std::string notes;
    for (const admin::BenchmarkRow& row : benchmark.rows) {
        table.rows.push_back(cells_of(row));
        if (!row.time)
            notes += printable(fmt::format("{}: {}", row.description, row.why_not)) + "\n";
    }
    return table.render(terminal_columns(stdout), wants_colour(stdout)) + "\n" + notes +
           fmt::format(
               "Measured on Linux {}. \"calls/s at 1%\" is the rate that slows a thread by 1%.\n"
               "uprobe-count chooses emulated instructions where it can; --dry-run shows which.\n",
               printable(benchmark.kernel));
}

void write_row(output::JsonOut& json, const admin::BenchmarkRow& row) {
    json.line().open('{').member("name", row.name).member("description", row.description);
    if (row.time) {
        json.member("per_call_ns", whole(row.time->median_ns))
            .member("p25_ns", whole(row.time->lower_quartile_ns))
            .member("p75_ns", whole(row.time->upper_quartile_ns))
            .member("calls", row.time->calls);
    } else {
        json.key("per_call_ns").null().member("unavailable", row.why_not);
    }
    json.close('}');
}

void write_calibration(output::JsonOut& json, const model::Calibration& calibration) {
    json.open('{');
    for (std::size_t kind = 0; kind < site_kinds.size(); ++kind) {
        const model::SiteCost& cost = calibration.costs.at(kind);
        json.key(site_kinds.at(kind)).open('{').member("before_ns", cost.before_ns);
        json.member("after_ns", cost.after_ns).close('}');
    }
    json.member("load_ns", calibration.load_ns).member("resolution_ns", calibration.resolution_ns);
    json.close('}');
}

std::string as_json(const admin::Benchmark& benchmark) {
    std::string text;
    output::JsonOut json(text);
    json.open('{').member("schema", 1).member("kernel", benchmark.kernel);
    json.member("library", benchmark.library).key("rows").open('[');
    for (const admin::BenchmarkRow& row : benchmark.rows) write_row(json, row);
    json.close(']').line().key("calibration");
    if (benchmark.calibration) {
        write_calibration(json, *benchmark.calibration);
    } else {
        json.null();
    }
    json.close('}');
    return text + "\n";
}

Result<int> bench(const BenchFlags& flags) {
    const std::optional<std::uint64_t> duration_ns =
        flags.duration.empty() ? default_duration_ns
                               : parse_duration(flags.duration, duration_unit_ns);
    if (duration_ns.value_or(0) == 0 || *duration_ns > max_duration_ns) {
        return bad_option_value("--duration", flags.duration, "a time of up to 60 s, such as 2s");
    }
    TRY_ASSIGN(const admin::Benchmark benchmark, admin::measure_probe_costs(*duration_ns));
    print(stdout, flags.format == "json" ? as_json(benchmark) : as_text(benchmark));
    return 0;
}

}  // namespace

Command bench_command() {
    const auto flags = std::make_shared<BenchFlags>();
    return {.name = "bench",
            .summary = "measure what a probe costs on this machine",
            .synopsis = "[OPTIONS]",
            .description =
                "Times calls of a routine with no probe, with one on its entry, with arguments, "
                "and with each way of seeing its return, on instructions that the kernel emulates "
                "and on those that it must single-step. Then it times a function of the C library. "
                "It probes only files of its own, and a private copy of the library.",
            .options = {{"-d,--duration", "SECONDS", "how long to measure (default 0.5)",
                         &flags->duration},
                        format_option(flags->format)},
            .examples = {{"uprobe-count bench", "see how many calls a second you can afford"}},
            .max_operands = 0,
            .run = [flags](const Invocation&) { return bench(*flags); }};
}

}  // namespace upc::cli
