// The two roots of Go's tables: the header of the function table (`pcHeader` in its runtime), and
// the module data (`moduledata`), which holds the addresses that the tables' offsets count from.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "uprobe-count/elf/file.hpp"

namespace upc::elf {

struct GoModule {
    // A linker splits code that is too long for the machine's branches.
    struct TextSection {
        std::uint64_t first_offset = 0;
        LinkAddress address;
    };
    struct Slice {
        LinkAddress first;
        std::uint64_t count = 0;
    };

    const File* file = nullptr;
    bool is_before_1_20 = false;
    std::uint64_t function_count = 0;
    Bytes names;
    Bytes unit_files;
    Bytes file_names;
    Bytes value_tables;
    Bytes functions;

    std::vector<TextSection> text;  // not empty
    // These are empty where the rest of the module data is not recognised.
    AddressRange types;
    Bytes function_data;
    Slice type_offsets;
    Slice method_tables;

    [[nodiscard]] LinkAddress code_at(std::uint64_t offset) const;
};

// Go writes a number in groups of seven bits, the lowest first.
std::uint32_t take_varint(Bytes& bytes);

// Null if the file has none.
std::unique_ptr<GoModule> find_go_module(const File& file);

}  // namespace upc::elf
