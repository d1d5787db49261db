// Where a reading command gets its calls: the recordings that it names, or else a probe set.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "command.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/sets/set.hpp"
#include "uprobe-count/statistics/report.hpp"
#include "wrapper_options.hpp"

namespace upc::cli {

// A set that is read again and again, and that says each thing once.
struct FollowedSet {
    explicit FollowedSet(const std::string& name);

    Result<sets::Collected> collect(bool with_all_facts = false);
    void warn_once(const Diagnostic& warning);

    sets::SetReader reader;
    std::set<std::string> warned;
};

// Ctrl-C during the pause ends a follower in good order. While output is being written it has its
// usual effect, since a stuck pipe must not trap the user.
bool pause_unless_interrupted();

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

    // Where a set remembers the question, this reads only the records that are new.
    [[nodiscard]] Result<statistics::Report> ask(const statistics::Query& query) const;
    [[nodiscard]] Result<statistics::Report> ask(FollowedSet& followed,
                                                 const statistics::Query& query) const;
    [[nodiscard]] Result<std::unique_ptr<FollowedSet>> open_set() const;

    // Hands the sinks all that there is. For a set, that first empties the kernel's buffer into it.
    [[nodiscard]] Result<> read(const std::vector<pairing::CallSink*>& sinks) const;
    // The same for a set, again and again. In between it calls `wait`, which pauses and says
    // whether to go on. After a `reset` the sinks see the part end and a new one begin.
    [[nodiscard]] Result<> follow(const std::vector<pairing::CallSink*>& sinks,
                                  const std::function<bool()>& wait) const;
};

}  // namespace upc::cli
