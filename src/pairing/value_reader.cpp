#include "value_reader.hpp"

#include <algorithm>

#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/pairing/untimed.hpp"

namespace upc::pairing {

void ValueReader::update() {
    const model::Plan& plan = part_.plan;
    decoders_.resize(plan.binaries.size());
    sources_.resize(plan.rows.size());
    for (std::size_t row = 0; row < plan.rows.size(); ++row) {
        sources_[row].assign(plan.rows[row].value_keys.size(), Source::nowhere);
    }
    for (const model::Site& site : plan.sites) {
        for (const model::Action& action : site.actions) {
            const Source here =
                action.kind == model::Action::Kind::leave ? Source::exit : Source::entry;
            for (const model::ActionValue& value : action.values) {
                Source& source = sources_[action.row][value.key];
                source = std::max(source, here);
            }
        }
    }
}

const Result<std::unique_ptr<types::Decoder>>& ValueReader::decoder(std::uint32_t binary) const {
    auto& made = decoders_[binary];
    if (!made)
        made.emplace(types::Decoder::create(part_.plan.binaries[binary].btf,
                                            backends::machine_of(part_.plan)));
    return *made;
}

bool ValueReader::has_all_types() const {
    const auto needs_types = [](const model::Action& action) {
        return std::ranges::any_of(action.values, [](const model::ActionValue& value) {
            return value.recipe.type_id != 0;
        });
    };
    return std::ranges::all_of(part_.plan.sites, [&](const model::Site& site) {
        return std::ranges::none_of(site.actions, needs_types) ||
               (!part_.plan.binaries[site.binary].btf.empty() && decoder(site.binary));
    });
}

filter::Key ValueReader::describe(std::string name, const model::Site& site,
                                  const model::Recipe& recipe) const {
    const auto& types = decoder(site.binary);
    if (!types) return {std::move(name)};
    return {std::move(name), (*types)->shape_of(recipe), (*types)->type_of(recipe)};
}

std::optional<model::Value> ValueReader::read(const SiteRecord& record, std::size_t key) const {
    if (!record) return std::nullopt;
    const model::Site& site = part_.plan.sites[record.site];
    const model::Action& action = site.actions[record.action];
    const auto wanted = std::ranges::find(action.values, key, &model::ActionValue::key);
    if (wanted == action.values.end()) return std::nullopt;
    const auto& types = decoder(site.binary);
    if (!types) return model::Value{.text = types.error().message};
    inputs_.clear();
    for (const model::FieldIndex field : action.inputs) inputs_.push_back(record.field(field));
    return (*types)->decode(wanted->recipe, inputs_, record.address() - site.address.value);
}

std::optional<model::Value> ValueReader::read(const Call& call, std::size_t key) const {
    if (key >= key_count(call.row)) return std::nullopt;
    std::optional<model::Value> value = read(call.exit, key);
    if (!value) value = read(call.entry, key);
    if (!value && read_at_exit(call.row, key)) {
        value = model::Value{
            .text = std::string(why_no_exit_value(call.outcome, part_.plan.rows[call.row]))};
    }
    if (value) value->name = part_.plan.rows[call.row].value_keys[key];
    return value;
}

}  // namespace upc::pairing
