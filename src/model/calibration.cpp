#include "uprobe-count/model/calibration.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"

namespace upc::model {
namespace {

// One read for the length and one for the text, each about twice as long as that of a word.
constexpr std::uint32_t loads_per_string = 4;

// The kernel reads an array one element at a time.
std::uint32_t loads_for_last_step(std::string_view type) {
    std::uint64_t elements = 1;
    if (const std::size_t open = type.find('['); open != type.npos && type.ends_with(']')) {
        elements = parse_unsigned(type.substr(open + 1, type.size() - open - 2)).value_or(1);
    }
    const bool is_string = type.find("string") != type.npos;
    return std::clamp<std::uint64_t>(elements, 1, 64) * (is_string ? loads_per_string : 1);
}

std::uint32_t count_steps(std::string_view fetch) {
    const std::size_t stack = fetch.find("$stack");
    const bool is_stack_slot = stack != fetch.npos && fetch.find_first_of("0123456789", stack) ==
                                                          stack + std::string_view("$stack").size();
    return std::ranges::count(fetch, '(') + std::ranges::count(fetch, '@') +
           (is_stack_slot ? 1 : 0);
}

}  // namespace

std::uint32_t count_loads(const std::vector<Field>& fields) {
    std::uint32_t loads = 0;
    for (const Field& field : fields) {
        const std::uint32_t steps = count_steps(field.fetch);
        if (steps > 0) loads += steps - 1 + loads_for_last_step(field.type);
    }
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
