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
    if (action.goroutine_id_field) renumber(*action.goroutine_id_field);
    if (action.condition) renumber(action.condition->tested_field);
    const auto renumber_frame = [&](model::Frame& frame) {
        renumber(frame.field);
        for (auto* field :
             {&frame.goroutine_field, &frame.stack_top_field, &frame.return_address_field}) {
            if (*field) renumber(**field);
        }
    };
    if (action.frame) renumber_frame(*action.frame);
    if (action.call && action.call->caller) renumber_frame(*action.call->caller);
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

Result<> add_built_sites(model::Plan& plan, std::uint32_t binary, SiteBuilder& builder) {
    TRY_ASSIGN(std::vector<model::Site> sites, builder.finish());
    for (model::Site& site : sites) site.binary = binary;
    return add_sites(plan, std::move(sites));
}

Result<> repeat_rows(model::Plan& plan, std::span<model::RowIndex* const> rows) {
    std::map<model::RowIndex, model::RowIndex> copies;
    for (const model::RowIndex* row : rows) copies.emplace(*row, plan.rows.size() + copies.size());
    std::vector<bool> is_replaced(plan.sites.size());
    std::vector<model::Site> sites;
    const auto is_repeated = [&](const model::Action& action) {
        return copies.contains(action.row);
    };
    for (std::size_t index = plan.sites.size(); index-- > 0;) {
        const model::Site& site = plan.sites[index];
        if (site.replaces) is_replaced[*site.replaces] = true;
        if (is_replaced[index] || std::ranges::none_of(site.actions, is_repeated)) continue;
        std::vector<model::Action>& actions = sites.emplace_back(site).actions;
        std::erase_if(actions, std::not_fn(is_repeated));
        for (model::Action& action : actions) action.row = copies[action.row];
    }
    TRY(add_sites(plan, std::move(sites)));
    for (model::RowIndex* row : rows) {
        plan.rows.push_back(model::Row(plan.rows[*row]));
        *row = copies[*row];
    }
    return {};
}

}  // namespace upc::plan
