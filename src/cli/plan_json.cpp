#include <nlohmann/json.hpp>

#include "uprobe-count/cli/plan_output.hpp"

namespace upc::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int schema = 1;

// All in ASCII, so that no control character of a name reaches a terminal.
std::string dump(const Json& document) {
    return document.dump(1, ' ', true, Json::error_handler_t::replace) + "\n";
}

Json text_or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json row_json(const model::Plan& plan, const model::Row& row) {
    return {{"name", row.name},
            {"binary", plan.binaries[row.binary].path},
            {"kind", name_of(row.kind)},
            {"definition", row.definition},
            {"location", text_or_null(row.location)},
            {"values", row.value_keys},
            {"filter", text_or_null(row.filter)},
            {"untimed_reason", text_or_null(row.untimed_reason)},
            {"notes", row.notes}};
}

Json skipped_json(std::span<const model::Skipped> skipped) {
    Json list = Json::array();
    for (const auto& [name, reason] : skipped) list.push_back({{"name", name}, {"reason", reason}});
    return list;
}

Json site_json(const model::Plan& plan, const DefinedEvent& event, const DefinedSite& defined) {
    const model::Site& site = *defined.site;
    Json actions = Json::array();
    for (const model::Action& action : site.actions) {
        actions.push_back({{"is", name_of(action.kind)},
                           {"probe", plan.rows[action.row].name},
                           {"reason", action.reason}});
    }
    return {{"line", defined.line},
            {"event", event.name},
            {"binary", plan.binaries[site.binary].path},
            {"address", fmt::format("{:#x}", site.address.value)},
            {"label", site.label},
            {"instruction", site.instruction},
            {"kind", name_of(site.kind)},
            {"actions", std::move(actions)}};
}

}  // namespace

std::string dry_run_json(const model::Plan& plan, std::span<const DefinedEvent> events) {
    Json probes = Json::array();
    for (const model::Row& row : plan.rows) probes.push_back(row_json(plan, row));
    Json named = Json::array();
    Json sites = Json::array();
    for (const DefinedEvent& event : events) {
        named.push_back({{"name", event.name}, {"filter", text_or_null(event.filter)}});
        for (const DefinedSite& site : event.sites) sites.push_back(site_json(plan, event, site));
    }
    return dump({{"schema", schema},
                 {"probes", std::move(probes)},
                 {"events", std::move(named)},
                 {"sites", std::move(sites)},
                 {"skipped", skipped_json(plan.skipped)}});
}

std::string set_json(const std::string& name, const control::SetView& view,
                     std::span<const model::Skipped> skipped) {
    Json probes = Json::array();
    for (const model::RowIndex row : view.rows) {
        probes.push_back(row_json(view.part.plan, view.part.plan.rows[row]));
    }
    return dump({{"schema", schema},
                 {"set", name},
                 {"active", view.active},
                 {"probes", std::move(probes)},
                 {"skipped", skipped_json(skipped)},
                 {"warnings", view.part.warnings}});
}

std::string checks_json(std::span<const control::Check> checks, bool ok) {
    Json list = Json::array();
    for (const control::Check& check : checks) {
        list.push_back({{"name", check.name},
                        {"status", name_of(check.status)},
                        {"detail", check.detail},
                        {"fixes", check.fixes}});
    }
    return dump({{"schema", schema}, {"ok", ok}, {"checks", std::move(list)}});
}

std::string clean_json(const CleanOutcome& outcome) {
    Json sets = Json::array();
    for (const auto& [owner, name] : outcome.sets) {
        sets.push_back({{"owner", owner}, {"name", text_or_null(name)}});
    }
    return dump({{"schema", schema},
                 {"removed", outcome.removed},
                 {"live_runs", outcome.live_runs},
                 {"sets", std::move(sets)}});
}

}  // namespace upc::cli
