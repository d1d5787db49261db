#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "processes.hpp"
#include "uprobe-count/machine/machine.hpp"

namespace upc::stacks {

// Why a walk went no further.
enum class Stop : std::uint8_t {
    outermost,
    depth,
    past_copy,
    unknown_code,
    file_gone,
    no_rule,
    unsupported_rule,
    trampoline,
    null_return,
    not_rising,
    too_many,
};

// One machine frame. It may stand for several of the source, where calls were inlined.
struct Level {
    std::uint64_t address = 0;  // in the file, or without one in the process
    CodeIndex* file = nullptr;
    CodeIndex::Entry* entry = nullptr;  // with a file
    bool follows_gap = false;
    bool is_signal_frame = false;  // by the look of the stack, whatever holds its code
};

// What one record shows of its thread.
class StackSample {
public:
    void load(const pairing::SiteRecord& record, const model::Part& part);
    [[nodiscard]] std::optional<std::uint64_t> word_at(std::uint64_t address) const;

    const machine::Machine* machine = nullptr;
    std::uint64_t signature_mask = 0;
    bool has_chain = false;  // of frame pointers, so the probed file keeps them
    machine::FrameValues registers;
    // Where the planner found them.
    std::optional<std::uint64_t> frame_address;
    std::optional<std::uint64_t> return_address;

private:
    std::vector<std::pair<std::uint64_t, Bytes>> pieces_;
};

// Appends the callers of `levels`' only element, until there are `depth` levels.
Stop walk(const StackSample& sample, Process& process, std::uint64_t time_ns, std::size_t depth,
          std::vector<Level>& levels);

// Whether a word in the place of a return address is the kernel's trampoline.
bool is_trampoline(std::uint64_t word, Process& process, std::uint64_t time_ns);

}  // namespace upc::stacks
