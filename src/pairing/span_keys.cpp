#include "span_keys.hpp"

#include <algorithm>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/pairing/span_rows.hpp"
#include "value_reader.hpp"

namespace upc::pairing {
namespace {

bool is_text_at(const model::Plan& plan, const ValueReader& reader, const model::SpanEnd& end,
                std::size_t key) {
    for (const model::Site& site : plan.sites) {
        for (const model::Action& action : site.actions) {
            const model::Row& row = plan.rows[action.row];
            for (const model::ActionValue& value : action.values) {
                const auto is_it = [&](const auto& probe) { return is_probe_of(plan, probe, row); };
                if (filter::same_key(row.value_keys[value.key], end.keys[key]) &&
                    std::ranges::any_of(end.probes, is_it) &&
                    reader.describe({}, site, value.recipe).shape.kind ==
                        model::ValueShape::Kind::string) {
                    return true;
                }
            }
        }
    }
    return false;
}

bool append_key(std::string& identity, const model::Value& value) {
    using Kind = model::Value::Kind;
    // A Go interface is shown as its type, but its members tell which object it holds.
    switch (value.children.empty() ? value.kind : Kind::structure) {
    case Kind::unavailable:
    case Kind::truncated_string: return false;
    case Kind::floating: append_binary(identity += 'f', value.floating + 0.0); return true;
    case Kind::enumerator:
        if (value.enumerators) break;
        [[fallthrough]];  // Go's nil has only its name
    case Kind::string:
        append_binary<std::uint32_t>(identity += 's', value.text.size());
        identity += value.text;
        return true;
    case Kind::structure:
    case Kind::array:
        identity += value.text;  // the name of a variant
        append_binary<std::uint32_t>(identity += '{', value.children.size());
        return std::ranges::all_of(
            value.children, [&](const model::Value& child) { return append_key(identity, child); });
    default: break;
    }
    // A word is the same whether or not its type has a sign.
    const bool is_word = value.integer >= INT64_MIN && value.integer <= UINT64_MAX;
    if (is_word) append_binary(identity += 'n', static_cast<std::uint64_t>(value.integer));
    if (!is_word) append_binary(identity += 'N', value.integer);
    return true;
}

}  // namespace

// A `char *` that is returned, or that the other end takes for a `void *`, is a block of memory.
SpanKeys::SpanKeys(const model::Plan& plan, const ValueReader& reader,
                   const model::SpanEnds& ends) {
    for (std::size_t key = 0; key < ends.from.keys.size(); ++key) {
        const bool from_is_text = is_text_at(plan, reader, ends.from, key);
        by_address_.push_back(from_is_text != is_text_at(plan, reader, ends.to, key) ||
                              (from_is_text && ends.from.keys[key] == "$retval"));
    }
}

bool SpanKeys::append(std::string& identity, const model::Plan& plan, const Call& call,
                      const std::vector<std::string>& names) const {
    const std::vector<std::string>& recorded = plan.rows[call.row].value_keys;
    for (std::size_t key = 0; key < names.size(); ++key) {
        const auto is_it = [&](const std::string& own) {
            return filter::same_key(own, names[key]);
        };
        const std::size_t index = std::ranges::find_if(recorded, is_it) - recorded.begin();
        const std::optional<model::Value> value =
            by_address_[key] ? call.reader->read_as_address(call, index) : call.value(index);
        if (!value || !append_key(identity, *value)) return false;
    }
    return true;
}

}  // namespace upc::pairing
