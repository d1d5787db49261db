#include "uprobe-count/pairing/call.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/recording/events.hpp"
#include "value_reader.hpp"

namespace upc::pairing {
namespace {

// A probe set has no writer, so it has no end to miss.
bool was_cut_short(const PartState& state) {
    return state.recorded() && !state.part->end_ns && state.part->origin.set_name.empty();
}

}  // namespace

Bytes SiteRecord::field(model::FieldIndex index) const {
    if (layout == nullptr || index >= layout->fields.size()) return {};
    return layout->fields[index].bytes(bytes);
}

std::uint64_t SiteRecord::address() const {
    return layout == nullptr ? 0 : layout->address.number(bytes);
}

std::optional<model::Value> Call::value(std::size_t key) const {
    return reader->read(*this, key);
}

bool Call::read_at_exit(std::size_t key) const {
    return reader->read_at_exit(row, key);
}

std::vector<model::Value> Call::values() const {
    std::vector<model::Value> found;
    const std::size_t count = reader->key_count(row);
    found.reserve(count);
    for (std::size_t key = 0; key < count; ++key) {
        if (std::optional<model::Value> each = value(key)) found.push_back(std::move(*each));
    }
    return found;
}

// Probes cost running time, so that is where the correction falls.
std::optional<TimeSplit> Call::time_split(bool raw) const {
    if (!off_cpu) return std::nullopt;
    const std::uint64_t whole_ns = duration.shown_ns(raw);
    return TimeSplit{whole_ns - std::min(whole_ns, off_cpu->blocked_ns + off_cpu->waiting_ns),
                     off_cpu->blocked_ns, off_cpu->waiting_ns};
}

Claim Call::claim_in_recursion(std::uint32_t group) const {
    const Claim whole = whole_claim(group);

    const auto inner = std::ranges::find(*claims, group, &Claim::group);
    if (inner == claims->end()) return claims->emplace_back(whole);
    const Claim taken = std::exchange(*inner, whole);
    return {group, whole.time - taken.time, whole.off_cpu - taken.off_cpu};
}

SpanCounts& SpanCounts::operator+=(const SpanCounts& more) {
    begun_twice += more.begun_twice;
    stray_ends += more.stray_ends;
    unreadable_keys += more.unreadable_keys;
    evicted += more.evicted;
    interrupted += more.interrupted;
    changed_thread += more.changed_thread;
    return *this;
}

std::uint64_t PartState::lost_events() const {
    // Either may miss some: a page may have no room for the number, and a killed writer did not
    // store the kernel's last.
    const std::uint64_t counted = std::max(part->lost_events, marked_lost_events);
    // Damage and pauses make gaps too, without any overflow.
    return std::max(counted, gaps - std::min(gaps, damaged + part->pauses_ns.size()));
}

bool PartState::incomplete() const {
    return part->incomplete || damaged != 0 || lacks_types || lacks_children || lacks_pages ||
           was_cut_short(*this);
}

std::uint64_t PartState::usable_until_ns() const {
    return part->unread_events == 0 ? UINT64_MAX : part->complete_before_ns.value_or(UINT64_MAX);
}

bool PartState::has_all_records() const {
    return lost_events() == 0 && part->unread_events == 0 && !incomplete();
}

std::vector<std::string> PartState::warnings() const {
    std::vector<std::string> found = part->warnings;
    if (part->unread_events != 0) {
        found.push_back(
            fmt::format("{} could not be stored{}, so the times are those of only some calls",
                        plural(part->unread_events, "record"),
                        part->end_ns ? " before the set ended" : " yet"));
    }
    if (was_cut_short(*this)) {
        found.emplace_back(
            "the recording is incomplete: its writer was killed or is still running");
    }
    if (lacks_types) {
        found.emplace_back(
            "the recording is incomplete: a file of types (types-N.btf) is missing or damaged, so "
            "values cannot be read or used to choose calls; copy it again");
    }
    if (lacks_pages) {
        found.emplace_back(
            "some records are missing: they were folded before this command had read them, or "
            "files of the recording are gone");
    }
    if (lacks_children) {
        found.emplace_back(
            "--with-children left out some calls, since too many lay inside one that was still "
            "open; narrow --where by the probe's name or arguments, as in 'probe == \"NAME\" && "
            "...'");
    }
    if (damaged != 0) {
        found.push_back(
            fmt::format("the recording is damaged: {} of its pages or records are unreadable, "
                        "repeated or out of order",
                        format_count(damaged)));
    }
    for (const SpanTally& span : spans) {
        if (span.counts.evicted == 0) continue;
        found.push_back(fmt::format(
            "the span {} passed the limit of {} open at once, so the oldest were given up; raise "
            "--max-open-spans",
            part->plan.rows[span.row].name, format_count(selection().max_open_spans)));
    }
    return found;
}

std::uint64_t PartState::overhead_ns() const {
    if (!part->calibration) return 0;
    std::uint64_t sum_ns = 0;
    for (std::size_t site = 0; site < sites.size(); ++site) sum_ns += overhead_ns(site);
    return sum_ns;
}

std::uint64_t PartState::overhead_ns(model::SiteIndex site) const {
    if (!part->calibration) return 0;
    const model::SiteCost cost = part->calibration->cost_of(part->plan.sites[site]);
    const std::uint64_t hits = site < part->site_hits.size() ? part->site_hits[site] : 0;
    const std::uint64_t unrecorded = hits - std::min(hits, sites[site].records);
    return sites[site].cost_ns + unrecorded * cost.total_ns();
}

}  // namespace upc::pairing
