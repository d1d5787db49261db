#include "uprobe-count/plan/growth.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <tuple>

#include "site_table.hpp"
#include "uprobe-count/backends/backends.hpp"

namespace upc::plan {
namespace {

void renumber_fields(model::Action& action, const std::vector<model::FieldIndex>& numbers) {
    const auto renumber = [&](model::FieldIndex& field) { field = numbers[field]; };
    std::ranges::for_each(action.inputs, renumber);
    std::ranges::for_each(action.context, renumber);
    if (action.condition) renumber(action.condition->tested_field);
    if (!action.frame) return;
    model::Frame& frame = *action.frame;
    renumber(frame.field);
    for (auto* field :
         {&frame.goroutine_field, &frame.stack_top_field, &frame.return_address_field}) {
        if (*field) renumber(**field);
    }
}

model::Site joined(model::Site earlier, model::Site later) {
    std::vector<model::FieldIndex> numbers;
    for (model::Fetch& fetch : later.fields) {
        const auto same = std::ranges::find_if(
            earlier.fields, std::bind_front(&model::Fetch::reads_same_as, &fetch));
        numbers.push_back(same - earlier.fields.begin());
        if (same == earlier.fields.end()) earlier.fields.push_back(std::move(fetch));
    }
    for (model::Action& action : later.actions) {
        renumber_fields(action, numbers);
        earlier.actions.push_back(std::move(action));
    }
    earlier.kernel_filter.clear();
    return earlier;
}

}  // namespace

Result<> add_sites(model::Plan& plan, std::vector<model::Site> sites) {
    using Key = std::tuple<std::uint32_t, LinkAddress, bool>;
    const auto key_of = [](const model::Site& site) {
        return Key{site.binary, site.address, site.kind == model::Site::Kind::returning};
    };
    std::map<Key, model::Site*> added;
    for (model::Site& site : sites) added[key_of(site)] = &site;
    // The latest on an instruction has the actions of all before it.
    for (std::size_t index = plan.sites.size(); index-- > 0;) {
        const auto found = added.find(key_of(plan.sites[index]));
        if (found == added.end()) continue;
        model::Site& site = *found->second;
        site = joined(plan.sites[index], std::move(site));
        site.replaces = index;
        added.erase(found);
        if (!RecordSize(backends::machine_of(plan), site).fits()) {
            return error("the probes at {} would record more than the kernel allows", site.label);
        }
    }
    pad_to_common_shapes(sites);
    std::ranges::move(sites, std::back_inserter(plan.sites));
    return {};
}

}  // namespace upc::plan
