// All that depends on the architecture of a probed file. Each back end implements this class, and a
// file's ELF header chooses among them, so no other module names a register or an opcode.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/machine/calling_convention.hpp"
#include "uprobe-count/machine/code_shapes.hpp"
#include "uprobe-count/machine/instruction.hpp"
#include "uprobe-count/machine/registers.hpp"
#include "uprobe-count/model/code_file.hpp"

namespace upc::machine {

enum class RelocationKind : std::uint8_t { symbol, relative, ifunc, copy };

// Where the dynamic loader looks for this machine's libraries.
struct LibraryLayout {
    std::string_view platform;      // $PLATFORM
    std::string_view triplet;       // the multiarch subdirectory
    std::uint32_t cache_flags = 0;  // of its entries in ld.so.cache
    // The subdirectories of glibc-hwcaps that this computer's processor may use, the best first.
    std::vector<std::string_view> capabilities;
};

// The address of the one symbol with a name.
using SymbolLookup = std::function<std::optional<LinkAddress>(std::string_view)>;
// The word at an address of a process, if it is known.
using WordLookup = std::function<std::optional<std::uint64_t>(std::uint64_t)>;

class Machine {
public:
    Machine() = default;
    Machine(const Machine&) = delete;
    Machine& operator=(const Machine&) = delete;
    virtual ~Machine() = default;

    // As messages and recordings spell it.
    [[nodiscard]] virtual std::string_view name() const = 0;
    // Whether this program was built for it.
    [[nodiscard]] virtual bool is_host() const = 0;

    // Files and processes.

    [[nodiscard]] virtual std::uint16_t elf_number() const = 0;  // e_machine
    // Nothing for a type that does not fill a pointer.
    [[nodiscard]] virtual std::optional<RelocationKind> relocation_kind(
        std::uint64_t type) const = 0;
    [[nodiscard]] virtual const LibraryLayout& libraries() const = 0;
    // Whether a word of a symbol is what compilers call one version of a multiversioned function.
    [[nodiscard]] virtual bool names_function_version(std::string_view word) const = 0;
    // Linux maps nothing from here on, unless a program asks for it by address.
    [[nodiscard]] virtual std::uint64_t user_space_end() const = 0;
    // The bits of a pointer that the processor ignores. The kernel does so only on request.
    [[nodiscard]] virtual std::uint64_t pointer_tag_mask() const = 0;
    // Whether the kernel may lose the last few bytes before unreadable memory.
    [[nodiscard]] virtual bool may_cut_fetched_words() const = 0;

    // Registers and frames.

    [[nodiscard]] virtual const Registers& registers() const = 0;
    // Takes the kernel's spelling or the assembler's, without the %.
    [[nodiscard]] virtual std::optional<RegisterPart> register_named(
        std::string_view name) const = 0;
    // What a register holds that DWARF numbers from Registers::dwarf_count on.
    [[nodiscard]] virtual model::Location unfetchable_register(std::uint64_t number) const = 0;
    // The frame at a function's first instruction, and again at its return instruction.
    [[nodiscard]] virtual FrameRule entry_frame() const = 0;
    // How to find the caller of code that has set up its frame pointer.
    [[nodiscard]] virtual model::UnwindRule frame_pointer_rule() const = 0;
    // What holds the return address while the rule does: a register, or a slot of the stack.
    [[nodiscard]] virtual std::optional<model::Fetch> return_address(FrameRule rule) const = 0;
    // What a signal interrupted, if these are the registers with which its handler returns, and no
    // call frame information describes that.
    [[nodiscard]] virtual std::optional<Interruption> interruption_at(
        std::uint64_t stack_pointer, std::uint64_t frame_pointer,
        const WordLookup& word_at) const = 0;
    // How much a function may keep below the stack pointer.
    [[nodiscard]] virtual std::uint32_t red_zone_bytes() const = 0;

    // Instructions.

    // Nothing where the bytes are no instruction.
    [[nodiscard]] virtual std::optional<Instruction> decode(Bytes code,
                                                            LinkAddress address) const = 0;
    // Quicker than decode().
    [[nodiscard]] virtual std::optional<std::uint8_t> length_of(Bytes code) const = 0;
    // As objdump and gdb show it.
    [[nodiscard]] virtual std::string disassemble(Bytes code, LinkAddress address) const = 0;
    // Whether a BranchCondition's code holds, given the value of the register that it tests.
    [[nodiscard]] virtual bool condition_holds(std::uint8_t code, std::uint64_t value) const = 0;

    // The kernel.

    // What it writes over the start of a probed instruction.
    [[nodiscard]] virtual Bytes breakpoint() const = 0;
    // Why an instruction must not be probed, as in "the instruction ...". Empty if it may be.
    [[nodiscard]] virtual std::string_view obstacle(Probing probing) const = 0;
    // These four ask the running system, once. They need no privilege and change nothing.
    [[nodiscard]] virtual Probing probing_on_this_system(const Instruction& instruction) const = 0;
    // Empty where nothing about the system rules out `r:`.
    [[nodiscard]] virtual std::string_view why_return_probes_are_unsafe() const = 0;
    // Whether the processor may check where an indirect branch lands, at the first instruction
    // after it that the kernel does not emulate.
    [[nodiscard]] virtual bool checks_landing_after_emulation() const = 0;
    // For Part::signature_mask.
    [[nodiscard]] virtual std::uint64_t signature_mask_on_this_system() const = 0;

    // The shapes that compilers and linkers give to code.

    [[nodiscard]] virtual const CodeSizes& code_sizes() const = 0;
    // Adds to the instructions of one piece of a function what only their neighbours show: the
    // addresses that several make together, and which of them are data.
    virtual void read_together(std::span<Instruction> code) const = 0;
    // Appends whatever looks like a reference and starts in the first `count` bytes. Nothing is
    // decoded, so that a whole file takes only a moment.
    virtual void scan_references(Bytes code, std::size_t count, LinkAddress address,
                                 ReferenceReach reach, std::vector<Reference>& found) const = 0;
    // The slot of the GOT that a PLT stub jumps through.
    [[nodiscard]] virtual std::optional<LinkAddress> slot_of_stub(Bytes code,
                                                                  LinkAddress address) const = 0;
    // A veneer is code that a linker adds, to pass on a call or jump that cannot reach its target.
    [[nodiscard]] virtual bool names_veneer(std::string_view symbol) const = 0;
    [[nodiscard]] virtual std::optional<LinkAddress> target_of_veneer(
        Bytes code, LinkAddress address) const = 0;
    // The instruction that a linker replaced with this jump, to avoid a processor's erratum.
    [[nodiscard]] virtual std::optional<Instruction> displaced_by(const Instruction& jump,
                                                                  Bytes its_target) const = 0;
    // Appends the address of each load-exclusive and store-exclusive.
    virtual void find_exclusive_accesses(Bytes code, LinkAddress address,
                                         std::vector<LinkAddress>& found) const = 0;
    // The thunk that `code` begins with, if any.
    [[nodiscard]] virtual std::optional<BranchThunk> branch_thunk_at(Bytes code) const = 0;
    [[nodiscard]] virtual bool names_branch_thunk(std::string_view symbol) const = 0;
    // For the indirect jump that `code` ends with.
    [[nodiscard]] virtual SwitchEvidence switch_evidence(
        std::span<const Instruction> code) const = 0;
    // Appends every table that the code's switches may use. A few too many do no harm.
    virtual void find_case_tables(std::span<const Instruction> code,
                                  std::vector<CaseTable>& found) const = 0;
    // Whether it reads, writes or points at its function's return address, or at what leads to its
    // callers'. Finding the rule is slow, so it is asked for only where it matters.
    [[nodiscard]] virtual bool touches_return_address(
        const Instruction& instruction,
        const std::function<std::optional<FrameRule>()>& find_rule) const = 0;
    // Whether the last bytes can be read as a call.
    [[nodiscard]] virtual bool ends_with_call(Bytes code) const = 0;
    // Whether the function's frame pointer is its own when it is about to run the given offset.
    [[nodiscard]] virtual bool has_set_frame_pointer(Bytes function, std::size_t offset) const = 0;

    // Values.

    [[nodiscard]] virtual CallLayout lay_out_call(Convention convention,
                                                  const Signature& signature) const = 0;
    // Counts from 0, and takes every argument for an integer or a pointer.
    [[nodiscard]] virtual model::Location nth_integer_argument(Convention convention,
                                                               std::uint32_t index) const = 0;
    // For a C function whose compiler does not say when it follows another convention.
    [[nodiscard]] virtual Convention infer_convention(Convention declared,
                                                      const Signature& signature,
                                                      const ConventionEvidence& evidence) const = 0;
    // Whether a Go program passes arguments in registers, by the code of its runtime.main.
    [[nodiscard]] virtual bool has_go_register_abi(Bytes runtime_main) const = 0;
    // Follows a function's code up to its first jump or call.
    [[nodiscard]] virtual Spills spills_of(Bytes code) const = 0;
    // One operand of a USDT note. All the note's arguments together tell its assembler's syntax.
    [[nodiscard]] virtual model::Location usdt_operand(std::string_view operand,
                                                       std::string_view all_arguments,
                                                       const SymbolLookup& lookup) const = 0;
    // For Type::padding_bits.
    [[nodiscard]] virtual std::uint32_t padding_bits_of(const model::Type& number) const = 0;
};

}  // namespace upc::machine
