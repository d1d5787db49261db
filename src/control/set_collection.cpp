// Bringing a probe set's recording up to date with the kernel.
#include <algorithm>
#include <cerrno>
#include <map>
#include <numeric>

#include "open_set.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/control/host.hpp"
#include "uprobe-count/control/installation.hpp"
#include "uprobe-count/control/processes.hpp"
#include "uprobe-count/control/semaphores.hpp"
#include "uprobe-count/control/task_watcher.hpp"
#include "uprobe-count/recording/skimmer.hpp"
#include "uprobe-count/stacks/tracker.hpp"
#include "uprobe-count/tracefs/buffer_reader.hpp"

namespace upc::control {
namespace {

using FirstRecords = std::map<std::int32_t, std::uint64_t>;  // thread to time

std::unordered_map<std::int32_t, std::string> saved_tasks(const tracefs::Tracefs& tracefs,
                                                          std::string_view file) {
    const Result<std::string> listing = read_file(tracefs.path(file));
    return tracefs::parse_saved_tasks(listing ? *listing : "");
}

// The kernel notes a thread when it next leaves its CPU; until then it is still there to be asked.
Facts identify(const tracefs::Tracefs& tracefs, const FirstRecords& threads) {
    Facts facts;
    if (threads.empty()) return facts;
    auto processes = saved_tasks(tracefs, "saved_tgids");
    auto names = saved_tasks(tracefs, "saved_cmdlines");
    const bool may_ask = in_initial_pid_namespace();
    std::map<std::int32_t, std::optional<std::int64_t>> ranks;
    for (const auto& [tid, time_ns] : threads) {
        const std::int32_t living = may_ask ? process_of(tid).value_or(0) : 0;
        const auto pid = static_cast<std::int32_t>(parse_unsigned(processes[tid]).value_or(living));
        if (pid == 0) continue;
        const bool is_there = living == pid;
        if (is_there && !ranks.contains(pid)) {
            ranks[pid] = rank_of(pid);
            std::ranges::move(code_mappings_of(pid, time_ns), std::back_inserter(facts.mappings));
        }
        facts.tasks.push_back({time_ns, tid, pid, is_there ? thread_name(tid) : names[tid],
                               is_there ? ranks[pid] : std::nullopt});
    }
    return facts;
}

// Each hit is counted and then makes one record, and the buffer's own counts are kept for each CPU,
// so they cannot race. `before` and `after` were taken around the reading of the hit counters.
std::optional<bool> are_hits_exact(const model::Part& part, const std::string& group,
                                   const tracefs::BufferStats& before,
                                   const tracefs::BufferStats& after) {
    if (after.active_cpus <= 1) return true;
    const bool has_other_events = std::ranges::any_of(
        part.formats, [&](const model::EventFormat& format) { return format.group != group; });
    if (has_other_events || before.all_events() != after.all_events()) return std::nullopt;
    const std::uint64_t hits = std::reduce(part.site_hits.begin(), part.site_hits.end());
    // A filter, or a call that has not returned, leaves hits without records.
    if (hits > after.all_events()) return std::nullopt;
    return hits == after.all_events();
}

}  // namespace

Result<> OpenSet::collect() {
    TRY(readability_);
    if (!ledger_) return {};
    const Result<> drained = drain();
    if (drained) TRY(remove_strays());
    TRY(inspect());
    TRY(update_counts());
    const Result<> saved = writer_->save(part_);
    return drained ? saved : drained;
}

Result<> OpenSet::drain() {
    if (!lease_ || !lease_->instance().exists()) return {};
    if (lease_->instance().stats().read_events != ledger_->stored_events) {
        part_.incomplete = true;
        warn_readers(part_,
                     "some records may be missing: a command was killed as it read them, or "
                     "something else has read or cleared the set's buffer");
        TRY(writer_->save(part_));
    }
    const Result<> moved = move_pages();
    const std::uint64_t read_events = lease_->instance().stats().read_events;
    if (std::exchange(ledger_->stored_events, read_events) == read_events) return moved;
    const Result<> noted = store_.save_ledger(*ledger_);
    return moved ? noted : moved;
}

Result<> OpenSet::move_pages() {
    // Reading a page takes it from the kernel, so none is read that the disk has no room for.
    const auto check_room = [this]() -> Result<> {
        if (store_.has_room(2 * tracefs::BufferReader::batch_bytes)) return {};
        return system_error(ENOSPC, "cannot write " + store_.recording_folder())
            .note("the kernel keeps the records that are not stored yet")
            .hint("make room and try again, or forget the figures with `uprobe-count reset`");
    };
    TRY(check_room());
    TRY_ASSIGN(tracefs::BufferReader reader, tracefs::BufferReader::open(lease_->instance()));
    TRY_ASSIGN(recording::Skimmer skimmer, recording::Skimmer::create(part_));
    FirstRecords threads;
    TRY_ASSIGN(stacks::Keeper keeper, stacks::Keeper::open(*writer_, part_));
    const Result<> swept = reader.sweep(kernel_now_ns(), [&](const tracefs::Batch& batch) {
        std::int32_t previous = 0;
        skimmer.skim(batch.pages, [&](const recording::SkimmedRecord& record) {
            if (record.tid() == std::exchange(previous, record.tid())) return;
            std::uint64_t& first_ns = threads.try_emplace(record.tid(), UINT64_MAX).first->second;
            first_ns = std::min(first_ns, record.time_ns);
        });
        const Result<> written = writer_->append_pages(batch.cpu, batch.pages);
        if (written) return check_room();
        part_.incomplete = true;
        warn_readers(part_, "some records were lost: " + written.error().message);
        return written;
    });
    const Facts facts = identify(*tracefs_, threads);
    Result<> noted = writer_->append_facts(facts.tasks, facts.mappings);
    if (noted && !threads.empty()) noted = keeper.keep();
    return swept ? noted : swept;
}

// Events that a failed or killed command defined, and that the part knows nothing of.
Result<> OpenSet::remove_strays() {
    if (!lease_) return {};
    for (const std::string& event : tracefs_->events(lease_->group())) {
        if (std::ranges::count(part_.formats, event, &model::EventFormat::name) != 0) continue;
        // The rehearsal of a killed `add` may still have it enabled.
        remove_dead_runs(*tracefs_);
        (void)lease_->instance().disable(lease_->group(), event);
        TRY(tracefs_->remove_event(lease_->group(), event));
    }
    return {};
}

Result<std::vector<std::uint64_t>> OpenSet::kernel_hits(std::size_t first_generation) const {
    std::vector<std::uint64_t> hits(part_.plan.sites.size());
    if (!lease_) return hits;
    TRY_ASSIGN(tracefs::HitCounts counts, tracefs_->hit_counts(event_prefix(lease_->group())));
    for (std::size_t i = first_generation; i < part_.generations.size(); ++i) {
        for (const PackedEvent& event : pack(part_.plan, part_.generations[i], lease_->group())) {
            const std::vector<std::uint64_t>& listed = counts[event.name];
            if (listed.size() != event.sites.size()) continue;  // somebody has removed some
            for (std::size_t n = 0; n < listed.size(); ++n) hits[event.sites[n].site] += listed[n];
        }
    }
    return hits;
}

Result<> OpenSet::update_counts() {
    const tracefs::BufferStats before =
        lease_ ? lease_->instance().stats() : tracefs::BufferStats();
    part_.lost_events = std::max(part_.lost_events, before.lost_events);
    if (!ledger_->hits_are_exact) {
        part_.site_hits.clear();
        return {};
    }
    TRY_ASSIGN(const std::vector<std::uint64_t> hits, kernel_hits());
    part_.site_hits.resize(hits.size());
    for (std::size_t site = 0; site < hits.size(); ++site) {
        const std::uint64_t baseline =
            site < ledger_->baseline.size() ? ledger_->baseline[site] : 0;
        // A counter goes with its event. What it last said still holds.
        part_.site_hits[site] =
            std::max(part_.site_hits[site], hits[site] - std::min(baseline, hits[site]));
    }
    if (lease_) {
        part_.site_hits_exact =
            are_hits_exact(part_, lease_->group(), before, lease_->instance().stats());
    }
    return {};
}

Result<> OpenSet::give_up_exact_hits() {
    if (!std::exchange(ledger_->hits_are_exact, false)) return {};
    return store_.save_ledger(*ledger_);
}

Result<> OpenSet::inspect() {
    if (!lease_ || !is_undisturbed(*lease_, part_)) {
        part_.incomplete = true;
        warn_readers(part_,
                     "probes of this set were disabled or removed by something else, so calls "
                     "since then are missing; start afresh with `del --all` and `add`");
        return {};
    }
    const std::vector<bool> live = live_rows(part_);
    std::map<std::uint32_t, std::vector<model::RowIndex>> rows_of_binary;
    for (model::RowIndex row = 0; row < live.size(); ++row) {
        if (live[row]) rows_of_binary[part_.plan.rows[row].binary].push_back(row);
    }
    std::vector<model::RowIndex> misplaced;
    for (const auto& [index, rows] : rows_of_binary) {
        const model::Binary& binary = part_.plan.binaries[index];
        // The kernel counts the hits that its filter keeps out of the buffer.
        if (tool_loads(binary)) TRY(give_up_exact_hits());
        const FileFate fate = fate_of(binary);
        if (fate == FileFate::intact) continue;
        if (fate != FileFate::deleted) part_.incomplete = true;
        warn_readers(part_, describe(fate, binary) + "; start afresh with `del --all` and `add`");
        if (fate == FileFate::overwritten)
            misplaced.insert(misplaced.end(), rows.begin(), rows.end());
    }
    inspect_semaphores();
    // A probe in the middle of an instruction would harm whoever runs the new code.
    return misplaced.empty() ? Result<>() : stop(misplaced, "its binary was overwritten");
}

void OpenSet::inspect_semaphores() {
    std::vector<model::SiteIndex> sites;
    for (const model::Generation& generation : part_.generations) {
        if (generation.disabled_ns) continue;
        sites.insert(sites.end(), generation.sites.begin(), generation.sites.end());
    }
    const std::vector<ShadowedSemaphore> semaphores = find_shadowed_semaphores(part_.plan, sites);
    if (semaphores.empty()) return;
    part_.incomplete = true;
    for (const ShadowedSemaphore& semaphore : semaphores) {
        warn_readers(part_, describe(semaphore, part_.plan));
    }
    for (const std::int32_t pid : all_processes()) raise_semaphores(pid, semaphores);
}

}  // namespace upc::control
