#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"

namespace upc::spec {

// `3`, `1:4` or `:`
struct Subscript {
    std::optional<std::int64_t> first;
    std::optional<std::int64_t> last;
    bool is_range = false;
};

// `.FIELD`, `->FIELD`, `%FIELD`, `[INDEX]` or `(SUBSCRIPT,...)`. A leading `*` is a last step of
// `[0]`.
struct Access {
    std::string member;  // empty for an index or subscripts
    std::int64_t index = 0;
    Span span;  // the member's name, or the index with its brackets
    std::vector<Subscript> subscripts;
};

// `:TYPE`
struct Cast {
    enum class Kind : std::uint8_t {
        unsigned_integer,
        signed_integer,
        hexadecimal,
        string,
        bits,
        floating,
        character
    };

    Kind kind = Kind::hexadecimal;
    std::uint32_t size_bytes = 0;  // 0 keeps the value's own size
    std::uint32_t width_bits = 0;  // bW@O/S
    std::uint32_t offset_bits = 0;
    std::optional<std::uint32_t> count;  // TYPE[N]
    Span span;
};

// A fetch in the kernel's own syntax: a base, then a load for each offset.
struct RawFetch {
    enum class Base : std::uint8_t {
        reg,           // by a name that only the probed file's machine can judge
        stack,         // $stack, and $stackN with an offset
        retval,        // inside a load; by itself it is Argument::Kind::retval
        immediate,     // also @ADDRESS, with an offset
        file_offset,   // @+OFFSET, with an offset
        nth_argument,  // $argN
        comm,
        symbol,  // @SYMBOL+OFFSET, which the kernel refuses for programs
        other,   // for the kernel to judge
    };

    Base base = Base::other;
    std::uint64_t number = 0;  // for a symbol, the offset after it
    std::string name;          // of the register or the symbol
    std::vector<std::int32_t> offsets;
};

// A value that a probe asks for.
struct Argument {
    enum class Kind : std::uint8_t { variable, params, vars, retval, kernel_fetch };
    enum class Inquiry : std::uint8_t { none, size, len, lbound, ubound };

    Kind kind = Kind::variable;
    std::string key;  // NAME if one was given, else the expression as typed without its :TYPE
    Span span;
    Span expression;  // without NAME= and :TYPE

    std::string variable;  // may have scopes: "config::limit"
    Span variable_span;
    std::vector<Access> path;         // from the variable or $retval
    Inquiry inquiry = Inquiry::none;  // size(PATH) or size(PATH,DIMENSION), as in Fortran
    std::uint32_t dimension = 0;      // 0 for all
    RawFetch fetch;
    std::optional<Cast> cast;
};

// The length of the subscripts "(1,2:4)" or the inquiry "size(g%u)" that starts the text; else 0.
std::size_t subscripts_length(std::string_view text);
std::size_t inquiry_length(std::string_view text);

// Fails if one probe cannot take another value.
Result<> check_room_after(const std::vector<Argument>& arguments, const Argument& next);

// Parses the space-separated arguments that `where` covers.
Result<std::vector<Argument>> parse_arguments(const Span& where);

}  // namespace upc::spec
