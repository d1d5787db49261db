// Whether `r:` is safe.
//
// A return probe replaces the return address with the kernel's trampoline, in every process that
// runs the file. Whatever reads that address then goes wrong: unwinders abort, fibers crash, and
// past 64 pending returns the kernel drops them. So `r:` needs positive evidence, from the function
// and all that it can call, and from the programs around it, whose signal handlers can interrupt
// even a leaf. Every answer here is a reason against, or empty.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "bodies.hpp"
#include "uprobe-count/plan/planner.hpp"

namespace upc::plan {

// The programs that run a binary's code, and all that they load.
struct HostEvidence {
    std::string unsafe_reason;
    // Functions that a file other than the binary and the C library defines, so that a call
    // through the loader may end up there.
    std::unordered_set<std::string> replaceable;
};

// Reads the hosts' files, and for a library the maps of the processes that have it loaded.
HostEvidence examine_hosts(const resolve::Binary& binary, const Hosts& hosts,
                           const elf::SearchContext& search);

class FunctionEvidence {
public:
    using IsReplaceable = std::function<bool(std::string_view name)>;

    FunctionEvidence(Bodies& bodies, IsReplaceable is_replaceable)
        : bodies_(bodies), is_replaceable_(std::move(is_replaceable)) {}

    // Before any question: the plan has a row for this function, which may so get an r:.
    void note_probed(LinkAddress function) { probed_.insert(function.value); }
    // Completes "it ...".
    std::string unsafe_reason(LinkAddress function);

private:
    struct Verdict {
        std::string unsafe_reason;
        std::uint32_t depth = 0;  // of the longest chain of calls below it
        bool is_inherited = false;
        bool reaches_probed = false;
    };

    Verdict judge(LinkAddress function, std::uint32_t nesting);
    Verdict judge_body(const Body& body, std::uint32_t nesting);
    [[nodiscard]] bool leads_to_probed(const Destination& callee) const;
    [[nodiscard]] bool loops_around_probed(const Body& body) const;

    Bodies& bodies_;
    IsReplaceable is_replaceable_;
    std::unordered_map<std::uint64_t, Verdict> verdicts_;
    std::unordered_set<std::uint64_t> probed_;
};

}  // namespace upc::plan
