// Bringing a probe set's recording up to date with the kernel.
#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "open_set.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/install/other_tracers.hpp"
#include "uprobe-count/process/namespaces.hpp"
#include "uprobe-count/process/processes.hpp"
#include "uprobe-count/process/semaphores.hpp"
#include "uprobe-count/statistics/report.hpp"
#include "uprobe-count/tracefs/buffer_reader.hpp"

namespace upc::sets {
namespace {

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
    if (!metadata_) return {};
    const Result<> drained = drain_making_room();
    // Removing an event may empty the buffer, so not while records wait there.
    const Result<> tidied = drained ? remove_strays() : Result<>();
    Result<> examined = inspect();
    if (const Result<> counted = update_counts(); examined) examined = counted;
    if (!examined)
        install::mark_incomplete(part_,
                                 "the set could not be checked: " + examined.error().message);
    const Result<> saved = save();
    if (!drained) {
        std::string advice = "make room and try again";
        if (saved || would_reset_make_room()) {
            advice += ", or forget the statistics: " + command_on_set("reset", name_);
        }
        return drained.take_error()
            .note("the kernel keeps the records that are not stored yet")
            .hint(advice);
    }
    if (!tidied) return tidied.take_error();
    if (!saved) return saved.take_error();
    if (const Result<> reserved = store_.reserve(full_reserve_bytes()); !reserved) {
        warnings_.push_back(
            reserved.take_error()
                .note(
                    "all records so far are stored, but later ones may have to wait in the kernel")
                .hint("make room on that disk"));
    }
    return {};
}

// The kernel may hold more than the disk can.
Result<> OpenSet::drain_making_room() {
    Result<> drained = drain();
    while (!drained && is_disk_full(drained.error()) && save() && fold()) drained = drain();
    return drained;
}

// A buffer that has overflowed holds the time in which it fills, and another some share of that.
void OpenSet::note_pace(const std::map<std::uint32_t, Intake>& intakes) {
    std::uint64_t lasts_ns = UINT64_MAX;
    for (const auto& [cpu, intake] : intakes) {
        if (intake.bytes < part_.buffer_bytes / 2 || intake.last_ns <= intake.first_ns) continue;
        const double share = std::min(
            static_cast<double>(intake.bytes) / static_cast<double>(part_.buffer_bytes), 1.0);
        lasts_ns =
            std::min(lasts_ns, static_cast<std::uint64_t>(
                                   static_cast<double>(intake.last_ns - intake.first_ns) / share));
    }
    if (lasts_ns == UINT64_MAX) return;
    if (session_->instance().lost_events() > part_.lost_events) {
        part_.buffer_lasts_ns =
            std::min(lasts_ns, part_.buffer_lasts_ns == 0 ? lasts_ns : part_.buffer_lasts_ns);
        return;
    }
    warnings_.push_back(
        error("the set's buffer was over half full, and would overflow between longer readings")
            .note("at this pace it fills in " + format_duration(lasts_ns))
            .hint(fmt::format("report every {} or with --follow, or use a bigger --buffer-size",
                              format_typed_duration(statistics::reading_pause_ns(lasts_ns)))));
}

Result<> OpenSet::drain() {
    if (!session_ || !session_->instance().exists()) return {};
    if (session_->instance().stats().read_events != metadata_->stored_events) {
        install::mark_incomplete(
            part_,
            "some records may be missing: a command was killed as it read them, or "
            "something else has read or cleared the set's buffer");
        TRY(save());
    }
    const Result<> moved = move_pages();
    const tracefs::BufferStats stats = session_->instance().stats();
    part_.unread_events = moved ? 0 : stats.waiting_events;
    if (std::exchange(metadata_->stored_events, stats.read_events) == stats.read_events)
        return moved;
    const Result<> noted = store_.save_metadata(*metadata_);
    return moved ? noted : moved;
}

// Half of it holds a batch of pages and then the manifest and the metadata, which grow with the
// sites.
std::uint64_t OpenSet::full_reserve_bytes() const {
    return 2 * (2 * tracefs::BufferReader::batch_bytes + bytes_per_site * part_.plan.sites.size());
}

// Reading a page takes it from the kernel, so none is read that the disk may have no room for.
Result<> OpenSet::check_room() const {
    const Result<> reserved = store_.reserve(full_reserve_bytes());
    return reserved || store_.reserved_bytes() >= full_reserve_bytes() / 2 ? Result<>() : reserved;
}

// In pieces, since a small set's segments are smaller than a batch.
Result<> OpenSet::store_pages(std::uint32_t cpu, Bytes pages) {
    const std::size_t piece_bytes = std::max<std::size_t>(
        part_.keep_bytes == 0
            ? pages.size()
            : std::bit_floor(std::max(part_.keep_bytes / 32, recording::min_segment_bytes)),
        part_.page_bytes);
    for (std::size_t at = 0; at < pages.size(); at += piece_bytes) {
        const Bytes piece = pages.subspan(at, std::min(piece_bytes, pages.size() - at));
        TRY(store_.write([&] { return writer_->append_pages(cpu, piece); }));
    }
    return {};
}

Result<> OpenSet::move_pages() {
    TRY(check_room());
    TRY_ASSIGN(tracefs::BufferReader reader, tracefs::BufferReader::open(session_->instance()));
    if (!skimmer_) {
        TRY_ASSIGN(skimmer_, recording::Skimmer::create(part_));
    }
    TRY(skimmer_->update(part_));
    if (!code_saver_) {
        TRY_ASSIGN(code_saver_, stacks::CodeSaver::open(*writer_, part_));
    }
    if (!targets_) targets_.emplace(part_);
    targets_->update();
    FirstRecords threads;
    std::map<std::uint32_t, Intake> intakes;
    const std::uint64_t now_ns = process::kernel_now_ns();
    const Result<> drained = reader.drain(now_ns, [&](const tracefs::CpuPages& batch) {
        std::int32_t previous = 0;
        Intake& intake = intakes[batch.cpu];
        intake.bytes += batch.pages.size();
        skimmer_->skim(batch.pages, [&](const recording::EventRecord& record) {
            targets_->note(record);
            intake.first_ns = std::min(intake.first_ns, record.time_ns);
            intake.last_ns = record.time_ns;
            if (record.tid() == std::exchange(previous, record.tid())) return;
            std::uint64_t& first_ns = threads.try_emplace(record.tid(), UINT64_MAX).first->second;
            first_ns = std::min(first_ns, record.time_ns);
        });
        const Result<> written = store_pages(batch.cpu, batch.pages);
        if (!written) {
            install::mark_incomplete(part_, "some records were lost: " + written.error().message);
            return written;
        }
        // A set that an older release began does not say how far its pages were complete.
        if (part_.complete_before_ns)
            part_.complete_before_ns =
                std::max(*part_.complete_before_ns, batch.complete_before_ns);
        return check_room();
    });
    if (drained) part_.complete_before_ns = now_ns;
    note_pace(intakes);
    if (!known_tasks_) {
        const Result<recording::StoredFacts> stored = recording::read_facts(part_directory());
        known_tasks_ = stored ? known_since(*stored, part_.facts_restated_ns) : KnownTasks();
    }
    const process::TaskFacts facts = identify_threads(*tracefs_, threads, *known_tasks_);
    Result<> noted =
        store_.write([&] { return writer_->append_facts(facts.tasks, facts.mappings); });
    if (!noted) known_tasks_.reset();
    // The code saver would stop where the part says that records were left unread.
    if (drained) part_.unread_events = 0;
    if (noted && !threads.empty()) noted = store_.write([&] { return code_saver_->save(part_); });
    return drained ? noted : drained;
}

// Events that a failed or killed command defined, and that the part knows nothing of.
Result<> OpenSet::remove_strays() {
    if (!session_) return {};
    for (const std::string& event : tracefs_->events(session_->group())) {
        if (std::ranges::count(part_.formats, event, &model::EventFormat::name) != 0) continue;
        // The trial session of a killed `add` may still have it enabled.
        install::remove_dead_runs(*tracefs_);
        (void)session_->instance().disable(session_->group(), event);
        TRY(tracefs_->remove_event(session_->group(), event));
    }
    return {};
}

Result<> OpenSet::update_counts() {
    const tracefs::BufferStats before =
        session_ ? session_->instance().stats() : tracefs::BufferStats();
    part_.lost_events = std::max(part_.lost_events, before.lost_events);
    if (!metadata_->hits_are_exact) {
        part_.site_hits.clear();
        return {};
    }
    part_.site_hits.resize(part_.plan.sites.size());
    if (!session_) return {};
    TRY_ASSIGN(const auto hits, install::read_site_hits(*session_, part_));
    for (std::size_t site = 0; site < hits.size(); ++site) {
        const std::uint64_t baseline =
            site < metadata_->baseline.size() ? metadata_->baseline[site] : 0;
        // A counter goes with its event. What it last said still holds.
        part_.site_hits[site] =
            std::max(part_.site_hits[site], hits[site] - std::min(baseline, hits[site]));
    }
    part_.site_hits_exact =
        are_hits_exact(part_, session_->group(), before, session_->instance().stats());
    return {};
}

Result<> OpenSet::give_up_exact_hits() {
    if (!std::exchange(metadata_->hits_are_exact, false)) return {};
    return store_.save_metadata(*metadata_);
}

Result<> OpenSet::inspect() {
    if (!has_its_probes()) {
        install::mark_incomplete(
            part_,
            "probes of this set were disabled or removed by something else, so calls "
            "since then are missing; " +
                how_to_start_afresh());
        return {};
    }
    std::map<std::uint32_t, std::vector<model::RowIndex>> rows_of_binary;
    for (const model::RowIndex row : install::rows_counting(part_)) {
        rows_of_binary[part_.plan.rows[row].binary].push_back(row);
    }
    std::vector<model::RowIndex> misplaced;
    for (const auto& [index, rows] : rows_of_binary) {
        const model::ProbedBinary& binary = part_.plan.binaries[index];
        // The kernel counts the hits that its filter keeps out of the buffer.
        if (process::tool_loads(binary)) TRY(give_up_exact_hits());
        const install::FileFate fate = checkers_.try_emplace(index, binary).first->second.fate();
        if (fate == install::FileFate::intact) continue;
        if (fate != install::FileFate::deleted) part_.incomplete = true;
        install::warn_readers(part_,
                              install::describe(fate, binary) + "; " + how_to_start_afresh());
        if (fate == install::FileFate::overwritten)
            misplaced.insert(misplaced.end(), rows.begin(), rows.end());
    }
    inspect_semaphores();
    install::OtherTracers().look(*session_, part_);
    // A probe in the middle of an instruction would harm whoever runs the new code.
    Result<> stopped =
        misplaced.empty() ? Result<>() : stop(misplaced, "its binary was overwritten");
    // Stopping only some needs the disk.
    if (!stopped) {
        store_.leave_stop_note("a probed file was overwritten");
        obey_stop_note();
    }
    return stopped;
}

void OpenSet::inspect_semaphores() {
    std::vector<model::SiteIndex> sites;
    for (const model::Generation& generation : part_.generations) {
        if (generation.disabled_ns) continue;
        sites.insert(sites.end(), generation.sites.begin(), generation.sites.end());
    }
    const std::vector<process::ShadowedSemaphore> semaphores =
        process::find_shadowed_semaphores(part_.plan, sites);
    if (semaphores.empty()) return;
    for (const process::ShadowedSemaphore& semaphore : semaphores) {
        install::mark_incomplete(part_, process::describe(semaphore, part_.plan));
    }
    for (const std::int32_t pid : all_processes()) process::raise_semaphores(pid, semaphores);
}

}  // namespace upc::sets
