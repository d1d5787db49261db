// Changing a probe set. Reading it is in set_collection.cpp.
#include "open_set.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/calibration/calibrator.hpp"
#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/install/kernel_events.hpp"
#include "uprobe-count/install/new_part.hpp"
#include "uprobe-count/install/revision.hpp"
#include "uprobe-count/plan/planner.hpp"
#include "uprobe-count/process/namespaces.hpp"

namespace upc::sets {
namespace {

// Whether a probe that is still in place would add to the count of a row that has stopped.
bool counts_for_stopped_rows(const model::Part& part) {
    const std::vector<bool> live = install::live_rows(part);
    const auto counts_in_vain = [&](model::SiteIndex site) {
        return std::ranges::any_of(part.plan.sites[site].actions, [&](const model::Action& action) {
            return !live[action.row] && action.kind != model::Action::Kind::leave &&
                   action.kind != model::Action::Kind::bypass;
        });
    };
    return std::ranges::any_of(part.generations, [&](const model::Generation& generation) {
        return !generation.disabled_ns && std::ranges::any_of(generation.sites, counts_in_vain);
    });
}

std::string token_path(const SetStore& store) {
    return store.directory() + "/reader";
}

bool is_linked(const Descriptor& file) {
    struct stat status = {};
    return ::fstat(file.get(), &status) == 0 && status.st_nlink != 0;
}

}  // namespace

std::string command_on_set(std::string_view words, const std::string& name) {
    return fmt::format("uprobe-count {} --set {}", words, name);
}

Result<std::unique_ptr<OpenSet>> OpenSet::open(const std::string& name, bool make,
                                               const SetLock::OnWait& on_wait) {
    TRY_ASSIGN(std::optional<SetStore> store, SetStore::open(name, make));
    if (!store) return std::unique_ptr<OpenSet>();
    auto set = std::make_unique<OpenSet>(name, *std::move(store));
    TRY_ASSIGN(set->lock_, SetLock::acquire(set->store_.directory(), on_wait));
    ::unlink(token_path(set->store_).c_str());
    TRY(set->load());
    return set;
}

void OpenSet::unlock() {
    // Without a token, as on a full disk, the set is just loaded again.
    if (!token_) {
        Result<Descriptor> made = open_file(token_path(store_), O_RDONLY | O_CREAT | O_EXCL);
        if (made) token_ = *std::move(made);
    }
    // Earlier releases know nothing of the token.
    if (writer_) {
        Result<Descriptor> opened = open_file(writer_->manifest_path(), O_RDONLY);
        manifest_ = opened ? *std::move(opened) : Descriptor();
    }
    lock_.reset();
}

Result<bool> OpenSet::lock_again(const SetLock::OnWait& on_wait) {
    if (!is_linked(token_)) return false;
    TRY_ASSIGN(lock_, SetLock::acquire(store_.directory(), on_wait));
    if (!is_linked(token_) || !is_linked(manifest_)) lock_.reset();
    return lock_ != nullptr;
}

Result<> OpenSet::load() {
    if (store_.has_recording()) {
        auto reopened = recording::Writer::reopen(store_.recording_directory(), part_);
        if (reopened) {
            writer_ = *std::move(reopened);
        } else {
            readability_ = reopened.take_error().hint(how_to_start_afresh());
        }
    }
    TRY(load_metadata());
    if (!metadata_ && writer_ && !part_.end_ns) {
        install::mark_incomplete(
            part_,
            "the set's last statistics could not be stored when it ended, so calls may be missing");
        part_.end_ns = part_.complete_before_ns.value_or(part_.origin.start_ns);
        (void)save();  // if not, the next command finds the same
    }
    return {};
}

Result<> OpenSet::load_metadata() {
    TRY_ASSIGN(metadata_, store_.load_metadata());
    if (!metadata_) return {};
    TRY_ASSIGN(tracefs_, tracefs::Tracefs::open());
    if (std::optional<install::Session> found =
            install::Session::find(*tracefs_, metadata_->owner)) {
        session_.emplace(*std::move(found));
    }
    const bool is_recorded =
        !part_.formats.empty() && part_.formats.front().group.starts_with(metadata_->owner);
    if ((is_recorded && !part_.end_ns) || !readability_) return {};
    // The first `add` was killed before it had made its recording, or `del --all` before its end.
    if (session_) TRY(session_->release());
    session_.reset();
    store_.remove_metadata();
    metadata_.reset();
    return {};
}

Result<> OpenSet::save() {
    TRY(store_.write([this] { return writer_->save(part_); }));
    if (std::exchange(has_obeyed_stop_note_, false)) store_.remove_stop_note();
    return {};
}

void OpenSet::disable_probes() {
    if (session_) (void)session_->disable_all();
    for (std::size_t i = 0; session_ && i < part_.generations.size(); ++i) {
        if (!part_.generations[i].disabled_ns)
            (void)install::disable_generation(*session_, part_, i);
    }
}

void OpenSet::obey_stop_note() {
    const std::optional<StopNote> note = store_.stop_note();
    if (!note) return;
    disable_probes();
    for (const model::RowIndex row : install::rows_counting(part_)) {
        part_.stopped.push_back({row, note->time_ns, note->reason});
    }
    has_obeyed_stop_note_ = true;
}

// Whether the kernel has all the probes enabled that no command of ours has stopped.
bool OpenSet::has_its_probes() {
    // In this order, since a note is left before the probes are disabled, and without the lock.
    if (session_ && install::is_undisturbed(*session_, part_) && !store_.stop_note()) return true;
    obey_stop_note();
    return session_ && install::is_undisturbed(*session_, part_);
}

SetView OpenSet::view(std::vector<model::RowIndex> rows) const {
    return {.part = part_, .active = is_active(), .rows = std::move(rows), .warnings = warnings_};
}

Result<> OpenSet::begin(model::Plan plan, const SetSettings& settings) {
    TRY_ASSIGN(tracefs_, tracefs::Tracefs::open());
    install::remove_dead_runs(*tracefs_);
    store_.remove_stop_note();
    metadata_ = SetMetadata{.owner = install::new_set_owner()};
    TRY(store_.save_metadata(*metadata_));
    if (const Result<> installed = install_first(std::move(plan), settings); !installed) {
        if (!session_ || session_->release()) store_.remove_metadata();
        return installed;
    }
    session_->keep();
    (void)store_.reserve(full_reserve_bytes());  // reading the set says if it is short
    TRY(inspect());
    return save();
}

Result<> OpenSet::install_first(model::Plan plan, const SetSettings& settings) {
    TRY_ASSIGN(install::Session acquired, install::Session::acquire(*tracefs_, metadata_->owner));
    const tracefs::Instance& instance = session_.emplace(std::move(acquired)).instance();
    TRY_ASSIGN(part_, install::begin_part(instance, settings.buffer_bytes));
    part_.keep_bytes = settings.keep_bytes.value_or(store_.file_system_bytes() / 4);
    TRY(calibration::calibrate_alone(*session_, part_));
    // From here on the buffer's statistics are compared with the hits and with what was stored.
    if (instance.stats().all_events() != 0) TRY(instance.clear());
    // With no pid filter, task events would fill the buffer with the whole machine's forks. Instead
    // the kernel notes the process and the name of each thread that makes a record.
    for (const char* option : {"record-tgid", "record-cmd"})
        (void)instance.set_option(option, true);
    part_.origin.set_name = name_;
    part_.complete_before_ns = part_.origin.start_ns;
    part_.plan = std::move(plan);
    TRY_ASSIGN(install::Installation probes, install::Installation::define(*session_, part_));
    TRY(probes.enable());
    TRY_ASSIGN(writer_, recording::Writer::create(store_.recording_directory(), part_, true));
    return {};
}

Result<> OpenSet::join(model::Plan plan) {
    if (!has_its_probes()) return lost_its_probes();
    const model::Part before = part_;
    model::append(part_.plan, std::move(plan));
    Result<> installed = plan::check_size(part_.plan.sites.size());
    if (installed) installed = install_more(before.plan.sites.size());
    if (!installed) {
        part_ = before;
        (void)save();
        (void)remove_strays();
        return installed;
    }
    TRY(inspect());
    TRY(update_counts());
    return save();
}

// Deleting an event empties each buffer that it was ever enabled in. So the new events prove
// themselves in another instance first, and a refusal costs the set no record.
Result<> OpenSet::install_more(std::size_t first_site) {
    TRY_ASSIGN(const install::Session trial,
               install::Session::acquire(*tracefs_, install::new_run_owner()));
    TRY_ASSIGN(install::Installation probes,
               install::Installation::define(*session_, part_, first_site));
    TRY(probes.try_in(trial));
    TRY(save());
    return probes.enable();
}

Result<> OpenSet::watch_scheduler() {
    if (!session_) return lost_its_probes();
    TRY(install::enable_scheduler_events(session_->instance(), part_));
    return save();
}

Result<> OpenSet::stop(std::span<const model::RowIndex> rows, const std::string& reason) {
    if (!session_ || !session_->instance().exists()) return lost_its_probes();
    // While two generations are enabled, the kernel's counters take each hit twice.
    const bool was_exact = std::exchange(metadata_->hits_are_exact, false);
    TRY(store_.save_metadata(*metadata_));
    const std::size_t successor = part_.generations.size();
    const Result<> stopped =
        install::Reviser(*session_, part_, [this] { return save(); }).stop(rows, reason);
    if (!stopped) {
        warnings_.push_back(stopped.take_error().note(
            "the rows have stopped counting, but their probes stay in place until `del --all`"));
    }
    TRY_ASSIGN(const std::vector<std::uint64_t> overlap,
               install::read_site_hits(*session_, part_, successor));
    metadata_->hits_are_exact = was_exact && !counts_for_stopped_rows(part_) &&
                                std::ranges::all_of(overlap, [](auto hits) { return hits == 0; });
    TRY(store_.save_metadata(*metadata_));
    TRY(update_counts());
    return save();
}

// Whether the pages take more room than writing the manifest and the metadata needs.
bool OpenSet::would_reset_make_room() const {
    constexpr std::uint64_t block_bytes = 4096;
    const auto pages = recording::open_pages(part_directory(), part_.page_bytes);
    std::uint64_t needed = 4 * block_bytes + bytes_per_site * part_.plan.sites.size();
    for (const model::EventFormat& format : part_.formats) needed += 2 * format.text.size();
    return pages && recording::kept_bytes(*pages) >= needed;
}

Result<> OpenSet::reset() {
    if (metadata_ && !has_its_probes()) return lost_its_probes();
    // What is cleared cannot be brought back, so first prove that the files can be written.
    Result<> writable = save();
    if (writable && metadata_) writable = store_.save_metadata(*metadata_);
    if (!writable && !(is_disk_full(writable.error()) && would_reset_make_room()))
        return writable.take_error().note("nothing was reset").hint("make room and try again");
    if (metadata_) {
        // In this order, so that no record is kept whose hit is in the baseline.
        TRY_ASSIGN(metadata_->baseline, install::read_site_hits(*session_, part_));
        TRY(session_->instance().clear());
        metadata_->stored_events = 0;
        metadata_->hits_are_exact = !counts_for_stopped_rows(part_);
    }
    code_saver_.reset();
    TRY(writer_->clear_pages());
    install::stamp_start(part_.origin);
    part_.site_hits.clear();
    part_.lost_events = part_.unread_events = part_.buffer_lasts_ns = 0;
    part_.complete_before_ns = part_.origin.start_ns;
    part_.incomplete = false;
    part_.warnings.clear();
    if (part_.end_ns) part_.end_ns = part_.origin.start_ns;
    if (metadata_) {
        TRY(store_.save_metadata(*metadata_));
        TRY(inspect());
        TRY(update_counts());
    }
    return save();
}

// Whatever else fails, the probes are disabled. This fails only to keep records in the kernel.
Result<> OpenSet::store_last_records() {
    const bool was_counting = has_its_probes() && !install::rows_counting(part_).empty();
    Result<> examined = inspect();
    // The r: events go first, so a call that began meanwhile would seem never to return.
    const bool is_paused = session_ &&
                           std::ranges::count(part_.plan.sites, model::Site::Kind::returning,
                                              &model::Site::kind) != 0 &&
                           session_->instance().set_recording(false);
    disable_probes();
    if (is_paused) (void)session_->instance().set_recording(true);
    const Result<> drained = drain_making_room();
    if (const Result<> counted = update_counts(); examined) examined = counted;
    if (!examined)
        install::mark_incomplete(part_,
                                 "the set could not be checked: " + examined.error().message);
    if (!drained && part_.unread_events != 0 && was_counting) {
        store_.leave_stop_note("deleted");
        obey_stop_note();
        (void)save();
        return drained.take_error()
            .note(fmt::format("the probes are disabled, and the kernel keeps the {} not stored yet",
                              plural(part_.unread_events, "record")))
            .hint(
                "make room and run this again; without room, running it again gives those records "
                "up");
    }
    part_.end_ns = process::kernel_now_ns();
    // Without its end, the next command knows the recording to be incomplete.
    const Result<> saved = save();
    if (!drained) warnings_.push_back(drained.error());
    if (!saved) warnings_.push_back(saved.take_error().note("the set's statistics are incomplete"));
    return {};
}

Result<> OpenSet::end() {
    if (!metadata_) return {};
    if (writer_) TRY(store_last_records());
    if (session_) TRY(session_->release());
    session_.reset();
    store_.remove_metadata();
    metadata_.reset();
    return {};
}

std::string OpenSet::how_to_start_afresh() const {
    return fmt::format("to start afresh, run `{}` and add the probes again",
                       command_on_set("del --all", name_));
}

Diagnostic OpenSet::lost_its_probes() const {
    return error("probes of the set '{}' were disabled or removed by something else", name_)
        .note("its statistics so far can still be reported")
        .hint(how_to_start_afresh());
}

}  // namespace upc::sets
