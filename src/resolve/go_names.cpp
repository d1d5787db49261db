#include "uprobe-count/resolve/go_names.hpp"

#include <algorithm>

namespace upc::resolve {
namespace {

std::vector<std::string> type_arguments_of(std::string_view name) {
    std::vector<std::string> arguments;
    int depth = 0;
    for (const char c : name.substr(std::min(name.find('['), name.size()))) {
        if (c == ']' || c == ')' || c == '}') --depth;
        if (depth == 0 && !arguments.empty()) break;
        if (depth == 0 || (depth == 1 && c == ',')) {
            arguments.emplace_back();
        } else {
            arguments.back() += c;
        }
        if (c == '[' || c == '(' || c == '{') ++depth;
    }
    return arguments;
}

}  // namespace

std::string without_type_arguments(std::string_view go_name) {
    std::string plain;
    int depth = 0;
    for (const char c : go_name) {
        depth += c == '[' ? 1 : 0;
        if (depth == 0) plain += c;
        depth -= c == ']' && depth > 0 ? 1 : 0;
    }
    return plain;
}

std::string_view without_abi_suffix(std::string_view go_name) {
    return go_name.ends_with(".abi0") ? go_name.substr(0, go_name.rfind('.')) : go_name;
}

GoName::GoName(std::string_view name)
    : type_arguments(type_arguments_of(name)), is_method_value(name.ends_with("-fm")) {
    if (is_method_value) name.remove_suffix(3);
    const std::string plain = without_type_arguments(without_abi_suffix(name));
    const std::size_t first_dot = plain.find('.', plain.rfind('/') + 1);
    const std::size_t last_dot = plain.rfind('.');
    base = plain.substr(last_dot + 1);
    if (first_dot == std::string::npos) return;
    package = plain.substr(0, first_dot);
    if (last_dot > first_dot) receiver = plain.substr(first_dot + 1, last_dot - first_dot - 1);
    has_pointer_receiver = receiver.starts_with("(*") && receiver.ends_with(')');
    if (has_pointer_receiver) receiver = receiver.substr(2, receiver.size() - 3);
}

bool GoName::is_closure() const {
    const std::string stem = base.substr(0, base.find_last_not_of("0123456789") + 1);
    if (stem.ends_with("-range")) return true;
    return !receiver.empty() && stem != base &&
           (stem.empty() || stem == "func" || stem == "gowrap" || stem == "deferwrap");
}

}  // namespace upc::resolve
