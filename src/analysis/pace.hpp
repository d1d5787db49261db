#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "uprobe-count/model/calibration.hpp"

namespace upc::analysis {

// What a hit costs on one CPU now, by the last visit of the writer's sampler there.
class CpuPace {
public:
    // A record of one of the sampler's trial sites.
    void add_sample(std::uint64_t time_ns, const model::PaceSampling& sampling);

    // For each of the program's records, in order.
    [[gnu::always_inline]] model::SiteCost cost_of(model::Site::Kind kind,
                                                   model::SiteCost calibrated, std::int32_t tid,
                                                   std::uint64_t time_ns) {
        const std::uint64_t factor = factors_[static_cast<std::size_t>(kind)];
        model::SiteCost cost{static_cast<std::uint32_t>(calibrated.before_ns * factor / unit),
                             static_cast<std::uint32_t>(calibrated.after_ns * factor / unit)};
        if (!stamps_ns_.empty()) [[unlikely]]
            cost.before_ns += end_visit(tid, time_ns);
        last_tid_ = tid;
        last_hit_ns_ = time_ns;
        ++hits_;
        return cost;
    }

private:
    static constexpr std::uint64_t unit = 1024;

    void take_factors(const model::PaceSampling& sampling);
    std::uint32_t end_visit(std::int32_t tid, std::uint64_t time_ns);

    std::array<std::uint64_t, 3> factors_ = {unit, unit, unit};  // by kind of site
    std::int32_t last_tid_ = 0;
    std::uint64_t last_hit_ns_ = 0;
    std::uint64_t hits_ = 0;  // since the last visit ended
    std::uint64_t last_visit_ns_ = 0;
    // By how much the program's pause was longer than the last few visits' records. 0 for none.
    std::array<std::uint64_t, 4> margins_ns_{};
    std::vector<std::uint64_t> stamps_ns_;  // of the visit that is going on
};

}  // namespace upc::analysis
