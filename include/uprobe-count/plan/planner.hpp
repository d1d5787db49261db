#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/resolve/target.hpp"
#include "uprobe-count/spec/probe.hpp"
#include "uprobe-count/spec/span.hpp"
#include "uprobe-count/values/planner.hpp"

namespace upc::plan {

enum class ExitPolicy : std::uint8_t {
    by_evidence,
    return_probes,
    exit_sites,
    in_callers,  // first of all, and even if that leaves the calls from other files untimed
};

// The programs that will run the probed code. What they can do decides whether `r:` is safe.
struct Hosts {
    bool known = false;                 // false under `add`
    std::vector<std::string> programs;  // paths that open the command or the attached processes
    std::vector<int> pids;              // attached processes, whose mapped files count too
};

struct BinaryProbes {
    std::string binary;  // as typed
    std::vector<spec::Word> words;
};

// The rest of a site's record needs some room too.
constexpr std::uint32_t max_stack_copy_bytes = model::max_record_bytes - model::max_fetch_bytes;

struct Request {
    std::vector<BinaryProbes> binaries;
    std::vector<spec::SpanDefinition> spans;
    resolve::OpenOptions open;
    resolve::FindOptions find;
    values::Options values;
    ExitPolicy exits = ExitPolicy::by_evidence;
    Hosts hosts;
    bool count_only = false;
    std::string filter;
    // For events that other tools read, with no pairer behind them: each site is a hit by itself.
    bool standalone = false;
    bool callers = false;                // records who made each call
    std::uint32_t stack_depth = 0;       // with `callers`, the frames of a backtrace; 0 for none
    std::uint32_t stack_copy_bytes = 0;  // 0 for what suits the depth
    std::vector<std::string> wrappers;   // this and the next: see model::Capture
    bool hides_stack = false;
    std::uint32_t callee_levels = 0;  // of the calls that the named functions make
    bool drills = false;              // the plan is to grow, and a function may be running already
    bool is_dry_run = false;  // the plan is only to be shown, so any machine's files will do
};

class ExitLearner;
class CallPlanner;
class PlanEditor;

// The Row::untimed_reason of a function that only a span asked for.
constexpr std::string_view only_span_end = "a span needs only its entry";

struct Planned {
    model::Plan plan;
    std::vector<Diagnostic> warnings;
    std::shared_ptr<ExitLearner> learner;  // for a run, if some exits could become cheaper
    std::shared_ptr<CallPlanner> calls;    // with Request::callee_levels
    std::shared_ptr<PlanEditor> editor;    // for a run; may be null
};

// Defining a site walks the kernel's list of all the others, so this many take minutes.
constexpr std::size_t max_sites = 100'000;
Result<> check_size(std::size_t sites);

// Reads files and /proc. Changes nothing and needs no privilege.
Result<Planned> make_plan(const Request& request);

}  // namespace upc::plan
