#include "value_reader.hpp"

#include <algorithm>

#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/pairing/untimed.hpp"

namespace upc::pairing {
namespace {

// Nothing unless the value is a pointer to characters that end at a NUL.
std::optional<model::Recipe> address_recipe(const model::Recipe& recipe) {
    if (recipe.strings.empty()) return std::nullopt;
    const model::StringRecipe& text = recipe.strings.front();
    if (text.type_id != recipe.type_id || text.address.empty() || !text.length.empty())
        return std::nullopt;
    model::Recipe address{.type_id = recipe.type_id, .guards = recipe.guards};
    address.guards.insert(address.guards.end(), text.guards.begin(), text.guards.end());
    address.pieces.push_back(
        {.source = model::ValuePiece::Source::formula, .size_bits = 64, .formula = text.address});
    return address;
}

}  // namespace

void ValueReader::update() {
    const model::Plan& plan = part_.plan;
    decoders_.resize(plan.binaries.size());
    sources_.resize(plan.rows.size());
    for (std::size_t row = 0; row < plan.rows.size(); ++row) {
        // A span has all its values from its beginning.
        sources_[row].assign(plan.rows[row].value_keys.size(),
                             plan.rows[row].span ? Source::entry : Source::nowhere);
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

std::optional<model::Value> ValueReader::read(const SiteRecord& record, model::RowIndex row,
                                              std::size_t key, bool as_address) const {
    if (!record) return std::nullopt;
    const model::Site& site = part_.plan.sites[record.site];
    const model::Action& action = site.actions[record.action];
    if (action.row != row) {  // the record began a span, which has its values by name
        const std::vector<std::string>& keys = part_.plan.rows[action.row].value_keys;
        key = std::ranges::find(keys, part_.plan.rows[row].value_keys[key]) - keys.begin();
    }
    const auto wanted = std::ranges::find(action.values, key, &model::ActionValue::key);
    if (wanted == action.values.end()) return std::nullopt;
    const auto& types = decoder(site.binary);
    if (!types) return model::Value{.text = types.error().message};
    inputs_.clear();
    for (const model::FieldIndex field : action.inputs) inputs_.push_back(record.field(field));
    const std::uint64_t load_bias = record.address() - site.address.value;
    const std::optional<model::Recipe> address =
        as_address ? address_recipe(wanted->recipe) : std::nullopt;
    return (*types)->decode(address ? *address : wanted->recipe, inputs_, load_bias);
}

std::optional<model::Value> ValueReader::read_as_address(const Call& call, std::size_t key) const {
    std::optional<model::Value> value = read(call.exit, call.row, key, true);
    return value ? value : read(call.entry, call.row, key, true);
}

std::optional<model::Value> ValueReader::read(const Call& call, std::size_t key) const {
    if (key >= key_count(call.row)) return std::nullopt;
    std::optional<model::Value> value = read(call.exit, call.row, key);
    if (!value) value = read(call.entry, call.row, key);
    if (!value && read_at_exit(call.row, key)) {
        value = model::Value{
            .text = std::string(why_no_exit_value(call.outcome, part_.plan.rows[call.row]))};
    }
    if (value && walker_ != nullptr) {
        types::name_pointers(*value, [&](std::uint64_t address) {
            return walker_->symbol_at(call.thread->pid.value_or(call.thread->tid), address);
        });
    }
    if (value) value->name = part_.plan.rows[call.row].value_keys[key];
    return value;
}

}  // namespace upc::pairing
