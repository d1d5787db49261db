#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "site_table.hpp"
#include "uprobe-count/model/calibration.hpp"
#include "uprobe-count/recording/archive.hpp"

namespace upc::pairing {

// How a thread last came to a site.
struct Approach {
    model::SiteIndex from = 0;
    std::uint32_t time_ns = UINT32_MAX;  // since the hit of `from`; this value if it is unknown

    void pack(recording::Archive& archive) { archive(from, time_ns); }
};

// What a hit costs on one CPU now, by the last visit of the writer's sampler there.
class CostFactors {
public:
    // A record of one of the sampler's trial sites.
    void add_sample(std::uint64_t time_ns, const model::CostSampling& sampling);

    // For each of the program's records, in order. `approach` is the site's, and is kept up here.
    model::SiteCost cost_of(const SiteRules& site, Approach& approach, std::int32_t tid,
                            std::uint64_t time_ns) {
        const std::uint64_t factor = factors_[static_cast<std::size_t>(site.kind)];
        model::SiteCost cost{static_cast<std::uint32_t>(site.cost.before_ns * factor / unit),
                             static_cast<std::uint32_t>(site.cost.after_ns * factor / unit)};
        const std::uint64_t pause_ns = tid == last_tid_ ? time_ns - last_hit_ns_ : UINT64_MAX;
        if (stamps_ns_.empty()) {
            approach.from = last_site_;
            approach.time_ns = std::min<std::uint64_t>(pause_ns, UINT32_MAX);
        } else {
            cost.before_ns += end_visit(approach, pause_ns);
        }
        last_tid_ = tid;
        last_site_ = site.index;
        last_hit_ns_ = time_ns;
        return cost;
    }

    void pack(recording::Archive& archive);

private:
    static constexpr std::uint64_t unit = 1024;

    void take_factors(const model::CostSampling& sampling);
    std::uint32_t end_visit(const Approach& usual, std::uint64_t pause_ns);

    std::array<std::uint64_t, 3> factors_ = {unit, unit, unit};  // by kind of site
    std::int32_t last_tid_ = 0;
    model::SiteIndex last_site_ = 0;
    std::uint64_t last_hit_ns_ = 0;
    std::array<std::uint64_t, 4> delays_ns_{};  // that the last few visits seem to have caused
    std::vector<std::uint64_t> stamps_ns_;      // of the visit that is going on
};

}  // namespace upc::pairing
