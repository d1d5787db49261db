#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/model/backtrace.hpp"
#include "uprobe-count/pairing/sink.hpp"

namespace upc::pairing {

// A sink that also gives calls their stacks, for the sinks beside it. Walking takes the binaries,
// which the pipeline knows nothing of.
class StackWalker : public CallSink {
public:
    // Before the part is begun or updated, if it is read from a recording.
    virtual void use_folder(const std::string& part_folder) = 0;
    virtual void add_mappings(std::span<const model::Mapping> mappings) = 0;

    // The rest is called only if the part records callers.
    virtual void on_gap_begin() = 0;
    virtual void on_kernel_event(Bytes record, std::int32_t process, std::uint64_t time_ns) = 0;
    virtual void on_probe(const SiteRecord& record, const Thread& thread, std::int32_t process,
                          std::uint64_t time_ns) = 0;
    // For an action of the record that on_probe() was last given. Null if it records no caller.
    virtual const model::Backtrace* stack_of(std::uint32_t action) = 0;

    void on_call(const Call& /*call*/) final {}
    [[nodiscard]] bool finished() const final { return true; }

    // Null if there is none.
    static StackWalker* among(const std::vector<CallSink*>& sinks) {
        for (CallSink* sink : sinks) {
            if (auto* walker = dynamic_cast<StackWalker*>(sink)) return walker;
        }
        return nullptr;
    }
};

}  // namespace upc::pairing
