// This reads no more of Go than the head of a function and the imports of its file. The source has
// been compiled, so it need not find mistakes, only give up on what it does not expect.
#include "uprobe-count/resolve/go_source.hpp"

#include <algorithm>
#include <span>

#include "source_text.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/names.hpp"
#include "uprobe-count/dwarf/variables.hpp"
#include "uprobe-count/resolve/go_names.hpp"
#include "uprobe-count/spec/operators.hpp"

namespace upc::resolve {
namespace {

using GoText = std::span<const std::string>;
using GoParameters = std::vector<GoDeclaration::Parameter>;

constexpr std::size_t max_head_lines = 60;

std::size_t token_length(std::string_view text) {
    const auto through = [&](std::string_view end, std::size_t from) {
        return std::min(text.find(end, from), text.size()) + end.size();
    };
    if (text.starts_with("//")) return through("\n", 2);
    if (text.starts_with("/*")) return through("*/", 2);
    if (text.starts_with('"') || text.starts_with('`')) return through(text.substr(0, 1), 1);
    return std::max<std::size_t>(std::ranges::find_if_not(text, is_go_letter) - text.begin(), 1);
}

GoTokens tokens_of(std::span<const std::string> lines) {
    const std::string whole = join(lines, "\n");
    GoTokens tokens;
    for (std::string_view rest = whole; !rest.empty();) {
        const std::string_view token = rest.substr(0, token_length(rest));
        rest.remove_prefix(token.size());
        if (!trim(token).empty() && !token.starts_with("//") && !token.starts_with("/*"))
            tokens.emplace_back(token);
    }
    return tokens;
}

// The length of the first token, or of all up to the bracket that closes it.
std::size_t group_length(GoText tokens) {
    int depth = 0;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        if (tokens[i] == "(" || tokens[i] == "[" || tokens[i] == "{") ++depth;
        if (tokens[i] == ")" || tokens[i] == "]" || tokens[i] == "}") --depth;
        if (depth <= 0) return i + 1;
    }
    return tokens.size();
}

bool next_is(GoText tokens, std::string_view token) {
    return !tokens.empty() && tokens.front() == token;
}

// The items between commas of the list that the bracket opens, if that comes next.
std::vector<GoText> take_list(GoText& tokens, std::string_view bracket) {
    const std::size_t length = next_is(tokens, bracket) ? group_length(tokens) : 0;
    if (length < 2) return {};
    GoText inside = tokens.subspan(1, length - 2);
    tokens = tokens.subspan(length);
    std::vector<GoText> items;
    while (!inside.empty()) {
        std::size_t end = 0;
        while (end < inside.size() && inside[end] != ",") end += group_length(inside.subspan(end));
        if (end != 0) items.push_back(inside.first(end));
        inside = inside.subspan(std::min(end + 1, inside.size()));
    }
    return items;
}

// `a []int`, as opposed to `io.Reader`, `List[int]` or `chan int`.
bool has_name_and_type(GoText item) {
    for (const char* keyword : {"chan", "func", "interface", "map", "struct"}) {
        if (item.front() == keyword) return false;
    }
    if (item.size() < 2 || !is_go_letter(item[0][0])) return false;
    if (item[1] == ".") return next_is(item.subspan(2), ".");
    return item[1] != "[" || 1 + group_length(item.subspan(1)) < item.size();
}

GoParameters parameters_in(const std::vector<GoText>& items) {
    const bool are_named = std::ranges::any_of(items, has_name_and_type);
    GoParameters found(items.size());
    GoText type;  // `a, b int` gives it to both
    for (std::size_t i = items.size(); i-- > 0;) {
        if (!are_named || items[i].size() > 1) type = items[i].subspan(are_named ? 1 : 0);
        found[i] = {are_named ? items[i].front() : "", {type.begin(), type.end()}};
    }
    return found;
}

// Nothing unless a body follows.
std::optional<GoParameters> results_in(GoText tokens) {
    if (next_is(tokens, "(")) {
        const std::vector<GoText> items = take_list(tokens, "(");
        return next_is(tokens, "{") ? std::optional(parameters_in(items)) : std::nullopt;
    }
    for (std::size_t end = 0; end < tokens.size(); end += group_length(tokens.subspan(end))) {
        const std::string& token = tokens[end];
        if (token == "struct" || token == "interface") ++end;
        if (token == "{") return end == 0 ? GoParameters() : parameters_in({tokens.first(end)});
        if (token == ")" || token == "," || token == "=") break;
    }
    return std::nullopt;
}

// The tokens follow `func`.
std::optional<GoDeclaration> read_head(GoText tokens, const GoName& name) {
    GoDeclaration head;
    if (!name.is_closure()) {
        head.parameters = parameters_in(take_list(tokens, "("));
        if (!next_is(tokens, name.base)) return std::nullopt;
        tokens = tokens.subspan(1);
        GoText generic = tokens;
        if (!head.parameters.empty()) {
            const GoTokens& receiver = head.parameters.front().type;
            generic = {std::ranges::find(receiver, "["), receiver.end()};
        }
        for (const GoText item : take_list(generic, "[")) head.type_parameters.push_back(item[0]);
        take_list(tokens, "[");
    }
    if (!next_is(tokens, "(")) return std::nullopt;
    std::ranges::move(parameters_in(take_list(tokens, "(")), std::back_inserter(head.parameters));
    std::optional<GoParameters> results = results_in(tokens);
    if (!results) return std::nullopt;
    head.results = *std::move(results);
    return head;
}

bool agrees(const GoDeclaration& head, std::span<const dwarf::Variable> variables) {
    using Kind = dwarf::Variable::Kind;
    return std::ranges::all_of(variables, [&](const dwarf::Variable& variable) {
        const GoParameters& declared =
            variable.kind == Kind::result ? head.results : head.parameters;
        return variable.kind == Kind::local || variable.name.empty() ||
               !is_go_letter(variable.name.front()) ||
               std::ranges::count(declared, variable.name, &GoDeclaration::Parameter::name) != 0;
    });
}

// All before the first declaration: the package's name, and the imports.
GoTokens preamble_of(std::span<const std::string> lines) {
    const auto is_declaration = [](const std::string& line) {
        return line.starts_with("func ") || line.starts_with("type ") || line.starts_with("var ") ||
               line.starts_with("const ");
    };
    const auto package = std::ranges::find_if(
        lines, [](const std::string& line) { return line.starts_with("package "); });
    return tokens_of({package, std::find_if(package, lines.end(), is_declaration)});
}

std::vector<GoDeclaration::Import> imports_in(const GoTokens& preamble) {
    std::vector<GoDeclaration::Import> imports;
    for (std::size_t i = 1; i < preamble.size(); ++i) {
        if (!preamble[i].starts_with('"')) continue;
        const std::string& before = preamble[i - 1];
        imports.push_back({before != "import" && is_go_letter(before[0]) ? before : "",
                           preamble[i].substr(1, preamble[i].size() - 2)});
    }
    return imports;
}

}  // namespace

bool is_go_letter(char c) {
    return spec::is_identifier_character(c) || (c & 0x80) != 0;
}

std::optional<GoDeclaration> GoSources::declaration_of(dwarf::DieRef function,
                                                       model::LinkAddress entry) {
    // A wrapper may have the line of what it wraps.
    const elf::GoFunction* listed = binary_.go_tables().function_at(entry);
    if (listed != nullptr && listed->is_generated) return std::nullopt;
    const dwarf::SourcePosition position = binary_.debug()->declaration_of(function);
    const auto [known, is_new] = lines_by_file_.try_emplace(std::string(position.file));
    if (is_new) {
        Result<SourceText> source = find_source(binary_, position.file);
        if (source && !source->is_newer) known->second = std::move(source->lines);
    }
    const std::span<const std::string> lines = known->second;
    const std::uint32_t line = position.line;
    if (line == 0 || line > lines.size()) return std::nullopt;

    const GoName name(dwarf::declared_name(function));
    if (name.base.find("-range") != std::string::npos) return std::nullopt;
    const GoTokens preamble = preamble_of(lines);
    // A closure that was inlined into another package has that one's name.
    if (name.is_closure() && (preamble.size() < 2 || preamble[1] != file_name_of(name.package)))
        return std::nullopt;
    const std::vector<dwarf::Variable> variables = dwarf::variables_of(function, entry);
    const GoTokens tokens =
        tokens_of(lines.subspan(line - 1, std::min(max_head_lines, lines.size() - line + 1)));
    const std::size_t on_its_line = tokens_of(lines.subspan(line - 1, 1)).size();
    std::optional<GoDeclaration> found;
    for (std::size_t i = 0; i < std::min(on_its_line, tokens.size()); ++i) {
        std::optional<GoDeclaration> head =
            tokens[i] == "func" ? read_head(GoText(tokens).subspan(i + 1), name) : std::nullopt;
        if (!head || !agrees(*head, variables)) continue;
        if (found) return std::nullopt;
        found = std::move(head);
    }
    if (found) found->imports = imports_in(preamble);
    return found;
}

}  // namespace upc::resolve
