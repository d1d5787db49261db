#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "uprobe-count/model/fetch.hpp"

namespace upc::model {

struct RegisterPart {
    Register reg = Register::ax;
    std::uint32_t size_bytes = 8;
    std::uint32_t offset_bits = 0;  // 8 for %ah
};

// Also takes "edi", "dil" and "r8d". As for the kernel, "di" is the whole register.
std::optional<RegisterPart> register_part_named(std::string_view name);

}  // namespace upc::model
