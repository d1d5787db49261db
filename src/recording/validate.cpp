#include "uprobe-count/recording/validate.hpp"

#include <algorithm>
#include <span>

#include "limits.hpp"
#include "uprobe-count/model/fetch.hpp"

namespace upc::recording {
namespace {

bool fields_exist(const model::Action& action, std::size_t field_count) {
    const auto exists = [field_count](std::optional<model::FieldIndex> field) {
        return !field || *field < field_count;
    };
    if (action.condition && !exists(action.condition->tested_field)) return false;
    for (const auto& frame : {action.frame, action.call ? action.call->caller : std::nullopt}) {
        if (frame && (!exists(frame->field) || !exists(frame->goroutine_field) ||
                      !exists(frame->stack_top_field) || !exists(frame->return_address_field))) {
            return false;
        }
    }
    return exists(action.goroutine_id_field) && action.inputs.size() <= 8 * model::max_fields &&
           std::ranges::all_of(action.inputs, exists) &&
           std::ranges::all_of(action.context, exists);
}

Result<> validate_action(const model::Plan& plan, const model::Site& site,
                         const model::Action& action) {
    using Kind = model::Action::Kind;
    if (action.row >= plan.rows.size() || plan.rows[action.row].span) {
        return error("the site {} names a row that does not exist", site.label);
    }
    const bool pairs =
        action.kind == Kind::enter || action.kind == Kind::leave || action.kind == Kind::bypass;
    if (pairs && !action.frame) {
        return error("the site {} has no frame to pair by", site.label);
    }
    if (action.call && !plan.rows[action.row].call) {
        return error("the site {} has a call in a row of another kind", site.label);
    }
    const auto is_number = [&](model::FieldIndex field) {
        return field < site.fields.size() && site.fields[field].size_bytes == 8;
    };
    if (action.call &&
        !std::ranges::all_of(
            std::span(action.inputs).first(std::min<std::size_t>(action.inputs.size(), 2)),
            is_number)) {
        return error("the site {} has no pointer to call through", site.label);
    }
    if (!fields_exist(action, site.fields.size())) {
        return error("the site {} names a field that it does not have", site.label);
    }
    for (const model::ActionValue& value : action.values) {
        if (value.key >= plan.rows[action.row].value_keys.size()) {
            return error("the site {} has a value with no name", site.label);
        }
    }
    return {};
}

bool has_sound_ends(const model::Plan& plan, const model::Row& row) {
    if (!row.span) return row.kind != model::Row::Kind::span;
    const auto is_sound = [&](const model::SpanEnd& end) {
        return !end.probes.empty() && end.probes.size() <= max_span_probes &&
               std::ranges::all_of(end.probes, [&](const auto& probe) {
                   return probe.binary < plan.binaries.size();
               });
    };
    const auto& [from, to] = *row.span;
    return row.kind == model::Row::Kind::span && is_sound(from) && is_sound(to) &&
           from.keys.size() == to.keys.size();
}

bool has_sound_edge(const model::Plan& plan, const model::Row& row) {
    if (!row.call) return row.kind != model::Row::Kind::call;
    const std::optional<model::RowIndex> pointer = row.call->pointer_row;
    return row.kind == model::Row::Kind::call &&
           (!pointer || (*pointer < plan.rows.size() && plan.rows[*pointer].call));
}

Result<> validate_plan(const model::Plan& plan) {
    for (const model::Row& row : plan.rows) {
        if (row.binary >= plan.binaries.size()) {
            return error("the row {} names a binary that does not exist", row.name);
        }
        if (!has_sound_ends(plan, row)) return error("the ends of {} make no span", row.name);
        if (!has_sound_edge(plan, row)) return error("{} is no call", row.name);
    }
    for (const model::Site& site : plan.sites) {
        if (site.binary >= plan.binaries.size()) {
            return error("the site {} names a binary that does not exist", site.label);
        }
        if (site.replaces && *site.replaces >= &site - plan.sites.data()) {
            return error("the site {} replaces one that does not come before it", site.label);
        }
        for (const model::Action& action : site.actions) TRY(validate_action(plan, site, action));
    }
    return {};
}

}  // namespace

Result<> validate(const model::Part& part) {
    for (const std::uint32_t bytes : {part.page_bytes, part.memory_page_bytes}) {
        if (bytes >= min_page_bytes && bytes <= max_page_bytes) continue;
        return error("pages of {} bytes are outside the limits of {} to {}", bytes, min_page_bytes,
                     max_page_bytes);
    }
    TRY(validate_plan(part.plan));
    for (const model::Generation& generation : part.generations) {
        if (generation.first_tag + generation.sites.size() > max_tags) {
            return error("its tags are past the limit of {}", max_tags);
        }
        const auto is_site = [&](model::SiteIndex site) { return site < part.plan.sites.size(); };
        if (!std::ranges::all_of(generation.sites, is_site)) {
            return error("a generation names a site that does not exist");
        }
    }
    const auto is_row = [&](const model::StoppedRow& one) {
        return one.row < part.plan.rows.size();
    };
    if (!std::ranges::all_of(part.stopped, is_row) ||
        !std::ranges::all_of(part.stopped_sharing, is_row)) {
        return error("a stopped row does not exist");
    }
    return {};
}

}  // namespace upc::recording
