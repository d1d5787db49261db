// The kernel can only copy registers and follow pointers. A recipe holds the rest of the work of
// reading a value, to be done when it is printed: check the pointers on the way, put its bits
// together, finish any arithmetic, and find where a string ends.
//
// It names its inputs by number: they are the fetches that were planned with it, in their order.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace upc::model {

// Recordings hold these by name. All work on 64 bits and wrap around.
enum class Operation : std::uint8_t {
    constant,   // pushes the operand
    input,      // pushes the input that the operand names, extended with zeros
    load_bias,  // pushes what makes a link address an address in the process

    // These pop two, the right-hand side first, and push one.
    add,
    subtract,
    multiply,
    divide,     // signed
    remainder,  // unsigned
    bit_and,
    bit_or,
    bit_xor,
    shift_left,
    shift_right,
    shift_right_signed,
    equal,
    less,  // signed

    select,  // of (condition, a, b), a if the condition is not 0, else b
};

struct FormulaStep {
    Operation operation = Operation::constant;
    std::uint64_t operand = 0;

    bool operator==(const FormulaStep&) const = default;
};

// A program for a stack machine, which leaves one number.
using Formula = std::vector<FormulaStep>;

// A pointer that the kernel followed. Behind a bad one it records zeros, or leaves in the record
// what an earlier one held, and says nothing.
//
// With a `reason` it is any other condition, and `pointer` only has to be other than 0.
struct Guard {
    Formula pointer;
    std::string name;              // "n->next"
    std::string reason;            // "outside the bounds ({}:{})"
    std::vector<Formula> numbers;  // for each {} in the reason

    bool operator==(const Guard&) const = default;
};

// Some of a value's bits.
struct ValuePiece {
    enum class Source : std::uint8_t { input, formula, missing };

    Source source = Source::input;
    std::uint32_t offset_bits = 0;  // in the value
    std::uint32_t size_bits = 0;
    std::uint32_t from_bit = 0;  // of the input, or of the formula's result
    std::uint32_t input = 0;
    Formula formula;
    std::string reason;  // why it is missing

    bool operator==(const ValuePiece&) const = default;
};

// Memory that the process is known to have mapped.
struct MappedRange {
    Formula begin;
    std::uint64_t size_bytes = 0;

    bool operator==(const MappedRange&) const = default;
};

// Characters that stand in for the value, or for a member or element of it.
struct StringRecipe {
    std::uint32_t offset_bytes = 0;  // of the pointer or string object in the value
    std::uint32_t type_id = 0;       // of that object
    Formula when;                    // if given and 0, a later string for the object applies
    std::vector<Guard> guards;
    Formula address;  // of the first character; empty where the kernel supplies the string
    Formula length;   // empty for a string that ends at a NUL

    // Joined, these hold the memory from `lead_bytes` before the address. Unreadable memory is
    // recorded as zeros, so a string is known to be empty only if a neighbour is not zero, or if it
    // lies in one of `mapped`.
    std::vector<std::uint32_t> inputs;
    std::uint32_t lead_bytes = 0;
    std::vector<MappedRange> mapped;
    std::uint32_t limit_bytes = 0;  // a longer string is cut short

    bool operator==(const StringRecipe&) const = default;
};

// A Go interface in the value, which is shown as nil or as the type that it holds.
struct InterfaceRecipe {
    std::uint32_t offset_bytes = 0;
    std::uint32_t type_id = 0;
    Formula descriptor;  // the address of that type's, which the BTF has a symbol for

    bool operator==(const InterfaceRecipe&) const = default;
};

// One level of an array whose layout is known only as the program runs.
struct Dimension {
    Formula count;
    Formula stride_bytes;

    bool operator==(const Dimension&) const = default;
};

struct MemberRecipe;

struct Recipe {
    std::uint32_t type_id = 0;       // in the BTF of the site's binary
    std::string unavailable;         // why nothing can be read at this site, if so
    std::vector<Guard> guards;       // in the order in which they are followed
    std::vector<ValuePiece> pieces;  // bits that none covers lay past the limit of one value
    std::vector<StringRecipe> strings;
    std::vector<InterfaceRecipe> interfaces;
    std::uint32_t bit_field_width = 0;  // 0 unless the value is a bit-field
    bool hexadecimal = false;
    bool character = false;  // one byte, to be shown as text

    // The kernel cannot compute an address, but it can record a window of memory in which the
    // reader does. With either of these, the pieces are that window.
    Formula start;  // the byte of it at which the value begins, if not the first
    std::vector<Dimension> dimensions;  // for the outer levels of the type, the outermost first

    std::vector<MemberRecipe> members;

    bool operator==(const Recipe&) const = default;
};

// What stands in for a member of the value whose contents lie elsewhere.
struct MemberRecipe {
    std::uint32_t offset_bytes = 0;  // of the member in the value
    std::uint32_t type_id = 0;       // of the member
    Recipe recipe;                   // which has no `members`

    bool operator==(const MemberRecipe&) const = default;
};

}  // namespace upc::model
