#include "run_key.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "parser.hpp"
#include "uprobe-count/process/file_identity.hpp"

namespace upc::cli {
namespace {

// These leave the probes as they are. Any other option is taken to matter, so that a new one can at
// worst keep ranks from sharing.
constexpr auto options_of_one_rank = std::to_array<std::string_view>(
    {"--output", "--keep", "--force", "--duration", "--as-root", "--quiet", "--trace", "--format"});

std::vector<std::string> values_of(const Option& option) {
    if (const auto* flag = std::get_if<bool*>(&option.target)) return {**flag ? "on" : ""};
    if (const auto* text = std::get_if<std::string*>(&option.target)) return {**text};
    if (const auto* list = std::get_if<std::vector<std::string>*>(&option.target)) return **list;
    return {};
}

}  // namespace

std::string planning_key(std::span<const Option> options, const Invocation& invocation,
                         const plan::Request& wanted) {
    std::string key;
    const auto add = [&key](std::string_view text) { key.append(text) += '\0'; };
    for (const Option& option : options) {
        if (std::ranges::count(options_of_one_rank, names_of(option).back()) != 0) continue;
        add(option.names);
        const bool names_file = option.value_name == "FILE" || option.value_name == "DIR";
        for (const std::string& value : values_of(option)) {
            add(names_file ? process::describe_identity(value) : value);
        }
    }
    for (const Operand& operand : invocation.operands) {
        if (!operand.option.empty()) add(operand.option + "=" + operand.text);
    }
    // Ranks in different directories may mean different files by one name.
    for (const plan::BinaryProbes& probes : wanted.binaries) {
        const auto binary = resolve::Binary::open(probes.binary, wanted.open);
        if (!binary) return {};
        add((*binary)->path());
        add(process::describe_identity((*binary)->file().path()));
        for (const spec::Word& word : probes.words) add(word.text);
    }
    // The evidence for return probes rests on these.
    for (const std::string& program : wanted.hosts.programs)
        add(process::describe_identity(program));
    add(wanted.open.search.library_path);
    add(wanted.open.search.preload);
    const char* const tunables = std::getenv("GLIBC_TUNABLES");
    add(tunables != nullptr ? tunables : "");
    // The plan keeps the current directory, to find the files of stacks by.
    if (wanted.callers) add(process::describe_identity("."));
    return key;
}

}  // namespace upc::cli
