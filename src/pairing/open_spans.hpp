#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "open_calls.hpp"
#include "uprobe-count/pairing/call.hpp"

namespace upc::pairing {

struct OpenSpan {
    std::uint64_t id = 0;
    std::uint64_t parent_id = 0;
    std::uint64_t time_ns = 0;
    std::uint64_t goroutine = 0;
    std::uint32_t cpu = 0;
    std::uint32_t depth = 0;
    PathIndex path = 0;
    std::int32_t process = 0;
    std::shared_ptr<SpanStack> began_on;
    std::shared_ptr<const Thread> thread;
    const std::string* key = nullptr;  // in the index of its process, if it has one

    RunningSums at_start;
    Elapsed covered;  // the self time of the calls and spans that lay wholly inside it
    std::vector<Claim> claims;

    const model::Backtrace* stack = nullptr;
    SiteRecord entry;  // these two are of the call or hit that began it, and point into `bytes`
    SiteRecord exit;
    std::vector<std::uint8_t> bytes;

    // Copies the records from wherever they point to.
    void keep_records();
};

// The spans of one thread or goroutine. It lasts as long as any that began there is open.
struct SpanStack {
    // For each span that has no key, the open ones by id: so the innermost is the last.
    std::vector<std::map<std::uint64_t, OpenSpan*>> nested;
    std::shared_ptr<const Thread> thread;  // as it was when the latest began
};

}  // namespace upc::pairing
