// Programs that run a copy of their own code, usually to have it in huge pages.
//
// A copy that is made while probes are in holds their breakpoints. The kernel knows a probe by its
// file, so it takes those for the program's own, and sends SIGTRAP. A copy that was made earlier
// has no breakpoints, and is never counted. Neither can be prevented from outside, so a run warns
// where it sees evidence, and explains a SIGTRAP afterwards.
//
// The kernel's record of a signal does not say where the program was, and programs have breakpoint
// instructions of their own, as in assertions. So the probes get the blame only if there is also a
// sign that the program copies its code.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/diagnostic.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/recording/skimmer.hpp"
#include "uprobe-count/tracefs/instance.hpp"

namespace upc::runs {

// The option or variable that asks a program to copy its code, if there is one. The environment is
// as /proc/PID/environ has it.
std::optional<std::string> find_remapping_setting(std::span<const std::string> arguments,
                                                  std::string_view environment);
// Warnings for a command that is about to start with this process's environment.
std::vector<Diagnostic> foresee_copied_code(const model::Plan& plan,
                                            std::span<const std::string> arguments);

// Finds the SIGTRAPs that a breakpoint instruction caused, among the records of a run.
class TrapWatcher {
public:
    // Has the instance record signals. If it cannot, the command's status is the only evidence.
    static void enable(const tracefs::Instance& instance, model::Part& part);
    void note(const recording::EventRecord& signal);
    // Nothing if no breakpoint can have harmed the program. `command_signal` is the signal
    // that ended the command, if one did, and `has_failed` whether its status is other than 0.
    [[nodiscard]] std::optional<std::string> explain(const model::Part& part,
                                                     std::optional<int> command_signal,
                                                     bool has_failed) const;

private:
    std::optional<std::int32_t> killed_tid_;
    std::optional<std::int32_t> handling_tid_;
    bool saw_other_trap_ = false;  // one that kill() sent, say
};

}  // namespace upc::runs
