#include "uprobe-count/admin/doctor.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/calibration/host_routines.hpp"
#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/install/new_part.hpp"
#include "uprobe-count/model/fetch.hpp"
#include "uprobe-count/process/namespaces.hpp"
#include "uprobe-count/process/signals.hpp"
#include "uprobe-count/recording/skimmer.hpp"
#include "uprobe-count/tracefs/buffer_reader.hpp"

namespace upc::admin {
namespace {

using Status = DoctorCheck::Status;

constexpr std::size_t trial_calls = 3;
constexpr std::uint64_t trial_buffer_bytes = 64U << 10U;

constexpr std::array check_names = {"lockdown",  "tracefs",  "uprobe events", "permission",
                                    "features",  "instance", "probe",         "values",
                                    "leftovers", "attaching"};

DoctorCheck failed(std::string name, const Diagnostic& problem) {
    std::string detail = problem.message;
    for (const std::string& note : problem.notes) detail += "; " + note;
    return {std::move(name), Status::failed, std::move(detail), problem.hints};
}

DoctorCheck check_lockdown() {
    const Result<std::string> modes = read_file("/sys/kernel/security/lockdown");
    const std::size_t open = modes ? modes->find('[') : std::string::npos;
    if (open == std::string::npos) return {"lockdown", Status::ok, "none is reported"};
    const std::string mode = modes->substr(open + 1, modes->find(']') - open - 1);
    if (mode != "confidentiality") return {"lockdown", Status::ok, mode};
    return {"lockdown",
            Status::failed,
            "confidentiality mode forbids tracing, even to root",
            {"boot with lockdown=integrity"}};
}

DoctorCheck check_uprobe_events(const std::string& root) {
    if (::access((root + "/uprobe_events").c_str(), F_OK) == 0) {
        return {"uprobe events", Status::ok, "built into the kernel"};
    }
    if (errno != ENOENT) return {"uprobe events", Status::skipped, "no permission to look"};
    return {"uprobe events",
            Status::failed,
            root + "/uprobe_events is missing",
            {"use a kernel built with CONFIG_UPROBE_EVENTS=y"}};
}

// A value whose fetch is made as the planner makes it, and whose bytes are known.
struct KnownValue {
    std::string_view name;
    model::Fetch fetch;
    std::string bytes;
};

template <class Number>
std::string as_bytes(Number number) {
    return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::vector<KnownValue> known_values() {
    using model::Fetch;
    Fetch string = Fetch::of(calibration::Routines::string_register(), {0});
    string.size_bytes = calibration::Routines::string_value.size() + 1;
    return {{"a global",
             {.base = Fetch::Base::global,
              .number = calibration::Routines::global_address.value,
              .offsets = {0}},
             as_bytes(calibration::Routines::global_value)},
            {"a string", string, std::string(calibration::Routines::string_value) + '\0'},
            {"a stack argument", calibration::Routines::stack_argument_fetch(),
             as_bytes(std::int64_t{calibration::Routines::stack_argument})}};
}

struct ProbeReadings {
    std::size_t records = 0;
    std::set<std::string> misread;
};

Result<ProbeReadings> take_readings(const tracefs::Instance& instance, const model::Part& part,
                                    std::span<const KnownValue> values) {
    TRY_ASSIGN(tracefs::BufferReader reader, tracefs::BufferReader::open(instance));
    TRY_ASSIGN(recording::Skimmer skimmer, recording::Skimmer::create(part));
    ProbeReadings readings;
    TRY(reader.drain(process::kernel_now_ns(), [&](const tracefs::CpuPages& batch) -> Result<> {
        skimmer.skim(batch.pages, [&](const recording::EventRecord& record) {
            ++readings.records;
            for (std::size_t i = 0; i < values.size(); ++i) {
                if (text_of(record.layout.fields.at(i).bytes(record.bytes)) != values[i].bytes) {
                    readings.misread.emplace(values[i].name);
                }
            }
        });
        return {};
    }));
    return readings;
}

Result<ProbeReadings> fire_probe(const install::Session& session, model::Part part) {
    TRY_ASSIGN(const calibration::Routines routines, calibration::Routines::create(1));
    const std::vector<KnownValue> values = known_values();
    model::Site site =
        calibration::Routines::site(0, calibration::Routines::Position::emulated_entry);
    for (const KnownValue& value : values) site.fields.push_back(value.fetch);
    part.plan.binaries = {routines.binary()};
    part.plan.sites = {std::move(site)};
    TRY_ASSIGN(install::Installation probe, install::Installation::define(session, part));
    TRY(probe.enable());
    for (std::size_t i = 0; i < trial_calls; ++i) routines.call(0);
    TRY_ASSIGN(ProbeReadings readings, take_readings(session.instance(), part, values));
    if (readings.records == trial_calls) return readings;
    return error("{} gave {}", plural(trial_calls, "call"), plural(readings.records, "record"))
        .hint("see what the kernel says: sudo dmesg | tail");
}

DoctorCheck check_values(const ProbeReadings& readings) {
    if (readings.misread.empty()) {
        return {"values", Status::ok,
                "a global, a string and a stack argument were read correctly"};
    }
    const std::vector<std::string> names(readings.misread.begin(), readings.misread.end());
    return {"values",
            Status::failed,
            "this kernel gave wrong bytes for " + join(names, ", "),
            {"counts and times are still right, but for values use another kernel"}};
}

void try_tracing(const tracefs::Tracefs& tracefs, std::vector<DoctorCheck>& checks) {
    const process::HeldSignals held;
    const Result<install::Session> session =
        install::Session::acquire(tracefs, install::new_run_owner());
    Result<model::Part> part = session
                                   ? install::begin_part(session->instance(), trial_buffer_bytes)
                                   : Result<model::Part>(session.error());
    if (!part) {
        checks.push_back(failed("instance", part.error()));
        return;
    }
    const bool is_pooled = !session->instance().path("").ends_with(session->group() + "/");
    checks.push_back({"instance", Status::ok,
                      is_pooled ? "took one from the delegated pool" : "made one of our own"});
    const Result<ProbeReadings> fired = fire_probe(*session, *std::move(part));
    checks.push_back(fired ? DoctorCheck{"probe", Status::ok, "a real probe recorded every call"}
                           : failed("probe", fired.error()));
    if (fired) checks.push_back(check_values(*fired));
}

DoctorCheck check_leftovers(const tracefs::Tracefs& tracefs) {
    const std::size_t dead = install::find_dead_runs(tracefs).dead.size();
    if (dead == 0) return {"leftovers", Status::ok, "none"};
    return {"leftovers",
            Status::warning,
            fmt::format("the probes of {} are still in place", plural(dead, "killed run")),
            {"uprobe-count clean"}};
}

DoctorCheck check_attaching() {
    if (process::in_initial_pid_namespace()) return {"attaching", Status::ok, "run -p can attach"};
    return {"attaching",
            Status::warning,
            "inside this pid namespace `run` works, but `run -p` does not",
            {"attach from the host, or share its pids (docker run --pid=host)"}};
}

std::vector<DoctorCheck> run_checks() {
    std::vector<DoctorCheck> checks = {check_lockdown(), check_attaching()};
    const Result<std::string> root = tracefs::locate();
    checks.push_back(root ? DoctorCheck{"tracefs", Status::ok, *root}
                          : failed("tracefs", root.error()));
    if (!root) return checks;
    checks.push_back(check_uprobe_events(*root));
    if (checks.back().status == Status::failed) return checks;
    const Result<tracefs::Tracefs> tracefs = tracefs::Tracefs::open();
    checks.push_back(tracefs ? DoctorCheck{"permission", Status::ok, "may define probes"}
                             : failed("permission", tracefs.error()));
    if (!tracefs) return checks;
    checks.push_back(check_leftovers(*tracefs));
    const Result<> features = tracefs->check_features();
    checks.push_back(features ? DoctorCheck{"features", Status::ok, "all that are needed"}
                              : failed("features", features.error()));
    if (features) try_tracing(*tracefs, checks);
    return checks;
}

}  // namespace

std::vector<DoctorCheck> examine_machine() {
    const std::vector<DoctorCheck> made = run_checks();
    std::vector<DoctorCheck> checks;
    for (const char* name : check_names) {
        const auto found = std::ranges::find(made, name, &DoctorCheck::name);
        checks.push_back(
            found != made.end() ? *found : DoctorCheck{name, Status::skipped, "needs the above"});
    }
    return checks;
}

}  // namespace upc::admin
