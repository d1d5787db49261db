#include "uprobe-count/calibration/calibrator.hpp"

#include <sched.h>

#include <algorithm>
#include <bit>

#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/process/namespaces.hpp"
#include "uprobe-count/recording/skimmer.hpp"

namespace upc::calibration {
namespace {

using Kind = model::Site::Kind;
using Position = Routines::Position;

// The trials take turns, so that a change in the machine's speed affects them all alike. The first
// calls of a turn find the caches and the branch predictors set for the trial before.
constexpr int calls_per_turn = 6;
constexpr int warm_up_calls_per_turn = 2;
// The first hits fault in the kernel's page for single steps.
constexpr int warm_up_rounds = 1;
// Every run starts later by twice this; with less, one interrupt can tilt the result.
constexpr std::uint64_t time_per_cpu_ns = 2'000'000;
constexpr int min_rounds = 4;

// Enough loads to stand out from the noise, and within every kernel's limit for one fetch.
constexpr std::size_t long_chain_loads = 7;

// The sites of an event must agree in their fields' types, but may fetch what they like.
std::vector<model::Fetch> fields_like(const model::Site& host, bool loading) {
    std::vector<model::Fetch> fields;
    for (const model::Fetch& like : host.fields) {
        const bool needs_memory =
            like.type == "string" || like.size_bytes > 8 || !std::has_single_bit(like.size_bytes);
        model::Fetch& fetch = fields.emplace_back(model::Fetch::of(Routines::pointer_register()));
        fetch.offsets.resize(loading ? long_chain_loads : static_cast<std::size_t>(needs_memory));
        fetch.size_bytes = like.size_bytes;
        fetch.type = like.type;
    }
    return fields;
}

// The event that most sites of this sort belong to.
const install::PackedEvent* largest_event(const model::Plan& plan,
                                          const std::vector<install::PackedEvent>& events,
                                          bool returning) {
    const install::PackedEvent* found = nullptr;
    for (const install::PackedEvent& event : events) {
        if ((plan.sites[event.sites.front().site].kind == Kind::returning) != returning) continue;
        if (found == nullptr || event.sites.size() > found->sites.size()) found = &event;
    }
    return found;
}

// A busy neighbour slows a core for longer than we can wait, but seldom two cores at once.
void move_to_another_cpu() {
    cpu_set_t allowed;
    const int current = ::sched_getcpu();
    if (current < 0 || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    cpu_set_t others = allowed;
    CPU_CLR(current, &others);
    if (::sched_setaffinity(0, sizeof others, &others) != 0) return;
    ::sched_setaffinity(0, sizeof allowed, &allowed);
}

void warn_of_raw_times(model::Part& part, const Diagnostic& cause) {
    install::warn_readers(
        part, "times include the probes' own cost, which could not be measured: " + cause.message);
}

}  // namespace

Calibrator::Calibrator(const install::Session& session, model::Part& part, bool may_grow)
    : session_(&session), part_(&part) {
    joined_ = join_events(may_grow);
}

Result<> Calibrator::join_events(bool may_grow) {
    TRY_ASSIGN(Routines made, Routines::create(trial_count));
    routines_ = std::make_shared<const Routines>(std::move(made));
    const model::Plan& plan = part_->plan;
    const std::vector<install::PackedEvent> events =
        install::pack(plan, part_->generations.front(), session_->group());
    const install::PackedEvent* plain = largest_event(plan, events, false);
    if (plain == nullptr) return error("there is no entry probe to measure");
    const auto add = [&](const install::PackedEvent& event, Trial trial, Position position,
                         std::uint32_t& loads) -> Result<> {
        model::Site site = Routines::site(static_cast<std::size_t>(trial), position);
        site.fields = fields_like(plan.sites[event.sites.front().site], trial == Trial::loading);
        loads = model::count_loads(site.fields);
        if (trials_.back() != trial) trials_.push_back(trial);
        const std::string& path = routines_->binary().path;
        return session_->tracefs().define(install::define_site(backends::host(), session_->group(),
                                                               event.name, path, site,
                                                               model::trial_tag)
                                              .text);
    };

    TRY(add(*plain, Trial::emulated, Position::emulated_entry, loads_.plain));
    if (may_grow || std::ranges::count(plan.sites, Kind::stepped, &model::Site::kind) > 0) {
        TRY(add(*plain, Trial::stepped, Position::emulated_entry, loads_.plain));
        TRY(add(*plain, Trial::stepped, Position::stepped_exit, loads_.plain));
    }
    TRY(add(*plain, Trial::loading, Position::emulated_entry, loads_.loading));
    if (const install::PackedEvent* on_return = largest_event(plan, events, true)) {
        TRY(add(*plain, Trial::returning, Position::emulated_entry, loads_.plain));
        TRY(add(*on_return, Trial::returning, Position::return_probe, loads_.on_return));
    }
    return {};
}

void Calibrator::call_routines(std::vector<TimedCall>& calls) const {
    const std::uint64_t deadline_ns = process::kernel_now_ns() + time_per_cpu_ns;
    for (int round = 0; round < min_rounds || process::kernel_now_ns() < deadline_ns; ++round) {
        for (const Trial trial : trials_) {
            for (int call = 0; call < calls_per_turn; ++call) {
                const std::uint64_t start_ns = process::kernel_now_ns();
                routines_->call(static_cast<std::size_t>(trial));
                const std::uint64_t end_ns = process::kernel_now_ns();
                if (round < warm_up_rounds) continue;
                calls.push_back({trial, start_ns, end_ns, call < warm_up_calls_per_turn});
            }
        }
    }
}

Result<Calibrator::TrialRecords> Calibrator::read_trials(tracefs::BufferReader& reader) const {
    TRY_ASSIGN(recording::Skimmer skimmer, recording::Skimmer::create(*part_));
    TrialRecords trace;
    TRY(reader.drain(process::kernel_now_ns(), [&](const tracefs::CpuPages& batch) -> Result<> {
        skimmer.skim(batch.pages, [&](const recording::EventRecord& record) {
            if (record.tag() != model::trial_tag) return;
            trace.timestamps_ns.push_back(record.time_ns);
            trace.tid = record.tid();
        });
        return {};
    }));
    std::ranges::sort(trace.timestamps_ns);
    return trace;
}

Result<model::Calibration> Calibrator::try_to_measure(tracefs::BufferReader& reader) const {
    TRY(joined_);
    TRY(session_->instance().set_recording(true));
    std::vector<TimedCall> calls;
    call_routines(calls);
    move_to_another_cpu();
    call_routines(calls);
    TRY(session_->instance().set_recording(false));
    TRY_ASSIGN(const TrialRecords trace, read_trials(reader));
    const std::optional<model::Calibration> found =
        estimate_costs(calls, trace.timestamps_ns, loads_);
    if (!found) return error("too few of the trial probes' records came back");
    return *found;
}

void Calibrator::measure(tracefs::BufferReader& reader) {
    const Result<model::Calibration> found = try_to_measure(reader);
    if (found) {
        part_->calibration = *found;
    } else {
        warn_of_raw_times(*part_, found.error());
    }
}

std::unique_ptr<CostFactorSampler> Calibrator::start_sampler(tracefs::BufferReader& reader) {
    if (!part_->calibration) return nullptr;
    model::CostSampling sampling;
    std::vector<Trial> sampled;
    for (const auto& [kind, trial] :
         {std::pair(Kind::emulated, Trial::emulated), std::pair(Kind::stepped, Trial::stepped),
          std::pair(Kind::returning, Trial::returning)}) {
        if (std::ranges::count(trials_, trial) == 0) continue;
        sampled.push_back(trial);
        const auto index = static_cast<std::size_t>(kind);
        const std::uint32_t loads = kind == Kind::returning ? loads_.on_return : loads_.plain;
        sampling.hit_ns.at(index) = part_->calibration->costs.at(index).total_ns() +
                                    std::uint64_t{loads} * part_->calibration->load_ns;
    }
    if (!session_->instance().set_recording(true)) return nullptr;
    std::unique_ptr<CostFactorSampler> sampler =
        CostFactorSampler::start([routines = routines_, sampled] {
            for (const Trial trial : sampled) {
                for (std::size_t call = 0; call < model::CostSampling::calls_in_a_row; ++call) {
                    routines->call(static_cast<std::size_t>(trial));
                }
            }
        });
    if (!session_->instance().set_recording(false)) return nullptr;
    // In a pid namespace, only a record tells the id that the kernel knows a thread by.
    const Result<TrialRecords> trace = read_trials(reader);
    if (!sampler || !trace || trace->timestamps_ns.empty()) return nullptr;
    sampling.tid = trace->tid;
    part_->cost_sampling = sampling;
    return sampler;
}

Result<> Calibrator::discard_records(tracefs::BufferReader& reader) const {
    // Clearing waits for a grace period, but nothing else resets the count of lost records.
    if (session_->instance().lost_events() > 0) return session_->instance().clear();
    return reader.drain(process::kernel_now_ns(),
                        [](const tracefs::CpuPages&) { return Result<>(); });
}

Result<> calibrate_alone(const install::Session& session, model::Part& part) {
    const Result<Routines> routines = Routines::create(1);
    if (!routines) {
        warn_of_raw_times(part, routines.error());
        return {};
    }
    model::Part trial_part;
    trial_part.header_page = part.header_page;
    trial_part.page_bytes = part.page_bytes;
    trial_part.plan.binaries = {routines->binary()};
    for (const Position position : {Position::stepped_entry, Position::return_probe}) {
        if (!Routines::is_safe(position)) continue;
        trial_part.plan.sites.push_back(Routines::site(0, position));
        trial_part.plan.sites.back().fields = {Routines::stack_pointer()};
    }
    TRY_ASSIGN(install::Installation events, install::Installation::define(session, trial_part));
    Calibrator calibrator(session, trial_part);
    TRY(events.enable());
    TRY_ASSIGN(tracefs::BufferReader reader, tracefs::BufferReader::open(session.instance()));
    calibrator.measure(reader);
    TRY(calibrator.discard_records(reader));
    TRY(install::disable_generation(session, trial_part, 0));
    events.withdraw();
    part.calibration = trial_part.calibration;
    for (const std::string& warning : trial_part.warnings) install::warn_readers(part, warning);
    return session.instance().set_recording(true);
}

}  // namespace upc::calibration
