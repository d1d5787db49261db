#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/code/body.hpp"
#include "uprobe-count/machine/machine.hpp"

namespace upc::code {

// Machine code, and what the decoder must know about it. Tests make their own.
class Code {
public:
    enum class Start : std::uint8_t {
        none,      // the middle of something, or a .cold piece
        function,  // a symbol or a PLT stub
        unnamed,   // code in a stripped file, which may be either a function or a piece
    };

    struct WayIn {
        LinkAddress to;
        std::optional<LinkAddress> from;  // nothing for a symbol
    };

    explicit Code(const machine::Machine& machine) : machine_(machine) {}
    Code(const Code&) = delete;
    Code& operator=(const Code&) = delete;
    virtual ~Code() = default;

    [[nodiscard]] const machine::Machine& machine() const { return machine_; }
    // Fails, with the reason, where the function cannot be decoded with certainty. The bodies that
    // were last asked for are kept, in bounded memory.
    Result<std::shared_ptr<const Body>> body_at(LinkAddress entry) const;
    // Only for an address that is known to start an instruction.
    [[nodiscard]] std::optional<Instruction> instruction_at(LinkAddress address) const {
        return machine_.decode(bytes_from(address), address);
    }
    // Whether the call frame information shows more of a frame there than a call builds.
    [[nodiscard]] bool has_frame_at(LinkAddress address) const;
    // Whether the instruction calls with the stack pointer of the entry, where a call pushes
    // nothing. Its callee then has the caller's frame address.
    [[nodiscard]] bool lends_frame(const Instruction& call) const;
    // The nops that a function begins with, which a live patch may replace
    // (-fpatchable-function-entry, -mnop-mcount). The range is empty where there are none.
    [[nodiscard]] AddressRange entry_padding(LinkAddress function) const;

    [[nodiscard]] virtual Bytes bytes_from(LinkAddress address) const = 0;
    // The function or piece around the address. It starts with an instruction.
    [[nodiscard]] virtual std::optional<AddressRange> extent_at(LinkAddress address) const = 0;
    [[nodiscard]] virtual Start start_at(LinkAddress address) const = 0;
    [[nodiscard]] virtual bool is_in_cold_piece(LinkAddress address) const = 0;
    // The function whose code holds the address. For a .cold piece, all that it may belong to:
    // static functions may share a name, and a stripped file names none.
    [[nodiscard]] virtual std::vector<LinkAddress> functions_around(LinkAddress address) const = 0;
    [[nodiscard]] virtual std::optional<machine::FrameRule> rule_at(LinkAddress address) const = 0;
    [[nodiscard]] virtual std::optional<std::vector<LinkAddress>> landing_pads(
        LinkAddress address) const = 0;
    // The link address that a pointer in the file's data will hold.
    [[nodiscard]] virtual std::optional<LinkAddress> pointer_at(LinkAddress slot) const = 0;
    [[nodiscard]] virtual Destination destination_of(const Instruction& transfer) const = 0;
    // From outside the range, other than to its start. A few too many do no harm.
    [[nodiscard]] virtual std::vector<WayIn> ways_into(AddressRange range) const = 0;
    // A call may have the role of a load-exclusive or a store that its target holds.
    [[nodiscard]] virtual Instruction::Role role_of(const Instruction& instruction) const {
        return instruction.role;
    }
    // What a probe on the instruction does, given where it lies and the system that will run it.
    [[nodiscard]] virtual machine::Probing probing_of(const Instruction& instruction) const {
        return instruction.probing;
    }
    // Whether a call of the function may come, through a pointer, from code in another file.
    [[nodiscard]] virtual bool is_open_to_other_files(LinkAddress /*function*/) const {
        return true;
    }

private:
    const machine::Machine& machine_;
    mutable std::unordered_map<std::uint64_t, Result<std::shared_ptr<const Body>>> bodies_;
    mutable std::size_t kept_nodes_ = 0;
};

}  // namespace upc::code
