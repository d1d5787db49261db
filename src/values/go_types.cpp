// Go's DWARF names every type in full, as in map[string]*example.org/shop.Cart, but has only those
// that some variable needs. The others are put together here, as far as their layout requires.
#include "go_types.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"

namespace upc::values {
namespace {

using model::Type;
using TypeText = std::span<const std::string>;

// The package that a path most likely declares: yaml for gopkg.in/yaml.v3, and pgx for .../pgx/v5.
std::string_view package_name_for(std::string_view path) {
    const std::string_view last = file_name_of(path);
    if (last.size() < path.size() && last.starts_with('v') && parse_unsigned(last.substr(1)))
        path.remove_suffix(last.size() + 1);
    const std::string_view name = file_name_of(path).substr(0, file_name_of(path).find('.'));
    return name.starts_with("go-") ? name.substr(3) : name;
}

// Symbols escape the dots in the last part of a path.
std::string as_in_symbols(std::string path) {
    for (std::size_t dot = 0; (dot = path.find('.', path.rfind('/') + 1)) != std::string::npos;)
        path.replace(dot, 1, "%2e");
    return path;
}

}  // namespace

std::string GoTypeFinder::path_of(const std::string& package) const {
    for (const auto& [alias, path] : declaration_.imports) {
        if (alias.empty() ? package_name_for(path) == package : alias == package)
            return as_in_symbols(path);
    }
    return "?";
}

std::string GoTypeFinder::spell_name(const std::string& name, bool is_generic) const {
    const std::vector<std::string>& parameters = declaration_.type_parameters;
    const std::size_t index = std::ranges::find(parameters, name) - parameters.begin();
    if (index < parameters.size())
        return index < function_.type_arguments.size() ? function_.type_arguments[index] : "?";
    std::string own = function_.package + "." + name;
    if (name != "map" && (is_generic || program_.go_type(own) != nullptr)) return own;
    if (name == "byte" || name == "rune") return name == "byte" ? "uint8" : "int32";
    return name == "any" ? "interface {}" : name;
}

std::string GoTypeFinder::spell(TypeText tokens) const {
    std::string text;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        const std::string& token = tokens[i];
        const std::string_view next = i + 1 < tokens.size() ? std::string_view(tokens[i + 1]) : "";
        if (!resolve::is_go_letter(token.front()) || (i > 0 && tokens[i - 1] == ".")) {
            text += token;
        } else if (next == "{") {
            text += token + " ";
        } else {
            text += next == "." ? path_of(token) : spell_name(token, next == "[");
        }
    }
    return text;
}

const Type* GoTypeFinder::pointer_to(TypeText tokens) const {
    const Type* pointee = find(tokens);
    if (pointee == nullptr) pointee = &program_.types().keep(model::opaque_type(spell(tokens)));
    return &program_.types().keep(model::pointer_to(*pointee));
}

const Type* GoTypeFinder::slice_of(TypeText tokens) const {
    const Type* count = &program_.types().integer(8, true);
    Type slice{
        .kind = Type::Kind::structure,
        .name = "[]" + spell(tokens),
        .size_bytes = 24,
        .members = {{"array", pointer_to(tokens), 0}, {"len", count, 64}, {"cap", count, 128}}};
    model::finish_members(slice);
    return &program_.types().keep(std::move(slice));
}

const Type* GoTypeFinder::find(TypeText tokens) const {
    if (tokens.empty() || tokens.size() > Type::max_depth) return nullptr;
    if (const Type* described = program_.go_type(spell(tokens))) return described;
    const std::string& first = tokens.front();
    if (first == "*") return pointer_to(tokens.subspan(1));
    if (first == "map" || first == "chan" || first == "<" || first == "func")
        return program_.go_type("unsafe.Pointer");
    if (first != "[" || tokens.size() < 3) return nullptr;
    if (tokens[1] == "]") return slice_of(tokens.subspan(2));
    const std::optional<std::uint64_t> count = parse_unsigned(tokens[1]);
    const bool is_decimal = count && !tokens[1].starts_with('0') && tokens[2] == "]";
    const Type* element = is_decimal ? find(tokens.subspan(3)) : nullptr;
    return element != nullptr ? &program_.types().array(*element, *count) : nullptr;
}

}  // namespace upc::values
