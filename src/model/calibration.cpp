#include "uprobe-count/model/calibration.hpp"

namespace upc::model {

std::uint32_t count_loads(const std::vector<Fetch>& fields) {
    std::uint32_t loads = 0;
    for (const Fetch& fetch : fields) loads += fetch.load_count();
    return loads;
}

SiteCost Calibration::cost_of(const Site& site) const {
    SiteCost cost = costs.at(static_cast<std::size_t>(site.kind));
    cost.before_ns += count_loads(site.fields) * load_ns;
    for (std::uint32_t* side_ns : {&cost.before_ns, &cost.after_ns}) {
        *side_ns += std::uint64_t{*side_ns} * interrupts_permille / 1000;
    }
    return cost;
}

}  // namespace upc::model
