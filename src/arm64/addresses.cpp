// No instruction holds a whole address. An adrp gives the page, and an add or a load that may come
// much later gives the rest. A switch takes more:
//
//     cmp  w0, #11
//     b.hi default
//     adrp x2, table
//     add  x2, x2, :lo12:table
//     ldrb w2, [x2, w0, uxtw]
//     adr  x0, first_case
//     add  x2, x0, w2, sxtb #2
//     br   x2
//
// Compilers hoist and reorder all of these, so no fixed pattern finds them. We follow the branches
// and carry along what each register is known to hold. Where code relies on a page in a register,
// every path has put it there, so one path to each instruction is enough.
#include <algorithm>
#include <array>
#include <vector>

#include "encoding.hpp"

namespace upc::arm64 {
namespace {

struct Known {
    enum class Kind : std::uint8_t {
        nothing,
        page,
        address,
        entry,   // of the table whose index is `number`
        target,  // the case that such an entry leads to
        // The rest hold on this path only, and are forgotten where others join it.
        below,     // an index, less than `number`
        compared,  // with `number`, by the instruction that last set the flags
        loaded,    // from the address `number`
    };

    Kind kind = Kind::nothing;
    std::uint64_t number = 0;

    [[nodiscard]] bool is_address() const { return kind == Kind::page || kind == Kind::address; }
};

using Holdings = std::array<Known, 32>;

template <class Predicate>
void forget(Holdings& held, Predicate is_forgotten) {
    std::ranges::replace_if(held, is_forgotten, Known());
}

bool keeps_flags(InstructionWord word) {
    return word.is(form::load_or_store) || word.is(form::adr) || word.is(form::adrp) ||
           word.is(form::add_immediate) || word.is(form::mov_register) ||
           word.is(form::move_wide) || word.is(form::nop);
}

// After a conditional jump, on the way that it took.
void apply_comparison(InstructionWord jump, bool is_taken, Holdings& held) {
    constexpr unsigned lower = 3;
    constexpr unsigned lower_or_same = 9;
    const unsigned condition = jump.field(0, 4) ^ (is_taken ? 0U : 1U);
    const bool is_bound =
        jump.is(form::b_cond) && (condition == lower || condition == lower_or_same);
    for (Known& known : held) {
        if (known.kind != Known::Kind::compared) continue;
        known = is_bound ? Known{Known::Kind::below, known.number + (condition == lower ? 0 : 1)}
                         : Known();
    }
}

class AddressTracer {
public:
    struct Finding {
        LinkAddress completed;
        std::optional<LinkAddress> slot;  // that a call or jump takes its target from
        bool is_table_jump = false;
    };

    explicit AddressTracer(std::span<const Instruction> code)
        : findings(code.size()), code_(code), ways_in_(code.size()), is_visited_(code.size()) {
        for (std::size_t index = 0; index < code.size(); ++index) {
            if (const auto target = index_of(code[index].target)) ++ways_in_[*target];
            if (falls_through(code[index]) && index + 1 < code.size()) ++ways_in_[index + 1];
        }
        // What no branch reaches is a case, with the registers that the switches before it had.
        for (std::size_t index = 0; index < code.size(); ++index) {
            if (!is_visited_[index]) pending_.emplace_back(index, at_switches_);
            while (!pending_.empty()) {
                auto [start, held] = pending_.back();
                pending_.pop_back();
                follow(start, held);
            }
        }
    }

    [[nodiscard]] std::optional<std::size_t> index_of(std::optional<LinkAddress> address) const {
        if (!address) return std::nullopt;
        const std::uint64_t index = (*address - code_.front().address) / word_bytes;
        return index < code_.size() ? std::optional(index) : std::nullopt;
    }

    std::vector<Finding> findings;  // for each instruction
    std::vector<CaseTable> tables;  // those of distances have a base

private:
    static bool falls_through(const Instruction& one) {
        return one.flow == Flow::next || one.flow == Flow::call ||
               one.flow == Flow::conditional_jump;
    }

    void follow(std::size_t index, Holdings& held) {
        for (; index < code_.size() && !is_visited_[index]; ++index) {
            is_visited_[index] = true;
            const Instruction& one = code_[index];
            if (ways_in_[index] != 1) {
                forget(held, [](Known known) { return known.kind >= Known::Kind::below; });
            }
            one.flow == Flow::next ? run(index, held) : transfer(index, held);
            if (!falls_through(one)) return;
        }
    }

    void transfer(std::size_t index, Holdings& held) {
        const Instruction& one = code_[index];
        const InstructionWord word{one.encoding};
        const Known target = one.target_register ? held.at(word.rn()) : Known();
        if (target.kind == Known::Kind::loaded) findings[index].slot = {target.number};
        if (target.kind == Known::Kind::entry)
            findings[index].completed = tables[target.number].address;
        findings[index].is_table_jump = target.kind == Known::Kind::target;
        if (one.flow == Flow::call) {
            // gcc keeps values in any register that it knows the callee to leave alone.
            held[0] = held[1] = {};
            forget(held, [](Known known) { return !known.is_address(); });
        } else if (const auto taken = index_of(one.target); taken && !is_visited_[*taken]) {
            apply_comparison(word, true, pending_.emplace_back(*taken, held).second);
        } else if (one.flow == Flow::jump && !one.target) {
            for (std::size_t number = 0; number < held.size(); ++number) {
                if (held.at(number).is_address()) at_switches_.at(number) = held.at(number);
            }
        }
        apply_comparison(word, false, held);
    }

    void run(std::size_t index, Holdings& held) {
        constexpr WordForm compare_immediate{0x7f800000, 0x71000000};
        const Instruction& one = code_[index];
        const InstructionWord word{one.encoding};
        const Known result = result_of(one, held, findings[index]);
        if (!keeps_flags(word)) {
            forget(held, [](Known known) { return known.kind == Known::Kind::compared; });
        }
        if (word.is(compare_immediate) && word.rn() != zero_register)
            held.at(word.rn()) = {Known::Kind::compared,
                                  static_cast<std::uint64_t>(word.immediate())};
        // What is not understood rarely writes a register that holds an address.
        const bool writes_any = one.written.contains(sp) && one.written.contains(lr) && !one.memory;
        for (unsigned number = 0; number < zero_register; ++number) {
            if (!one.written.contains(x(number)) || (writes_any && held.at(number).is_address()))
                continue;
            held.at(number) = number == word.rd() ? result : Known();
        }
    }

    Known result_of(const Instruction& one, const Holdings& held, Finding& finding) {
        const InstructionWord word{one.encoding};
        const Known& first = held.at(word.rn());
        if (word.is(form::adr) || word.is(form::adrp)) {
            return {word.is(form::adr) ? Known::Kind::address : Known::Kind::page,
                    relative_address(word, one.address).value};
        }
        if (word.is(form::add_immediate) && first.is_address()) {
            finding.completed = {first.number + word.immediate()};
            return {Known::Kind::address, finding.completed.value};
        }
        if (word.is(form::mov_register)) {
            const Known& source = held.at(word.rm());
            const bool is_index =
                source.kind == Known::Kind::below || source.kind == Known::Kind::compared;
            return word.is_wide() || is_index ? source : Known();
        }
        if (one.memory && one.memory->base && first.is_address())
            return accessed(one, held, finding);
        return sum_of(word, held);
    }

    Known accessed(const Instruction& one, const Holdings& held, Finding& finding) {
        const InstructionWord word{one.encoding};
        const MemoryOperand& memory = *one.memory;
        finding.completed = {held.at(word.rn()).number + memory.displacement};
        if (!memory.indexed)
            return one.loaded[0] ? Known{Known::Kind::loaded, finding.completed.value} : Known();
        if (!memory.read || !memory.index || memory.scale != memory.size_bytes) return {};
        CaseTable table{.address = finding.completed,
                        .entry_bytes = static_cast<std::uint8_t>(memory.size_bytes),
                        .is_signed = word.bit(23)};
        if (const Known& bound = held.at(word.rm()); bound.kind == Known::Kind::below)
            table.entries = bound.number;
        tables.push_back(table);
        return {Known::Kind::entry, tables.size() - 1};
    }

    Known sum_of(InstructionWord word, const Holdings& held) {
        constexpr WordForm add_shifted{0xffe00000, 0x8b000000};
        constexpr WordForm add_extended{0xffe00000, 0x8b200000};
        if (!word.is(add_shifted) && !word.is(add_extended)) return {};
        const unsigned shift = word.field(10, 3);
        Known base = held.at(word.rn());
        Known entry = held.at(word.rm());
        if (shift == 0 && entry.is_address()) std::swap(base, entry);
        if (!base.is_address() || entry.kind != Known::Kind::entry) return {};
        CaseTable& table = tables[entry.number];
        table.base = {base.number};
        table.unit_bytes = 1U << shift;
        table.is_signed |= word.is(add_extended) && word.bit(15);
        return {Known::Kind::target, entry.number};
    }

    std::span<const Instruction> code_;
    std::vector<std::uint32_t> ways_in_;
    std::vector<bool> is_visited_;
    std::vector<std::pair<std::size_t, Holdings>> pending_;
    Holdings at_switches_;
};

// For a table of unknown length: up to the next instruction that something jumps to.
void mark_up_to_label(std::span<Instruction> code, std::size_t first, Probing probing) {
    LinkAddress end = code.back().address + word_bytes;
    for (const Instruction& jump : code.first(first)) {
        if (jump.target && *jump.target >= code[first].address) end = std::min(end, *jump.target);
    }
    for (std::size_t index = first; index < code.size() && code[index].address < end; ++index) {
        if (code[index].probing != Probing::data) code[index].probing = probing;
    }
}

// Data is harmless behind a jump or a return, where nothing runs into it. Behind a call, only the
// callee knows whether it comes back.
bool follows_call(std::span<const Instruction> code, std::size_t index) {
    while (index > 0 && code[index - 1].is_nop()) --index;
    return index > 0 && code[index - 1].flow == Flow::call;
}

// Go and stripped files have no mapping symbols, so the code's own references must tell.
void mark_data(std::span<Instruction> code, const AddressTracer& tracer) {
    constexpr unsigned go_scratch_register = 27;  // takes a return address before runtime.duffcopy
    const bool may_take_labels = std::ranges::any_of(
        code, [](const Instruction& one) { return one.flow == Flow::jump && !one.target; });
    for (const Instruction& one : code) {
        const std::optional<std::size_t> first = tracer.index_of(one.named_address());
        if (!first || *first == 0 || one.probing == Probing::data || one.flow != Flow::next)
            continue;
        const unsigned result = InstructionWord{one.encoding}.rd();
        const MemoryOperand memory = one.memory.value_or(MemoryOperand());
        if (memory.read && !memory.indexed) {
            const std::size_t words = (memory.size_bytes + word_bytes - 1) / word_bytes;
            for (Instruction& data : code.subspan(*first, std::min(words, code.size() - *first)))
                data.probing = Probing::data;
        } else if (memory.read) {
            mark_up_to_label(code, *first, Probing::may_be_data);
        } else if (!may_take_labels && result != go_scratch_register && x(result) != lr &&
                   code[*first].address != one.address && follows_call(code, *first)) {
            mark_up_to_label(code, *first, Probing::may_be_data);
        }
    }
}

}  // namespace

void Arm64Backend::read_together(std::span<Instruction> code) const {
    constexpr std::uint32_t pacm = 0xd50324ff;  // makes the next instruction sign with its address
    if (code.empty()) return;
    const AddressTracer tracer(code);
    for (std::size_t index = 0; index < code.size(); ++index) {
        const AddressTracer::Finding& finding = tracer.findings[index];
        Instruction& one = code[index];
        one.completed_address = finding.completed;
        if (finding.is_table_jump && one.flow == Flow::jump) one.role = Role::table_jump;
        if (finding.slot) {
            one.memory = {.displacement = static_cast<std::int64_t>(finding.slot->value),
                          .size_bytes = 8,
                          .read = true};
        }
        if (index > 0 && code[index - 1].encoding == pacm && one.may_be_probed())
            one.probing = Probing::misread;
    }
    mark_data(code, tracer);
}

// LLVM before version 15 describes no epilogue, so a tail call seems to be made with a frame.
SwitchEvidence Arm64Backend::switch_evidence(std::span<const Instruction> code) const {
    const Instruction& jump = code.back();
    SwitchEvidence evidence{.is_switch = jump.role == Role::table_jump};
    if (jump.completed_address.value != 0) evidence.table = jump.completed_address;
    for (auto one = code.rbegin() + 1; one != code.rend() && one->flow == Flow::next; ++one) {
        evidence.leaves_frame |= one->loaded[0] == fp && one->loaded[1] == lr;
    }
    return evidence;
}

// Any address that the code names may also be a table of pointers, as for a computed goto.
void Arm64Backend::find_case_tables(std::span<const Instruction> code,
                                    std::vector<CaseTable>& found) const {
    if (code.empty()) return;
    const std::size_t first = found.size();
    for (const CaseTable& table : AddressTracer(code).tables) {
        if (table.base || table.entry_bytes == 8) found.push_back(table);
    }
    const std::size_t count = found.size() - first;
    for (const Instruction& one : code) {
        const std::optional<LinkAddress> address = one.named_address();
        const bool is_access = one.memory && (one.memory->read || one.memory->written);
        if (!address || is_access || *address == one.address) continue;
        const auto traced = std::span(found).subspan(first, count);
        if (std::ranges::count(traced, *address, &CaseTable::address) == 0)
            found.push_back({.address = *address, .entry_bytes = 8});
    }
}

}  // namespace upc::arm64
