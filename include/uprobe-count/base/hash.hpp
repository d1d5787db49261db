#pragma once

#include <cstdint>
#include <string_view>

namespace upc {

// 64-bit FNV-1a, which unlike std::hash is the same in every build. Stored names and the offsets of
// locks come from it, and other versions of the tool must find them, so it can never change.
constexpr std::uint64_t fnv1a(std::string_view bytes) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : bytes) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100000001b3;
    return hash;
}

}  // namespace upc
