#include <algorithm>
#include <array>
#include <memory>

#include "binary_options.hpp"
#include "discovery.hpp"
#include "option_values.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/output/json.hpp"
#include "uprobe-count/output/table.hpp"
#include "variable_listing.hpp"

namespace upc::cli {
namespace {

using values::VariableSummary;

// A longer type moves the rest of its own line only.
constexpr std::size_t max_type_columns = 32;

struct VarsSettings {
    BinaryOptions binary;
    values::Options values;
    std::string format;
    bool globals = false;
};

std::string_view kind_name(VariableSummary::Kind kind) {
    constexpr std::array<std::string_view, 4> names = {"parameter", "local", "global", "result"};
    return names.at(static_cast<std::size_t>(kind));
}

std::string variables_json(const resolve::Binary& binary,
                           std::span<const VariableListing> listings) {
    std::string text;
    output::JsonOut json(text);
    json.open('{').member("schema", 1).member("binary", binary.path()).key("places").open('[');
    for (const VariableListing& listing : listings) {
        json.line().open('{').member("name", listing.name).member("function", listing.function);
        json.member("address", fmt::format("{:#x}", listing.address.value))
            .key("variables")
            .open('[');
        for (const VariableSummary& variable : listing.variables) {
            const bool is_readable = variable.unavailable.empty();
            json.line().open('{').member("name", variable.name).member("type", variable.type);
            json.member("kind", kind_name(variable.kind)).member("readable", is_readable);
            json.member("reason", output::or_null(variable.unavailable)).close('}');
        }
        json.close(']').close('}');
    }
    json.close(']').close('}');
    return text + "\n";
}

std::string format_variables(std::span<const VariableSummary> variables) {
    std::size_t name_columns = 0;
    std::size_t type_columns = 0;
    for (const VariableSummary& variable : variables) {
        name_columns = std::max(name_columns, output::width_of(variable.name));
        type_columns = std::clamp(output::width_of(variable.type), type_columns, max_type_columns);
    }
    std::string text;
    for (const VariableSummary& variable : variables) {
        const std::string line = fmt::format(
            "    {:{}}  {:{}}  {}{}{}", variable.name, name_columns, variable.type, type_columns,
            kind_name(variable.kind),
            variable.unavailable.empty() ? "" : ", unavailable: ", variable.unavailable);
        text += printable(line) + "\n";
    }
    return variables.empty() ? "    no variables\n" : text;
}

Result<int> show_variables(const VarsSettings& settings, const Invocation& invocation) {
    TRY_ASSIGN(const auto binary, open_and_announce(invocation.operands[0].text, settings.binary));
    const auto listings =
        list_variables(*binary, invocation.operands[1].text, settings.values, settings.globals);
    return print_list(*binary, listings, settings.format, variables_json, format_places);
}

}  // namespace

Result<std::vector<VariableListing>> list_variables(resolve::Binary& binary,
                                                    const std::string& point,
                                                    const values::Options& options,
                                                    bool with_globals) {
    TRY_ASSIGN(const spec::Probe probe, spec::parse_probe({point}));
    if (!probe.arguments.empty()) {
        return error("`vars` takes a place without values")
            .at(probe.arguments.front().span)
            .usage();
    }
    TRY_ASSIGN(const resolve::Resolution resolution,
               resolve::find_targets(binary, probe.point, {}));
    TRY_ASSIGN(const auto planner, values::Planner::create(binary, options));
    std::vector<VariableListing> listings;
    std::optional<Diagnostic> undescribed;
    for (const resolve::Target& target : resolution.targets) {
        for (const resolve::Place& place : target.places) {
            auto variables = planner->variables(place, with_globals);
            if (!variables) {
                undescribed = variables.take_error().at(probe.point.span);
                continue;
            }
            std::erase_if(*variables, [&](const VariableSummary& variable) {
                return probe.point.at_return && variable.kind < VariableSummary::Kind::global;
            });
            listings.push_back({target.name, binary.function_name(place.function), place.address,
                                place.kind == resolve::Place::Kind::inlined,
                                *std::move(variables)});
        }
    }
    if (listings.empty() && undescribed) return *undescribed;
    return listings;
}

std::string format_places(std::span<const VariableListing> listings) {
    std::string text;
    for (const VariableListing& listing : listings) {
        if (!text.empty()) text += '\n';
        const std::string host = listing.is_inlined ? ", inlined into " + listing.function : "";
        text +=
            printable(fmt::format("{}  (at {:#x}{})", listing.name, listing.address.value, host)) +
            "\n";
        text += format_variables(listing.variables);
    }
    return text;
}

Command vars_command() {
    const auto settings = std::make_shared<VarsSettings>();
    Command command{
        .name = "vars",
        .summary = "list the variables at a function or line, and which can be read",
        .synopsis = "[OPTIONS] BINARY POINT",
        .description =
            "POINT is a probe without values. For each copy of its code, prints the variables in "
            "scope, spelled as `add` and `run` accept them, with their types and, for any that "
            "cannot be read there, the reason. It needs DWARF or BTF, and no privilege.",
        .options = {{"--globals", "", "also list the globals that its source file declares",
                     &settings->globals},
                    {"--btf", "FILE", "take types from this BTF where there is no DWARF",
                     &settings->values.btf_file},
                    format_option(settings->format)},
        .examples = {{"uprobe-count vars ./server handle", "a function's parameters and result"},
                     {"uprobe-count vars --globals ./server handle:12",
                      "all that can be named at a line"}},
        .min_operands = 2,
        .max_operands = 2,
        .run = [settings](const Invocation& invocation) {
            return show_variables(*settings, invocation);
        }};
    settings->binary.declare(command.options);
    return command;
}

}  // namespace upc::cli
