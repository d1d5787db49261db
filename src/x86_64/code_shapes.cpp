#include <algorithm>
#include <array>
#include <bit>

#include "backend.hpp"

namespace upc::x86_64 {

namespace {

constexpr std::uint8_t call_opcode = 0xe8;
constexpr std::size_t call_bytes = 5;

// An instruction that names an address: what its first two bytes are under their masks, and the
// number that ends it.
struct ReferenceForm {
    Reference::Kind kind;
    std::array<std::uint8_t, 2> bytes;
    std::array<std::uint8_t, 2> masks;
    std::uint8_t length;
    std::uint8_t number_bytes;
};

constexpr auto reference_forms = std::to_array<ReferenceForm>({
    {Reference::Kind::call, {call_opcode, 0}, {0xff, 0}, call_bytes, 4},
    {Reference::Kind::jump, {0xe9, 0}, {0xff, 0}, 5, 4},
    {Reference::Kind::jump, {0x0f, 0x80}, {0xff, 0xf0}, 6, 4},        // conditional
    {Reference::Kind::address, {0x8d, 0x05}, {0xff, 0xc7}, 6, 4},     // lea DISTANCE(%rip)
    {Reference::Kind::got_offset, {0x48, 0xb8}, {0xfe, 0xf8}, 6, 4},  // the low half of a movabs
    {Reference::Kind::short_jump, {0xeb, 0}, {0xff, 0}, 2, 1},
    {Reference::Kind::short_jump, {0x70, 0}, {0xf0, 0}, 2, 1},  // conditional
});

// For each value of a first and of a second byte, a bit for each form that it fits.
using FormSets = std::array<std::array<std::uint8_t, 256>, 2>;

constexpr FormSets forms_by_byte(bool short_jumps) {
    FormSets sets{};
    for (std::size_t i = 0; i < reference_forms.size(); ++i) {
        const ReferenceForm& form = reference_forms.at(i);
        if ((form.kind == Reference::Kind::short_jump) != short_jumps) continue;
        for (const std::size_t position : {0, 1}) {
            for (unsigned byte = 0; byte < 256; ++byte) {
                if ((byte & form.masks.at(position)) == form.bytes.at(position))
                    sets.at(position).at(byte) |= 1U << i;
            }
        }
    }
    return sets;
}

// The address of a table, or of a label, if the instruction may be naming one.
std::optional<LinkAddress> possible_table(const Instruction& instruction) {
    const std::optional<MemoryOperand>& memory = instruction.memory;
    if (!memory || memory->base) return instruction.constant();
    const bool is_variable = memory->written || (memory->read && !memory->indexed);
    if (is_variable) return std::nullopt;
    return instruction.named_address();
}

}  // namespace

const CodeSizes& Backend::code_sizes() const {
    static constexpr CodeSizes sizes{
        .xray_sled_bytes = 11, .least_patch_bytes = 2, .short_jump_reach_bytes = 130};
    return sizes;
}

void Backend::scan_references(Bytes code, std::size_t count, LinkAddress address,
                              ReferenceReach reach, std::vector<Reference>& found) const {
    static constexpr FormSets short_forms = forms_by_byte(true);
    static constexpr FormSets long_forms = forms_by_byte(false);
    const FormSets& sets = reach == ReferenceReach::short_jumps ? short_forms : long_forms;
    if (code.empty()) return;
    count = std::min(count, code.size() - 1);
    for (std::size_t at = 0; at < count; ++at) {
        const unsigned fitting = sets[0][code[at]] & sets[1][code[at + 1]];
        if (fitting == 0) continue;
        const ReferenceForm& form = reference_forms.at(std::countr_zero(fitting));
        const std::size_t end = at + form.length;
        if (end > code.size()) continue;
        const std::int64_t number = form.number_bytes == 1 ? load<std::int8_t>(&code[end - 1])
                                                           : load<std::int32_t>(&code[end - 4]);
        const LinkAddress base =
            form.kind == Reference::Kind::got_offset ? LinkAddress() : address + end;
        found.push_back({address + at, base + number, form.length, form.kind});
    }
}

// A stub is `jmp *SLOT(%rip)`, perhaps after an endbr64.
std::optional<LinkAddress> Backend::slot_of_stub(Bytes code, LinkAddress address) const {
    std::optional<Instruction> jump = decode(code, address);
    if (jump && jump->role == Role::filler) jump = decode(code.subspan(jump->length), jump->end());
    if (!jump || jump->flow != Flow::jump || !jump->memory) return std::nullopt;
    return jump->memory->fixed_address();
}

// Code that is hardened against speculation (-mfunction-return, -mindirect-branch, -mretpoline)
// has no plain `ret` or indirect jump. Each is replaced by a thunk, in place or in a function of
// its own:
//
//         call 2f
//     1:  pause; lfence; jmp 1b       only ever run speculatively
//     2:  lea 8(%rsp),%rsp            or, for an indirect jump: mov %reg,(%rsp)
//         ret
std::optional<BranchThunk> Backend::branch_thunk_at(Bytes code) const {
    // The trap, and the padding that clang aligns what follows with.
    constexpr std::uint32_t max_skipped_bytes = 32;

    // This is asked of every call and tail jump, so nothing is decoded until it is a very near
    // call.
    if (code.size() < call_bytes || code[0] != call_opcode) return std::nullopt;
    const auto skipped = load<std::uint32_t>(&code[1]);
    const LinkAddress tail{call_bytes + skipped};
    if (skipped == 0 || skipped > max_skipped_bytes || tail.value >= code.size()) {
        return std::nullopt;
    }
    const std::optional<Instruction> fix = decode(code.subspan(tail.value), tail);
    if (!fix) return std::nullopt;
    const std::optional<Instruction> ret = decode(code.subspan(fix->end().value), fix->end());
    if (!ret || ret->flow != Flow::ret) return std::nullopt;

    const auto length = static_cast<std::uint8_t>(ret->end().value);
    const std::optional<Assignment> drop = fix->assignment_to(sp);
    if (drop && drop->source == sp && drop->addend == return_address_bytes &&
        fix->role != Role::pop) {
        return {{Flow::ret, length}};
    }
    const std::optional<MemoryOperand>& store = fix->memory;
    if (store && store->written && !store->read && store->base == sp && !store->indexed &&
        store->displacement == 0 && store->size_bytes == 8) {
        BranchThunk thunk{Flow::jump, length};
        for (std::size_t number = 0; number < registers().names.size(); ++number) {
            const auto reg = static_cast<Register>(number);
            if (reg != sp && fix->used.contains(reg)) thunk.target_register = reg;
        }
        return thunk;
    }
    return std::nullopt;
}

bool Backend::names_branch_thunk(std::string_view symbol) const {
    return symbol.starts_with("__x86_indirect_thunk") || symbol == "__x86_return_thunk" ||
           symbol.starts_with("__llvm_retpoline");
}

// Code with fixed addresses has `jmp *TABLE(,%reg,8)`. Other code loads a distance from the table,
// adds the table's address and ends in `jmp *%reg`.
SwitchEvidence Backend::switch_evidence(std::span<const Instruction> code) const {
    // How far before the jump a compiler puts the load.
    constexpr std::size_t idiom_instructions = 12;
    if (const std::optional<MemoryOperand>& operand = code.back().memory) {
        if (!operand->indexed) return {};
        const auto displacement = static_cast<std::uint64_t>(operand->displacement);
        if (!operand->base) return {.table = LinkAddress{displacement}};
        // Go first puts the table's address in a register.
        const auto setter =
            std::find_if(code.rbegin() + 1, code.rend(), [&](const Instruction& one) {
                return one.flow != Flow::next || one.written.contains(*operand->base);
            });
        const auto table = setter != code.rend() ? setter->constant() : std::nullopt;
        return {.table = table ? std::optional(*table + displacement) : std::nullopt};
    }
    const auto lead_in =
        code.first(code.size() - 1).last(std::min(code.size() - 1, idiom_instructions));
    const auto load =
        std::find_if(lead_in.rbegin(), lead_in.rend(), [](const Instruction& earlier) {
            return earlier.role == Role::table_load || earlier.flow != Flow::next;
        });
    return {.is_switch = load != lead_in.rend() && load->role == Role::table_load};
}

// Every address that the code mentions is taken for a table of both kinds.
void Backend::find_case_tables(std::span<const Instruction> code,
                               std::vector<CaseTable>& found) const {
    for (const Instruction& instruction : code) {
        if (const std::optional<LinkAddress> table = possible_table(instruction)) {
            found.push_back({.address = *table, .entry_bytes = 4, .base = table});
            found.push_back({.address = *table, .entry_bytes = 8});
        }
    }
}

// The saved frame pointer, just below the return address, leads to those of the callers.
bool Backend::touches_return_address(
    const Instruction& instruction,
    const std::function<std::optional<FrameRule>()>& find_rule) const {
    const std::optional<MemoryOperand>& memory = instruction.memory;
    const bool on_stack = memory && (memory->base == sp || memory->base == bp);
    const bool copies_frame_pointer =
        !on_stack && std::ranges::any_of(instruction.assignments(), [](const Assignment& copy) {
            return copy.source == bp && copy.destination != sp;
        });
    const bool pops = instruction.role == Role::pop || instruction.flow == Flow::ret;
    if (!on_stack && !copies_frame_pointer && !pops) return false;
    const std::optional<FrameRule> rule = find_rule();
    if (!rule) return instruction.flow != Flow::ret;
    if (pops) return (*rule == entry_frame()) != (instruction.flow == Flow::ret);
    if (copies_frame_pointer) return rule->reg == bp;
    if (memory->base != rule->reg) return false;
    const std::int64_t begin = memory->displacement - rule->offset;
    const std::int64_t lowest = rule->reg == bp ? -16 : -8;
    const std::int64_t size = memory->read || memory->written ? memory->size_bytes : 1;
    return rule->indirect || (begin < 0 && begin + size > lowest);
}

bool Backend::ends_with_call(Bytes code) const {
    constexpr std::size_t longest_call = 8;  // without prefixes that can be left off
    for (std::size_t length = 2; length <= std::min(longest_call, code.size()); ++length) {
        const std::optional<Instruction> instruction = decode(code.last(length), {});
        if (instruction && instruction->length == length && instruction->flow == Flow::call)
            return true;
    }
    return false;
}

bool Backend::has_set_frame_pointer(Bytes function, std::size_t offset) const {
    constexpr std::string_view endbr64 = "\xf3\x0f\x1e\xfa";
    constexpr std::string_view prologue = "\x55\x48\x89\xe5";  // push %rbp; mov %rsp,%rbp
    constexpr std::uint8_t ret_opcode = 0xc3;
    std::string_view before = text_of(function).substr(0, offset);
    if (before.starts_with(endbr64)) before.remove_prefix(endbr64.size());
    return before.starts_with(prologue) &&
           (offset >= function.size() || function[offset] != ret_opcode);
}

}  // namespace upc::x86_64
