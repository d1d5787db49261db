// Plans probes in a fuzzer's program.
#pragma once

#include "tests/support/small_binary.hpp"
#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/plan/planner.hpp"

namespace upc::testing {

// A whole plan takes many times as long as the one step that a target is about, so only some
// inputs get one.
inline bool deserves_a_plan(Bytes input) {
    return std::hash<std::string_view>()(text_of(input)) % 16 == 0;
}

// The plan of `add --dry-run`, or an empty one. What a file says must not steer the terminal.
inline model::Plan plan_of(const MemoryFile& file, const std::string& probe,
                           plan::Request request = {}) {
    request.binaries = {{file.path(), {{probe, ""}}}};
    const Result<plan::Planned> outcome = plan::make_plan(request);
    for (const Diagnostic& said : outcome ? outcome->warnings : std::vector{outcome.error()}) {
        if (render(said, Severity::error, false).find('\033') != std::string::npos) std::abort();
    }
    return outcome ? outcome->plan : model::Plan();
}

}  // namespace upc::testing
