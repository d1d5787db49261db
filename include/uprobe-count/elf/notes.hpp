// What a file says about itself in notes and small sections. Views live as long as the file.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "uprobe-count/elf/file.hpp"

namespace upc::elf {

// One site of a probe that the program's author declared with <sys/sdt.h>.
struct UsdtSite {
    std::string_view provider;
    std::string_view name;
    std::string_view arguments;  // SIZE@OPERAND for each, with spaces between
    LinkAddress address;
    std::optional<LinkAddress> semaphore;
};

std::vector<UsdtSite> usdt_sites(const File& file);

// .gnu_debuglink: the name of the separate debug file and the CRC-32 of its bytes.
struct DebugLink {
    std::string_view name;
    std::uint32_t checksum = 0;
};

std::optional<DebugLink> debug_link(const File& file);
std::uint32_t debug_link_checksum(const File& debug_file);

}  // namespace upc::elf
