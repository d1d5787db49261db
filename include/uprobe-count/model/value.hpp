#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace upc::model {

__extension__ using Integer = __int128;
__extension__ using UnsignedInteger = unsigned __int128;

struct Enumerator {
    std::string name;
    Integer number = 0;
};
using Enumerators = std::vector<Enumerator>;

// What is known of a value before it is read.
struct ValueShape {
    enum class Kind : std::uint8_t { unknown, number, string, aggregate };

    Kind kind = Kind::unknown;
    std::shared_ptr<const Enumerators> enumerators;  // of an enum
};

// A value read from a traced program, ready to print or compare.
struct Value {
    enum class Kind : std::uint8_t {
        unavailable,       // `text` says why
        signed_integer,    // `integer`
        unsigned_integer,  // `integer`, taken as UnsignedInteger
        hexadecimal,       // the same, but shown in text as a pointer is
        floating,          // `floating`
        boolean,           // `integer`
        enumerator,        // `text` is its name, `integer` its number
        character,         // `integer`, and `text` holds that one byte
        pointer,           // `integer`; `text` is the symbol that it points into, if that is known
        null_string,       // a string pointer that is NULL
        string,            // `text`: any bytes
        truncated_string,  // `text` is the first part
        structure,         // `children`, each with a `name`; a variant is also an enumerator
        array,             // `children`; `integer` is its length, even if it was cut short
    };

    Kind kind = Kind::unavailable;
    Integer integer = 0;
    double floating = 0;
    std::string text;
    std::string name;  // of a member, or the key of an argument
    std::vector<Value> children;
    std::shared_ptr<const Enumerators> enumerators;  // of an enum, even if this value has no name
};

}  // namespace upc::model
