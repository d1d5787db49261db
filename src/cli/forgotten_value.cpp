#include "forgotten_value.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include "parser.hpp"

namespace upc::cli {
namespace {

bool takes_a_number(const Option& option) {
    constexpr auto numeric = std::to_array<std::string_view>(
        {"N", "NUMBER", "BYTES", "SIZE", "PERCENT", "SECONDS", "TIME", "PID", "PID[,PID]"});
    return std::ranges::count(numeric, option.value_name) != 0;
}

// "program" or "recording", if the word is one and the command has such operands.
std::string_view operand_kind(const Command& command, const std::string& word) {
    std::error_code ignored;
    if (command.synopsis.find("BINARY") == std::string::npos) {
        return std::filesystem::exists(word + "/recording.json", ignored) ? "recording" : "";
    }
    const bool is_file = std::filesystem::is_regular_file(word, ignored);
    return is_file && ::access(word.c_str(), X_OK) == 0 ? "program" : "";
}

}  // namespace

Diagnostic blame_forgotten_value(const Command& command, std::span<const std::string> words,
                                 Diagnostic problem) {
    words = words.first(std::ranges::find(words, "--") - words.begin());
    for (std::size_t at = 0; at + 1 < words.size(); ++at) {
        const Option* option = option_with_value(command, words[at]);
        if (option == nullptr) continue;
        const std::string& flag = words[at];
        const std::string& value = words[++at];
        const std::string& wanted = option->value_name;
        const std::string_view kind = operand_kind(command, value);
        if (kind.empty() || wanted == "BINARY" || wanted == "PATH") continue;
        if (std::isdigit(static_cast<unsigned char>(value[0])) != 0) continue;
        if (std::ranges::count(option->choices, value) != 0) continue;

        const std::string took = fmt::format("took the {} {} for its {}", kind, value, wanted);
        // A set may well be named after a program, and a debug file may be one.
        const bool cannot_be_meant = takes_a_number(*option) || !option->choices.empty() ||
                                     (wanted != "FILE" && value.find('/') != std::string::npos);
        if (cannot_be_meant && problem.wrong_usage) {
            return missing_value(*option).note("it " + took).usage();
        }
        const bool is_an_operand_too = std::ranges::count(words, value) > 1;
        if (!is_an_operand_too && (problem.wrong_usage || kind == "recording")) {
            problem.notes.push_back(fmt::format("{} {}", flag, took));
        }
    }
    return problem;
}

}  // namespace upc::cli
