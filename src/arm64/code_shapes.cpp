#include <algorithm>

#include "encoding.hpp"

namespace upc::arm64 {
namespace {

// How far from an adrp, in words, its add is sought. A compiler hoists it out of loops.
constexpr std::size_t max_words_to_add = 1024;

// Appends the addresses that the page of an adrp may become. Nearly always the next use finishes
// with the register, and nothing more need be read.
void add_completions(Bytes code, std::size_t index, LinkAddress address,
                     std::vector<Reference>& found) {
    const InstructionWord adrp = *InstructionWord::at(code, index);
    const LinkAddress page = relative_address(adrp, address);
    const auto add = [&](InstructionWord word) {
        if (word.is(form::add_immediate) && word.rn() == adrp.rd())
            found.push_back(
                {address, page + word.immediate(), word_bytes, Reference::Kind::address});
    };
    bool is_straight = true;
    const std::size_t end = std::min(index + max_words_to_add, code.size() / word_bytes);
    for (std::size_t later = index + 1; later < end; ++later) {
        const InstructionWord word = *InstructionWord::at(code, later);
        add(word);
        is_straight &= !word.is(form::branch_or_system) && !word.is(form::mov_register);
        const bool replaces_page =
            (word.is(form::add_immediate) || word.is(form::ldr_offset)) && word.rd() == adrp.rd();
        if (is_straight && replaces_page) return;
    }
    for (std::size_t earlier = index - std::min(index, max_words_to_add); earlier < index;
         ++earlier)
        add(*InstructionWord::at(code, earlier));
}

// In the large code model clang builds an address from a movz and three movk, 16 bits each.
std::optional<LinkAddress> built_by_moves(Bytes code, std::size_t index) {
    constexpr WordForm movk{0xff800000, 0xf2800000};
    constexpr std::size_t max_words_between = 64;
    const auto part = [](InstructionWord move) {
        return std::uint64_t{move.field(5, 16)} << 16 * move.field(21, 2);
    };
    const InstructionWord first = *InstructionWord::at(code, index);
    LinkAddress built{part(first)};
    int parts = 1;
    for (std::size_t later = index + 1; later <= index + max_words_between; ++later) {
        const std::optional<InstructionWord> word = InstructionWord::at(code, later);
        if (!word || word->is(form::branch_or_system)) break;
        if (!word->is(movk) || word->rd() != first.rd()) continue;
        built.value |= part(*word);
        if (++parts == 4) return built;
    }
    return std::nullopt;
}

Bytes past_landing_mark(Bytes code, LinkAddress& address) {
    const std::optional<InstructionWord> first = InstructionWord::at(code);
    if (!first || !first->is(form::bti)) return code;
    address = address + word_bytes;
    return code.subspan(word_bytes);
}

bool is_linker_scratch(unsigned number) {
    return number == 16 || number == 17;
}

// `stp x29, x30, [sp, ...]` and the like, which a prologue and an epilogue must do.
bool saves_or_restores_link(const Instruction& one) {
    const InstructionWord word{one.encoding};
    return one.memory && one.memory->base == sp && one.memory->size_bytes >= 8 && !word.bit(26) &&
           (x(word.rd()) == lr || (one.memory->size_bytes == 16 && x(word.rt2()) == lr));
}

}  // namespace

const CodeSizes& Arm64Backend::code_sizes() const {
    // A lone nop marks a place, or is what a linker made of an adrp.
    static constexpr CodeSizes sizes{.xray_sled_bytes = 32,
                                     .least_patch_bytes = 2 * word_bytes,
                                     .fixed_length_bytes = word_bytes};
    return sizes;
}

// No branch is so short that other bytes often look like it.
void Arm64Backend::scan_references(Bytes code, std::size_t count, LinkAddress address,
                                   ReferenceReach reach, std::vector<Reference>& found) const {
    if (reach == ReferenceReach::short_jumps || address.value % word_bytes != 0) return;
    for (std::size_t index = 0; index < std::min(count, code.size()) / word_bytes; ++index) {
        const InstructionWord word = *InstructionWord::at(code, index);
        const LinkAddress from = address + index * word_bytes;
        if (word.is(form::branch_or_system)) {
            const auto kind = word.is(form::bl) ? Reference::Kind::call : Reference::Kind::jump;
            if (const auto to = branch_target(word, from))
                found.push_back({from, *to, word_bytes, kind});
        } else if (word.is(form::adr)) {
            found.push_back(
                {from, relative_address(word, from), word_bytes, Reference::Kind::address});
        } else if (word.is(form::adrp)) {
            add_completions(code, index, from, found);
        } else if (word.is(form::movz)) {
            if (const auto built = built_by_moves(code, index))
                found.push_back({from, *built, word_bytes, Reference::Kind::address});
        }
    }
}

// A stub begins with `adrp x16, SLOT; ldr x17, [x16, :lo12:SLOT]`.
std::optional<LinkAddress> Arm64Backend::slot_of_stub(Bytes code, LinkAddress address) const {
    code = past_landing_mark(code, address);
    const auto page = InstructionWord::at(code, 0);
    const auto load = InstructionWord::at(code, 1);
    if (!load || !page->is(form::adrp) || !load->is(form::ldr_offset) || load->rn() != page->rd())
        return std::nullopt;
    return relative_address(*page, address) + std::uint64_t{load->field(10, 12)} * 8;
}

// Those of GNU ld, lld, mold and Go's linker, and then the patches for errata.
bool Arm64Backend::names_veneer(std::string_view symbol) const {
    const std::size_t last_dash = symbol.rfind('-');
    return (symbol.starts_with("__") && symbol.ends_with("_veneer")) ||
           (symbol.starts_with("__AArch64") && symbol.find("Thunk_") != symbol.npos) ||
           symbol.ends_with("$thunk") ||
           (last_dash != symbol.npos && symbol.substr(last_dash).starts_with("-tramp")) ||
           symbol.starts_with("e843419") || symbol.starts_with("__erratum_835769") ||
           symbol.starts_with("__CortexA53843419");
}

// One of `b TARGET`; `adrp x16, TARGET; add x16, x16, :lo12:TARGET; br x16`; and `ldr x16, 1f;
// br x16; 1: .xword TARGET`.
std::optional<LinkAddress> Arm64Backend::target_of_veneer(Bytes code, LinkAddress address) const {
    constexpr WordForm load_second_next{0xffffffe0, 0x58000040};
    code = past_landing_mark(code, address);
    const auto first = InstructionWord::at(code, 0);
    if (first && first->is(form::b)) return branch_target(*first, address);
    const auto second = InstructionWord::at(code, 1);
    const auto third = InstructionWord::at(code, 2);
    if (!third || !is_linker_scratch(first->rd()) || second->rn() != first->rd())
        return std::nullopt;
    if (first->is(form::adrp) && second->is(form::add_immediate) && third->is(form::br) &&
        third->rn() == second->rd()) {
        return relative_address(*first, address) + second->immediate();
    }
    if (first->is(load_second_next) && second->is(form::br) && InstructionWord::at(code, 3))
        return LinkAddress{load<std::uint64_t>(&code[std::size_t{2} * word_bytes])};
    return std::nullopt;
}

// For the Cortex-A53, a linker moves a load, a store or a multiplication out of line, and follows
// it with a jump back.
std::optional<Instruction> Arm64Backend::displaced_by(const Instruction& jump,
                                                      Bytes its_target) const {
    const auto back = InstructionWord::at(its_target, 1);
    if (!back || !back->is(form::b) ||
        branch_target(*back, *jump.target + word_bytes) != jump.end())
        return std::nullopt;
    const std::optional<Instruction> moved = decode(its_target, *jump.target);
    return moved && moved->flow == Flow::next && moved->probing == Probing::stepped ? moved
                                                                                    : std::nullopt;
}

void Arm64Backend::find_exclusive_accesses(Bytes code, LinkAddress address,
                                           std::vector<LinkAddress>& found) const {
    for (std::size_t index = 0; const auto word = InstructionWord::at(code, index); ++index) {
        if (word->is(form::exclusive) && !word->is(form::casp))
            found.push_back(address + index * word_bytes);
    }
}

// Hardening against speculation leaves the branches of arm64 as they are.
std::optional<BranchThunk> Arm64Backend::branch_thunk_at(Bytes /*code*/) const {
    return std::nullopt;
}

bool Arm64Backend::names_branch_thunk(std::string_view /*symbol*/) const {
    return false;
}

// The return address may only be signed, saved, restored and returned to. The frame record, which
// holds it and the caller's frame pointer, leads to those of the callers.
bool Arm64Backend::touches_return_address(
    const Instruction& instruction,
    const std::function<std::optional<FrameRule>()>& find_rule) const {
    if (instruction.flow == Flow::ret) {
        const std::optional<FrameRule> rule = find_rule();
        return !instruction.used.contains(lr) || (rule && *rule != entry_frame());
    }
    if (instruction.role == Role::signing) return false;
    if (saves_or_restores_link(instruction)) return !find_rule();
    if (instruction.used.contains(lr)) return true;
    const std::optional<MemoryOperand>& memory = instruction.memory;
    const bool on_stack = memory && (memory->base == sp || memory->base == fp);
    if (!on_stack) {
        const auto copy = std::ranges::find(instruction.assignments(), fp, &Assignment::source);
        const bool is_copied = copy != instruction.assignments().end();
        return is_copied ? copy->destination != sp && copy->addend >= 0 && copy->addend < 16
                         : instruction.used.contains(fp);
    }
    std::int64_t record = 0;
    if (memory->base == sp) {
        const std::optional<FrameRule> rule = find_rule();
        if (!rule || rule->hides_return_address) return true;
        if (!rule->return_slot || rule->reg != sp) return false;
        record = rule->offset + *rule->return_slot - 8;
    }
    return memory->displacement < record + 16 && memory->displacement + memory->size_bytes > record;
}

bool Arm64Backend::ends_with_call(Bytes code) const {
    if (code.size() < word_bytes) return false;
    const InstructionWord word = *InstructionWord::at(code.last(word_bytes));
    return word.is(form::bl) || word.is(form::blr) || word.is(form::blra);
}

}  // namespace upc::arm64
