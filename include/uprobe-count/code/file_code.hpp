#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "uprobe-count/code/code.hpp"
#include "uprobe-count/code/exclusive_calls.hpp"
#include "uprobe-count/code/references.hpp"
#include "uprobe-count/dwarf/frames.hpp"
#include "uprobe-count/elf/file.hpp"

namespace upc::code {

// The machine code of a file. What it is made from must outlive it.
class FileCode final : public Code {
public:
    // The symbols are by address, and may include those of a debug file.
    FileCode(const elf::File& file, const dwarf::Frames& frames,
             std::span<const elf::Symbol> symbols);

    [[nodiscard]] Bytes bytes_from(LinkAddress address) const override {
        return file_.bytes_from(address);
    }
    [[nodiscard]] std::optional<machine::FrameRule> rule_at(LinkAddress address) const override {
        return frames_.rule_at(address);
    }
    [[nodiscard]] std::optional<std::vector<LinkAddress>> landing_pads(
        LinkAddress address) const override {
        return frames_.landing_pads(address);
    }
    [[nodiscard]] std::optional<LinkAddress> pointer_at(LinkAddress slot) const override {
        return file_.pointer_at(slot);
    }
    [[nodiscard]] std::optional<AddressRange> extent_at(LinkAddress address) const override;
    [[nodiscard]] Start start_at(LinkAddress address) const override;
    [[nodiscard]] bool is_in_cold_piece(LinkAddress address) const override;
    [[nodiscard]] std::vector<LinkAddress> functions_around(LinkAddress address) const override;
    [[nodiscard]] Destination destination_of(const Instruction& transfer) const override;
    [[nodiscard]] std::vector<WayIn> ways_into(AddressRange range) const override;
    [[nodiscard]] Instruction::Role role_of(const Instruction& instruction) const override;
    [[nodiscard]] machine::Probing probing_of(const Instruction& instruction) const override;
    [[nodiscard]] bool is_open_to_other_files(LinkAddress function) const override;

    // A symbol of size 0 ends at the next symbol, or with its call frame information or its section
    // if those end sooner.
    [[nodiscard]] AddressRange extent_of(const elf::Symbol& symbol) const;
    // What may run within a range of one function or piece. Empty if that cannot be decoded.
    [[nodiscard]] std::vector<Instruction> instructions_in(AddressRange range) const;
    [[nodiscard]] const ReferenceIndex& references() const { return references_; }
    // The jumps that the index leaves out.
    [[nodiscard]] std::vector<machine::Reference> short_jumps_to(LinkAddress address) const;

    [[nodiscard]] bool is_in_plt(LinkAddress address) const;
    // Where a call of the address arrives, after any veneers.
    [[nodiscard]] LinkAddress past_veneers(LinkAddress address) const;
    // Whether the symbol is that of a piece which its function jumps to, such as parse.cold.
    [[nodiscard]] bool is_cold_piece(const elf::Symbol& symbol) const;
    // The functions that it may be a piece of: several where static functions share a name and
    // their symbols do not tell their files apart. None for any other symbol.
    [[nodiscard]] std::vector<const elf::Symbol*> owners_of(const elf::Symbol& piece) const;
    // Whether the file says that these bytes are there to be rewritten: by XRay, or by the loader.
    [[nodiscard]] bool is_rewritten(AddressRange range) const;

private:
    [[nodiscard]] const elf::Symbol* symbol_at(LinkAddress address) const;
    [[nodiscard]] Destination local(LinkAddress address) const;
    [[nodiscard]] Destination through_slot(std::optional<LinkAddress> slot) const;
    void add_short_jumps(AddressRange from, AddressRange into,
                         std::vector<machine::Reference>& found) const;
    [[nodiscard]] bool starts_instruction(LinkAddress address) const;
    [[nodiscard]] const ExclusiveCalls& exclusive_calls() const;

    const elf::File& file_;
    const dwarf::Frames& frames_;
    std::span<const elf::Symbol> symbols_;
    ReferenceIndex references_;
    bool is_go_;
    bool has_usdt_;
    std::vector<AddressRange> stubs_;
    // These are made on first use.
    mutable std::optional<std::vector<AddressRange>> data_;
    mutable std::optional<ExclusiveCalls> exclusive_calls_;
    mutable std::optional<std::vector<LinkAddress>> only_called_;  // sorted
    mutable std::optional<std::vector<AddressRange>> rewritten_;   // by address, without overlaps
    mutable std::unordered_multimap<std::string_view, const elf::Symbol*> by_name_;
};

}  // namespace upc::code
