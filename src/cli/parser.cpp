// CLI11 takes the options apart. Operands are collected as its "extras" rather than through a
// positional option, which would read the glob "[ab]*[cd]" as a list.
#include "parser.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cctype>

#include "uprobe-count/base/text.hpp"

namespace upc::cli {
namespace {

// An option as it was met, and how many operands came before it.
struct Occurrence {
    const Option* option;
    std::string value;
    std::size_t operands_before;
};

struct Scanned {
    std::vector<Occurrence> options;
    std::vector<std::string> others;
};

bool looks_like_option(std::string_view word) {
    return word.size() > 1 && word[0] == '-' &&
           std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

bool is_flag(const Option& option) {
    return std::holds_alternative<bool*>(option.target);
}

Span whole(const std::string& word) {
    return {.text = word, .begin = 0, .end = word.size()};
}

// CLI11 would give "--output=" the next word as its value, and wants the words last first.
std::vector<std::string> as_cli11_input(const std::vector<std::string>& words) {
    std::vector<std::string> input;
    for (const std::string& word : words) {
        const bool empty_value = word.starts_with("--") && word.find('=') == word.size() - 1;
        input.push_back(empty_value ? word.substr(0, word.size() - 1) : word);
        if (empty_value) input.emplace_back();
    }
    std::reverse(input.begin(), input.end());
    return input;
}

Diagnostic explain(const CLI::Error& failure, std::span<const Option> options) {
    const std::string_view message = failure.what();
    for (const Option& option : options) {
        if (message.starts_with(names_of(option).back() + ":")) return missing_value(option);
    }
    return error("{}", message);
}

Result<Scanned> scan(std::span<const Option> options, const std::vector<std::string>& words) {
    Scanned scanned;
    try {
        CLI::App app;
        app.set_help_flag();
        app.allow_extras();
        for (const Option& option : options) {
            auto note = [&app, &scanned, &option](const CLI::results_t& values) {
                scanned.options.push_back({&option, values.back(), app.remaining_size()});
                return true;
            };
            app.add_option(option.names, CLI::callback_t(note))
                ->expected(is_flag(option) ? 0 : 1)
                ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
                ->trigger_on_parse();
        }
        app.parse(as_cli11_input(words));
        scanned.others = app.remaining();
    } catch (const CLI::Error& failure) {
        return explain(failure, options);
    }
    return scanned;
}

Diagnostic unknown_option(const Command& command, const std::string& word) {
    const std::string name = word.substr(0, word.find('='));
    std::vector<std::string> long_names{"--help"};
    for (const Option& option : command.options) {
        if (auto last = names_of(option).back(); last.starts_with("--")) long_names.push_back(last);
    }
    Diagnostic problem = error("'{}' has no option {}", command.name, name).at(whole(word));
    if (auto near = did_you_mean(name, long_names)) problem.hints.push_back(*near);
    if (command.takes_command) {
        problem.hints.emplace_back("the traced command and its own options go after '--'");
    }
    return problem;
}

Result<> check_value(const Option& option, const std::string& value) {
    const std::string name = names_of(option).back();
    if (is_flag(option)) return value == "true" ? Result<>() : error("{} takes no value", name);
    if (value.empty()) return missing_value(option);
    if (option.choices.empty() || std::ranges::count(option.choices, value) != 0) return {};
    Diagnostic problem = error("{} cannot be '{}'", name, value).at(whole(value));
    if (auto near = did_you_mean(value, option.choices)) problem.hints.push_back(*near);
    return std::move(problem).hint("choose one of: " + join(option.choices, ", "));
}

// Stores the options, and gives the operands with the InOrder options in their places.
Result<std::vector<Operand>> store(const Scanned& scanned) {
    std::vector<Operand> operands;
    std::size_t taken = 0;
    const auto take_until = [&](std::size_t count) {
        for (; taken < count; ++taken) operands.push_back({scanned.others[taken], ""});
    };
    for (const auto& [option, value, operands_before] : scanned.options) {
        TRY(check_value(*option, value));
        if (const auto* flag = std::get_if<bool*>(&option->target)) {
            **flag = true;
        } else if (const auto* text = std::get_if<std::string*>(&option->target)) {
            **text = value;
        } else if (const auto* list = std::get_if<std::vector<std::string>*>(&option->target)) {
            (*list)->push_back(value);
        } else {
            take_until(operands_before);
            operands.push_back({value, names_of(*option).back()});
        }
    }
    take_until(scanned.others.size());
    return operands;
}

Result<> check_count(const Command& command, const std::vector<Operand>& operands) {
    const std::string usage = "usage: uprobe-count " + command.name + " " + command.synopsis;
    if (operands.size() < command.min_operands) {
        Diagnostic problem =
            error("'{}' needs {}", command.name, plural(command.min_operands, "operand"));
        problem.notes.push_back(usage);
        if (command.examples.empty()) return problem;
        return std::move(problem).hint("for example: " + command.examples.front().command);
    }
    if (operands.size() <= command.max_operands.value_or(operands.size())) return {};
    const std::string& extra = operands[*command.max_operands].text;
    return error("unexpected operand '{}'", extra).at(whole(extra)).note(usage);
}

}  // namespace

std::vector<std::string> names_of(const Option& option) {
    const std::vector<std::string_view> names = split(option.names, ',');
    return {names.begin(), names.end()};
}

const Option* option_with_value(const Command& command, const std::string& word) {
    for (const Option& option : command.options) {
        const bool named = std::ranges::count(names_of(option), word) != 0;
        if (named && !std::holds_alternative<bool*>(option.target)) return &option;
    }
    return nullptr;
}

Diagnostic missing_value(const Option& option) {
    Diagnostic problem = error("{} needs a value: {}", names_of(option).back(), option.value_name);
    if (option.choices.empty()) return problem;
    return std::move(problem).hint("choose one of: " + join(option.choices, ", "));
}

Result<ParsedWords> parse_words(const Command& command, std::vector<std::string> words) {
    if (command.respell) command.respell(words);
    ParsedWords parsed;
    std::optional<std::vector<std::string>> after_dashes;
    if (const auto dashes = std::ranges::find(words, "--"); dashes != words.end()) {
        after_dashes.emplace(dashes + 1, words.end());
        words.erase(dashes, words.end());
    }

    TRY_ASSIGN(const Scanned scanned, scan(command.options, words));
    parsed.wants_help = std::ranges::any_of(
        scanned.others, [](const std::string& word) { return word == "-h" || word == "--help"; });
    if (parsed.wants_help) return parsed;
    for (const std::string& word : scanned.others) {
        if (looks_like_option(word)) return unknown_option(command, word);
    }

    TRY_ASSIGN(parsed.invocation.operands, store(scanned));
    if (command.takes_command) {
        parsed.invocation.after_dashes = std::move(after_dashes);
    } else if (after_dashes) {
        for (const std::string& word : *after_dashes) {
            parsed.invocation.operands.push_back({word, ""});
        }
    }
    TRY(check_count(command, parsed.invocation.operands));
    return parsed;
}

}  // namespace upc::cli
