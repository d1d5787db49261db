#include "help.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "parser.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::cli {
namespace {

// A longer term gets a line to itself, so that it does not squeeze every explanation.
constexpr std::size_t max_term_width = 24;

struct Entry {
    std::string term;
    std::string explanation;
};

// Fills lines with words. The caller has already written the first line's `indent` columns.
std::string wrap(std::string_view text, std::size_t indent, std::size_t columns) {
    std::string lines;
    std::size_t column = indent;
    for (const std::string_view word : split(text, ' ')) {
        if (column > indent) {
            const bool fits = column + 1 + word.size() <= columns;
            lines += fits ? " " : "\n" + std::string(indent, ' ');
            column = fits ? column + 1 : indent;
        }
        lines += word;
        column += word.size();
    }
    return lines + "\n";
}

// A blank line ends a paragraph, and an indented line is kept as it is.
std::vector<std::string> paragraphs(std::string_view text) {
    std::vector<std::string> found;
    bool joinable = false;
    while (!text.empty()) {
        const std::string_view line = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(text.size(), line.size() + 1));
        const bool is_prose = !line.empty() && line.front() != ' ';
        if (is_prose && joinable) {
            found.back() += fmt::format(" {}", line);
        } else {
            found.emplace_back(line);
        }
        joinable = is_prose;
    }
    return found;
}

std::string table(std::span<const Entry> entries, std::size_t columns) {
    std::size_t width = 0;
    for (const Entry& entry : entries) {
        if (entry.term.size() <= max_term_width) width = std::max(width, entry.term.size());
    }
    std::string text;
    for (const auto& [term, explanation] : entries) {
        const bool fits = term.size() <= width;
        if (!fits) text += fmt::format("  {}\n", term);
        text += fmt::format("  {:{}}  ", fits ? term : "", std::max<std::size_t>(width, 1));
        text += wrap(explanation, width + 4, columns);
    }
    return text;
}

std::vector<Entry> option_entries(const Command& command) {
    std::vector<Entry> entries;
    for (const Option& option : command.options) {
        Entry entry{join(names_of(option), ", "), option.help};
        if (!option.value_name.empty()) entry.term += " " + option.value_name;
        const bool names_choices = std::ranges::all_of(option.choices, [&](const auto& choice) {
            return option.help.find(choice) != std::string::npos;
        });
        if (!names_choices) entry.explanation += " (" + join(option.choices, ", ") + ")";
        entries.push_back(std::move(entry));
    }
    entries.push_back({"-h, --help", "show this help"});
    return entries;
}

std::string examples_section(std::span<const Example> examples, std::size_t columns) {
    std::string text = examples.empty() ? "" : "\nExamples:\n";
    for (const auto& [command, explanation] : examples) {
        text += fmt::format("  {}\n      {}", command, wrap(explanation, 6, columns));
    }
    return text;
}

std::string roff(std::string_view text) {
    std::string escaped = "\\&";
    for (const char character : text) {
        switch (character) {
        case '\\': escaped += "\\e"; break;
        case '-': escaped += "\\-"; break;
        case '\'': escaped += "\\(aq"; break;
        case '`': escaped += "\\(ga"; break;
        case '"': escaped += "\\(dq"; break;
        default: escaped += character;
        }
    }
    return escaped;
}

std::string roff_entry(std::string_view term, std::string_view explanation) {
    return fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(term), roff(explanation));
}

}  // namespace

std::string general_help(std::span<const Command> commands, std::size_t columns) {
    std::vector<Entry> entries;
    for (const Command& command : commands) entries.push_back({command.name, command.summary});
    const std::vector<Example> examples{
        {"uprobe-count run ./server 'parse_*' -- ./server --once",
         "Run a command, then show the calls and times of the matching functions."},
        {"uprobe-count add ./app 'handle req->id $retval'",
         "Probe every process that runs ./app, until 'uprobe-count del --all'."},
        {"uprobe-count report", "Show what those probes have counted so far."},
        {"uprobe-count trace", "Show each call, with its values."},
    };
    return "Usage: uprobe-count COMMAND [OPTIONS] ...\n\n" +
           wrap("Count and time the calls of an unmodified program, and show their arguments.", 0,
                columns) +
           "\nCommands:\n" + table(entries, columns) + examples_section(examples, columns) + "\n" +
           wrap(
               "'uprobe-count help COMMAND' shows a command's options, 'uprobe-count --version' "
               "the version, and 'man uprobe-count-probes' how to write a probe.",
               0, columns);
}

std::string command_help(const Command& command, std::size_t columns) {
    std::string text = fmt::format("Usage: uprobe-count {} {}\n\n", command.name, command.synopsis);
    for (const std::string& paragraph :
         paragraphs(command.description.empty() ? command.summary : command.description)) {
        text += paragraph.starts_with(' ') ? paragraph + "\n" : wrap(paragraph, 0, columns);
    }
    return text + "\nOptions:\n" + table(option_entries(command), columns) +
           examples_section(command.examples, columns);
}

std::string manual_page(const Command& command) {
    std::string title = "uprobe-count-" + command.name;
    std::string page = fmt::format(".SH NAME\n{} \\- {}\n", title, roff(command.summary));
    for (char& letter : title) letter = static_cast<char>(std::toupper(letter));
    page.insert(0, fmt::format(".TH {} 1 \"\" \"uprobe-count {}\"\n.nh\n.ad l\n", title,
                               UPROBE_COUNT_VERSION));
    page += fmt::format(".SH SYNOPSIS\n\\fBuprobe\\-count {}\\fR\n{}\n.SH DESCRIPTION\n",
                        command.name, roff(command.synopsis));
    for (const std::string& paragraph : paragraphs(command.description)) {
        page += paragraph.empty() ? ".PP\n" : roff(paragraph) + "\n.br\n";
    }
    page += ".SH OPTIONS\n";
    for (const auto& [term, explanation] : option_entries(command)) {
        page += roff_entry(term, explanation);
    }
    if (!command.examples.empty()) page += ".SH EXAMPLES\n";
    for (const auto& [line, explanation] : command.examples) page += roff_entry(line, explanation);
    return page + ".SH SEE ALSO\n.BR uprobe\\-count (1),\n.BR uprobe\\-count\\-probes (7)\n";
}

}  // namespace upc::cli
