#pragma once

#include "uprobe-count/arm64/arm64.hpp"

namespace upc::arm64 {

using namespace machine;
using Flow = Instruction::Flow;
using Role = Instruction::Role;

class Arm64Backend final : public Machine {
public:
    std::string_view name() const override;
    bool is_host() const override;
    std::uint16_t elf_number() const override;
    std::optional<RelocationKind> relocation_kind(std::uint64_t type) const override;
    const LibraryLayout& libraries() const override;
    bool names_function_version(std::string_view word) const override;
    std::uint64_t user_space_end() const override;
    std::uint64_t pointer_tag_mask() const override;
    bool may_cut_fetched_words() const override { return true; }
    const Registers& registers() const override;
    std::optional<RegisterPart> register_named(std::string_view name) const override;
    model::Location unfetchable_register(std::uint64_t number) const override;
    FrameRule entry_frame() const override;
    model::UnwindRule frame_pointer_rule() const override;
    std::optional<model::Fetch> return_address(FrameRule rule) const override;
    std::optional<Interruption> interruption_at(std::uint64_t stack_pointer,
                                                std::uint64_t frame_pointer,
                                                const WordLookup& word_at) const override;
    std::uint32_t red_zone_bytes() const override;
    std::optional<Instruction> decode(Bytes code, LinkAddress address) const override;
    std::optional<std::uint8_t> length_of(Bytes code) const override;
    std::string disassemble(Bytes code, LinkAddress address) const override;
    bool condition_holds(std::uint8_t code, std::uint64_t value) const override;
    Bytes breakpoint() const override;
    std::string_view obstacle(Probing probing) const override;
    Probing probing_on_this_system(const Instruction& instruction) const override;
    std::string_view why_return_probes_are_unsafe() const override;
    bool checks_landing_after_emulation() const override;
    std::uint64_t signature_mask_on_this_system() const override;
    const CodeSizes& code_sizes() const override;
    void read_together(std::span<Instruction> code) const override;
    bool names_veneer(std::string_view symbol) const override;
    std::optional<LinkAddress> target_of_veneer(Bytes code, LinkAddress address) const override;
    std::optional<Instruction> displaced_by(const Instruction& jump,
                                            Bytes its_target) const override;
    void find_exclusive_accesses(Bytes code, LinkAddress address,
                                 std::vector<LinkAddress>& found) const override;
    void scan_references(Bytes code, std::size_t count, LinkAddress address, ReferenceReach reach,
                         std::vector<Reference>& found) const override;
    std::optional<LinkAddress> slot_of_stub(Bytes code, LinkAddress address) const override;
    std::optional<BranchThunk> branch_thunk_at(Bytes code) const override;
    bool names_branch_thunk(std::string_view symbol) const override;
    SwitchEvidence switch_evidence(std::span<const Instruction> code) const override;
    void find_case_tables(std::span<const Instruction> code,
                          std::vector<CaseTable>& found) const override;
    bool touches_return_address(
        const Instruction& instruction,
        const std::function<std::optional<FrameRule>()>& find_rule) const override;
    bool ends_with_call(Bytes code) const override;
    bool has_set_frame_pointer(Bytes function, std::size_t offset) const override;
    CallLayout lay_out_call(Convention convention, const Signature& signature) const override;
    model::Location nth_integer_argument(Convention convention, std::uint32_t index) const override;
    Convention infer_convention(Convention declared, const Signature& signature,
                                const ConventionEvidence& evidence) const override;
    bool has_go_register_abi(Bytes runtime_main) const override;
    Spills spills_of(Bytes code) const override;
    model::Location usdt_operand(std::string_view operand, std::string_view all_arguments,
                                 const SymbolLookup& lookup) const override;
    std::uint32_t padding_bits_of(const model::Type& number) const override;
};

}  // namespace upc::arm64
