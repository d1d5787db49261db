#include <memory>

#include "binary_options.hpp"
#include "discovery.hpp"
#include "option_values.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/output/json.hpp"

namespace upc::cli {
namespace {

using resolve::ListedFunction;

struct FuncsSettings {
    BinaryOptions binary;
    std::string format;
    bool inlines = false;
};

std::string_view kind_name(ListedFunction::Kind kind) {
    switch (kind) {
    case ListedFunction::Kind::ifunc: return "ifunc";
    case ListedFunction::Kind::inlined: return "inlined";
    case ListedFunction::Kind::usdt: return "usdt";
    case ListedFunction::Kind::function: break;
    }
    return "function";
}

std::string functions_json(const resolve::Binary& binary,
                           std::span<const ListedFunction> functions) {
    std::string text;
    output::JsonOut json(text);
    json.open('{').member("schema", 1).member("binary", binary.path()).key("functions").open('[');
    for (const ListedFunction& function : functions) {
        json.line()
            .open('{')
            .member("name", function.probe)
            .member("kind", kind_name(function.kind));
        json.key("symbols").array(function.symbols).key("addresses").open('[');
        for (const auto address : function.addresses)
            json.value(fmt::format("{:#x}", address.value));
        json.close(']').close('}');
    }
    json.close(']').close('}');
    return text + "\n";
}

// Names alone, so that the output can go straight into a file for `add -f`.
std::string functions_text(std::span<const ListedFunction> functions) {
    std::string text;
    for (const ListedFunction& function : functions) text += printable(function.probe) + "\n";
    return text;
}

Result<int> show_functions(const FuncsSettings& settings, const Invocation& invocation) {
    const std::vector<Operand>& operands = invocation.operands;
    TRY_ASSIGN(const auto binary, open_and_announce(operands[0].text, settings.binary));
    const auto functions = resolve::list_functions(
        *binary, operands.size() > 1 ? operands[1].text : "*", settings.inlines);
    return print_list(*binary, functions, settings.format, functions_json, functions_text);
}

}  // namespace

Command funcs_command() {
    const auto settings = std::make_shared<FuncsSettings>();
    Command command{
        .name = "funcs",
        .summary = "list the functions and USDT probes of a program or library",
        .synopsis = "[OPTIONS] BINARY [PATTERN]",
        .description =
            "Prints one name on each line, spelled as `add` and `run` accept it. PATTERN is a name "
            "or a glob, and may leave out leading scopes; PATTERN@FILE keeps to one source file. "
            "Functions that share a name are told apart by signature, version or file. It needs no "
            "privilege.",
        .options = {{"--inlines", "", "also list functions that were inlined everywhere",
                     &settings->inlines},
                    format_option(settings->format)},
        .examples = {{"uprobe-count funcs ./server 'parse_*'", "the functions that match a glob"},
                     {"uprobe-count funcs ./server '*@cache.c'", "those of one source file"},
                     {"uprobe-count funcs libc 'sdt_*'", "the USDT probes of the C library"}},
        .min_operands = 1,
        .max_operands = 2,
        .run = [settings](const Invocation& invocation) {
            return show_functions(*settings, invocation);
        }};
    settings->binary.declare(command.options);
    return command;
}

}  // namespace upc::cli
