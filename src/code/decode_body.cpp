// Finds the instructions of a function.
//
// A breakpoint inside an instruction, or on a table that hand-written code keeps among its
// instructions, changes what the program computes. Decoding straight through takes such tables for
// code, and following jumps alone cannot tell when it has gone astray. So we do both, and believe
// an instruction only if the straight pass found it and a path from the entry reaches it. Where the
// two disagree, the function is refused.
#include "decode_body.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <set>

#include "unsafe_sites.hpp"

namespace upc::code {
namespace {

using Flow = Instruction::Flow;
using Role = Instruction::Role;
using machine::Probing;

// Lower limits would refuse large generated functions. Higher ones would let a wrong size, or jumps
// that lead on and on, spend time and memory on much of the file.
constexpr std::uint64_t max_piece_bytes = 8 << 20;
constexpr std::size_t max_pieces = 64;

bool never_returns(std::string_view name) {
    static constexpr auto known = std::to_array<std::string_view>(
        {"abort", "exit", "_exit", "__assert_fail", "__stack_chk_fail", "__cxa_throw",
         "__cxa_rethrow", "_Unwind_Resume", "_ZSt9terminatev", "pthread_exit", "longjmp",
         "siglongjmp", "__longjmp_chk"});
    return std::ranges::find(known, name) != known.end() ||
           (name.starts_with("_ZSt") && name.find("__throw_") != std::string_view::npos);
}

LinkAddress case_at_distance(const machine::CaseTable& table, Bytes entry) {
    const std::size_t unused_bits = table.is_signed ? 64 - 8 * entry.size() : 0;
    const auto distance =
        static_cast<std::int64_t>(load_unsigned(entry) << unused_bits) >> unused_bits;
    return *table.base + distance * table.unit_bytes;
}

// Stands for bytes that are no instruction, where the next can still be found. It has no length.
bool is_gap(const Instruction& instruction) {
    return instruction.length == 0;
}

struct Slot {
    const Instruction& instruction;
    bool reached = false;
    bool falls_through = false;
    bool jumps_within = false;
    bool is_switch = false;
};

struct CodePiece {
    AddressRange range;
    AddressRange padding;
    std::vector<Instruction>
        instructions;         // of the straight pass, which ends early at bytes that are no code
    std::vector<Slot> slots;  // one for each

    Slot* find(LinkAddress address) {
        const auto found = std::ranges::lower_bound(
            slots, address, {}, [](const Slot& slot) { return slot.instruction.address; });
        return found != slots.end() && found->instruction.address == address ? &*found : nullptr;
    }
};

class BodyDecoder {
public:
    BodyDecoder(const Code& code, LinkAddress entry)
        : code_(code), machine_(code.machine()), entry_(entry) {}

    Result<Body> run() {
        if (const Result<> followed = follow_all(); !followed) {
            return error("it cannot be decoded with certainty: {}", followed.error().message);
        }
        for (const CodePiece& piece : pieces_) mark_ways_in(piece);
        Body body = link();
        mark_unsafe_sites(code_, body);
        return body;
    }

private:
    Result<> follow_all() {
        enter(entry_);
        TRY(follow());
        while (open_cases()) TRY(follow());
        enter_after_recovery();
        return follow();
    }

    // Go resumes a function that has recovered from a panic at a call that nothing jumps to.
    void enter_after_recovery() {
        for (const Slot& slot : pieces_.front().slots) {
            if (!slot.reached && slot.instruction.flow == Flow::call &&
                code_.destination_of(slot.instruction).name == "runtime.deferreturn") {
                enter(slot.instruction.address);
            }
        }
    }

    void enter(LinkAddress address) {
        pending_.push_back(address);
        entrances_.insert(address);
    }

    CodePiece* piece_at(LinkAddress address) {
        const auto found = std::ranges::find_if(
            pieces_, [&](const CodePiece& piece) { return piece.range.contains(address); });
        return found == pieces_.end() ? nullptr : &*found;
    }

    Slot* slot_at(LinkAddress address) {
        CodePiece* piece = piece_at(address);
        return piece == nullptr ? nullptr : piece->find(address);
    }

    Result<CodePiece*> load_piece(LinkAddress address) {
        if (CodePiece* known = piece_at(address)) return known;
        const std::optional<AddressRange> range = code_.extent_at(address);
        if (!range)
            return error("no symbol or frame entry says where the code at {:#x} ends",
                         address.value);
        if (range->size() > max_piece_bytes || pieces_.size() == max_pieces) {
            return error("it is larger than 8 MiB or in more than {} pieces", max_pieces);
        }
        const auto pads = code_.landing_pads(address);
        if (!pads) return error("its exception table cannot be read");
        const bool is_own =
            pieces_.empty() ? range->begin == entry_ : code_.is_in_cold_piece(address);
        shares_code_ |= !is_own;
        for (const LinkAddress pad : *pads) enter(pad);

        CodePiece& piece = pieces_.emplace_back(CodePiece{*range});
        // A .cold piece may begin with a nop too, which keeps a landing pad from offset 0.
        if (!code_.is_in_cold_piece(address)) piece.padding = code_.entry_padding(range->begin);
        decode_straight(piece);
        return &piece;
    }

    void decode_straight(CodePiece& piece) {
        const std::size_t gap_bytes = machine_.code_sizes().fixed_length_bytes;
        Bytes bytes = code_.bytes_from(piece.range.begin);
        piece.instructions.reserve(piece.range.size() / 4);
        for (LinkAddress at = piece.range.begin; at < piece.range.end;) {
            std::size_t length = gap_bytes;
            if (std::optional<Instruction> instruction = machine_.decode(bytes, at)) {
                instruction->probing = piece.padding.contains(at) ? Probing::rewritten
                                                                  : code_.probing_of(*instruction);
                length = see_through_thunk(*instruction, bytes);
                undo_displacement(piece, *instruction);
                piece.instructions.push_back(*instruction);
            } else if (gap_bytes != 0 && bytes.size() >= gap_bytes) {
                piece.instructions.push_back(
                    {.address = at, .flow = Flow::stop, .probing = Probing::data});
            } else {
                break;
            }
            bytes = bytes.subspan(length);
            at = at + length;
        }
        machine_.read_together(piece.instructions);
        piece.slots.reserve(piece.instructions.size());
        for (const Instruction& instruction : piece.instructions)
            piece.slots.push_back({instruction});
    }

    // Makes the start of a thunk, or a jump to one, the `ret` or indirect jump that it stands for.
    // Registers and the stack are the same at both. Gives the bytes up to the next instruction.
    std::size_t see_through_thunk(Instruction& instruction, Bytes bytes) const {
        const bool is_jump = instruction.flow == Flow::jump && instruction.target;
        const auto thunk =
            machine_.branch_thunk_at(is_jump ? code_.bytes_from(*instruction.target) : bytes);
        if (!thunk) return instruction.length;
        instruction.flow = thunk->stands_for;
        instruction.target.reset();
        instruction.target_register = thunk->target_register;
        return is_jump ? instruction.length : thunk->length;
    }

    // A probe on the jump sees what it would have seen on the instruction.
    void undo_displacement(const CodePiece& piece, Instruction& jump) {
        if (jump.flow != Flow::jump || !jump.target || piece.range.contains(*jump.target)) return;
        std::optional<Instruction> displaced =
            machine_.displaced_by(jump, code_.bytes_from(*jump.target));
        if (!displaced) return;
        // A short function that ends by jumping to the one behind this has the same shape.
        const std::string_view name = code_.destination_of(jump).name;
        if (name.empty() ? code_.rule_at(*jump.target).has_value() : !machine_.names_veneer(name))
            return;
        jumps_back_.insert(displaced->end());
        displaced->address = jump.address;
        displaced->probing = jump.probing;
        jump = *displaced;
    }

    Result<> follow() {
        while (!pending_.empty()) {
            const LinkAddress address = pending_.back();
            pending_.pop_back();
            TRY_ASSIGN(CodePiece * piece, load_piece(address));
            Slot* slot = piece->find(address);
            if (slot == nullptr || is_gap(slot->instruction)) {
                return error("the code at {:#x} is no instruction, or overlaps another",
                             address.value);
            }
            if (!slot->reached) visit(*piece, *slot);
        }
        return {};
    }

    void visit(const CodePiece& piece, Slot& slot) {
        slot.reached = true;
        const Instruction& instruction = slot.instruction;
        if (instruction.flow == Flow::ret || instruction.flow == Flow::stop) return;
        if (instruction.flow == Flow::call &&
            (never_returns(code_.destination_of(instruction).name) || data_follows(piece, slot))) {
            return;
        }
        if (instruction.is_jump()) {
            visit_jump(piece, slot);
            if (instruction.flow == Flow::jump) return;
        }
        if (instruction.end() < piece.range.end) {
            slot.falls_through = true;
            pending_.push_back(instruction.end());
        } else if (runs_off_the_end(piece)) {
            tail_jumps_.emplace_back(instruction.address, function_after(instruction.end()));
        }
    }

    static bool data_follows(const CodePiece& piece, const Slot& slot) {
        const auto later = std::span(piece.slots).subspan(&slot - piece.slots.data() + 1);
        const auto next = std::ranges::find_if(later, [](const Slot& one) {
            return !one.instruction.is_nop() || one.instruction.probing == Probing::data;
        });
        return next != later.end() && next->instruction.probing == Probing::data;
    }

    // Hand-written code may run on into the next function. A compiler's ends in a call that does
    // not return.
    static bool runs_off_the_end(const CodePiece& piece) {
        const auto last =
            std::find_if(piece.slots.rbegin(), piece.slots.rend(),
                         [](const Slot& slot) { return slot.instruction.role != Role::filler; });
        return last == piece.slots.rend() || last->instruction.flow != Flow::call;
    }

    Destination function_after(LinkAddress address) {
        while (code_.start_at(address) == Code::Start::none) {
            const auto padding = code_.instruction_at(address);
            if (!padding || padding->role != Role::filler) return {};
            address = padding->end();
        }
        return {address};
    }

    void visit_jump(const CodePiece& piece, Slot& slot) {
        const Instruction& jump = slot.instruction;
        if (jump.target && stays_within(jump)) {
            slot.jumps_within = true;
            pending_.push_back(*jump.target);
            return;
        }
        const Destination destination = code_.destination_of(jump);
        if (!jump.target && !destination.is_known()) {
            // Until its table is found it may be either a switch or a call through a pointer.
            slot.is_switch = true;
            has_switch_ = true;
            if (looks_like_switch(piece, slot)) return;
        }
        if (!never_returns(destination.name)) tail_jumps_.emplace_back(jump.address, destination);
    }

    bool stays_within(const Instruction& jump) {
        if (piece_at(*jump.target) != nullptr) return true;
        switch (code_.start_at(*jump.target)) {
        case Code::Start::function: return false;
        case Code::Start::unnamed:
            return jump.flow != Flow::jump || code_.has_frame_at(*jump.target);
        case Code::Start::none: return true;
        }
        return true;
    }

    bool looks_like_switch(const CodePiece& piece, const Slot& slot) {
        const std::size_t count = &slot - piece.slots.data() + 1;
        const auto [is_switch, table, leaves_frame] =
            machine_.switch_evidence(std::span(piece.instructions).first(count));
        const std::optional<LinkAddress> first_case =
            table ? code_.pointer_at(*table) : std::nullopt;
        return is_switch || (first_case && is_case(*first_case)) ||
               (!leaves_frame && code_.has_frame_at(slot.instruction.address));
    }

    bool is_case(LinkAddress address) {
        if (address == entry_) return false;
        if (piece_at(address) == nullptr && code_.is_in_cold_piece(address)) {
            // Garbage past the end of a table must not pull in some other function's piece.
            const std::optional<AddressRange> range = code_.extent_at(address);
            const bool may_be_own =
                range && (range->begin == address ||
                          std::ranges::count(code_.functions_around(address), entry_) != 0);
            if (!may_be_own || !load_piece(address)) return false;
        }
        const Slot* slot = slot_at(address);
        return slot != nullptr && slot->instruction.probing != Probing::data;
    }

    // Reads each possible table for as long as it leads to our instructions, and up to the next
    // one. That may find too many cases, which costs only cheaper sites.
    void read_tables() {
        std::vector<machine::CaseTable> found;
        for (const CodePiece& piece : pieces_) machine_.find_case_tables(piece.instructions, found);
        const std::set<machine::CaseTable> tables(found.begin(), found.end());
        for (const machine::CaseTable& table : tables) {
            if (piece_at(table.address) != nullptr && is_case(table.address))
                labels_.insert(table.address);
            Bytes data = code_.bytes_from(table.address);
            if (const auto next = tables.lower_bound({table.address + 1}); next != tables.end()) {
                data = data.first(std::min(data.size(), next->address - table.address));
            }
            if (table.entries) {
                data = data.first(
                    std::min(data.size(), std::size_t{*table.entries} * table.entry_bytes));
            }
            for (std::size_t at = 0; at + table.entry_bytes <= data.size();
                 at += table.entry_bytes) {
                const std::optional<LinkAddress> target =
                    table.base ? case_at_distance(table, data.subspan(at, table.entry_bytes))
                               : code_.pointer_at(table.address + at);
                if (!target || !add_case(*target)) break;
            }
        }
    }

    // Whether the table goes on. A case that cannot happen points just past the function's end.
    bool add_case(LinkAddress target) {
        if (is_case(target)) {
            cases_.insert(target);
            return true;
        }
        return target == entry_ || std::ranges::any_of(pieces_, [&](const CodePiece& piece) {
                   return piece.range.end == target;
               });
    }

    // Whether there is more to follow.
    bool open_cases() {
        if (!has_switch_ || pieces_read_for_tables_ == pieces_.size()) return false;
        pieces_read_for_tables_ = pieces_.size();
        read_tables();
        for (const LinkAddress target : cases_) enter(target);
        return true;
    }

    [[nodiscard]] bool has_unreached_code() const {
        return std::ranges::any_of(pieces_.front().slots, [](const Slot& slot) {
            return !slot.reached && slot.instruction.role != Role::filler &&
                   slot.instruction.flow != Flow::stop && slot.instruction.probing != Probing::data;
        });
    }

    void mark_ways_in(const CodePiece& piece) {
        for (const auto& [to, from] : code_.ways_into(piece.range)) {
            const bool is_own = from && (piece_at(*from) != nullptr || jumps_back_.contains(*from));
            if (is_own || slot_at(to) == nullptr) continue;
            entrances_.insert(to);
            shares_code_ = true;
        }
    }

    Body link() {
        Body body{.machine = &machine_, .shares_code = shares_code_};
        // Code that nothing was seen to reach, beside an indirect jump, means cases that were not
        // found. Any instruction might be another, so no probe is moved past one.
        const bool has_hidden_cases = has_switch_ && has_unreached_code();
        std::vector<const Slot*> reached;
        for (const CodePiece& piece : pieces_) {
            const auto [begin, end] = piece.range;
            body.pieces.push_back({std::clamp(piece.padding.end, begin, end), end});
            for (const Slot& slot : piece.slots) {
                if (slot.reached) reached.push_back(&slot);
                if (!slot.reached && has_hidden_cases) body.unreached.push_back(slot.instruction);
            }
        }
        std::ranges::sort(reached, {}, [](const Slot* slot) { return slot->instruction.address; });
        body.nodes.reserve(reached.size());
        for (const Slot* slot : reached) {
            body.nodes.push_back({.instruction = slot->instruction,
                                  .is_switch = slot->is_switch,
                                  .is_entered_otherwise = has_hidden_cases});
        }
        for (NodeIndex index = 0; index < reached.size(); ++index)
            add_edges(body, index, *reached[index]);

        entrances_.merge(labels_);
        for (const LinkAddress address : entrances_) {
            if (const auto index = body.find(address))
                body.nodes[*index].is_entered_otherwise = true;
        }
        for (const LinkAddress address : cases_)
            body.cases.push_back(body.find(address).value_or(0));
        for (const auto& [from, to] : tail_jumps_)
            body.tail_jumps.push_back({body.find(from).value_or(0), to});
        body.has_hidden_cases = has_hidden_cases;
        body.entry = body.find(entry_).value_or(0);
        return body;
    }

    static void add_edges(Body& body, NodeIndex index, const Slot& slot) {
        Node& node = body.nodes[index];
        if (slot.falls_through) node.next = body.find(slot.instruction.end());
        if (node.next) body.nodes[*node.next].previous = index;
        if (slot.jumps_within) node.taken = body.find(*slot.instruction.target);
        if (node.taken) body.nodes[*node.taken].jumps_in.push_back(index);
    }

    const Code& code_;
    const machine::Machine& machine_;
    LinkAddress entry_;
    std::deque<CodePiece> pieces_;
    std::vector<LinkAddress> pending_;
    std::set<LinkAddress> entrances_;
    std::set<LinkAddress> cases_;
    std::set<LinkAddress> labels_;      // addresses inside the function that it computes
    std::set<LinkAddress> jumps_back_;  // from where displaced instructions run
    std::vector<std::pair<LinkAddress, Destination>> tail_jumps_;
    std::size_t pieces_read_for_tables_ = 0;
    bool has_switch_ = false;
    bool shares_code_ = false;
};

}  // namespace

Result<Body> decode_body(const Code& code, LinkAddress entry) {
    return BodyDecoder(code, entry).run();
}

}  // namespace upc::code
