// Where a reading command gets its calls: the recordings that it names, or else a probe set.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "command.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/pairing/sink.hpp"
#include "wrapper_options.hpp"

namespace upc::cli {

struct CallSource {
    std::string set;  // the value of --set
    std::vector<std::string> recordings;
    std::vector<std::string> spans;  // the values of --span
    pairing::Selection selection;
    WrapperOptions wrappers;
    bool warns_of_slips = true;  // in the selection's condition

    Option set_option();
    static Option span_option(std::vector<std::string>& spans);
    // The operands are the recordings.
    Result<> take_operands(const Invocation& invocation);

    // `report` on the same calls, as the user would type it.
    [[nodiscard]] std::string report_command() const;

    // Hands the sinks all that there is. For a set, that first empties the kernel's buffer into it.
    [[nodiscard]] Result<> read(const std::vector<pairing::CallSink*>& sinks) const;
    // The same for a set, again and again. In between it calls `wait`, which pauses and says
    // whether to go on. After a `reset` the sinks see the part end and a new one begin.
    [[nodiscard]] Result<> follow(const std::vector<pairing::CallSink*>& sinks,
                                  const std::function<bool()>& wait) const;
};

}  // namespace upc::cli
