// A DWARF expression is a program for a debugger, which has a stopped process to run it on. We have
// none, so it runs on terms instead of numbers: the result says which registers and memory the
// kernel must record, and what to do with them afterwards. A branch that depends on them is taken
// both ways.
#include "expression.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "operators.hpp"

namespace upc::dwarf {
namespace {

using model::Gap;
using model::Location;
using model::Operation;
using model::Register;
using model::Term;

// Real expressions stay far below these. A loop, or DW_OP_dup after DW_OP_dup, does not.
constexpr int max_steps = 400;
constexpr std::size_t max_term_nodes = 128;
constexpr std::uint64_t max_piece_bits = std::uint64_t{1} << 40U;

Location unsupported(unsigned atom) {
    return model::missing(Gap::other, fmt::format("described by a DWARF operation that is not "
                                                  "supported here ({:#x})",
                                                  atom));
}

Location damaged() {
    return model::missing(Gap::other, "described by damaged DWARF");
}

// Why a branch gives no number. Only the compiler's own gaps count as optimised out.
Location gap_in_branch(const Location& one_way, const Location& other_way) {
    for (const Location* way : {&one_way, &other_way}) {
        for (const model::Fragment& part : model::slice(*way, 0, 64)) {
            if (part.kind == model::Fragment::Kind::implicit_pointer) return unsupported(DW_OP_bra);
            if (part.kind == model::Fragment::Kind::missing && part.gap != Gap::optimised_out)
                return model::missing(part.gap, part.detail);
        }
    }
    const bool is_gone = !model::read_bits(one_way, 0, 1) || !model::read_bits(other_way, 0, 1);
    return is_gone ? model::missing(Gap::optimised_out) : unsupported(DW_OP_bra);
}

// Runs the operations of one piece.
class Evaluator {
public:
    Evaluator(Expression expression, const Viewpoint& viewpoint, const FrameRegisters& frame,
              int depth, int& steps_left)
        : expression_(expression),
          viewpoint_(viewpoint),
          frame_(frame),
          depth_(depth),
          steps_left_(steps_left) {}

    Location run() {
        while (!outcome_ && next_ < expression_.ops.size()) {
            const Dwarf_Op& op = expression_.ops[next_++];
            if (!push_number(op) && !read_machine(op) && !rearrange(op) && !calculate(op) &&
                !refer(op) && !control(op)) {
                stop(unsupported(op.atom));
            }
            if (--steps_left_ < 0 ||
                (!stack_.empty() && stack_.back().term.node_count() > max_term_nodes)) {
                stop(model::missing(Gap::other, "described by too long a calculation"));
            }
        }
        if (outcome_) return *outcome_;
        if (stack_.empty()) return model::missing(Gap::optimised_out);
        return viewpoint_.wants_number ? model::as_value(pop().term) : model::in_memory(pop().term);
    }

private:
    void stop(Location outcome) {
        if (!outcome_) outcome_ = std::move(outcome);
    }

    void push(Term term) { stack_.push_back({std::move(term)}); }

    // The number that a location holds, or the end of the run with the reason why it holds none.
    void push_from(const Location& location) {
        if (const auto term = model::read_bits(location, 0, 64)) return push(*term);
        stop(location);
    }

    StackEntry peek(std::size_t from_top) {
        if (from_top < stack_.size()) return stack_[stack_.size() - 1 - from_top];
        stop(damaged());
        return {};
    }

    StackEntry pop() {
        StackEntry top = peek(0);
        if (!stack_.empty()) stack_.pop_back();
        return top;
    }

    StackEntry pop_integer() {
        StackEntry top = pop();
        if (top.kind == StackEntry::Kind::floating) {
            stop(model::missing(Gap::other, "computed in floating point from other values"));
        }
        return top;
    }

    [[nodiscard]] Location in_register(std::uint64_t number) const {
        const machine::Registers& registers = viewpoint_.machine->registers();
        if (number >= registers.dwarf_count)
            return viewpoint_.machine->unfetchable_register(number);
        const auto reg = static_cast<Register>(number);
        if (reg == registers.program_counter) return model::as_value(Term::of(viewpoint_.address));
        const auto meant = frame_.find(reg);
        if (meant == frame_.end()) return model::as_value(Term::of(reg));
        return meant->second ? model::as_value(*meant->second) : model::missing(Gap::not_set_yet);
    }

    // An empty entry of the base type that the operation names.
    StackEntry typed(const Dwarf_Op& op) {
        Dwarf_Die type;
        if (dwarf_getlocation_die(&expression_.attribute, &op, &type) != 0) {
            stop(unsupported(op.atom));
            return {};
        }
        const std::uint64_t size = unsigned_of(type, DW_AT_byte_size).value_or(0);
        const auto encoding = unsigned_of(type, DW_AT_encoding);
        if (size == 0 || size > 8) stop(unsupported(op.atom));
        StackEntry entry{
            .kind = StackEntry::Kind::unsigned_integer,
            .bits = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(size, 1, 8) * 8)};
        if (encoding == DW_ATE_float) entry.kind = StackEntry::Kind::floating;
        if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
            entry.kind = StackEntry::Kind::signed_integer;
        // LLVM names a type of one bit, and can only say that it takes a byte.
        if (name_of(type).ends_with("signed_1")) entry.bits = 1;
        return entry;
    }

    void push_typed(const Dwarf_Op& op, const Location& location) {
        push_from(model::slice(location, 0, 64));
        if (!outcome_) stack_.push_back(typed(op).holding(pop().term));
    }

    void push_address(std::uint64_t address) {
        // The linker leaves 0 or -1 where it dropped the variable.
        if (address == 0 || address == ~0ULL) stop(model::missing(Gap::optimised_out));
        push(Term::of(model::LinkAddress{address}));
    }

    bool push_number(const Dwarf_Op& op) {
        Dwarf_Attribute operand;
        Dwarf_Addr address = 0;
        Dwarf_Block block;
        if (op.atom >= DW_OP_lit0 && op.atom <= DW_OP_lit31) {
            push(Term::constant(op.atom - DW_OP_lit0));
        } else if (op.atom >= DW_OP_const1u && op.atom <= DW_OP_consts) {
            push(Term::constant(op.number));
        } else if (op.atom == DW_OP_addr) {
            push_address(op.number);
        } else if (op.atom == DW_OP_addrx || op.atom == DW_OP_GNU_addr_index) {
            if (!operand_of(op, operand) || dwarf_formaddr(&operand, &address) != 0) return false;
            push_address(address);
        } else if (op.atom == DW_OP_const_type || op.atom == DW_OP_GNU_const_type) {
            if (!operand_of(op, operand) || dwarf_formblock(&operand, &block) != 0) return false;
            const Location bytes = constant_bytes(block);
            if (!bytes.empty()) push_typed(op, model::as_value(bytes.front().term));
        } else {
            return false;
        }
        return true;
    }

    bool operand_of(const Dwarf_Op& op, Dwarf_Attribute& operand) {
        return dwarf_getlocation_attr(&expression_.attribute, &op, &operand) == 0;
    }

    void push_offset_from(const Location& base, std::uint64_t offset) {
        push_from(base);
        if (!outcome_) push(pop().term.plus(offset));
    }

    [[nodiscard]] Location frame_base() const {
        const Location base =
            describe(die_of(viewpoint_.function), DW_AT_frame_base, viewpoint_, depth_ + 1)
                .location;
        const std::optional<Term> address = model::address_of(base);
        return address ? model::as_value(*address) : base;
    }

    Location entry_value(const Dwarf_Op& op) {
        Dwarf_Attribute inner;
        Dwarf_Op* ops = nullptr;
        std::size_t count = 0;
        if (!operand_of(op, inner) || dwarf_getlocation(&inner, &ops, &count) != 0)
            return unsupported(op.atom);
        if (!viewpoint_.at_entry) {
            const std::optional<Register> reg = register_named({ops, count}, *viewpoint_.machine);
            const auto kept =
                reg && viewpoint_.entry_value ? viewpoint_.entry_value(*reg) : std::nullopt;
            return kept ? model::as_value(*kept) : model::missing(Gap::only_at_entry);
        }
        const Location then =
            Evaluator({inner, {ops, count}}, viewpoint_, {}, depth_, steps_left_).run();
        const std::optional<Term> computed = model::address_of(then);
        return computed ? model::as_value(*computed) : then;
    }

    bool read_machine(const Dwarf_Op& op) {
        if (op.atom >= DW_OP_reg0 && op.atom <= DW_OP_reg31) {
            stop(in_register(op.atom - DW_OP_reg0));
            return true;
        }
        if (op.atom >= DW_OP_breg0 && op.atom <= DW_OP_breg31) {
            push_offset_from(in_register(op.atom - DW_OP_breg0), op.number);
            return true;
        }
        switch (op.atom) {
        case DW_OP_regx: stop(in_register(op.number)); break;
        case DW_OP_bregx: push_offset_from(in_register(op.number), op.number2); break;
        case DW_OP_regval_type:
        case DW_OP_GNU_regval_type: push_typed(op, in_register(op.number)); break;
        case DW_OP_fbreg:
            if (!viewpoint_.function) return false;
            if (viewpoint_.is_before_frame && static_cast<std::int64_t>(op.number) < 0)
                stop(model::missing(Gap::not_set_yet));
            push_offset_from(frame_base(), op.number);
            break;
        case DW_OP_call_frame_cfa:
            push_from(viewpoint_.frame_address
                          ? model::as_value(*viewpoint_.frame_address)
                          : model::missing(Gap::other,
                                           "in a frame that no call frame information describes"));
            break;
        case DW_OP_entry_value:
        case DW_OP_GNU_entry_value: push_from(entry_value(op)); break;
        case DW_OP_deref: push(Term::load(pop().term)); break;
        case DW_OP_deref_size:
        case DW_OP_deref_type:
        case DW_OP_GNU_deref_type: return load_sized(op);
        default: return false;
        }
        return true;
    }

    bool load_sized(const Dwarf_Op& op) {
        if (op.number == 0 || op.number > 8) return false;
        const auto loaded = model::read_bits(model::in_memory(pop().term), 0, op.number * 8);
        stack_.push_back(op.atom == DW_OP_deref_size ? StackEntry{*loaded}
                                                     : typed(op).holding(*loaded));
        return true;
    }

    bool rearrange(const Dwarf_Op& op) {
        switch (op.atom) {
        case DW_OP_dup: stack_.push_back(peek(0)); break;
        case DW_OP_over: stack_.push_back(peek(1)); break;
        case DW_OP_pick: stack_.push_back(peek(op.number)); break;
        case DW_OP_drop: pop(); break;
        case DW_OP_swap:
        case DW_OP_rot: {
            const int count = op.atom == DW_OP_swap ? 2 : 3;
            peek(count - 1);
            if (!outcome_) std::rotate(stack_.end() - count, stack_.end() - 1, stack_.end());
            break;
        }
        default: return op.atom == DW_OP_nop;
        }
        return true;
    }

    bool calculate(const Dwarf_Op& op) {
        const std::optional<Operation> operation = arithmetic_of(op.atom);
        if (!operation && (op.atom < DW_OP_eq || op.atom > DW_OP_ne)) return calculate_unary(op);
        const StackEntry right = pop_integer();
        StackEntry left = pop_integer();
        if (!operation) {
            push(comparison(op.atom, left, right));
            return true;
        }
        // Our division is signed and our remainder unsigned, as DWARF's are without a type.
        if ((op.atom == DW_OP_div && left.kind == StackEntry::Kind::unsigned_integer &&
             left.bits == 64) ||
            (op.atom == DW_OP_mod && left.kind == StackEntry::Kind::signed_integer)) {
            return false;
        }
        if (op.atom == DW_OP_shr || op.atom == DW_OP_shra) {
            left.term = left.term.extended_from(left.bits, op.atom == DW_OP_shra);
        }
        stack_.push_back(left.holding(Term::apply(*operation, {left.term, right.term})));
        return true;
    }

    bool calculate_unary(const Dwarf_Op& op) {
        const bool converts = op.atom == DW_OP_convert || op.atom == DW_OP_GNU_convert;
        if (converts || op.atom == DW_OP_reinterpret || op.atom == DW_OP_GNU_reinterpret) {
            const StackEntry from = converts ? pop_integer() : pop();
            stack_.push_back((op.number == 0 ? StackEntry{} : typed(op)).holding(from.term));
            if (converts) stack_.push_back(pop_integer());
            return true;
        }
        if (op.atom != DW_OP_plus_uconst && op.atom != DW_OP_neg && op.atom != DW_OP_not &&
            op.atom != DW_OP_abs) {
            return false;
        }
        const StackEntry top = pop_integer();
        Term result = Term::apply(Operation::subtract, {Term::constant(0), top.term});
        if (op.atom == DW_OP_plus_uconst) result = top.term.plus(op.number);
        if (op.atom == DW_OP_not) result = result.plus(~0ULL);
        if (op.atom == DW_OP_abs) {
            result =
                Term::apply(Operation::select, {comparison(DW_OP_lt, top, {}), result, top.term});
        }
        stack_.push_back(top.holding(result));
        return true;
    }

    void jump(const Dwarf_Op& op) {
        const std::uint64_t target = op.offset + 3 + static_cast<std::int16_t>(op.number);
        next_ =
            std::ranges::find(expression_.ops, target, &Dwarf_Op::offset) - expression_.ops.begin();
        // Only the end of the piece may be no operation's offset.
        if (next_ == expression_.ops.size() && target < expression_.ops.back().offset)
            stop(damaged());
    }

    void branch(const Dwarf_Op& op) {
        const Term condition = pop_integer().term;
        if (condition.is_constant()) {
            if (condition.addend != 0) jump(op);
            return;
        }
        Evaluator taken = *this;
        taken.jump(op);
        const Location one_way = taken.run();
        const Location other_way = Evaluator(*this).run();
        const auto if_taken = model::read_bits(one_way, 0, 64);
        const auto otherwise = model::read_bits(other_way, 0, 64);
        if (!if_taken || !otherwise) return stop(gap_in_branch(one_way, other_way));
        Location chosen =
            model::as_value(Term::apply(Operation::select, {condition, *if_taken, *otherwise}));
        // A term chooses one word, and the value may go on.
        if (model::read_bits(one_way, 64, 1) || model::read_bits(other_way, 64, 1))
            model::append(chosen, unsupported(op.atom), 64, max_piece_bits);
        stop(std::move(chosen));
    }

    Location implicit_pointer(const Dwarf_Op& op) {
        Dwarf_Die target;
        if (dwarf_getlocation_die(&expression_.attribute, &op, &target) != 0 ||
            op.number2 > max_piece_bits) {
            return damaged();
        }
        const Location whole = describe(target, DW_AT_location, viewpoint_, depth_ + 1).location;
        return {{.kind = model::Fragment::Kind::implicit_pointer,
                 .pointee = std::make_shared<Location>(
                     model::slice(whole, op.number2 * 8, max_piece_bits))}};
    }

    // Before DWARF 5, gcc "calls" a variable's description to mean the variable.
    bool refer(const Dwarf_Op& op) {
        if (op.atom == DW_OP_push_object_address && viewpoint_.object != nullptr) {
            const Location& object = *viewpoint_.object;
            if (const std::optional<Term> address = model::address_of(object)) {
                push(*address);
            } else {
                const model::Fragment first = model::slice(object, 0, 1).front();
                stop(model::missing(first.gap, first.detail));
            }
            return true;
        }
        Dwarf_Die variable;
        const bool is_call =
            op.atom == DW_OP_call2 || op.atom == DW_OP_call4 || op.atom == DW_OP_call_ref;
        if ((!is_call && op.atom != DW_OP_GNU_variable_value) ||
            dwarf_getlocation_die(&expression_.attribute, &op, &variable) != 0) {
            return false;
        }
        const Location location = locate_helper(variable, viewpoint_);
        const bool is_last = next_ == expression_.ops.size();
        if (is_call && is_last) {
            stop(location);
        } else if (!is_call || expression_.ops[next_++].atom == DW_OP_deref) {
            push_from(location);
        } else {
            return false;
        }
        return true;
    }

    bool control(const Dwarf_Op& op) {
        Dwarf_Block block;
        switch (op.atom) {
        case DW_OP_skip: jump(op); break;
        case DW_OP_bra: branch(op); break;
        case DW_OP_stack_value: stop(model::as_value(pop().term)); break;
        case DW_OP_implicit_value:
            if (dwarf_getlocation_implicit_value(&expression_.attribute, &op, &block) != 0)
                return false;
            stop(constant_bytes(block));
            break;
        case DW_OP_implicit_pointer:
        case DW_OP_GNU_implicit_pointer: stop(implicit_pointer(op)); break;
        // gcc has taken the parameter out of a clone.
        case DW_OP_GNU_parameter_ref: stop(model::missing(Gap::optimised_out)); break;
        // refer() did not find the variable.
        case DW_OP_GNU_variable_value: stop(damaged()); break;
        default: return false;
        }
        return true;
    }

    Expression expression_;
    const Viewpoint& viewpoint_;
    FrameRegisters frame_;
    int depth_;
    int& steps_left_;
    std::size_t next_ = 0;
    std::vector<StackEntry> stack_;
    std::optional<Location> outcome_;
};

bool ends_piece(const Dwarf_Op& op) {
    return op.atom == DW_OP_piece || op.atom == DW_OP_bit_piece;
}

bool is_thread_local(const Dwarf_Op& op) {
    return op.atom == DW_OP_form_tls_address || op.atom == DW_OP_GNU_push_tls_address;
}

}  // namespace

Location evaluate(const Expression& expression, const Viewpoint& viewpoint,
                  const FrameRegisters& frame, int depth) {
    if (std::ranges::any_of(expression.ops, is_thread_local))
        return model::missing(Gap::thread_local_storage);
    int steps_left = max_steps >> static_cast<unsigned>(depth);
    Location whole;
    std::uint64_t offset_bits = 0;
    for (std::span<const Dwarf_Op> rest = expression.ops; !rest.empty();) {
        const auto end = std::ranges::find_if(rest, ends_piece);
        Location piece = Evaluator({expression.attribute, {rest.begin(), end}}, viewpoint, frame,
                                   depth, steps_left)
                             .run();
        if (end == rest.end()) return offset_bits == 0 ? piece : whole;
        const bool in_bits = end->atom == DW_OP_bit_piece;
        if (end->number > max_piece_bits || (in_bits && end->number2 > max_piece_bits)) {
            model::append(whole, damaged(), offset_bits, max_piece_bits);
            break;
        }
        const std::uint64_t size_bits = in_bits ? end->number : end->number * 8;
        model::append(whole, model::slice(piece, in_bits ? end->number2 : 0, size_bits),
                      offset_bits, size_bits);
        offset_bits += size_bits;
        rest = {end + 1, rest.end()};
    }
    return whole;
}

}  // namespace upc::dwarf
