#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace upc {

using Bytes = std::span<const std::uint8_t>;

// An unaligned load. The caller has checked the bounds.
template <class T>
T load(const std::uint8_t* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

// Up to eight little-endian bytes, extended with zeros.
inline std::uint64_t load_unsigned(Bytes bytes) {
    std::uint64_t value = 0;
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), bytes.size() < 8 ? bytes.size() : 8);
    return value;
}

template <class T>
void append_binary(std::string& out, T number) {
    out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

inline Bytes bytes_of(std::string_view text) {
    return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline std::string_view text_of(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace upc
