#pragma once

#include <array>
#include <cstdint>

#include "uprobe-count/model/plan.hpp"

namespace upc::model {

// What one hit of a site adds to its thread's time, on either side of the record's time stamp.
// A call's span holds `after_ns` of its entry, `before_ns` of its exit, and both of all between.
struct SiteCost {
    std::uint32_t before_ns = 0;
    std::uint32_t after_ns = 0;
};

// The cost of probes on the machine that made a recording.
struct Calibration {
    std::array<SiteCost, 3> costs;  // by Site::Kind
    // How far the cost of one hit may be from the above. A corrected time that is less than this
    // for each hit that was taken out of it says nothing.
    std::uint32_t resolution_ns = 0;

    [[nodiscard]] SiteCost cost_of(const Site& site) const {
        return costs.at(static_cast<std::size_t>(site.kind));
    }
};

}  // namespace upc::model
