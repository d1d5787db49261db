#include "completion.hpp"

#include <algorithm>

#include "parser.hpp"
#include "uprobe-count/output/report.hpp"

namespace upc::cli {
namespace {

std::string offer(std::span<const std::string> candidates, std::string_view partial) {
    std::string answer = "words\n";
    for (const std::string& candidate : candidates) {
        if (candidate.starts_with(partial)) answer += candidate + "\n";
    }
    return answer;
}

// For a list with commas, its last item is completed.
std::string offer_item(std::vector<std::string> items, std::string_view partial) {
    for (std::string& item : items) item.insert(0, partial.substr(0, partial.rfind(',') + 1));
    return offer(items, partial);
}

std::string complete_value(const Option& option, std::string_view partial) {
    if (!option.choices.empty()) return offer(option.choices, partial);
    if (option.value_name == "COLUMN,...") return offer_item(output::column_names(), partial);
    if (option.value_name == "KEY,...") {
        return offer_item({"pid", "tid", "comm", "cpu", "rank", "depth", "goroutine", "caller"},
                          partial);
    }
    return "files\n";
}

// The file whose functions the next operand may name, or "".
std::string current_binary(const Command& command, std::span<const std::string> words) {
    std::string binary;
    const bool operand_is_binary = command.synopsis.find("] BINARY") != std::string::npos ||
                                   command.synopsis.starts_with("BINARY");
    for (std::size_t i = 0; i < words.size(); ++i) {
        if (const Option* option = option_with_value(command, words[i])) {
            if (++i < words.size() && option->value_name == "BINARY") binary = words[i];
        } else if (operand_is_binary && binary.empty() && !words[i].starts_with('-')) {
            binary = words[i];
        }
    }
    return binary;
}

std::string complete_within(const Command& command, std::span<const std::string> words,
                            std::string_view partial) {
    if (std::ranges::count(words, "--") != 0) {
        return command.takes_command && words.back() == "--" ? "programs\n" : "files\n";
    }
    if (const Option* option = words.empty() ? nullptr : option_with_value(command, words.back())) {
        return complete_value(*option, partial);
    }
    if (partial.starts_with('-')) {
        std::vector<std::string> names{"--help"};
        for (const Option& option : command.options) names.push_back(names_of(option).back());
        return offer(names, partial);
    }
    const std::string binary = current_binary(command, words);
    return binary.empty() ? "files\n" : "functions\n" + binary + "\n";
}

}  // namespace

std::string complete(std::span<const Command> commands, std::span<const std::string> before,
                     std::string_view partial) {
    std::vector<std::string> names;
    for (const Command& command : commands) {
        if (!before.empty() && before.front() == command.name) {
            return complete_within(command, before.subspan(1), partial);
        }
        names.push_back(command.name);
    }
    if (before.empty()) names.insert(names.end(), {"help", "--help", "--version"});
    return offer(names, partial);
}

}  // namespace upc::cli
