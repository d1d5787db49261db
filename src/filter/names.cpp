// How the names in an expression refer to recorded values.
#include "names.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/filter/condition.hpp"

namespace upc::filter {
namespace {

// What is left of `name` after `key`, if it starts so.
std::optional<std::string_view> after_key(std::string_view key, std::string_view name) {
    const auto take = [](std::string_view& text) {
        const bool arrow = text.starts_with("->");
        const char first = arrow || text.front() == '%' ? '.' : text.front();
        text.remove_prefix(std::min(text.find_first_not_of(' ', arrow ? 2 : 1), text.size()));
        return first;
    };
    while (!key.empty()) {
        if (name.empty() || take(key) != take(name)) return std::nullopt;
    }
    return name;
}

bool starts_with_member(std::string_view path) {
    return path.starts_with('.') || path.starts_with('%') || path.starts_with("->");
}

void collect_inputs(const Condition& node, std::vector<const Condition*>& inputs) {
    if (!node.name.empty()) return inputs.push_back(&node);
    for (const Condition& operand : node.operands) collect_inputs(operand, inputs);
}

}  // namespace

PathStep take_step(std::string_view& path) {
    const bool is_index = path.starts_with('[');
    path.remove_prefix(path.starts_with("->") ? 2 : 1);
    const std::string_view text = path.substr(0, path.find_first_of(is_index ? "]" : ".%-["));
    path.remove_prefix(std::min(path.size(), text.size() + (is_index ? 1 : 0)));
    return is_index ? PathStep{.index = parse_unsigned(text)} : PathStep{.member = text};
}

bool same_key(std::string_view a, std::string_view b) {
    return after_key(a, b) == "";
}

std::optional<std::string_view> path_within(std::string_view key, std::string_view name) {
    if (key.starts_with('*')) {
        // `*p` holds `p->x`, but `*p->x` is something else.
        if (same_key(key, name)) return "";
        const auto path = after_key(key.substr(1), name);
        return path && starts_with_member(*path) ? path : std::nullopt;
    }
    const auto path = after_key(key, name);
    const bool is_whole = path && (path->empty() || path->starts_with('['));
    return is_whole || (path && starts_with_member(*path)) ? path : std::nullopt;
}

void join_components(Condition& expression, std::span<const std::string> keys) {
    for (Condition& operand : expression.operands) join_components(operand, keys);
    if (expression.kind != Condition::Kind::remainder) return;
    const Condition& member = expression.operands.back();
    // In 2*g%nx it belongs to the last name on its left.
    std::vector<Condition*> spine{&expression.operands.front()};
    while (!spine.back()->operands.empty()) spine.push_back(&spine.back()->operands.back());
    Condition& holder = *spine.back();
    const std::string joined = holder.name + "%" + member.name;
    const auto spells_it = [&](const std::string& key) {
        const std::optional<std::string_view> rest = after_key(joined, key);
        return rest && (rest->empty() || starts_with_member(*rest));
    };
    const auto is_related = [&](const std::string& key) {
        return path_within(key, joined) || key.starts_with(holder.name + "%");
    };
    const auto has_divisor = [&](const std::string& key) {
        return path_within(key, member.name).has_value();
    };
    const bool is_component =
        std::ranges::any_of(keys, spells_it) ||
        (std::ranges::any_of(keys, is_related) && std::ranges::none_of(keys, has_divisor));
    if (holder.kind != Condition::Kind::name || member.kind != Condition::Kind::name ||
        holder.span.end + 1 != member.span.begin || !is_component) {
        return;
    }
    holder.name = joined;
    for (Condition* node : spine) node->span.end = member.span.end;
    Condition left = std::move(expression.operands.front());
    expression = std::move(left);
}

std::vector<const Condition*> inputs_of(const Condition& expression) {
    std::vector<const Condition*> inputs;
    collect_inputs(expression, inputs);
    return inputs;
}

bool mentions(const Condition& expression, std::string_view key) {
    if (expression.kind == Condition::Kind::name)
        return path_within(key, expression.name).has_value();
    return std::ranges::any_of(expression.operands,
                               [&](const Condition& operand) { return mentions(operand, key); });
}

const model::Enumerator* find_enumerator(const model::Enumerators* enumerators,
                                         std::string_view name) {
    if (enumerators == nullptr) return nullptr;
    if (const std::size_t scope = name.rfind("::"); scope != std::string_view::npos) {
        name.remove_prefix(scope + 2);
    }
    const auto found = std::ranges::find(*enumerators, name, &model::Enumerator::name);
    return found == enumerators->end() ? nullptr : &*found;
}

}  // namespace upc::filter
