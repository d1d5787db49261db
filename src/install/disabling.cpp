#include "disabling.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "uprobe-count/install/packing.hpp"

namespace upc::install {
namespace {

void put_busiest_first(const tracefs::Tracefs& tracefs, const std::string& group,
                       std::span<std::string> events) {
    if (events.size() < 2) return;
    const Result<tracefs::HitCounts> counts = tracefs.hit_counts(event_prefix(group));
    if (!counts) return;
    std::ranges::stable_sort(events, std::greater(), [&](const std::string& event) {
        const auto hits = counts->find(event);
        return hits == counts->end() ? 0 : std::reduce(hits->second.begin(), hits->second.end());
    });
}

}  // namespace

Result<> disable_events(const tracefs::Tracefs& tracefs, const tracefs::Instance& instance,
                        const std::string& group, std::vector<std::string> events) {
    TRY_ASSIGN(const std::set<std::string> enabled, instance.enabled_events());
    std::erase_if(events,
                  [&](const std::string& event) { return !enabled.contains(group + ":" + event); });
    // The format tells, even for a run that was killed and left no plan.
    const auto others = std::ranges::stable_partition(events, [&](const std::string& event) {
        const Result<std::string> format = instance.format(group, event);
        return format && format->find("__probe_ret_ip") != std::string::npos;
    });
    put_busiest_first(tracefs, group, {events.begin(), others.begin()});
    for (const std::string& event : events) TRY(instance.disable(group, event));
    return {};
}

}  // namespace upc::install
