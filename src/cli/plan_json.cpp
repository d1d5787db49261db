#include "plan_output.hpp"
#include "uprobe-count/output/json.hpp"
#include "uprobe-count/output/report.hpp"

namespace upc::cli {
namespace {

using output::JsonOut;
using output::or_null;

constexpr int schema = 1;

void write_row(JsonOut& json, const model::Plan& plan, const model::Row& row) {
    json.line().open('{').member("name", row.name).member("binary", plan.binaries[row.binary].path);
    json.member("kind", output::kind_name(row.kind)).member("definition", row.definition);
    json.member("location", or_null(row.location));
    json.key("values").array(row.value_keys);
    json.member("filter", or_null(row.filter));
    json.member("untimed_reason", or_null(row.untimed_reason));
    json.key("notes").array(row.notes);
    json.close('}');
}

void write_site(JsonOut& json, const model::Plan& plan, const DryRunEvent& event,
                const DryRunSite& defined) {
    const model::Site& site = *defined.site;
    json.line().open('{').member("line", defined.line).member("event", event.name);
    json.member("binary", plan.binaries[site.binary].path);
    json.member("address", fmt::format("{:#x}", site.address.value));
    json.member("label", site.label).member("instruction", site.instruction);
    json.member("kind", name_of(site.kind)).key("actions").open('[');
    for (const model::Action& action : site.actions) {
        json.open('{').member("is", name_of(action.kind));
        json.member("probe", plan.rows[action.row].name).member("reason", action.reason).close('}');
    }
    json.close(']').close('}');
}

}  // namespace

std::string dry_run_json(const model::Plan& plan, std::span<const DryRunEvent> events) {
    std::string text;
    JsonOut json(text);
    json.open('{').member("schema", schema).key("probes").open('[');
    for (const model::Row& row : plan.rows) write_row(json, plan, row);
    json.close(']').key("events").open('[');
    for (const DryRunEvent& event : events) {
        json.line().open('{').member("name", event.name);
        json.member("filter", or_null(event.filter)).close('}');
    }
    json.close(']').key("sites").open('[');
    for (const DryRunEvent& event : events) {
        for (const DryRunSite& site : event.sites) write_site(json, plan, event, site);
    }
    json.close(']');
    output::write_skipped(json, plan.skipped);
    return text + "}\n";
}

std::string set_json(const std::string& name, const sets::SetView& view,
                     std::span<const model::Skipped> skipped) {
    std::string text;
    JsonOut json(text);
    json.open('{').member("schema", schema).member("set", name).member("active", view.active);
    json.key("probes").open('[');
    for (const model::RowIndex row : view.rows) {
        write_row(json, view.part.plan, view.part.plan.rows[row]);
    }
    json.close(']');
    output::write_skipped(json, skipped);
    json.key("warnings").array(view.part.warnings);
    return text + "}\n";
}

std::string checks_json(std::span<const admin::DoctorCheck> checks, bool ok) {
    std::string text;
    JsonOut json(text);
    json.open('{').member("schema", schema).member("ok", ok).key("checks").open('[');
    for (const admin::DoctorCheck& check : checks) {
        json.line().open('{').member("name", check.name).member("status", name_of(check.status));
        json.member("detail", check.detail);
        json.key("fixes").array(check.fixes);
        json.close('}');
    }
    return text + "]}\n";
}

std::string clean_json(const CleanOutcome& outcome) {
    std::string text;
    JsonOut json(text);
    json.open('{').member("schema", schema);
    json.key("removed").array(outcome.removed);
    json.key("live_runs").array(outcome.live_runs);
    json.key("sets").open('[');
    for (const auto& [owner, name] : outcome.sets) {
        json.line().open('{').member("owner", owner).member("name", or_null(name)).close('}');
    }
    return text + "]}\n";
}

}  // namespace upc::cli
