#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "uprobe-count/model/value.hpp"

namespace upc::model {

struct Type;

struct Member {
    std::string name;  // empty for a base class, and for an anonymous struct or union
    const Type* type = nullptr;
    std::uint64_t offset_bits = 0;
    std::uint32_t width_bits = 0;  // 0 unless it is a bit-field
    bool is_base = false;
    bool is_virtual_base = false;  // its offset is known only as the program runs
    bool is_artificial = false;    // the pointer to the virtual functions
};

// A type of the traced program, from DWARF or BTF, without typedefs and qualifiers. Its reader owns
// it. No type contains itself, whatever the file says.
struct Type {
    enum class Kind : std::uint8_t {
        none,  // void
        integer,
        boolean,
        floating,
        enumeration,
        pointer,
        array,
        structure,
        union_type,
        opaque,  // only declared, or of a kind that is not understood
    };

    // Far above real programs. It bounds recursion over members.
    static constexpr std::uint32_t max_depth = 64;

    Kind kind = Kind::none;
    std::string name;
    std::uint64_t size_bytes = 0;
    std::uint32_t alignment_bytes = 1;
    std::uint32_t depth = 0;         // how deeply members and elements nest in it
    std::uint32_t padding_bits = 0;  // at the end of a number, as long double has on some machines
    bool is_signed = false;
    bool is_character = false;    // plain char, of which strings are made
    bool is_reference = false;    // a pointer that stands for what it points to
    bool is_vector = false;       // an array that lives in a vector register
    bool is_non_trivial = false;  // a class that is passed by address

    // Reads that type only when it is needed. Rust's Vec has one too: the type of its elements.
    std::function<const Type&()> pointee;
    const Type* element = nullptr;
    std::uint64_t count = 0;  // 0 where the length is unknown
    std::vector<Member> members;
    std::shared_ptr<const Enumerators> enumerators;  // of a tagged union, its variants

    [[nodiscard]] bool has_members() const {
        return kind == Kind::structure || kind == Kind::union_type;
    }
    [[nodiscard]] bool is_integral() const {
        return kind == Kind::integer || kind == Kind::boolean || kind == Kind::enumeration;
    }
    [[nodiscard]] std::uint64_t value_bits() const { return size_bytes * 8 - padding_bits; }
};

Type integer_type(std::uint64_t size_bytes, bool is_signed);
Type character_type();
Type pointer_to(const Type& pointee);
Type array_of(const Type& element, std::uint64_t count);
Type opaque_type(std::string name);
// Works out what follows from a type's members: its alignment and depth, and how it is passed.
void finish_members(Type& type);

}  // namespace upc::model
