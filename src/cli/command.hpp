// A command describes itself as data. The parser, --help, the manual's checks and the shell
// completions all read that one description, and CLI11 stays inside one file.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "uprobe-count/base/result.hpp"

namespace upc::cli {

constexpr int status_failure = 1;
constexpr int status_usage = 2;
constexpr int status_run_failure = 125;

// An option whose place among the operands matters, such as -x BINARY. It is handed over as an
// operand, in order.
struct InOrder {};

struct Option {
    std::string names;       // "-o,--output"
    std::string value_name;  // "DIR"; empty for a flag
    std::string help;
    // Where the value goes. A vector takes the option any number of times.
    std::variant<bool*, std::string*, std::vector<std::string>*, InOrder> target;
    std::vector<std::string> choices;  // if only some values are allowed
};

struct Operand {
    std::string text;
    std::string option;  // the long name of the InOrder option that it came with, else empty
};

struct Invocation {
    std::vector<Operand> operands;
    std::optional<std::vector<std::string>> after_dashes;  // only if Command::takes_command
};

struct Example {
    std::string command;
    std::string explanation;
};

struct Command {
    std::string name;
    std::string summary;   // one line
    std::string synopsis;  // what follows the name: "[OPTIONS] BINARY PROBE..."
    std::string description;
    std::vector<Option> options;  // their targets live in what `run` captures
    std::vector<Example> examples;
    std::size_t min_operands = 0;
    std::optional<std::size_t> max_operands;
    bool takes_command = false;  // what follows "--" is a command, not further operands
    int failure_status = status_failure;
    std::function<Result<int>(const Invocation&)> run;  // gives the exit status
    // If set, rewrites the words that follow the command's name before they are parsed.
    std::function<void(std::vector<std::string>&)> respell;
};

// The commands, in the order of --help.
std::vector<Command> probing_commands();
std::vector<Command> reading_commands();
std::vector<Command> discovery_commands();

// Parses, runs, prints any error, and gives the exit status.
int run_command_line(std::vector<Command> commands, std::vector<std::string> words);

}  // namespace upc::cli
