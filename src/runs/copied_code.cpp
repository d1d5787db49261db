#include "uprobe-count/runs/copied_code.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/elf/file.hpp"
#include "uprobe-count/install/kernel_events.hpp"
#include "uprobe-count/process/launcher.hpp"

namespace upc::runs {
namespace {

constexpr const char* remapping_advice =
    "turn the copying off while you trace (for node: --use-largepages=off)";

// Globs for a command line or a variable's value, in which a shell script may hold them too.
struct RemappingSetting {
    const char* pattern;
    const char* name;
};
constexpr std::array<RemappingSetting, 7> remapping_settings = {{
    {"*--use[-_]largepages[= ]on*", "--use-largepages=on"},
    {"*--use[-_]largepages[= ]silent*", "--use-largepages=silent"},
    {"*HUGETLB_ELFMAP=R*", "HUGETLB_ELFMAP"},
    {"*HUGETLB_ELFMAP=W:R*", "HUGETLB_ELFMAP"},
    {"*hugectl *--text*", "hugectl --text"},
    {"*LD_PRELOAD=*liblppreload*", "the preloaded liblppreload"},
    {"*opcache.huge_code_pages=[1Oo][!Ff]*", "opcache.huge_code_pages"},
}};

// Functions of BOLT's --hugify, Intel's iodlr and Chromium, which copy code whenever they are
// linked in. The mangled form leaves out node's function of the same name, which awaits its option.
constexpr std::array<std::string_view, 5> remapping_symbols = {
    "__bolt_hugify_self",
    std::string_view("\0MapStaticCodeToLargePages", 26),
    "largepage25MapStaticCodeToLargePages",
    "MapDSOToLargePages",
    "ReloadElfTextInHugePages",
};

// Searching the names is much quicker than reading the symbols of a large program again.
std::optional<std::string> find_remapping_symbol(const elf::File& file) {
    for (const char* table : {".strtab", ".dynstr"}) {
        const elf::Section* const names = file.section(table);
        if (names == nullptr || names->bytes.empty()) continue;
        for (const std::string_view symbol : remapping_symbols) {
            if (::memmem(names->bytes.data(), names->bytes.size(), symbol.data(), symbol.size())) {
                return std::string(symbol.substr(symbol.find_first_of("_MR")));
            }
        }
    }
    return std::nullopt;
}

// Many programs call mremap for their data, so it counts only once a breakpoint has trapped.
std::vector<std::string> signs_of_copying(const model::Plan& plan,
                                          std::span<const std::string> arguments,
                                          bool has_trapped) {
    if (const auto setting = find_remapping_setting(arguments, process::own_environment())) {
        return {fmt::format("{} makes the program copy its code to huge pages", *setting)};
    }
    std::vector<std::string> signs;
    for (const model::ProbedBinary& binary : plan.binaries) {
        const Result<std::unique_ptr<elf::File>> file = elf::File::open(binary.open_path);
        if (!file) continue;
        std::optional<std::string> symbol = find_remapping_symbol(**file);
        if (!symbol && has_trapped && std::ranges::count((*file)->imports(), "mremap") != 0)
            symbol = "mremap";
        if (!symbol) continue;
        signs.push_back(
            fmt::format("{} has {}, so it may copy its code to huge pages", binary.path, *symbol));
    }
    return signs;
}

}  // namespace

std::optional<std::string> find_remapping_setting(std::span<const std::string> arguments,
                                                  std::string_view environment) {
    std::vector<std::string> texts = {join(arguments, " ") + " "};
    for (const char* name : {"NODE_OPTIONS", "HUGETLB_ELFMAP", "LD_PRELOAD"}) {
        if (const auto value = process::variable_in(environment, name)) {
            texts.push_back(fmt::format("{}={}", name, *value));
        }
    }
    // Node's command line overrides its variable.
    const bool is_turned_off = glob_matches("*--use[-_]largepages[= ]off*", texts.front());
    for (const auto& [pattern, name] : remapping_settings) {
        if (is_turned_off && std::string_view(name).starts_with("--use-largepages")) continue;
        for (const std::string& text : texts) {
            if (glob_matches(pattern, text)) return name;
        }
    }
    return std::nullopt;
}

std::vector<Diagnostic> foresee_copied_code(const model::Plan& plan,
                                            std::span<const std::string> arguments) {
    std::vector<Diagnostic> warnings;
    for (const std::string& sign : signs_of_copying(plan, arguments, false)) {
        warnings.push_back(error("{}", sign)
                               .note("a copy of probed code holds the breakpoints, and SIGTRAP "
                                     "kills the program there")
                               .hint(remapping_advice));
    }
    return warnings;
}

// Without a filter: signals are rare, and removing a filter waits for grace periods.
void TrapWatcher::enable(const tracefs::Instance& instance, model::Part& part) {
    (void)install::enable_kernel_event(instance, part, "signal", "signal_deliver");
}

void TrapWatcher::note(const recording::EventRecord& signal) {
    if (signal.layout.kind != recording::EventLayout::Kind::signal) return;
    if (signal.number(0) != SIGTRAP) return;
    if (signal.number(1) != SI_KERNEL) {
        saw_other_trap_ = true;
        return;
    }
    std::optional<std::int32_t>& tid = signal.number(2) == 0 ? killed_tid_ : handling_tid_;
    if (!tid) tid = signal.tid();
}

std::optional<std::string> TrapWatcher::explain(const model::Part& part,
                                                std::optional<int> command_signal,
                                                bool has_failed) const {
    std::string event;
    bool is_fatal = true;
    if (killed_tid_) {
        event = fmt::format("the process of thread {} died of SIGTRAP", *killed_tid_);
    } else if (command_signal == SIGTRAP && (!saw_other_trap_ || handling_tid_)) {
        event = "the command died of SIGTRAP";
    } else if (handling_tid_ && has_failed) {
        // Go and many crash reporters catch the signal, and then exit.
        event = fmt::format("thread {} caught a SIGTRAP", *handling_tid_);
        is_fatal = false;
    } else {
        return std::nullopt;
    }
    const std::vector<std::string> signs = signs_of_copying(part.plan, part.origin.command, true);
    if (!signs.empty()) {
        return fmt::format(
            "{}, probably at a copied breakpoint: {}, and the probes with it. To avoid that, {}",
            event, signs.front(), remapping_advice);
    }
    if (!is_fatal) return std::nullopt;
    // The record does not say where it trapped, and code can be copied without any known sign.
    return fmt::format(
        "{}. Unless that also happens without the probes, the program runs a copy of its code, and "
        "a copied breakpoint killed it. In that case, {}",
        event, remapping_advice);
}

}  // namespace upc::runs
