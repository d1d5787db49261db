// Changing a probe set. Reading it is in set_collection.cpp.
#include "open_set.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/control/calibrator.hpp"
#include "uprobe-count/control/host.hpp"
#include "uprobe-count/control/installation.hpp"
#include "uprobe-count/control/kernel_events.hpp"

namespace upc::control {
namespace {

// Whether a probe that is still in place would add to the count of a row that has stopped.
bool counts_for_stopped_rows(const model::Part& part) {
    const std::vector<bool> live = live_rows(part);
    const auto counts_in_vain = [&](model::SiteIndex site) {
        return std::ranges::any_of(part.plan.sites[site].actions, [&](const model::Action& action) {
            return !live[action.row] && action.kind != model::Action::Kind::leave;
        });
    };
    return std::ranges::any_of(part.generations, [&](const model::Generation& generation) {
        return !generation.disabled_ns && std::ranges::any_of(generation.sites, counts_in_vain);
    });
}

}  // namespace

Result<std::unique_ptr<OpenSet>> OpenSet::open(const std::string& name, bool make) {
    TRY_ASSIGN(std::optional<SetStore> store, SetStore::open(name, make));
    if (!store) return std::unique_ptr<OpenSet>();
    auto set = std::make_unique<OpenSet>(name, *std::move(store));
    TRY(set->load());
    return set;
}

Result<> OpenSet::load() {
    TRY_ASSIGN(ledger_, store_.load_ledger());
    if (store_.has_recording()) {
        auto reopened = recording::Writer::reopen(store_.recording_folder(), part_);
        if (reopened) {
            writer_ = *std::move(reopened);
        } else {
            readability_ = reopened.take_error().hint(
                "to start afresh: uprobe-count del --all --set " + name_ + ", and add again");
        }
    }
    if (!ledger_) return {};
    TRY_ASSIGN(tracefs_, tracefs::Tracefs::open());
    if (std::optional<Lease> found = Lease::find(*tracefs_, ledger_->owner)) {
        lease_.emplace(*std::move(found));
    }
    const bool is_recorded =
        !part_.formats.empty() && part_.formats.front().group.starts_with(ledger_->owner);
    if ((is_recorded && !part_.end_ns) || !readability_) return {};
    // The first `add` was killed before it had made its recording, or `del --all` before its end.
    if (lease_) TRY(lease_->release());
    lease_.reset();
    store_.remove_ledger();
    ledger_.reset();
    return {};
}

SetView OpenSet::view(std::vector<model::RowIndex> rows) const {
    return {.part = part_, .active = is_active(), .rows = std::move(rows), .warnings = warnings_};
}

Result<> OpenSet::begin(model::Plan plan, std::optional<std::uint64_t> buffer_bytes) {
    TRY_ASSIGN(tracefs_, tracefs::Tracefs::open());
    remove_dead_runs(*tracefs_);
    ledger_ = Ledger{.owner = new_set_owner()};
    TRY(store_.save_ledger(*ledger_));
    if (const Result<> installed = install_first(std::move(plan), buffer_bytes); !installed) {
        if (!lease_ || lease_->release()) store_.remove_ledger();
        return installed;
    }
    lease_->keep();
    TRY(inspect());
    return writer_->save(part_);
}

Result<> OpenSet::install_first(model::Plan plan, std::optional<std::uint64_t> buffer_bytes) {
    TRY_ASSIGN(Lease acquired, Lease::acquire(*tracefs_, ledger_->owner));
    const tracefs::Instance& instance = lease_.emplace(std::move(acquired)).instance();
    TRY_ASSIGN(part_, begin_part(instance, buffer_bytes));
    TRY(calibrate_alone(*lease_, part_));
    // From here on the buffer's statistics are compared with the hits and with what was stored.
    if (instance.stats().all_events() != 0) TRY(instance.clear());
    // With no pid filter, task events would fill the buffer with the whole machine's forks. Instead
    // the kernel notes the process and the name of each thread that makes a record.
    for (const char* option : {"record-tgid", "record-cmd"}) (void)instance.set_option(option);
    part_.origin.set_name = name_;
    part_.plan = std::move(plan);
    TRY_ASSIGN(Installation probes,
               Installation::define(*lease_, part_, sites_from(part_.plan, 0)));
    TRY(probes.enable());
    TRY_ASSIGN(writer_, recording::Writer::create(store_.recording_folder(), part_, true));
    return {};
}

Result<> OpenSet::join(model::Plan plan) {
    if (!lease_ || !is_undisturbed(*lease_, part_)) return lost_its_probes();
    const model::Part before = part_;
    model::append(part_.plan, std::move(plan));
    Result<> installed = plan::check_size(part_.plan.sites.size());
    if (installed) installed = install_more(before.plan.sites.size());
    if (!installed) {
        part_ = before;
        (void)writer_->save(part_);
        (void)remove_strays();
        return installed;
    }
    TRY(inspect());
    TRY(update_counts());
    return writer_->save(part_);
}

// Deleting an event empties each buffer that it was ever enabled in. So the new events prove
// themselves in another instance first, and a refusal costs the set no record.
Result<> OpenSet::install_more(std::size_t first_site) {
    TRY_ASSIGN(const Lease rehearsal, Lease::acquire(*tracefs_, new_run_owner()));
    TRY_ASSIGN(Installation probes,
               Installation::define(*lease_, part_, sites_from(part_.plan, first_site)));
    TRY(probes.try_in(rehearsal));
    TRY(writer_->save(part_));
    return probes.enable();
}

Result<> OpenSet::watch_scheduler() {
    if (!lease_) return lost_its_probes();
    TRY(enable_scheduler_events(lease_->instance(), part_));
    return writer_->save(part_);
}

Result<> OpenSet::stop(std::span<const model::RowIndex> rows, const std::string& reason) {
    if (!lease_ || !lease_->instance().exists()) return lost_its_probes();
    // While two generations are enabled, the kernel's counters take each hit twice.
    const bool was_exact = std::exchange(ledger_->hits_are_exact, false);
    TRY(store_.save_ledger(*ledger_));
    const std::size_t successor = part_.generations.size();
    const Result<> stopped =
        stop_rows(*lease_, part_, rows, reason, [this] { return writer_->save(part_); });
    if (!stopped) {
        warnings_.push_back(stopped.take_error().note(
            "the rows have stopped counting, but their probes stay in place until `del --all`"));
    }
    TRY_ASSIGN(const std::vector<std::uint64_t> overlap, kernel_hits(successor));
    ledger_->hits_are_exact = was_exact && !counts_for_stopped_rows(part_) &&
                              std::ranges::all_of(overlap, [](auto hits) { return hits == 0; });
    TRY(store_.save_ledger(*ledger_));
    TRY(update_counts());
    return writer_->save(part_);
}

Result<> OpenSet::reset() {
    if (ledger_) {
        if (!lease_ || !is_undisturbed(*lease_, part_)) return lost_its_probes();
        // In this order, so that no record is kept whose hit is in the baseline.
        TRY_ASSIGN(ledger_->baseline, kernel_hits());
        TRY(lease_->instance().clear());
        ledger_->stored_events = 0;
        ledger_->hits_are_exact = !counts_for_stopped_rows(part_);
    }
    TRY(writer_->clear_pages());
    stamp_start(part_.origin);
    part_.site_hits.clear();
    part_.lost_events = 0;
    part_.incomplete = false;
    part_.warnings.clear();
    if (part_.end_ns) part_.end_ns = part_.origin.start_ns;
    if (ledger_) {
        TRY(store_.save_ledger(*ledger_));
        TRY(inspect());
        TRY(update_counts());
    }
    return writer_->save(part_);
}

// Whatever else fails, the probes go.
Result<> OpenSet::end() {
    if (!ledger_) return {};
    if (writer_) {
        Result<> kept = inspect();
        for (std::size_t i = 0; lease_ && i < part_.generations.size(); ++i) {
            if (!part_.generations[i].disabled_ns) (void)disable_generation(*lease_, part_, i);
        }
        if (const Result<> drained = drain(); kept) kept = drained;
        if (const Result<> counted = update_counts(); kept) kept = counted;
        if (!kept) {
            part_.incomplete = true;
            warn_readers(part_, "the last records were lost: " + kept.error().message);
        }
        part_.end_ns = kernel_now_ns();
        if (const Result<> saved = writer_->save(part_); kept) kept = saved;
        if (!kept) warnings_.push_back(kept.take_error().note("the set's figures are incomplete"));
    }
    if (lease_) TRY(lease_->release());
    lease_.reset();
    store_.remove_ledger();
    ledger_.reset();
    return {};
}

Diagnostic OpenSet::lost_its_probes() const {
    return error("probes of the set '{}' were disabled or removed by something else", name_)
        .note("its figures so far can still be reported")
        .hint("to start afresh: uprobe-count del --all --set " + name_ + ", and add again");
}

}  // namespace upc::control
