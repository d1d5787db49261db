#pragma once

#include <cstdint>
#include <optional>

#include "uprobe-count/machine/machine.hpp"

namespace upc::machine {

// The stack of a function whose first instructions a back end runs on locations, to find its
// Spills. Offsets are from the stack pointer of the entry.
class PrologueStack {
public:
    // A lower limit would miss the last spills of a function with many parameters. A higher one
    // only spends time on a long first block, after its prologue.
    static constexpr int max_instructions = 256;

    explicit PrologueStack(const Machine& machine) : entry_(machine.entry_frame()) {}

    // What a register or a slot holds once something other than a copy has written it.
    static model::Location unknown() { return model::missing(model::Gap::not_set_yet); }

    // Nothing unless the pointer is known to lead into the stack.
    [[nodiscard]] std::optional<std::int64_t> offset_of(const model::Location& pointer,
                                                        std::int64_t displacement) const;
    [[nodiscard]] model::Location pointer_to(std::int64_t offset) const;
    [[nodiscard]] model::Location load(std::int64_t offset, std::uint64_t size_bytes) const;
    void store(std::int64_t offset, std::uint64_t size_bytes, const model::Location& value);
    // For what saves a register or only makes room, which a later store may fill.
    void push(std::int64_t offset, const model::Location& word);

    [[nodiscard]] const Spills& first_stored() const { return first_stored_; }

private:
    FrameRule entry_;
    Spills first_stored_;
    Spills last_stored_;
};

}  // namespace upc::machine
