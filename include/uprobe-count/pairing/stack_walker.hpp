#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "uprobe-count/model/backtrace.hpp"
#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/recording/events.hpp"

namespace upc::pairing {

// Gives calls their stacks. Walking takes the binaries, which the pipeline knows nothing of.
class StackWalker {
public:
    StackWalker() = default;
    StackWalker(const StackWalker&) = delete;
    StackWalker& operator=(const StackWalker&) = delete;
    virtual ~StackWalker() = default;

    virtual Result<> begin_part(const PartState& state) = 0;
    virtual Result<> update_part() = 0;

    // The rest is called only if the part records callers.
    virtual void add_mappings(std::span<const model::Mapping> mappings) = 0;
    // At both ends of a gap.
    virtual void on_gap() = 0;
    virtual void on_kernel_event(const recording::EventRecord& record, std::int32_t process) = 0;
    virtual void on_probe(const SiteRecord& record, const Thread& thread, std::int32_t process,
                          std::uint64_t time_ns) = 0;
    // For an action of the record that on_probe() was last given. Null if it records no caller.
    virtual const model::Backtrace* stack_of(std::uint32_t action) = 0;
    // The global or function at an address, in any file that the process is known to have; or
    // empty.
    virtual std::string symbol_at(std::int32_t process, std::uint64_t address) = 0;
};

}  // namespace upc::pairing
