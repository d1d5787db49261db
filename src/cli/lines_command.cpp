#include <algorithm>
#include <memory>

#include "binary_options.hpp"
#include "discovery.hpp"
#include "option_values.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/output/json.hpp"

namespace upc::cli {
namespace {

using resolve::ListedLine;
using resolve::SourceListing;

constexpr std::size_t tab_columns = 8;

struct LinesSettings {
    BinaryOptions binary;
    std::string format;
};

std::string lines_json(const resolve::Binary& binary, std::span<const SourceListing> listings) {
    std::string text;
    output::JsonOut json(text);
    json.open('{').member("schema", 1).member("binary", binary.path()).key("listings").open('[');
    for (const SourceListing& listing : listings) {
        json.line().open('{').member("name", listing.name).member("file", listing.file);
        json.key("lines").open('[');
        for (const ListedLine& line : listing.lines) {
            json.line()
                .open('{')
                .member("line", line.line)
                .member("probe", output::or_null(line.probe));
            json.member("text", line.text).close('}');
        }
        json.close(']').close('}');
    }
    json.close(']').close('}');
    return text + "\n";
}

Result<int> show_lines(const LinesSettings& settings, const Invocation& invocation) {
    TRY_ASSIGN(const auto binary, open_and_announce(invocation.operands[0].text, settings.binary));
    const auto listings = resolve::list_lines(*binary, invocation.operands[1].text);
    return print_list(*binary, listings, settings.format, lines_json, format_source);
}

}  // namespace

std::string expand_tabs(std::string_view text) {
    std::string expanded;
    for (const char c : text) {
        expanded.append(c == '\t' ? tab_columns - expanded.size() % tab_columns : 1,
                        c == '\t' ? ' ' : c);
    }
    return expanded;
}

std::string format_source(std::span<const SourceListing> listings) {
    std::string text;
    for (const SourceListing& listing : listings) {
        if (!text.empty()) text += '\n';
        text += printable(fmt::format("{}  ({}:{})", listing.name, listing.file,
                                      listing.lines.front().line)) +
                "\n";
        for (const ListedLine& line : listing.lines) {
            text += fmt::format("{:>6}  {}", line.probe.empty() ? "" : std::to_string(line.number),
                                printable(expand_tabs(line.text)));
            text.erase(text.find_last_not_of(' ') + 1);
            text += '\n';
        }
    }
    return text;
}

Command lines_command() {
    const auto settings = std::make_shared<LinesSettings>();
    Command command{
        .name = "lines",
        .summary = "show a function's source, and the lines that can be probed",
        .synopsis = "[OPTIONS] BINARY FUNC|FILE[:FIRST[-LAST]]",
        .description =
            "A line that has code gets the number N by which FUNC:N or FILE:N probes it. A "
            "function's lines count from 0, the line that holds its name. It needs debug "
            "information and no privilege. Where the source has moved, name its top directory with "
            "--source-dir.",
        .options = {format_option(settings->format)},
        .examples = {{"uprobe-count lines ./server handle", "the source of one function"},
                     {"uprobe-count lines ./server cache.c:40-80", "part of a file"}},
        .min_operands = 2,
        .max_operands = 2,
        .run = [settings](const Invocation& invocation) {
            return show_lines(*settings, invocation);
        }};
    settings->binary.declare(command.options);
    return command;
}

}  // namespace upc::cli
