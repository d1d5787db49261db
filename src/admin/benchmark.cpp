#include "uprobe-count/admin/benchmark.hpp"

#include <algorithm>
#include <functional>

#include "library_copy.hpp"
#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/calibration/calibrator.hpp"
#include "uprobe-count/calibration/host_routines.hpp"
#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/install/new_part.hpp"
#include "uprobe-count/process/signals.hpp"

namespace upc::admin {
namespace {

using Position = calibration::Routines::Position;

// Long enough to hide the reading of the clock, short enough that most batches meet no interrupt.
constexpr std::uint64_t calls_per_batch = 50;
constexpr std::size_t min_batches = 5;
constexpr std::uint64_t buffer_bytes = 1U << 20U;

struct ProbeShape {
    const char* name;
    const char* description;
    std::vector<Position> positions;
    bool has_arguments = false;
};

std::vector<model::Fetch> fields_of(const ProbeShape& shape) {
    using calibration::Routines;
    using model::Fetch;
    if (!shape.has_arguments) return {Routines::stack_pointer()};
    const model::Register pointer = Routines::pointer_register();
    Fetch string = Fetch::of(pointer, {0});
    string.size_bytes = 64;
    return {Routines::stack_pointer(), Fetch::of(pointer), Fetch::of(Routines::string_register()),
            Fetch::of(pointer, {8}), string};
}

std::vector<ProbeShape> shapes() {
    const bool is_ret_stepped =
        calibration::Routines::site(0, Position::ret).kind == model::Site::Kind::stepped;
    return {{"none", "no probe", {}},
            {"entry", "entry, on an emulated instruction", {Position::emulated_entry}},
            {"entry_arguments",
             "entry, with three numbers and a string",
             {Position::emulated_entry},
             true},
            {"entry_return",
             "entry and return probe",
             {Position::emulated_entry, Position::return_probe}},
            {"entry_stepped", "entry, on a single-stepped instruction", {Position::stepped_entry}},
            {is_ret_stepped ? "entry_ret_stepped" : "entry_ret",
             is_ret_stepped ? "entry, and a single-stepped probe on ret"
                            : "entry, and an emulated probe on ret",
             {Position::emulated_entry, Position::ret}}};
}

struct BenchmarkCase {
    BenchmarkRow row;
    std::function<void()> call;  // empty if the row cannot be measured
    std::vector<model::SiteIndex> sites;
    std::vector<double> batch_ns;
};

std::vector<BenchmarkCase> plan_routines(const calibration::Routines& routines, model::Plan& plan) {
    plan.binaries = {routines.binary()};
    std::vector<BenchmarkCase> cases;
    for (const ProbeShape& shape : shapes()) {
        const std::size_t routine = cases.size();
        BenchmarkCase measured = {{shape.name, shape.description},
                                  [&routines, routine] { routines.call(routine); }};
        if (!std::ranges::all_of(shape.positions, calibration::Routines::is_safe)) {
            measured.row.why_not = backends::host().why_return_probes_are_unsafe();
            cases.push_back({std::move(measured.row)});
            continue;
        }
        for (const Position position : shape.positions) {
            model::Site site = calibration::Routines::site(routine, position);
            site.fields = fields_of(shape);
            measured.sites.push_back(plan.sites.size());
            plan.sites.push_back(std::move(site));
        }
        cases.push_back(std::move(measured));
    }
    return cases;
}

BenchmarkCase plan_library(const Result<std::unique_ptr<LibraryCopy>>& library, model::Plan& plan) {
    BenchmarkCase measured = {
        {"library", fmt::format("entry of {}() in a private copy of {}", LibraryCopy::function,
                                LibraryCopy::short_name)}};
    Result<model::Plan> more = library ? (*library)->plan() : Result<model::Plan>(library.error());
    if (!more) {
        measured.row.why_not = more.error().message;
        return measured;
    }
    const std::size_t first_site = plan.sites.size();
    model::append(plan, *std::move(more));
    measured.sites = install::sites_from(plan, first_site);
    measured.call = [copy = library->get()] { copy->call(); };
    const bool is_stepped = plan.sites.back().kind == model::Site::Kind::stepped;
    measured.row.description += is_stepped ? " (single-stepped)" : " (emulated)";
    return measured;
}

Result<> take_turns(std::vector<BenchmarkCase>& cases, std::uint64_t duration_ns) {
    const std::uint64_t end_ns = monotonic_ns() + duration_ns;
    for (std::size_t batch = 0; batch < min_batches || monotonic_ns() < end_ns; ++batch) {
        if (process::is_interrupted()) return error("interrupted");
        for (BenchmarkCase& measured : cases) {
            if (!measured.call) continue;
            const std::uint64_t start_ns = monotonic_ns();
            for (std::uint64_t i = 0; i < calls_per_batch; ++i) measured.call();
            const auto elapsed_ns = static_cast<double>(monotonic_ns() - start_ns);
            measured.batch_ns.push_back(elapsed_ns / calls_per_batch);
        }
    }
    return {};
}

// A probe that never fired would look wonderfully cheap, so the kernel's own count must agree.
BenchmarkRow conclude(BenchmarkCase measured, const std::vector<std::uint64_t>& hits) {
    std::vector<double>& times = measured.batch_ns;
    if (times.empty()) return std::move(measured.row);
    const std::uint64_t calls = times.size() * calls_per_batch;
    for (const model::SiteIndex site : measured.sites) {
        if (hits[site] == calls) continue;
        measured.row.why_not = fmt::format("the kernel counted {} hits in {} calls",
                                           format_count(hits[site]), format_count(calls));
        return std::move(measured.row);
    }
    std::ranges::sort(times);
    measured.row.time = {times[times.size() / 2], times[times.size() / 4],
                         times[times.size() * 3 / 4], calls};
    return std::move(measured.row);
}

Result<> install_and_calibrate(const install::Session& session, model::Part& part) {
    TRY_ASSIGN(install::Installation probes, install::Installation::define(session, part));
    calibration::Calibrator calibrator(session, part);
    TRY(probes.enable());
    TRY_ASSIGN(tracefs::BufferReader reader, tracefs::BufferReader::open(session.instance()));
    calibrator.measure(reader);
    return session.instance().set_recording(true);
}

}  // namespace

Result<Benchmark> measure_probe_costs(std::uint64_t duration_ns) {
    TRY_ASSIGN(const tracefs::Tracefs tracefs, tracefs::Tracefs::open());
    const process::HeldSignals held;
    install::remove_dead_runs(tracefs);
    TRY_ASSIGN(const install::Session session,
               install::Session::acquire(tracefs, install::new_run_owner()));
    TRY_ASSIGN(model::Part part, install::begin_part(session.instance(), buffer_bytes));
    TRY_ASSIGN(const calibration::Routines routines,
               calibration::Routines::create(shapes().size()));
    const Result<std::unique_ptr<LibraryCopy>> library = LibraryCopy::load();
    std::vector<BenchmarkCase> cases = plan_routines(routines, part.plan);
    cases.push_back(plan_library(library, part.plan));

    TRY(install_and_calibrate(session, part));
    TRY(take_turns(cases, duration_ns));
    TRY_ASSIGN(const std::vector<std::uint64_t> hits, install::read_site_hits(session, part));
    Benchmark benchmark = {.kernel = part.origin.kernel, .calibration = part.calibration};
    if (library) benchmark.library = (*library)->original();
    for (BenchmarkCase& measured : cases) {
        benchmark.rows.push_back(conclude(std::move(measured), hits));
    }
    return benchmark;
}

}  // namespace upc::admin
