#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "uprobe-count/dwarf/frames.hpp"
#include "uprobe-count/machine/instruction.hpp"
#include "uprobe-count/resolve/binary.hpp"

namespace upc::plan {

using machine::Instruction;
using model::AddressRange;
using model::LinkAddress;
using model::Register;

// Where a call or jump leads, seen through the PLT and the GOT.
struct Destination {
    std::optional<LinkAddress> address;  // if the code is in this file
    std::string_view name;               // if it has a symbol
    bool through_loader = false;         // another file may supply it

    [[nodiscard]] bool is_known() const { return address || !name.empty(); }
};

// A process has changed some code, or has made it writable.
struct Patch {
    std::int32_t pid = 0;
    LinkAddress address;
    bool is_only_writable = false;
};

// A file's machine code, as the site planner sees it. Tests make their own.
class Code {
public:
    enum class Start : std::uint8_t {
        none,      // the middle of something, or a .cold piece
        function,  // a symbol or a PLT stub
        unnamed,   // a stretch in a stripped file, which may be either a function or a piece
    };

    Code() = default;
    Code(const Code&) = delete;
    Code& operator=(const Code&) = delete;
    virtual ~Code() = default;

    [[nodiscard]] virtual Bytes bytes_from(LinkAddress address) const = 0;
    // The function or piece around the address. It starts with an instruction.
    [[nodiscard]] virtual std::optional<AddressRange> extent_at(LinkAddress address) const = 0;
    [[nodiscard]] virtual Start start_at(LinkAddress address) const = 0;
    [[nodiscard]] virtual bool is_cold_piece(LinkAddress address) const = 0;
    [[nodiscard]] virtual std::optional<dwarf::FrameRule> rule_at(LinkAddress address) const = 0;
    [[nodiscard]] virtual std::optional<std::vector<LinkAddress>> landing_pads(
        LinkAddress address) const = 0;
    // The link address that a pointer in the file's data will hold.
    [[nodiscard]] virtual std::optional<LinkAddress> pointer_at(LinkAddress slot) const = 0;
    [[nodiscard]] virtual Destination destination_of(const Instruction& transfer) const = 0;

    struct Arrival {
        LinkAddress to;
        std::optional<LinkAddress> from;  // nothing for a symbol
    };
    // Ways into the range from outside it, other than at its start. A few too many do no harm.
    [[nodiscard]] virtual std::vector<Arrival> arrivals(AddressRange range) const = 0;

    // What a probe on the instruction does, given where it lies and the machine that will run it.
    [[nodiscard]] virtual machine::Probing probing_of(const Instruction& instruction) const {
        return instruction.probing;
    }
    [[nodiscard]] virtual bool is_writable(LinkAddress /*address*/) const { return false; }
    // A change that the file does not announce, in a process that runs now.
    [[nodiscard]] virtual std::optional<Patch> patch_in(AddressRange /*range*/) const {
        return std::nullopt;
    }
    // Whether the address lies in a .cold piece that is named after the function.
    [[nodiscard]] virtual bool is_in_piece_of(LinkAddress /*function*/,
                                              LinkAddress /*address*/) const {
        return false;
    }
};

// The nops that a function begins with, which a live patch may replace (-fpatchable-function-entry,
// -mnop-mcount). The range is empty where there are none.
AddressRange entry_padding(const Code& code, LinkAddress function);
// Fails where a probe on these bytes would not fire, or would corrupt them.
Result<> check_is_the_files(const Code& code, AddressRange range);

std::unique_ptr<Code> code_of(const resolve::Binary& binary);

}  // namespace upc::plan
