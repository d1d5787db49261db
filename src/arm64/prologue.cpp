// Runs a prologue's copies and sums on locations. Any other instruction makes what it writes
// unknown.
#include <array>

#include "encoding.hpp"
#include "uprobe-count/machine/prologue_stack.hpp"

namespace upc::arm64 {
namespace {

using model::Location;
using model::Term;

class PrologueSimulation {
public:
    explicit PrologueSimulation(const Machine& machine) : stack(machine) {
        constexpr unsigned v0 = 64;  // in DWARF
        for (unsigned number = 0; number < general_.size(); ++number) {
            general_.at(number) = model::as_value(Term::of(x(number)));
            vectors_.at(number) = machine.unfetchable_register(v0 + number);
        }
    }

    void run(const Instruction& instruction) {
        const InstructionWord word{instruction.encoding};
        const File before = general_;
        for (unsigned number = 0; number < general_.size(); ++number) {
            if (instruction.written.contains(x(number)))
                general_.at(number) = PrologueStack::unknown();
        }
        if (word.is(form::load_or_store)) {
            transfer(instruction, before);
        } else if (word.is(form::vector_or_float) || word.is(form::sve)) {
            move_vector(word, before);
        } else if (const std::optional<Location> result = result_of(word, before)) {
            if (instruction.written.contains(x(word.rd()))) general_.at(word.rd()) = *result;
        }
        for (const Assignment& one : instruction.assignments()) {
            const Location source = one.source ? before.at(static_cast<std::size_t>(*one.source))
                                               : model::as_value(Term::constant(0));
            general_.at(static_cast<std::size_t>(one.destination)) = plus(source, one.addend);
        }
    }

    PrologueStack stack;

private:
    using File = std::array<Location, 32>;

    // Where number 31 is not the stack pointer.
    static Location operand(const File& general, unsigned number) {
        return number == zero_register ? model::as_value(Term::constant(0)) : general.at(number);
    }

    static std::optional<std::uint64_t> constant_in(const Location& location) {
        const std::optional<Term> term = model::read_bits(location, 0, 64);
        return term && term->is_constant() ? std::optional(term->addend) : std::nullopt;
    }

    [[nodiscard]] Location plus(const Location& value, std::uint64_t addend) const {
        if (addend == 0) return value;
        if (const auto number = constant_in(value))
            return model::as_value(Term::constant(*number + addend));
        const auto offset = stack.offset_of(value, static_cast<std::int64_t>(addend));
        return offset ? stack.pointer_to(*offset) : PrologueStack::unknown();
    }

    // bfm, ubfm and sbfm stand for the shifts, extensions and insertions. The bits that they fill
    // in are no parameter's.
    static Location with_bit_field(InstructionWord word, const File& before) {
        const unsigned size_bits = word.is_wide() ? 64 : 32;
        const unsigned rotation = word.field(16, 6) % size_bits;
        const unsigned last = word.field(10, 6) % size_bits;
        const bool is_extracted = last >= rotation;
        const unsigned width = is_extracted ? last - rotation + 1 : last + 1;
        const unsigned place = is_extracted ? 0 : size_bits - rotation;
        const Location rest =
            word.field(29, 2) == 1 ? operand(before, word.rd()) : PrologueStack::unknown();
        Location result = model::slice(rest, 0, place);
        model::append(result,
                      model::slice(operand(before, word.rn()), is_extracted ? rotation : 0, width),
                      place, width);
        model::append(result, model::slice(rest, place + width, size_bits), place + width,
                      size_bits - place - width);
        return result;
    }

    // Of an instruction that is no plain assignment.
    [[nodiscard]] std::optional<Location> result_of(InstructionWord word,
                                                    const File& before) const {
        constexpr WordForm bit_field{0x1f800000, 0x13000000};
        constexpr WordForm and_low_bits_of_32{0xffff8000, 0x12000000};
        constexpr WordForm and_low_bits_of_64{0xffff0000, 0x92400000};
        constexpr WordForm movk{0xff800000, 0xf2800000};
        constexpr WordForm subtract_from_pointer{0xffe0fc00, 0xcb206000};
        if (word.is(form::mov_register)) return model::slice(operand(before, word.rm()), 0, 32);
        if (word.is(bit_field)) return with_bit_field(word, before);
        if (word.is(and_low_bits_of_32) || word.is(and_low_bits_of_64)) {
            // A bool is masked with 1, though its byte is 0 or 1 already.
            const unsigned bits = word.field(10, 6) == 0 ? 8 : word.field(10, 6) + 1;
            return model::slice(operand(before, word.rn()), 0, bits / 8 * 8);
        }
        // A large frame's size is built in a register.
        if (const auto low = constant_in(operand(before, word.rd())); low && word.is(movk)) {
            const unsigned shift = 16 * word.field(21, 2);
            return model::as_value(Term::constant((*low & ~(0xffffULL << shift)) |
                                                  std::uint64_t{word.field(5, 16)} << shift));
        }
        const auto size = constant_in(operand(before, word.rm()));
        if (size && word.is(subtract_from_pointer)) return plus(before.at(word.rn()), -*size);
        return std::nullopt;
    }

    void move_vector(InstructionWord word, const File& before) {
        constexpr WordForm between_vectors{0xff3ffc00, 0x1e204000};  // fmov
        constexpr WordForm or_vectors{0xbfe0fc00, 0x0ea01c00};
        constexpr WordForm to_general{0x7fbffc00, 0x1e260000};
        constexpr WordForm from_general{0x7fbffc00, 0x1e270000};
        const Location source = vectors_.at(word.rn());
        const unsigned bits = word.is_wide() ? 64 : 32;
        if (word.is(to_general)) {
            if (word.rd() != zero_register) general_.at(word.rd()) = model::slice(source, 0, bits);
        } else if (word.is(from_general)) {
            vectors_.at(word.rd()) = model::slice(operand(before, word.rn()), 0, bits);
        } else {
            const bool is_copy =
                word.is(between_vectors) || (word.is(or_vectors) && word.rn() == word.rm());
            vectors_.at(word.rd()) = is_copy ? source : PrologueStack::unknown();
        }
    }

    void transfer(const Instruction& instruction, const File& before) {
        const InstructionWord word{instruction.encoding};
        const MemoryOperand memory = instruction.memory.value_or(MemoryOperand());
        const std::optional<std::int64_t> start =
            memory.base && !memory.indexed
                ? stack.offset_of(before.at(word.rn()), memory.displacement)
                : std::nullopt;
        const bool is_vector = word.bit(26);
        const unsigned count = word.is(form::register_pair) ? 2 : 1;
        const unsigned size_bytes = memory.size_bytes / count;
        for (unsigned index = 0; index < count; ++index) {
            const unsigned number = index == 0 ? word.rd() : word.rt2();
            const std::int64_t offset = start.value_or(0) + std::int64_t{index} * size_bytes;
            if (memory.written && start) {
                stack.store(offset, size_bytes,
                            is_vector ? vectors_.at(number) : operand(before, number));
            } else if (memory.read && (is_vector || number != zero_register)) {
                (is_vector ? vectors_ : general_).at(number) =
                    start ? stack.load(offset, size_bytes) : PrologueStack::unknown();
            }
        }
    }

    File general_;  // the last is the stack pointer
    File vectors_;
};

}  // namespace

Spills Arm64Backend::spills_of(Bytes code) const {
    PrologueSimulation simulation(*this);
    for (int i = 0; i < PrologueStack::max_instructions; ++i, code = code.subspan(word_bytes)) {
        const std::optional<Instruction> instruction = decode(code, {});
        if (!instruction || instruction->flow != Flow::next) break;
        simulation.run(*instruction);
    }
    return simulation.stack.first_stored();
}

}  // namespace upc::arm64
