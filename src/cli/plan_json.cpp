#include "uprobe-count/cli/plan_output.hpp"
#include "uprobe-count/output/json.hpp"

namespace upc::cli {
namespace {

using output::JsonOut;

constexpr int schema = 1;

std::optional<std::string> or_null(const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

void write_texts(JsonOut& json, std::string_view name, std::span<const std::string> texts) {
    json.key(name).open('[');
    for (const std::string& text : texts) json.value(text);
    json.close(']');
}

void write_row(JsonOut& json, const model::Plan& plan, const model::Row& row) {
    json.line().open('{').member("name", row.name).member("binary", plan.binaries[row.binary].path);
    json.member("kind", name_of(row.kind)).member("definition", row.definition);
    json.member("location", or_null(row.location));
    write_texts(json, "values", row.value_keys);
    json.member("filter", or_null(row.filter));
    json.member("untimed_reason", or_null(row.untimed_reason));
    write_texts(json, "notes", row.notes);
    json.close('}');
}

void write_skipped(JsonOut& json, std::span<const model::Skipped> skipped) {
    json.key("skipped").open('[');
    for (const auto& [name, reason] : skipped) {
        json.line().open('{').member("name", name).member("reason", reason).close('}');
    }
    json.close(']');
}

void write_site(JsonOut& json, const model::Plan& plan, const DefinedEvent& event,
                const DefinedSite& defined) {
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

std::string dry_run_json(const model::Plan& plan, std::span<const DefinedEvent> events) {
    std::string text;
    JsonOut json(text);
    json.open('{').member("schema", schema).key("probes").open('[');
    for (const model::Row& row : plan.rows) write_row(json, plan, row);
    json.close(']').key("events").open('[');
    for (const DefinedEvent& event : events) {
        json.line().open('{').member("name", event.name);
        json.member("filter", or_null(event.filter)).close('}');
    }
    json.close(']').key("sites").open('[');
    for (const DefinedEvent& event : events) {
        for (const DefinedSite& site : event.sites) write_site(json, plan, event, site);
    }
    json.close(']');
    write_skipped(json, plan.skipped);
    return text + "}\n";
}

std::string set_json(const std::string& name, const control::SetView& view,
                     std::span<const model::Skipped> skipped) {
    std::string text;
    JsonOut json(text);
    json.open('{').member("schema", schema).member("set", name).member("active", view.active);
    json.key("probes").open('[');
    for (const model::RowIndex row : view.rows) {
        write_row(json, view.part.plan, view.part.plan.rows[row]);
    }
    json.close(']');
    write_skipped(json, skipped);
    write_texts(json, "warnings", view.part.warnings);
    return text + "}\n";
}

std::string checks_json(std::span<const control::Check> checks, bool ok) {
    std::string text;
    JsonOut json(text);
    json.open('{').member("schema", schema).member("ok", ok).key("checks").open('[');
    for (const control::Check& check : checks) {
        json.line().open('{').member("name", check.name).member("status", name_of(check.status));
        json.member("detail", check.detail);
        write_texts(json, "fixes", check.fixes);
        json.close('}');
    }
    return text + "]}\n";
}

std::string clean_json(const CleanOutcome& outcome) {
    std::string text;
    JsonOut json(text);
    json.open('{').member("schema", schema);
    write_texts(json, "removed", outcome.removed);
    write_texts(json, "live_runs", outcome.live_runs);
    json.key("sets").open('[');
    for (const auto& [owner, name] : outcome.sets) {
        json.line().open('{').member("owner", owner).member("name", or_null(name)).close('}');
    }
    return text + "]}\n";
}

}  // namespace upc::cli
